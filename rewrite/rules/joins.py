"""Concat, Pad and sequences."""

from __future__ import annotations

from ..driver.registry import rule
from ..ir.graph import Value
from ..match.matching import Match
from ..match.patterns import Any, Call, Const, Prim
from ..patch.builder import Builder
from ..patch.definition import Replacement

_MAX_PARTS = 64
"""Of one node. It keeps a long chain of Concats from being copied at every link."""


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
    kept = [part for part in parts if not part.dims or part.dims[axis] != 0]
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
    node, rank, parts = m.root, m.output.rank, list[Value]()
    for part in node.operands if rank else ():
        inner = part.made_by("Concat")
        opens = rank and inner and part.only_user and inner.graph is m.graph and (inner.axis - node.axis) % rank == 0
        parts += inner.operands if inner and opens else [part]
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
    return m["x"] if pads is not None and not any(pads) and m.same_dims(m["x"].dims, m.output.dims) else None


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


@rule(
    Call("SequenceAt", Call("SplitToSequence", Any("x"), Const("split"), name="parts"), Const()),
    must_shrink=True,
    tentative=True,
    examples="""(float[N,5] x) => (float[N,3] a, float[N,2] b) <int64 n = {3}, int64 i = {0}, int64 j = {1}>
        { s = SplitToSequence<axis=1>(x, n) a = SequenceAt(s, i) b = SequenceAt(s, j) }""",
)
def split_without_sequence(m: Match, new: Builder) -> Replacement:
    """A sequence of parts that is only read at fixed places is a Split."""
    x, axis, sizes = m["x"], m["parts"].axis, m["split"].ints
    if not sizes or not x.dims or not isinstance(total := x.dims[axis], int) or min(sizes) < 1 or total < 1:
        return None
    if m["split"].rank == 0:
        sizes = [min(sizes[0], total - start) for start in range(0, total, sizes[0])[: _MAX_PARTS + 1]]
    places = {}
    for user in m["parts"].users:
        index = user.ints("position") if user.output.made_by("SequenceAt") and user.graph is m.graph else None
        if not index or not -len(sizes) <= index[0] < len(sizes) <= _MAX_PARTS:
            return None
        places[user.output] = index[0]
    outputs = new.outputs("Split", len(sizes), x, axis=axis, split=sizes)
    return {value: outputs[index] for value, index in places.items()}
