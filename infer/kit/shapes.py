"""Relations between ranks and dims."""

from __future__ import annotations

from collections.abc import Sequence

from ..dims import Cond, Dim, all_of, any_of, eq
from ..solver import Site, Tensor


def at_least_rank(node: Site, tensor: Tensor, rank: int) -> tuple[Dim, ...]:
    """Waits for the tensor's dims, of which there must be `rank` or more, and returns them."""
    if tensor.rank < rank:
        node.fail(f"'{tensor.name}' must have rank {rank} or more, but has rank {tensor.rank}")
    return tensor.dims


def source_rank(node: Site, source: Tensor, result: Tensor, added: int) -> int:
    """The rank of `source`, given that `result` has `added` axes more. Waits until one of the two has a rank.

    The result is left for the rule to shape.
    """
    if source.known_rank is None:
        at_least_rank(node, result, added)
        source.has_rank(result.rank - added)
    return source.rank


def nonempty(dims: Sequence[Dim]) -> Cond:
    """The condition that none of the dims is 0."""
    return all_of(*[dim >= 1 for dim in dims])


def broadcasts_to(node: Site, shape: Sequence[Dim], target: Sequence[Dim]) -> None:
    """One-way broadcasting: `shape` may not enlarge `target`."""
    if len(shape) > len(target):
        node.fail(f"a shape of rank {len(shape)} cannot be broadcast to one of rank {len(target)}")
    for dim, wanted in zip(reversed(shape), reversed(target)):
        if dim != wanted and dim != 1:
            node.require(any_of(eq(dim, wanted), eq(dim, 1)))


def divide_evenly(node: Site, total: Dim, parts: Dim) -> Dim:
    """`total // parts`, which must leave no remainder."""
    node.require(eq(total % parts, 0))
    return total // parts


def with_dim(dims: Sequence[Dim | None], axis: int, dim: Dim | None) -> list[Dim | None]:
    """The dims with one replaced."""
    result = list(dims)
    result[axis] = dim
    return result


def reduced_dims(dims: Sequence[Dim], axes: Sequence[int], keep: bool) -> list[Dim]:
    """The dims after a reduction: those on `axes`, which count from the front, become 1 if `keep` and go otherwise."""
    if keep:
        return [1 if axis in axes else dim for axis, dim in enumerate(dims)]
    return [dim for axis, dim in enumerate(dims) if axis not in axes]
