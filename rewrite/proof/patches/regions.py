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
    opset: int | None = None,
    kept: Sequence[NodeProto] = (),
) -> tuple[Outcome, Basis]:
    """Whether, wherever `store` holds and `old` runs, `new` runs and gives the same for each pair of names.

    Each side has names of its own, and sees the taps. `stated` is what is given of taps and of the tensors of `old`.
    `new` is read in `opset`, if that is given. It follows the nodes that the new side has `kept` of the old.
    The verdict is never `refuted`.
    """
    basis = Basis()
    old_names, new_names = zip(*pairs)

    def compare(known: Store) -> Obstacle | None:
        scope = ProofScope.start(known, Search(), basis)
        scope.stated = stated or {}
        tensors = {name: _tapped(scope, name, tap) for name, tap in taps.items()}

        def old_results() -> list[tuple[str, SymbolicTensor]]:
            return list(zip(old_names, add_nodes(scope, old, old_names, side, dict(tensors))))

        def new_results() -> list[tuple[str, SymbolicTensor]]:
            names, own = dict(tensors), replace(side, new=True)
            if opset is not None:
                add_nodes(scope, kept, [name for node in kept for name in node.output if name], own, names)
                own = replace(own, opsets={**side.opsets, "": opset})
            return list(zip(old_names, add_nodes(scope, new, new_names, own, names)))

        return compare_sides(scope, old_results, new_results)

    return outcome_of(by_cases(store, compare), basis), basis


def _tapped(scope: ProofScope, name: str, tap: Tap) -> SymbolicTensor:
    if isinstance(tap, TensorFacts):
        return input_tensor(scope, SymbolicTensor(name, tap))
    return scope.pool.add_array(name, tap)
