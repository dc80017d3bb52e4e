"""Concat, Pad and sequences."""

from __future__ import annotations

from rewrite import Any, Builder, Call, Const, Match, Prim, Value, rule
from rewrite.kit import Replacement

_MAX_PARTS = 64
"""The most parts that a new Concat or Split has. It keeps a long chain of Concats from being copied at every link."""


@rule(
    Call("Concat", Any("x")),
    priority=10,
    examples="(float[N,2] x) => (float[N,2] y) { c = Concat<axis=0>(x) y = Relu(c) }",
)
def remove_concat(m: Match, new: Builder) -> Replacement:
    """A Concat of one tensor does nothing."""
    return m["x"] if m["x"].dims is not None else None


@rule(
    Prim("Concat"),
    priority=7,
    tentative=True,
    examples="(float[N,0] a, float[N,2] b) => (float[N,4] y) { y = Concat<axis=1>(b, a, b) }",
)
def drop_empty_parts(m: Match, new: Builder) -> Replacement:
    """An input that is empty along the joined axis in every run adds nothing to a Concat."""
    parts, axis = m.root.operands, m.root.axis
    kept = [part for part in parts if not (part.dims and part.dims[axis] == 0)]
    if not 0 < len(kept) < len(parts):
        return None
    return kept[0] if len(kept) == 1 else new.Concat(*kept, axis=axis)


@rule(
    Prim("Concat"),
    priority=5,
    must_shrink=True,
    tentative=True,
    examples="(float[A,2] a, float[B,2] b) => (float[?,2] y) { c = Concat<axis=0>(a, b) y = Concat<axis=-2>(b, c) }",
)
def merge_concats(m: Match, new: Builder) -> Replacement:
    """A Concat of Concats along one axis is one."""
    node, rank = m.root, m.output.rank
    if not rank:
        return None
    parts: list[Value] = []
    for part in node.operands:
        inner = part.made_by("Concat")
        if inner and part.only_user and inner.graph is m.graph and inner.axis % rank == node.axis % rank:
            parts += inner.operands
        else:
            parts.append(part)
    return new.Concat(*parts, axis=node.axis) if len(node.inputs) < len(parts) <= _MAX_PARTS else None


@rule(
    Call("Pad", Any("x"), ...),
    priority=10,
    examples=[
        """(float[N,M] x) => (float[N,M] y)
            { s = Shape(x) z = Sub(s, s) p = Concat<axis=0>(z, z) t = Pad(x, p) y = Relu(t) }""",
        'opset10 (float[N] x) => (float[N] y) { t = Pad<pads=[0,0], mode="edge">(x) y = Relu(t) }',
    ],
)
def remove_pad(m: Match, new: Builder) -> Replacement:
    """A Pad by 0 on every side does nothing."""
    pads = m.root.ints("pads")
    if pads is None or any(pads):
        return None
    return m["x"] if m.same_dims(m["x"].dims, m.output.dims) else None


@rule(
    Call("Pad", Call("Pad", Any("x"), ..., name="inner", mode="constant"), ..., mode="constant"),
    since=11,
    tentative=True,
    examples="""(float[N,M] x) => (float[?,?] y) <int64[4] p = {1,0,0,2}, int64[4] q = {1,1,0,0}, float v = {3}>
        { t = Pad(x, p, v) y = Pad(t, q, v) }""",
)
def merge_pads(m: Match, new: Builder) -> Replacement:
    """Two Pads that add the same value, and crop nothing, are one."""
    inner, outer = m.node("inner"), m.root
    first, second = inner.ints("pads"), outer.ints("pads")
    if not first or not second or min(*first, *second) < 0 or inner.inputs[2:] != outer.inputs[2:]:
        return None
    return new.Pad(m["x"], [a + b for a, b in zip(first, second)], *outer.inputs[2:])


@rule(
    Call("SequenceAt", Prim("SequenceConstruct", name="items"), Const("index")),
    tentative=True,
    examples="""(float[N] a, float[M] b) => (float[M] y) <int64 i = {-1}>
        { s = SequenceConstruct(a, b) t = SequenceAt(s, i) y = Relu(t) }""",
)
def pick_from_sequence(m: Match, new: Builder) -> Replacement:
    """An item of a sequence that was just put together is the tensor that went in."""
    items, index = m.node("items").operands, m["index"].ints
    return items[index[0]] if index and -len(items) <= index[0] < len(items) else None


@rule(
    Call("ConcatFromSequence", Prim("SequenceConstruct", name="items"), new_axis=0),
    tentative=True,
    examples="""(float[N,2] a, float[M,2] b) => (float[?,2] y)
        { s = SequenceConstruct(a, b) y = ConcatFromSequence<axis=0>(s) }""",
)
def concat_without_sequence(m: Match, new: Builder) -> Replacement:
    """Joining a sequence that was just put together is a Concat."""
    return new.Concat(*m.node("items").operands, axis=m.root.axis)


def _part_sizes(x: Value, axis: int, split: Value) -> list[int] | None:
    """The sizes of the parts that SplitToSequence makes, if they are known, not empty and few."""
    sizes = split.ints
    total = x.dims[axis] if x.dims else None
    if not sizes or min(sizes) < 1 or not isinstance(total, int) or total < 1:
        return None
    if split.rank != 0:
        return sizes if len(sizes) <= _MAX_PARTS else None
    # A scalar is the size of every part but the last, which takes what is left.
    (size,) = sizes
    if total > size * _MAX_PARTS:
        return None
    return [min(size, total - start) for start in range(0, total, size)]


@rule(
    Call("SequenceAt", Call("SplitToSequence", Any("x"), Const("split"), name="parts"), Const()),
    must_shrink=True,
    tentative=True,
    examples="""(float[N,5] x) => (float[N,3] a, float[N,2] b) <int64 n = {3}, int64 i = {0}, int64 j = {1}>
        { s = SplitToSequence<axis=1>(x, n) a = SequenceAt(s, i) b = SequenceAt(s, j) }""",
)
def split_without_sequence(m: Match, new: Builder) -> Replacement:
    """A sequence of parts that is only read at fixed places is a Split."""
    x, axis = m["x"], m["parts"].axis
    sizes = _part_sizes(x, axis, m["split"])
    if sizes is None:
        return None
    places = {}
    for user in m["parts"].users:
        if not user.output.made_by("SequenceAt") or user.graph is not m.graph:
            return None
        index = user.ints("position")
        if not index or not -len(sizes) <= index[0] < len(sizes):
            return None
        places[user.output] = index[0]
    outputs = new.outputs("Split", len(sizes), x, axis=axis, split=sizes)
    return {value: outputs[place] for value, place in places.items()}
