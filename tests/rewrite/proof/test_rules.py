"""Proving rules on generated instances."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rewrite
from infer.graph import parse_text
from rewrite import Any, Call, Const, Imm, RuleError
from rewrite.driver import registry
from rewrite.proof import Grade
from rewrite.proof.rules import prove_rule
from rewrite.replay.programs import Program
from tests.rewrite.proof.broken_rules import BROKEN
from tests.versions import skip_without_opset

PAGE = Path(__file__).parents[3] / "docs" / "proving-rules.md"
LISTED = dict(re.findall(r"^\| `(\w+)` \| (.+) \|$", PAGE.read_text().partition("## Built-in rules")[2], re.M))


def make(pattern, action, **options):
    return rewrite.rule(pattern, name="own", registered=False, **options)(action)


@pytest.mark.parametrize("rule", [rule for rule in registry.all_rules() if rule.group != "user"], ids=lambda r: r.name)
def test_a_built_in_rule_is_proved_or_listed_with_a_reason(rule):
    skip_without_opset(rule.since)
    proof = prove_rule(rule, instances=12)
    allowed = ("proved", "unknown") if rule.name in LISTED else ("proved",)
    assert proof.verdict in allowed, f"{proof.reason}\n{proof.instance_text()}"


def test_at_most_a_tenth_of_the_built_in_rules_is_listed():
    names = {rule.name for rule in registry.all_rules()}
    assert LISTED.keys() <= names
    assert len(LISTED) <= len(names) / 10


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_rule_is_refuted_by_inputs_that_really_show_it(name):
    rule = BROKEN[name][0]
    proof = prove_rule(rule)
    assert proof.verdict == "refuted", proof
    original = parse_text(proof.instance_text())
    changed = rewrite.run(original, passes=[rule], stop_after=1)
    if changed.rejected:
        return  # The re-check sees for itself that the shapes differ.
    found = proof.outcome.counterexample
    before, after = (Program(model, None, found.runtime).run(found.inputs) for model in (original, changed.model))
    assert not all(np.allclose(before[name], after[name], rtol=1e-5, atol=0, equal_nan=True) for name in before)


def test_its_own_example_does_not_hide_a_fault():
    example = "(float[M,K] a, float[K,N] b, float[N] c) => (float[M,N] y) { y = Gemm(a, b, c) }"
    assert prove_rule(replace(BROKEN["beta_ignored"][0], examples=(example,))).verdict == "refuted"


def test_a_fault_that_only_the_re_check_would_meet_refutes_the_rule():
    proof = prove_rule(make(Call("Mul", Any("x"), Imm(1)), lambda m, new: m["x"]))
    assert proof.verdict == "refuted"
    assert proof.outcome.counterexample.output.index is None


def test_a_fault_at_large_sizes_is_found():
    def drop(m, new):
        return m["x"] if m["starts"].ints == [0] and m["ends"].ints[0] in range(4096, 10**6) else None

    proof = prove_rule(make(Call("Slice", Any("x"), Const("starts"), Const("ends")), drop))
    assert proof.verdict == "refuted"
    assert max(proof.outcome.counterexample.sizes.values()) > 4096


def test_a_rule_without_examples_is_proved_and_says_what_it_covered():
    def move(m, new):
        return new.Transpose(new.Softmax(m["x"], axis=m["inner"].perm[m.root.axis]), perm=m["inner"].perm)

    proof = prove_rule(make(Call("Softmax", Call("Transpose", Any("x"), name="inner")), move, since=13), instances=40)
    assert (proof.verdict, proof.grade, proof.proved) == ("proved", Grade.REALS, 40)
    assert proof.coverage.ranks >= {1, 2, 3, 4}
    assert set(proof.coverage.attributes["Softmax.axis"]) >= {-1, 0, 1}
    assert min(proof.coverage.opsets) >= 13


def test_a_rule_that_never_fires_is_not_proved():
    proof = prove_rule(make(Call("Neg", Any("x")), lambda m, new: None), instances=5)
    assert (proof.verdict, proof.proved) == ("unknown", 0)
    assert "fired on none" in proof.reason


def test_a_rule_that_raises_on_some_instance_is_not_proved():
    def last_axis(m, new):
        return m["x"] if m["x"].dims[-1] != 0 else None

    proof = prove_rule(make(Call("Identity", Any("x")), last_axis), instances=40)
    assert proof.verdict == "unknown"
    assert proof.proved
    assert "IndexError" in proof.reason


def test_agreeing_on_every_sample_is_no_proof():
    def twice(m, new):
        return new.Hardmax(new.like(m.root, m["x"]), axis=m.root.axis)

    assert prove_rule(make(Call("Hardmax", Any("x")), twice), instances=1).verdict == "unknown"


def test_the_same_rule_gets_the_same_instances():
    first, second = (prove_rule(BROKEN["reversal_overlooked"][0]) for _ in range(2))
    assert (first.tried, first.instance) == (second.tried, second.instance)


def test_a_malformed_example_is_an_error():
    with pytest.raises(RuleError, match="not ONNX text"):
        prove_rule(make(Call("Neg", Any("x")), lambda m, new: None, examples="(float[N] x) => {"))
