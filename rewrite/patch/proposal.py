"""Turning what a rule's function returns into a patch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from infer.dims.forms import GuessLog

from ..ir.graph import Value
from ..match.matching import Match
from ..match.patterns import Pattern
from .builder import Builder
from .definition import Replacement, Rule
from .patch import Patch, upstream


def propose(rule: Rule, match: Match) -> Patch | None:
    """None if the rule declines or would change nothing. The patch is not checked yet."""
    new = Builder(match)
    with GuessLog():
        replacement = rule.action(match, new)
    pairs = [] if replacement is None else _pairs(match, new, replacement)
    if not pairs:
        return None
    # The function may have built nodes that it did not use in the end.
    built = set(new.nodes)
    results = [value for _, value in pairs if value.node in built]
    needed = set(upstream(results, lambda value: value.node in built))
    nodes = [node for node in new.nodes if node in needed]
    trial = new.trial if nodes else None
    patch = Patch(rule, match.root, match.nodes, nodes, pairs, trial, new.inlined, expands=new.expands)
    patch.assumes, patch.proof_inputs = tuple(dict.fromkeys(new.assumes)), new.proof_inputs
    return patch


def _pairs(match: Match, new: Builder, replacement: Replacement) -> list[tuple[Value, Value]]:
    """Each old value with its replacement, but for those that would change nothing."""
    olds: Sequence[Any]
    news: Sequence[Any]
    if isinstance(replacement, Mapping):
        olds, news = list(replacement), list(replacement.values())
    elif isinstance(replacement, Sequence):
        olds, news = match.outputs if len(match.outputs) > 1 else match.root.outputs, replacement
    else:
        olds, news = match.outputs, [replacement]
    if len(olds) != len(news):
        raise ValueError(f"it returned {len(news)} values to replace {len(olds)}")
    for item in news:
        if item is not None and not isinstance(item, Value | Pattern):
            raise TypeError(f"it returned {item!r}, which is not a value")
    pairs = [(old, new.build(item)) for old, item in zip(olds, news) if item is not None and old.is_used]
    return [(old, value) for old, value in pairs if old is not value]
