"""Proving that some nodes may take the place of others, under what is known of a model."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto

from infer.constraints import Contradiction, Store, satisfy
from infer.graph import SourceNode
from infer.solving import Engine, State

from ..algebra.numeric import Array
from ..semantics.values import Value
from ..verdict import Outcome
from . import steps, stored
from .equality import difference
from .pool import Doubt, Pool
from .steps import Side

Tap: TypeAlias = "State | Array | TensorProto"
"""A value that both sides may read: an unknown tensor with these facts, or a constant."""

VACUOUS = "no sizes could be found at which the first model runs"


def new_pool(side: Side, store: Store) -> Pool:
    """It leaves the store and its symbols as they are."""
    fork = store.fork()
    fork.symbols = copy(store.symbols)
    fork.symbols.origins = dict(store.symbols.origins)
    return Pool(Engine(side.context, fork))


def conclude(pool: Pool, old: Callable[[], Sequence[Value]], new: Callable[[], Mapping[str, Value]]) -> Outcome:
    """Adds both sides to the pool, and compares their results in pairs."""
    try:
        before = old()
    except Contradiction:
        return Outcome("unknown", reason=VACUOUS)
    try:
        after = new()
    except Contradiction as clash:
        return Outcome("unknown", reason=f"{clash.source} cannot run where the first model does")
    doubts = list(pool.doubts)
    for first, (name, second) in zip(before, after.items(), strict=True):
        if problem := difference(pool.space, first, second, pool.findings):
            doubts += [*_misses_behind(pool, second), pool.undecided(name, first, second, problem)]
            break
    if doubts:
        return Outcome("unknown", reason=doubts[0].reason, region=doubts[0].region)
    if not satisfy(pool.engine.store.conditions()).possible:
        return Outcome("unknown", reason=VACUOUS)
    return Outcome("proved", pool.findings.grade, pool.findings.rounding)


def _misses_behind(pool: Pool, value: Value) -> list[Doubt]:
    reached, work = {value}, [value]
    while work:
        fresh = set(work.pop().inputs) - reached
        reached |= fresh
        work += fresh
    return [doubt for missed, doubt in pool.misses.items() if missed in reached]


class RegionProver:
    """Proves replacements within one model, and remembers the outcome for each structure."""

    def __init__(self, model: ModelProto, folder: Path | None = None) -> None:
        """Of `model` only the opsets and the functions are read."""
        self._old = Side.of(model, folder, new=False, exact=True)
        self._new = replace(self._old, new=True)
        self._outcomes: dict[Hashable, Outcome] = {}

    def prove(
        self,
        store: Store,
        taps: Mapping[str, Tap],
        old: Sequence[NodeProto],
        new: Sequence[NodeProto],
        pairs: Sequence[tuple[str, str]],
    ) -> Outcome:
        """Whether, wherever `store` holds and `old` runs, `new` runs and gives the same for each pair of names.

        Each side has names of its own, and sees the taps. No assumption is taken. The verdict is never `refuted`.
        """
        key = self._structure(store, taps, old, new, pairs)
        if key in self._outcomes:
            return self._outcomes[key]
        pool = new_pool(self._old, store)
        values = {name: self._tapped(pool, name, tap) for name, tap in taps.items()}

        def after() -> dict[str, Value]:
            results = pool.add_nodes(new, [name for _, name in pairs], self._new, dict(values))
            return {name: value for (name, _), value in zip(pairs, results)}

        outcome = conclude(
            pool, lambda: pool.add_nodes(old, [name for name, _ in pairs], self._old, dict(values)), after
        )
        if key is not None and outcome.verdict == "proved":
            self._outcomes[key] = outcome
        return outcome

    def _tapped(self, pool: Pool, name: str, tap: Tap) -> Value:
        if isinstance(tap, TensorProto):
            return pool.add_stored(name, tap, self._old)
        if isinstance(tap, np.ndarray):
            return pool.add_array(name, tap)
        state = pool.engine.simplified(tap)
        array = stored.from_elements(state)
        return pool.folded(Value(name, state)) if array is None else pool.add_array(name, array)

    def _structure(
        self,
        store: Store,
        taps: Mapping[str, Tap],
        old: Sequence[NodeProto],
        new: Sequence[NodeProto],
        pairs: Sequence[tuple[str, str]],
    ) -> Hashable:
        """The question without its names; None if it holds a subgraph or a tensor in a file."""
        numbers = {name: at for at, name in enumerate(("", *taps))}
        parts: list[Hashable] = [store.view]
        for tap in taps.values():
            if isinstance(tap, TensorProto):
                return None
            parts.append(stored.digest(tap) if isinstance(tap, np.ndarray) else tap)
        for protos, results in zip((old, new), zip(*pairs)):
            for node in map(SourceNode, protos):
                if steps.has_bodies(node):
                    return None
                wires = [
                    tuple(numbers.setdefault(n, len(numbers)) for n in names) for names in (node.inputs, node.outputs)
                ]
                parts.append((steps.operation(node, self._old), node.proto.overload, *wires))
            parts.append(tuple(numbers.get(name) for name in results))
        return tuple(parts)
