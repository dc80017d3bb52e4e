"""Putting to the kernel the question whether some nodes may take the place of others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from onnx import NodeProto

from infer.constraints import Store

from ..algebra.numeric import Array
from ..kernel import Basis, Obstacle, ProofScope, Side, Stated, add_nodes, by_cases, compare_sides, input_tensor
from ..semantics import SymbolicTensor, TensorFacts
from ..strategy import Search
from ..verdict import Outcome, outcome_of

Tap: TypeAlias = "TensorFacts | Array"
"""A value that both sides may read: an unknown tensor with these facts, or a constant."""


def prove_region(
    store: Store,
    side: Side,
    taps: Mapping[str, Tap],
    old: Sequence[NodeProto],
    new: Sequence[NodeProto],
    pairs: Sequence[tuple[str, str]],
    stated: Mapping[str, Sequence[Stated]] | None = None,
) -> tuple[Outcome, Basis]:
    """Whether, wherever `store` holds and `old` runs, `new` runs and gives the same for each pair of names.

    Each side has names of its own, and sees the taps. `stated` is what is given of taps and of the tensors of `old`.
    The verdict is never `refuted`.
    """
    basis = Basis()
    old_names, new_names = zip(*pairs)

    def compare(known: Store) -> Obstacle | None:
        scope = ProofScope.start(known, Search(), basis)
        scope.stated = stated or {}
        tensors = {name: _tapped(scope, name, tap) for name, tap in taps.items()}

        def results(nodes: Sequence[NodeProto], names: Sequence[str], is_new: bool) -> list[tuple[str, SymbolicTensor]]:
            return list(zip(old_names, add_nodes(scope, nodes, names, replace(side, new=is_new), dict(tensors))))

        return compare_sides(scope, lambda: results(old, old_names, False), lambda: results(new, new_names, True))

    return outcome_of(by_cases(store, compare), basis), basis


def _tapped(scope: ProofScope, name: str, tap: Tap) -> SymbolicTensor:
    if isinstance(tap, TensorFacts):
        return input_tensor(scope, SymbolicTensor(name, tap))
    return scope.pool.add_array(name, tap)
