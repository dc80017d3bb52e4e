"""Where the batch, the heads, the positions and the features lie in a tensor, however its axes are split or merged.

A layout lists the factors of those axes in row-major order. A Reshape keeps it, and a Transpose permutes it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeAlias, TypeVar

from infer.dims import Dim

T = TypeVar("T")


class AxisRole(Enum):
    GROUP = auto()
    """The batch times the heads. A product treats them alike."""
    POSITION = auto()
    FEATURE = auto()


class AxisPart(NamedTuple):
    """`size` places along an axis, `stride` apart."""

    role: AxisRole
    stride: Dim
    size: Dim


Layout: TypeAlias = tuple[AxisPart, ...]


def quotient(a: Dim, b: Dim) -> Dim | None:
    """`a / b`, if that is a whole number at all sizes."""
    return a // b if b != 0 and (a // b) * b == a else None


def places(items: Sequence[T], among: Iterable[T]) -> list[int]:
    """Where each of the items stands in a sequence that has it once."""
    place = {item: at for at, item in enumerate(among)}
    return [place[item] for item in items]


def joined(parts: Iterable[AxisPart]) -> Layout:
    """In a normal form: without parts of size 1, and with neighbours that continue each other as one."""
    result: list[AxisPart] = []
    for part in parts:
        if part.size == 1:
            continue
        if result and result[-1].role is part.role and result[-1].stride == part.stride * part.size:
            part = part._replace(size=part.size * result.pop().size)
        result.append(part)
    return tuple(result)


def by_axis(layout: Layout, dims: Sequence[Dim]) -> list[Layout] | None:
    """The parts that make up each axis. None if the axes cut across them."""
    left, axes = list(layout), []
    for dim in reversed(dims):
        parts: list[AxisPart] = []
        while dim != 1:
            if not left:
                return None
            part = left.pop()
            if (rest := quotient(dim, part.size)) is None:
                if (outer := quotient(part.size, dim)) is None:
                    return None
                left.append(part._replace(stride=part.stride * dim, size=outer))
                part, rest = part._replace(size=dim), 1
            parts.insert(0, part)
            dim = rest
        axes.append(tuple(parts))
    return None if left else axes[::-1]


def heads_outside(batch: Dim, heads: Dim, length: Dim, size: Dim) -> Layout:
    """That of `[batch, heads, length, size]`."""
    group = AxisPart(AxisRole.GROUP, 1, batch * heads)
    return joined([group, AxisPart(AxisRole.POSITION, 1, length), AxisPart(AxisRole.FEATURE, 1, size)])


def heads_inside(batch: Dim, heads: Dim, length: Dim, size: Dim) -> Layout:
    """That of `[batch, length, heads * size]`, in which a projection gives them."""
    outer, inner = AxisPart(AxisRole.GROUP, heads, batch), AxisPart(AxisRole.GROUP, 1, heads)
    return joined([outer, AxisPart(AxisRole.POSITION, 1, length), inner, AxisPart(AxisRole.FEATURE, 1, size)])


def without_repeats(layout: Layout, repeats: Dim) -> Layout | None:
    """The layout of what was repeated, where `layout` has the other parts. Only neighbouring heads may be copies."""
    parts = []
    for part in layout:
        stride = quotient(part.stride, repeats) if part.role is AxisRole.GROUP else part.stride
        if stride is None:
            return None
        parts.append(part._replace(stride=stride))
    return joined(parts)
