"""The steps of a static rewrite."""

from __future__ import annotations

from dataclasses import replace

from ..patch.definition import STATIC, Rule
from ..static import functions, loops, restating, sequences, sizes
from ..static.facts import update_facts
from .passes import Pass
from .registry import PassManager, find_pass


def branch_taking() -> Rule:
    """The library's rule for an If whose branch is known, where that If has to go."""
    inlining = find_pass("inline_known_branch")
    assert isinstance(inlining, Rule)
    return replace(inlining, name="take_branch", group=STATIC, priority=-1, required=True)


def required_rules() -> list[Rule]:
    """Those without which a model would stay dynamic."""
    own = [item for module in (functions, sizes, loops, sequences, restating) for item in vars(module).values()]
    rules = [item for item in own if isinstance(item, Rule)]
    return [branch_taking(), *rules]


def made_static(manager: PassManager) -> PassManager:
    """Runs a manager once, and then its rules with the required ones, for as long as facts improve."""
    rules = [step for step in manager.walk() if isinstance(step, Rule)]
    fixing = PassManager(STATIC, [Pass("update_facts", update_facts), *rules, *required_rules()], repeat=True)
    return PassManager("passes", [find_pass("dead_code"), functions.inline_function, manager, fixing])
