"""A set of rules of the caller's own, which runs apart from the registry."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from infer import UsageError
from infer.graph import ModelLike
from infer.solving import has_rule

from ..ir.graph import Graph
from ..ir.names import split_operator
from ..ir.schemas import ever_has
from ..match.patterns import Call, Pattern
from ..patch.definition import Action, Rule
from ..wording import listed
from . import pipeline
from .decorators import rule
from .registry import resolve
from .result import Result


class Rewriter:
    """Runs its rules until none fires. At each node they are tried in the order they were given.

    `rules` are rules to start from, or the names of registered rules and of groups.
    """

    def __init__(self, rules: Iterable[Rule | str] = ()) -> None:
        steps = resolve(rules)
        for step in steps:
            if not isinstance(step, Rule):
                raise UsageError(f"a Rewriter holds only rules; put {step.name} in a PassManager")
        self.rules = tuple(step for step in steps if isinstance(step, Rule))

    def __repr__(self) -> str:
        return f"<Rewriter: {listed([each.name for each in self.rules]) or 'no rules'}>"

    def with_rule_for(
        self, operator: str | Iterable[str] | Pattern, name: str, function: Action, **options: Any
    ) -> Rewriter:
        """A new rewriter that also calls `function(match, builder)` at each node of an operator.

        `operator` is a name such as `"Conv"` or `"com.microsoft::Gelu"`, several, or a pattern. The function and the
        `options` are those of `rewrite.rule`.
        """
        if not isinstance(name, str) or not callable(function):
            raise UsageError("with_rule_for takes an operator, the rule's name, and its function")
        if any(each.name == name for each in self.rules):
            raise UsageError(f"the rewriter already has a rule named '{name}'")
        pattern = operator if isinstance(operator, Pattern) else _call_of_known(operator)
        return Rewriter([*self.rules, rule(pattern, name=name, registered=False, **options)(function)])

    def run(self, model: ModelLike | Graph, context: Any = None, **options: Any) -> Result:
        """Rewrites a copy of a model, or a loaded graph in place. Rules get `context` as `match.context`.

        The `options` are those of `rewrite.run`, but for `passes`.
        """
        if not self.rules:
            raise UsageError("the rewriter has no rules; with_rule_for returns a new one, and leaves this as it is")
        if "passes" in options:
            raise UsageError("a rewriter runs only its own rules; give them to rewrite.run among other `passes`")
        return pipeline.run(model, passes=self.rules, context=context, **options)


def _call_of_known(operator: str | Iterable[str]) -> Call:
    """A rule for a misspelt operator would never fire, and nothing would say why."""
    pattern = Call(operator)
    for domain, op_type in map(split_operator, sorted(pattern.ops)):
        if not (domain or ever_has(op_type) or has_rule(domain, op_type)):
            raise UsageError(f"no standard operator is named '{op_type}'; to match it anyway, pass Call({op_type!r})")
    return pattern
