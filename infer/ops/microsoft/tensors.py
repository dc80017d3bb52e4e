"""Operators that pick, make or rearrange elements. Most are forerunners of standard ones."""

from __future__ import annotations

from infer.dims import Dim, ceildiv, maximum
from infer.kit import INTEGER_RANGES, Site, only_int, positive_int, relate, source_rank
from infer.ops.microsoft import contrib
from infer.ops.standard.tensors.indexing import gather_nd


@contrib("GatherND")
def gather_tuples(node: Site) -> None:
    """As the standard operator."""
    relate(node, "T -> T")
    gather_nd(node)


@contrib("TorchEmbedding")
def torch_embedding(node: Site) -> None:
    """Each index becomes a row of the table."""
    relate(node, "T[?, width] int64[...] -> T[..., width]")


@contrib("ExpandDims")
def expand_dims(node: Site) -> None:
    """Inserts a dim of 1 at the given axis."""
    relate(node, "T int32 -> T")
    x, axis = node.input(0), only_int(node.optional(1))
    rank = source_rank(node, x, node.output, 1) + 1
    if isinstance(axis, int):
        axis = node.axis(axis, rank)
        node.output.has_shape([*x.dims[:axis], 1, *x.dims[axis:]])
    else:
        node.computed_shape(node.output, [None] * rank)


@contrib("Pad")
def pad(node: Site) -> None:
    """Each dim grows by its two pads."""
    relate(node, "T int64 T -> T")
    rank, pads = node.rank_of(node.input(0), node.output), node.sizes(node.input(1))
    if len(pads) != 2 * rank:
        node.fail(f"it has {len(pads)} pads for {rank} axes")
    sides = zip(node.input(0).dims, pads, pads[rank:])
    node.computed_shape(node.output, [None if a is None or b is None else dim + a + b for dim, a, b in sides])


@contrib("Range")
def range_(node: Site) -> None:
    """The length is `max(ceil((limit - start) / delta), 0)`, with a delta of 1 if none is given."""
    relate(node, "T T T -> T")
    start, limit = only_int(node.optional(0)), only_int(node.optional(1))
    delta = only_int(node.optional(2)) if node.optional(2) else 1
    length: Dim | None = None
    if node.output.dtype in INTEGER_RANGES and start is not None and limit is not None and isinstance(delta, int):
        if delta == 0:
            node.fail("its delta is 0")
        length = maximum(ceildiv(limit - start, delta), 0)
    node.computed_shape(node.output, [length])


@contrib("Trilu")
def triangle(node: Site) -> None:
    """Keeps the shape, whose last two dims are those of matrices."""
    relate(node, "T[..., rows, columns] int64 -> T[..., rows, columns]")


def unfolded(node: Site, axis: int, size: Dim, step: int) -> list[Dim]:
    """The first input's dims, with one axis cut into windows that a new last axis runs along."""
    dims = list(node.input(0).dims)
    axis = node.axis(axis, len(dims))
    node.require(dims[axis] >= size)
    return [*dims[:axis], (dims[axis] - size) // step + 1, *dims[axis + 1 :], size]


@contrib("UnfoldTensor")
def unfold(node: Site) -> None:
    """One axis counts the windows that fit it, and a new last axis runs along each."""
    relate(node, "T -> T")
    source_rank(node, node.input(0), node.output, 1)
    node.output.has_shape(unfolded(node, node.attr("dim", -1), node.attr("size"), positive_int(node, "step", 1)))


@contrib("Unique")
def unique(node: Site) -> None:
    """The distinct values, each element's place among them, and their counts."""
    sizes = relate(node, "T[length] -> T[distinct] int64[length] int64[distinct]")
    node.data_dependent(sizes["distinct"], at_most=sizes["length"])


@contrib("Rfft", "Irfft")
def real_fourier_transform(node: Site) -> None:
    """A signal of even length `n` has `n // 2 + 1` complex frequencies."""
    if not node.attr("onesided", 1):
        relate(node, "T -> T")
    elif node.op_type == "Rfft":
        relate(node, "T[..., length] -> T[..., length // 2 + 1, 2]")
    else:
        relate(node, "T[..., bins, 2] -> T[..., 2 * bins - 2]")


@contrib("AllReduce")
def all_reduce(node: Site) -> None:
    """Each output, a sum over all devices, has its input's type and shape."""
    for part, total in zip(node.operands, node.outputs):
        node.same_type(part, total)
        node.same_shape(part, total)
