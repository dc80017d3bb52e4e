"""Chains of Transpose."""

from __future__ import annotations

from rewrite import Any, Builder, Call, Match, Node, OneOf, Prim, Value, rule
from rewrite.kit import BROADCASTING, UNARY, VIEWS, Replacement, reshaped

from .views import merged_axes, view_source

_REVERSES_A_MATRIX = Call("Transpose", Any(), name="flipped", perm=[1, 0])


def _transposed(new: Builder, x: Value, perm: list[int]) -> Value:
    return x if perm == sorted(perm) else new.Transpose(x, perm=perm)


@rule(
    Call("Transpose", Any("x"), perm=lambda perm: perm == sorted(perm)),
    priority=10,
    examples="(float[A,B] x) => (float[A,B] y) { t = Transpose<perm=[0,1]>(x) y = Relu(t) }",
)
def remove_transpose(m: Match, new: Builder) -> Replacement:
    """A permutation that moves no axis does nothing."""
    return m["x"] if m["x"].dims is not None else None


def _composed(first: list[int], second: list[int]) -> list[int]:
    """The permutation that does what these do one after the other."""
    return [first[axis] for axis in second]


@rule(
    Call("Transpose", Call("Transpose", Any("x"), name="inner"), name="outer"),
    priority=8,
    shared=True,
    examples="(float[A,B,C] x) => (float[B,A,C] y) { t = Transpose<perm=[1,2,0]>(x) y = Transpose<perm=[0,2,1]>(t) }",
)
def merge_transposes(m: Match, new: Builder) -> Replacement:
    """Two permutations are one."""
    if m.output.rank is None:
        return None
    return _transposed(new, m["x"], _composed(m["inner"].perm, m["outer"].perm))


def _transposed_for_free(new: Builder, operand: Value, perm: list[int]) -> Value | None:
    """An operand of an elementwise operator, transposed, if that merges with a Transpose or folds into a constant."""
    inner, rank = operand.made_by("Transpose"), len(perm)
    if inner is not None and operand.rank == rank:
        return _transposed(new, inner.operands[0], _composed(inner.perm, perm))
    if operand.size == 1:
        return operand
    if not operand.is_constant or operand.rank is None:
        return None
    if operand.rank < rank:
        operand = new.Unsqueeze(operand, axes=list(range(rank - operand.rank)))
    return new.Transpose(operand, perm=perm)


@rule(
    Call("Transpose", Prim(*UNARY, *BROADCASTING, name="middle")),
    must_shrink=True,
    tentative=True,
    exact=True,
    examples=[
        """(float[N,4,L] x) => (float[N,4,L] y)
            { t = Transpose<perm=[0,2,1]>(x) r = Relu(t) y = Transpose<perm=[0,2,1]>(r) }""",
        """(float[N,2,L] x) => (float[N,2,L] y) <float[2] c = {1,2}>
            { t = Transpose<perm=[0,2,1]>(x) r = Sub(c, t) y = Transpose<perm=[0,2,1]>(r) }""",
    ],
)
def cancel_transposes_around_elementwise(m: Match, new: Builder) -> Replacement:
    """A Transpose of an elementwise result is one of each operand, where it merges or folds."""
    middle = m.node("middle")
    if not middle.output.only_user or m.output.rank is None:
        return None
    if not any(value.made_by("Transpose") for value in middle.operands):
        return None
    operands = []
    for value in middle.operands:
        moved = _transposed_for_free(new, value, m.root.perm)
        if moved is None:
            return None
        operands.append(moved)
    return new.like(middle, *operands)


def _ahead_of_view(transpose: Node) -> tuple[Value, list[int]] | None:
    """If a Transpose reads a view that only merges axes: the source, and the same permutation of its axes."""
    view = transpose.operands[0]
    source = view_source(view)
    if source is None or source.dims is None or view.dims is None:
        return None
    groups = merged_axes(source.dims, view.dims)
    if groups is None:
        return None
    return source, [axis for merged in transpose.perm for axis in groups[merged]]


@rule(
    OneOf(
        Call(VIEWS, Call("Transpose", Prim(*VIEWS), name="transpose"), ...),
        Call("Transpose", Call(VIEWS, Prim("Transpose"), ...), name="transpose"),
    ),
    must_shrink=True,
    tentative=True,
    examples=[
        """(float[2,3,S,4] x) => (float[2,3,4,S] y) <int64[3] a = {6,-1,4}, int64[4] b = {2,3,4,-1}>
            { r = Reshape(x, a) t = Transpose<perm=[0,2,1]>(r) y = Reshape(t, b) }""",
        """(float[N,2,3,4] x) => (float[6,N,4] y) <int64[3] a = {0,4,6}>
            { t = Transpose<perm=[0,3,1,2]>(x) r = Reshape(t, a) y = Transpose<perm=[2,0,1]>(r) }""",
        """(float[B,2,2,S,4] x) => (float[B,4,4,S] y) <int64[1] any = {-1}, int64[2] heads = {4,4}> {
            b = Shape<end=1>(x) rows = Shape<start=3>(x) s = Shape<start=3, end=4>(x)
            flat = Concat<axis=0>(any, rows) full = Concat<axis=0>(b, heads, s)
            r = Reshape(x, flat) t = Transpose<perm=[0,2,1]>(r) y = Reshape(t, full) }""",
    ],
)
def transpose_before_merging_axes(m: Match, new: Builder) -> Replacement:
    """Axes that a reshape merges can be moved together before it, which lets the neighbours merge."""
    found = _ahead_of_view(m.node("transpose"))
    if found is None:
        return None
    source, perm = found
    earlier = source.made_by("Transpose")
    if earlier is not None and source.only_user:
        source, perm = earlier.operands[0], _composed(earlier.perm, perm)
    moved = _transposed(new, source, perm)
    view = reshaped(m, new, moved, m.output.dims)
    if view is None and m.root.op_type == "Reshape" and len(m.root.inputs) == 2:
        # No constant spells this shape, so the computed target stays; it is refused if a 0 in it copies another dim.
        return new.like(m.root, moved, m.root.inputs[1])
    return view


@rule(
    OneOf(Call("Gemm", _REVERSES_A_MATRIX, ...), Call("Gemm", Any(), _REVERSES_A_MATRIX, ...)),
    shared=True,
    examples=[
        "(float[K,M] a, float[K,N] b) => (float[M,N] y) { t = Transpose(a) y = Gemm(t, b) }",
        "(float[M,K] a, float[K,N] b) => (float[M,N] y) { t = Transpose(b) y = Gemm<transB=1, alpha=2.0>(a, t) }",
    ],
)
def transpose_into_gemm(m: Match, new: Builder) -> Replacement:
    """Gemm transposes its operands itself."""
    operands = list(m.root.inputs)
    index = 0 if operands[0] is m["flipped"] else 1
    operands[index] = m.node("flipped").operands[0]
    flag = "transB" if index else "transA"
    return new.like(m.root, *operands, **{flag: int(not m.root.attr(flag))})
