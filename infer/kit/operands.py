"""Inputs that hold a setting (a length, a count, an axis) and not data."""

from __future__ import annotations

from infer.dims import Dim, Expr, eq
from infer.kit.common import scalar
from infer.solver.site import Site
from infer.solver.tensor import Tensor


def holds_one(node: Site, *tensors: Tensor | None) -> None:
    """Each has one element. The rank stays open: where the text asks for a scalar, the runtime takes `[1]` too."""
    for tensor in tensors:
        if tensor and tensor.known_rank is not None:
            node.require(*[eq(dim, 1) for dim in tensor.dims])


def setting(tensor: Tensor) -> Dim | None:
    """The only element, as an integer; None if it depends on data."""
    value = scalar(tensor)
    if isinstance(value, float):
        return int(value) if abs(value) < 2**63 else None
    return value if isinstance(value, int | Expr) else None


def positive_int(node: Site, attribute: str, default: int | None = None) -> int:
    value: int = node.attr(attribute) if default is None else node.attr(attribute, default)
    if value < 1:
        node.malformed(f"'{attribute}' must be positive, but is {value}")
    return value


def share(node: Site, total: Dim, parts: Dim) -> Dim:
    """One of the equal parts that `total` must split into."""
    node.require(eq(total % parts, 0))
    return total // parts


def replaced(dims: tuple[Dim, ...], axis: int, dim: Dim | None) -> list[Dim | None]:
    return [*dims[:axis], dim, *dims[axis + 1 :]]


def require_lengths(node: Site, lengths: Tensor, longest: Dim) -> None:
    """Each known length of a sequence fits the axis that holds the sequences."""
    for length in dict.fromkeys(lengths.elements or ()):
        if isinstance(length, int | Expr):
            node.require(length >= 0, length <= longest)
