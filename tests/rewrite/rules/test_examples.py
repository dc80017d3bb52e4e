"""Every built-in rule fires on its own examples, and keeps their results."""

import pytest

from rewrite.driver.registry import all_rules
from tests.rewrite.harness import fires
from tests.versions import skip_without_opset

RULES = [rule for rule in all_rules() if rule.group != "user"]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_a_rule_keeps_the_results_of_its_examples(rule):
    assert rule.examples
    assert rule.summary
    skip_without_opset(rule.since)
    for model in rule.example_models():
        fires(rule, model)
