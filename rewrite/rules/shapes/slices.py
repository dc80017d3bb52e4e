"""Slice, Split and Gather."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnx import TensorProto

from infer.dims import Dim
from rewrite import Any, Builder, Call, Const, Match, Node, Prim, Value, rule
from rewrite.kit import Replacement

_END = 2**63 - 1
"""An end that lies past every axis."""
_MAX_SIBLINGS = 256
"""A tensor with more users than this is not searched for Slices to join."""
_SPLIT_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT32, TensorProto.INT64)
"""Those that every runtime can split."""


class _Cut(NamedTuple):
    """What a Slice takes of one axis."""

    start: Dim
    end: Dim
    step: int


class _FixedCut(NamedTuple):
    start: int
    end: int
    step: int


class _Span(NamedTuple):
    """One run of an axis of fixed size, counted from the front."""

    axis: int
    start: int
    end: int


def _bounds(node: Node, name: str) -> Sequence[Dim] | None:
    """A Slice's `starts` or `ends`, if all are known as formulas."""
    value = node.input(name)
    bounds = node.attr(name) if value is None else value.elements
    return None if bounds is None or None in bounds else list(bounds)


def _cuts(node: Node) -> dict[int, _Cut] | None:
    """What a Slice takes of each axis, if that is known."""
    starts, ends, rank = _bounds(node, "starts"), _bounds(node, "ends"), node.operands[0].rank
    if starts is None or ends is None or not rank:
        return None
    axes = node.ints("axes", range(len(starts)))
    steps = node.ints("steps", [1] * len(starts))
    if axes is None or steps is None:
        return None
    axes = [axis % rank for axis in axes]
    if len(set(axes)) < len(axes):
        return None
    return dict(zip(axes, map(_Cut, starts, ends, steps)))


def _fixed_cuts(node: Node) -> dict[int, _FixedCut] | None:
    """The cuts of a Slice, if all its bounds are numbers."""
    cuts = _cuts(node)
    if not cuts:
        return None
    fixed = {}
    for axis, (start, end, step) in cuts.items():
        if not isinstance(start, int) or not isinstance(end, int):
            return None
        fixed[axis] = _FixedCut(start, end, step)
    return fixed


def _sliced(new: Builder, x: Value, cuts: Mapping[int, _FixedCut]) -> Value:
    axes = sorted(cuts)
    starts = [cuts[axis].start for axis in axes]
    ends = [cuts[axis].end for axis in axes]
    steps = [cuts[axis].step for axis in axes]
    return new.Slice(x, starts=starts, ends=ends, axes=axes, steps=None if set(steps) == {1} else steps)


def _span(node: Node) -> _Span | None:
    """What a Slice takes, if that is one run of an axis of fixed size."""
    cuts, dims = _fixed_cuts(node), node.operands[0].dims
    if not cuts or len(cuts) > 1 or dims is None:
        return None
    ((axis, cut),) = cuts.items()
    size = dims[axis]
    if cut.step != 1 or not isinstance(size, int):
        return None
    start, end, _ = slice(cut.start, cut.end).indices(size)
    return _Span(axis, start, end)


def _span_of(x: Value, part: Value) -> _Span | None:
    """The run of `x` that a value is, if a Slice cuts it from there."""
    node = part.made_by("Slice")
    return _span(node) if node is not None and node.inputs[0] is x else None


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
    if not steps or min(steps) < 1:
        return None
    return m["x"] if m.same_dims(m["x"].dims, m.output.dims) else None


def _constant_bound(m: Match, bound: Dim, size: Dim) -> int | None:
    """A number that means the same place as `bound` on an axis of this size, going forwards."""
    if isinstance(bound, int):
        return bound
    gap = bound - size
    if isinstance(gap, int) and gap < 0:
        # A bound that turns negative would itself count from the end.
        return gap if m.knows(bound >= 0) else None
    return _END if m.knows(bound >= size) else None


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
    fixed = {}
    for axis, cut in cuts.items():
        start, end = _constant_bound(m, cut.start, dims[axis]), _constant_bound(m, cut.end, dims[axis])
        if start is None or end is None or cut.step < 0:
            return None
        fixed[axis] = _FixedCut(start, end, cut.step)
    return _sliced(new, m["x"], fixed)


def _composed(first: _FixedCut, second: _FixedCut) -> _FixedCut | None:
    """One cut for two in a row on the same axis, if both count from the front and the first skips nothing."""
    if first.step != 1 or min(first.start, first.end, *second) < 0:
        return None
    second_end = first.start + second.end
    # The runtime reads an end of 2**31 - 1 as "no end".
    if 2**31 - 1 in (first.end, second.end, second_end):
        return None
    return _FixedCut(min(first.start + second.start, _END), min(first.end, second_end), second.step)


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
        composed = _composed(first[axis], second[axis])
        if composed is None:
            return None
        cuts[axis] = composed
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
    if first is None or first.start != 0 or x.dims is None:
        return None
    if x.dtype not in _SPLIT_TYPES or len(x.users) > _MAX_SIBLINGS:
        return None
    by_start: dict[int, tuple[Value, _Span]] = {}
    for user in x.users:
        span = _span_of(x, user.output) if user.graph is m.graph else None
        if span is not None and span.axis == first.axis:
            by_start[span.start] = user.output, span
    parts, sizes, end = [m.output], [first.end], first.end
    while end > 0 and end in by_start:
        part, span = by_start[end]
        if span.end <= end:
            break
        parts.append(part)
        sizes.append(span.end - end)
        end = span.end
    if end != x.dims[first.axis] or len(parts) < 2:
        return None
    return dict(zip(parts, new.outputs("Split", len(parts), x, axis=first.axis, split=sizes)))


@rule(
    Call("Slice", Prim("Concat", name="whole"), ...),
    priority=4,
    examples="""(float[N,2] a, float[N,3] b) => (float[N,3] y) <int64[1] s = {2}, int64[1] e = {5}, int64[1] one = {1}>
        { c = Concat<axis=1>(a, b) t = Slice(c, s, e, one) y = Relu(t) }""",
)
def slice_of_concat(m: Match, new: Builder) -> Replacement:
    """A Slice that takes back one part of a Concat is that part."""
    span, concat, rank = _span(m.root), m.node("whole"), m.output.rank
    if span is None or not rank or concat.axis % rank != span.axis:
        return None
    offset: Dim = 0
    for part in concat.operands:
        if part.dims is None:
            break
        if offset == span.start and part.dims == m.output.dims:
            return part
        offset += part.dims[span.axis]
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
    axis = m.root.axis % x.rank
    if split := parts[0].made_by("Split"):
        return x if list(split.outputs) == list(parts) and split.axis % x.rank == axis else None
    end = 0
    for part in parts:
        span = _span_of(x, part)
        if span is None or span.axis != axis or span.start != end or span.end < end:
            return None
        end = span.end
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
