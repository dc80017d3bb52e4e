"""Reshape without `allowzero`: before opset 14, a 0 in the shape always copies that dim of the input."""

from __future__ import annotations

from collections.abc import Sequence

from infer.dims import Dim, Expr, any_of, eq, ne

from ...ir.graph import Value
from ...kit.views import reshape_target
from ..builder import ConvertingBuilder
from ..forms import NodeForm
from ..history import downward


@downward(14, "Reshape")
def without_allowzero(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    if not form.take("allowzero"):
        return None
    x, shape, root = form.x, form.operand(1), new.match.root
    rank = shape.size
    if not isinstance(rank, int):
        shape = shape if shape.made_by("Shape") else _with_rest_computed(new, x, shape)
        return new.Reshape(_with_zeros_of(new, x, shape), shape)
    entries = [entry if isinstance(entry, int | Expr) else None for entry in shape.elements or [None] * rank]
    if all(entry is not None and new.knows(ne(entry, 0)) for entry in entries):
        return None
    dims = root.output.dims if root.op_type == "Reshape" and root.inputs == form.inputs else None
    if (target := reshape_target(new.match, x, dims)) is not None:
        return new.Reshape(x, target)
    if -1 in entries or None in entries:
        shape, entries = _without_rest(new, x, shape, entries, dims)
    return _by_aligning(new, x, shape, entries) or new.Reshape(_with_zeros_of(new, x, shape), shape)


def _by_aligning(new: ConvertingBuilder, x: Value, shape: Value, entries: list[Dim | None]) -> Value | None:
    """With axes of size 1 on either side, each entry that may be 0 faces a dim that is 0 whenever it is."""
    dims, before, after = x.dims or (), list[int](), list[int]()
    start = 0
    for position, entry in enumerate(entries):
        if entry is None:
            return None
        if new.knows(ne(entry, 0)):
            continue
        facing = [axis for axis in range(start, len(dims)) if new.knows(any_of(ne(entry, 0), eq(dims[axis], 0)))]
        if not facing:
            return None
        source, target, start = facing[0] + len(before), position + len(after), facing[0] + 1
        before += range(source, target)
        after += range(target, source)
    x = new.Unsqueeze(x, axes=before) if before else x
    if not after:
        return new.Reshape(x, shape)
    places = list(range(len(entries)))
    for axis in after:
        places.insert(axis, len(entries))
    return new.Squeeze(new.Reshape(x, new.Gather(new.Concat(shape, [1], axis=0), places)), axes=after)


def _without_rest(
    new: ConvertingBuilder, x: Value, shape: Value, entries: list[Dim | None], dims: Sequence[Dim] | None
) -> tuple[Value, list[Dim | None]]:
    """The shape with what its -1 stands for, and its entries."""
    if dims is not None and None not in entries and isinstance(rest := dims[entries.index(-1)], int):
        return new.Add(shape, [rest + 1 if entry == -1 else 0 for entry in entries]), list(dims)
    return _with_rest_computed(new, x, shape), [None] * len(entries)


def _with_rest_computed(new: ConvertingBuilder, x: Value, shape: Value) -> Value:
    """Beside a 0, ONNX Runtime leaves the zeros out of both counts."""
    has_zero = new.Equal(new.ReduceMin(new.Abs(shape)), 0)
    count = new.Where(has_zero, new.ReduceProd(new.Max(new.Shape(x), 1)), new.Size(x))
    computed = new.Div(count, new.ReduceProd(new.Max(shape, 1)))
    return new.Where(new.Equal(shape, -1), computed, shape)


def _with_zeros_of(new: ConvertingBuilder, x: Value, shape: Value) -> Value:
    """The elements as a column, expanded by 0 where the shape is 0. The first dim is 0 if any is."""
    rank, rest = shape.size, new.part(shape, 0, 1)
    ones = [1] * (rank - 1) if isinstance(rank, int) else None
    column = new.Reshape(x, new.Concat([-1], new.Add(new.Mul(rest, 0), 1), axis=0) if ones is None else [-1, *ones])
    return column if rank == 1 else new.Expand(column, new.Min(rest, 1))
