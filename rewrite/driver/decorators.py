"""Making rules and passes of functions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence

from ..ir.graph import Node
from ..match.patterns import Pattern, Prim, source_patterns
from ..patch.builder import Builder
from ..patch.definition import Action, Replacement, Rule, group_of
from ..patch.session import Session
from .passes import Pass
from .registry import register
from .targets import check_target


def _summary(function: object) -> str:
    return " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())


def rule(
    pattern: Pattern | Sequence[Pattern],
    *,
    name: str | None = None,
    examples: str | Sequence[str] = (),
    shared: bool = False,
    must_shrink: bool = False,
    tentative: bool = False,
    priority: int = 0,
    since: int = 7,
    exact: bool = False,
    target: str | None = None,
    registered: bool = True,
) -> Callable[[Action], Rule]:
    """Makes a rule of `function(match, builder)`, which returns the replacement, or None to decline.

    Several patterns match a region with several outputs. `examples` are graphs in ONNX text on which the rule fires.
    A rule that adds nodes waits for the matched nodes to have no other users, unless they may be `shared`. With
    `must_shrink` it fires only where more nodes go than come. A `tentative` rule counts on the re-check to turn down
    some of its patches, which are then not reported. A higher `priority` is tried first, and a negative one only once
    no other rule fires. `since` is the first opset that the rule is right for. An `exact` rule computes each float by
    the same operations on the same numbers, and leaves out only operations that do nothing. A rule with a
    `target` runs only when the model is rewritten for that runtime.
    """
    check_target(target)
    patterns = source_patterns(pattern)

    def define(action: Action) -> Rule:
        made = Rule(
            name or action.__name__,
            patterns,
            action,
            summary=_summary(action),
            group=group_of(action),
            examples=(examples,) if isinstance(examples, str) else tuple(examples),
            shared=shared,
            must_shrink=must_shrink,
            tentative=tentative,
            priority=priority,
            since=since,
            exact=exact,
            target=target,
        )
        return register(made) if registered else made

    return define


def model_pass(function: Callable[[Session], bool | None]) -> Pass:
    """Registers `function(session)` as a pass of its name."""
    return register(Pass(function.__name__, function, _summary(function)))


def node_pass(name: str, verify: Callable[[Node], bool], rewrite: Callable[[Node, Builder], Replacement]) -> Rule:
    """Registers a pass that calls `rewrite` on each node for which `verify` holds. Its patches are checked as usual."""
    pattern = Prim(where=lambda value: value.node is not None and bool(verify(value.node)))
    return register(Rule(name, (pattern,), lambda match, new: rewrite(match.root, new), _summary(rewrite)))
