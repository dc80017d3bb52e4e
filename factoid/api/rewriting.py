"""The commands `rewrite` and `rules`, as functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from infer import UsageError
from rewrite import Pass, PassManager, Rule, run
from rewrite.driver import registry

if TYPE_CHECKING:
    from rewrite.proof.rules import RuleProof, RuleProofs
    from rewrite.replay import CustomOps

__all__ = ["prove_rules", "rewrite", "rules"]

_FEW_RULES, _LIBRARY_INSTANCES = 12, 40
"""Of more built-in rules than a few, each gets fewer instances."""

rewrite = run


def rules(*names: str) -> list[Rule | Pass | PassManager]:
    """The rules and passes that these names of rules, groups and passes stand for; without names, all of them."""
    if not names:
        return [*registry.registered(), registry.default_pipeline()]
    return list({step.name: step for name in names for step in registry.find(name)}.values())


def prove_rules(
    *chosen: str | Rule | PassManager,
    instances: int | None = None,
    custom_ops: CustomOps = (),
    context: object = None,
    progress: Callable[[RuleProof], None] | None = None,
) -> RuleProofs:
    """Proves rules on instances with symbolic sizes: those given, those that the names stand for, or all.

    Each should fire on so many `instances`: by default 300, and 40 for each built-in rule if more than twelve rules are
    proved at once. Rules get `context` as `match.context`. `progress` is called with each proof as it is finished.
    """
    from rewrite.proof.rules import INSTANCES, RuleProofs, prove_rule
    from rewrite.replay import libraries

    selected, paths = rules_to_prove(*chosen), libraries(custom_ops)
    proofs = []
    for rule in selected:
        usual = INSTANCES if rule.group == "user" or len(selected) <= _FEW_RULES else _LIBRARY_INSTANCES
        count = usual if instances is None else instances
        proofs.append(prove_rule(rule, count, custom_ops=paths, context=context))
        if progress:
            progress(proofs[-1])
    return RuleProofs(proofs)


def _steps_of(item: str | Rule | Pass | PassManager) -> list[Rule | Pass | PassManager]:
    if isinstance(item, str):
        return [step for named in rules(item) for step in _steps_of(named)]
    return list(item.walk()) if isinstance(item, PassManager) else [item]


def rules_to_prove(*chosen: str | Rule | PassManager) -> list[Rule]:
    steps = [step for item in chosen or rules() for step in _steps_of(item)]
    selected = list(dict.fromkeys(step for step in steps if isinstance(step, Rule)))
    if not selected:
        raise UsageError("only rules can be proved, and a pass that sees the whole model is none")
    return selected
