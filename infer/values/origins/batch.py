"""Which axes of a model's inputs are the batch."""

from __future__ import annotations

import re

from infer.dims import Dim, Expr
from infer.dims.forms import atoms_of
from infer.errors import UsageError
from infer.solving import Solution

_BATCH = re.compile(r"batch.*|.*_batch(_?size)?|b|n|bs|nb|bsz", re.IGNORECASE)
_OTHER = re.compile(r".*(seq|len|time|step|frame|token|sample|height|width|num|node|edge|box).*|[stlhw]", re.IGNORECASE)
"""Names that say that a size is something else."""


def is_batch_name(name: str) -> bool:
    return bool(_BATCH.fullmatch(name))


def batch_axes(solution: Solution, named: str | None = None) -> dict[str, int]:
    """By input, the axis of the batch. It is empty if no free size is taken for one. Raises UsageError.

    `named` is a size, or an axis such as `x[1]`. Without it the batch is the size whose name says so, or else the
    first axis of the first input of rank 2 or more, unless its name says that it is something else.
    """
    declared = {
        tensor.name: [solution.declared_dim(tensor.name, axis) for axis in range(tensor.known_rank or 0)]
        for tensor in solution.inputs
    }
    if named is not None:
        return _named_axes(solution, declared, named)
    sizes = [dim for dims in declared.values() for dim in dims if isinstance(dim, Expr)]
    size = next((dim for dim in sizes if is_batch_name(str(solution.names.dim(dim)))), None)
    if size is None:
        first = next((dims[0] for dims in declared.values() if len(dims) > 1), None)
        if not isinstance(first, Expr) or ("?" not in first.key and _OTHER.fullmatch(str(first))):
            return {}
        size = first
    return _axes_with(solution, declared, size)


def _named_axes(solution: Solution, declared: dict[str, list[Dim | None]], named: str) -> dict[str, int]:
    match = re.fullmatch(r"(.*)\[\s*(-?\d+)\s*\]", named.strip())
    if match and match[1] in declared and -len(declared[match[1]]) <= int(match[2]) < len(declared[match[1]]):
        name, axis = match[1], int(match[2]) % len(declared[match[1]])
        size = declared[name][axis]
        return {**(_axes_with(solution, declared, size) if isinstance(size, Expr) else {}), name: axis}
    size = None if match else solution.names.lookup(named.strip())
    if size is None or not (found := _axes_with(solution, declared, size)):
        raise UsageError(f"'{named}' is neither a size nor an axis of an input; an axis is written as x[1]")
    return found


def _axes_with(solution: Solution, declared: dict[str, list[Dim | None]], size: Dim) -> dict[str, int]:
    """Inputs often have a name of their own for the batch, or none. Those that are broadcast with it count too."""
    simplify = solution.store.simplify
    equal = {size, simplify(size)} if isinstance(simplify(size), Expr) else {size}
    formulas = {dim for tensor in solution.tensors.values() for dim in tensor.state.dims or () if isinstance(dim, Expr)}
    pairs = [atom.args for dim in formulas for atom in atoms_of(dim) if atom.kind == "broadcast"]
    while joined := {arg for args in pairs if not equal.isdisjoint(args) for arg in args} - equal:
        equal |= joined
    equal = {dim for dim in equal if isinstance(dim, Expr)}
    found = {}
    for name, dims in declared.items():
        axes = [axis for axis, dim in enumerate(dims) if dim is not None and {dim, simplify(dim)} & equal]
        if axes:
            found[name] = axes[0]
    return found
