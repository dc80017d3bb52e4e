"""Slice, Split and Gather."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from onnx import TensorProto

from infer.dims import Dim
from infer.graph import FLOAT, INT64

from ..driver.registry import rule
from ..ir.graph import Node, Value
from ..match.matching import Match
from ..match.patterns import Any, Call, Const, Prim
from ..patch.builder import Builder
from ..patch.definition import Replacement
from ._views import first_input, normal_axes

_END = 2**63 - 1
_MAX_SIBLINGS = 256
_SPLIT_TYPES = (FLOAT, TensorProto.FLOAT16, TensorProto.INT32, INT64)
"""Those that every runtime can split."""


class _Cut(NamedTuple):
    start: Dim
    end: Dim
    step: int


def _cuts(node: Node) -> dict[int, _Cut] | None:
    """By axis, if the bounds are known as formulas."""
    starts, ends = (value.elements if (value := node.input(name)) else node.attr(name) for name in ("starts", "ends"))
    if starts is None or ends is None or None in starts or None in ends:
        return None
    axes = normal_axes(node.ints("axes", range(len(starts))), first_input(node).rank)
    steps = node.ints("steps", [1] * len(starts))
    if axes is None or steps is None or len(set(axes)) < len(axes):
        return None
    return dict(zip(axes, map(_Cut, starts, ends, steps)))


def _fixed_cuts(node: Node) -> dict[int, tuple[int, int, int]] | None:
    cuts = _cuts(node) or {}
    fixed = {
        a: (cut[0], cut[1], cut[2]) for a, cut in cuts.items() if isinstance(cut[0], int) and isinstance(cut[1], int)
    }
    return fixed if cuts and len(fixed) == len(cuts) else None


def _sliced(new: Builder, x: Value, cuts: Mapping[int, tuple[int, int, int]]) -> Value:
    if not cuts:
        return x
    starts, ends, steps = ([cuts[axis][part] for axis in sorted(cuts)] for part in range(3))
    return new.Slice(x, starts=starts, ends=ends, axes=sorted(cuts), steps=None if set(steps) == {1} else steps)


def _span(node: Node) -> tuple[int, int, int] | None:
    """The axis, start and end of a Slice that takes one run of an axis of fixed size."""
    cuts, dims = _fixed_cuts(node), first_input(node).dims
    if not cuts or len(cuts) > 1 or dims is None:
        return None
    ((axis, (start, end, step)),) = cuts.items()
    size = dims[axis]
    return (axis, *slice(start, end).indices(size)[:2]) if step == 1 and isinstance(size, int) else None


@rule(
    Call("Slice", Any("x"), ...),
    priority=10,
    examples=[
        """(float[N,2] x) => (float[N,2] y) <int64[1] zero = {0}>
            { n = Shape<end=1>(x) t = Slice(x, zero, n) y = Relu(t) }""",
        "opset9 (float[N,2] x) => (float[N,2] y) { t = Slice<starts=[0], ends=[9], axes=[1]>(x) y = Relu(t) }",
    ],
)
def remove_slice(m: Match, new: Builder) -> Replacement:
    """A Slice that goes forwards and keeps every dim does nothing."""
    steps = m.root.ints("steps", [1])
    return m["x"] if steps and min(steps) > 0 and m.same_dims(m["x"].dims, m.output.dims) else None


@rule(
    Call("Slice", Any("x"), ...),
    priority=6,
    tentative=True,
    examples="""(float[N,M] x) => (float[?,M] y) <int64[1] one = {1}>
        { n = Shape<end=1>(x) y = Slice(x, one, n) }""",
)
def constant_slice_bounds(m: Match, new: Builder) -> Replacement:
    """A computed bound at a fixed distance from the end of its axis becomes a constant."""
    cuts, dims = _cuts(m.root), m["x"].dims
    if not cuts or dims is None or _fixed_cuts(m.root):
        return None

    def fixed(bound: Dim, size: Dim) -> int | None:
        if isinstance(bound, int):
            return bound
        if isinstance(gap := bound - size, int) and gap < 0:
            return gap if m.knows(bound >= 0) else None
        return _END if m.knows(bound >= size) else None

    result = {}
    for axis, cut in cuts.items():
        start, end = fixed(cut.start, dims[axis]), fixed(cut.end, dims[axis])
        if start is None or end is None or cut.step < 0:
            return None
        result[axis] = (start, end, cut.step)
    return _sliced(new, m["x"], result)


@rule(
    Call("Slice", Call("Slice", Any("x"), ..., name="inner"), ...),
    priority=5,
    tentative=True,
    examples=[
        """(float[N,3] x) => (float[?,3] y) <int64[1] a = {2}, int64[1] b = {20}, int64[1] c = {1}, int64[1] d = {5}>
            { t = Slice(x, a, b) y = Slice(t, c, d) }""",
        """(float[N,M] x) => (float[?,?] y) <int64[1] a = {1}, int64[1] b = {-1}, int64[1] c = {0}, int64[1] d = {2}>
            { t = Slice(x, a, b, c) y = Slice(t, c, b, a, d) }""",
    ],
)
def merge_slices(m: Match, new: Builder) -> Replacement:
    """Two Slices are one, if they cut different axes or count from the front."""
    first, second = _fixed_cuts(m.node("inner")), _fixed_cuts(m.root)
    if not first or not second:
        return None
    cuts = first | second
    for axis in first.keys() & second.keys():
        (start, end, step), (skip, take, stride) = first[axis], second[axis]
        # The runtime reads an end of 2**31 - 1 as "no end".
        if step != 1 or min(start, end, skip, take, stride) < 0 or 2**31 - 1 in (end, take, start + take):
            return None
        cuts[axis] = (min(start + skip, _END), min(end, start + take), stride)
    return _sliced(new, m["x"], cuts)


@rule(
    Call("Slice", Any("x"), ...),
    must_shrink=True,
    tentative=True,
    examples="""(float[N,5] x) => (float[N,5] y)
        <int64[1] a = {0}, int64[1] b = {2}, int64[1] c = {99}, int64[1] one = {1}>
        { p = Slice(x, a, b, one) q = Slice(x, b, c, one) n = Neg(q) y = Concat<axis=1>(n, p) }""",
)
def slices_to_split(m: Match, new: Builder) -> Replacement:
    """Slices that share out a whole axis among them are one Split."""
    x, first = m["x"], _span(m.root)
    if first is None or first[1] != 0 or x.dims is None or x.dtype not in _SPLIT_TYPES or len(x.users) > _MAX_SIBLINGS:
        return None
    axis, _, end = first
    others = [
        user for user in x.users if user.output.made_by("Slice") and user.graph is m.graph and user.inputs[0] is x
    ]
    by_start = {span[1]: (span[2], user) for user in others if (span := _span(user)) and span[0] == axis}
    parts, sizes = [m.root], [end]
    while end in by_start and by_start[end][0] > end > 0:
        sizes.append(by_start[end][0] - end)
        end, part = by_start[end]
        parts.append(part)
    if end != x.dims[axis] or len(parts) < 2:
        return None
    return dict(zip([part.output for part in parts], new.outputs("Split", len(parts), x, axis=axis, split=sizes)))


@rule(
    Call("Slice", Prim("Concat", name="whole"), ...),
    priority=4,
    examples="""(float[N,2] a, float[N,3] b) => (float[N,3] y) <int64[1] s = {2}, int64[1] e = {5}, int64[1] one = {1}>
        { c = Concat<axis=1>(a, b) t = Slice(c, s, e, one) y = Relu(t) }""",
)
def slice_of_concat(m: Match, new: Builder) -> Replacement:
    """A Slice that takes back one part of a Concat is that part."""
    span, concat = _span(m.root), m.node("whole")
    if span is None or concat.axis % (m.output.rank or 1) != span[0]:
        return None
    offset: Dim = 0
    for part in concat.operands:
        if part.dims is None:
            break
        if offset == span[1] and part.dims == m.output.dims:
            return part
        offset += part.dims[span[0]]
    return None


@rule(
    Call("Concat", Call(("Split", "Slice"), Any("x"), ...), ...),
    priority=6,
    examples=[
        """(float[N,4] x) => (float[N,4] y)
            { a, b = Split<axis=1, num_outputs=2>(x) c = Concat<axis=-1>(a, b) y = Relu(c) }""",
        """(float[4,N] x) => (float[4,N] y) <int64[1] a = {0}, int64[1] b = {1}, int64[1] c = {4}>
            { p = Slice(x, a, b) q = Slice(x, b, c) r = Concat<axis=0>(p, q) y = Relu(r) }""",
    ],
)
def rejoin_parts(m: Match, new: Builder) -> Replacement:
    """The parts of a tensor, joined in their order, are the tensor."""
    x, parts = m["x"], m.root.operands
    if not x.rank or not m.same_dims(x.dims, m.output.dims):
        return None
    axis, end = m.root.axis % x.rank, 0
    if split := parts[0].made_by("Split"):
        return x if split.outputs == parts and split.axis % x.rank == axis else None
    for part in parts:
        node = part.made_by("Slice")
        span = node and node.inputs[0] is x and _span(node)
        if not span or span[:2] != (axis, end) or span[2] < end:
            return None
        end = span[2]
    return x


@rule(
    Call("Split", Any("x"), ...),
    priority=10,
    examples="(float[N,4] x) => (float[N,4] y) { a = Split<axis=1, num_outputs=1>(x) y = Relu(a) }",
)
def remove_split(m: Match, new: Builder) -> Replacement:
    """A Split into one part does nothing."""
    return m["x"] if len(m.root.outputs) == 1 and m.same_dims(m["x"].dims, m.output.dims) else None


@rule(
    Call("Gather", Any("x"), Const("indices")),
    priority=10,
    examples="(float[N,3] x) => (float[N,3] y) <int64[3] i = {0,1,2}> { g = Gather<axis=1>(x, i) y = Relu(g) }",
)
def remove_gather(m: Match, new: Builder) -> Replacement:
    """A Gather of every index in order does nothing."""
    indices = m["indices"].ints
    in_order = indices is not None and indices == list(range(len(indices)))
    return m["x"] if in_order and m.same_dims(m["x"].dims, m.output.dims) else None


@rule(
    Call("Gather", Call("Gather", Any("x"), Const("first", "?[?]"), name="inner"), Const("second")),
    tentative=True,
    examples="""(float[N,3] x) => (float[N] y) <int64[2] i = {2,0}, int64 j = {-1}>
        { g = Gather<axis=1>(x, i) y = Gather<axis=1>(g, j) }""",
)
def merge_gathers(m: Match, new: Builder) -> Replacement:
    """Constant indices into constant indices on one axis are looked up now."""
    rank = m["x"].rank
    if not rank or m["inner"].axis % rank != m.root.axis % rank:
        return None
    return new.like(m.root, m["x"], new.Gather(m["first"], m["second"]))
