"""Dims respelled with `+ - * //`, min and max alone, which is what sympy and onnx_ir can read."""

from __future__ import annotations

from ..constraints.store import Store
from ..dims import Cond, Dim, Expr, maximum, minimum
from ..dims.conditions import Comparison, Junction
from ..dims.evaluation import map_atoms, rebuild
from ..dims.expr import Atom, from_atom


def portable(dim: Dim, store: Store) -> Dim:
    """The same value in every successful run."""

    def replace(atom: Atom) -> Dim:
        if atom.name:
            return from_atom(atom)
        args = [portable(arg, store) for arg in atom.args]
        if atom.test is not None:
            return args[1] + (args[0] - args[1]) * _indicator(atom.test, store)
        if atom.kind == "broadcast":
            # Sizes that broadcast give the largest of them, unless one is 0.
            return maximum(*args) * minimum(1, *[a for a, raw in zip(args, atom.args) if not store.decide(raw >= 1)])
        return rebuild(atom, args)

    return (
        map_atoms(dim, replace) if isinstance(dim, Expr) and ("~broadcast" in dim.key or "~select" in dim.key) else dim
    )


def _indicator(condition: Cond, store: Store) -> Dim:
    """1 where the condition holds, else 0."""
    if isinstance(condition, Junction):
        return (minimum if condition.conjunctive else maximum)(*[_indicator(part, store) for part in condition.parts])
    assert isinstance(condition, Comparison)
    gap = portable(condition.expr, store)
    if condition.relation == ">=":
        return minimum(maximum(gap + 1, 0), 1)
    differs = minimum(maximum(gap, -gap), 1)
    return differs if condition.relation == "!=" else 1 - differs
