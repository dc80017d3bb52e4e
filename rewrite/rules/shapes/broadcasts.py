"""Expand, Tile, and operands that broadcast by themselves."""

from __future__ import annotations

from collections.abc import Sequence

from infer.dims import Dim
from rewrite import Any, Builder, Call, Const, Match, Node, NoneOf, OneOf, Prim, Value, rule
from rewrite.kit import BROADCASTING, NUMPY_TYPES, UNARY, Replacement, SizeBuilder

from .views import view_source


@rule(
    Call(("Expand", "Tile"), Any("x"), Any()),
    priority=10,
    examples=[
        "(float[N,M] x) => (float[N,M] y) { s = Shape(x) e = Expand(x, s) y = Relu(e) }",
        "(float[N,M] x) => (float[N,M] y) <int64[2] once = {1,1}> { e = Tile(x, once) y = Relu(e) }",
    ],
)
def remove_expand(m: Match, new: Builder) -> Replacement:
    """An Expand or a Tile to the shape that its input has does nothing."""
    return m["x"] if m.same_dims(m["x"].dims, m.output.dims) else None


def _shortest_target(x: Value, dims: Sequence[Dim] | None) -> list[Dim] | None:
    """The target that expands `x` to these dims and has a 1 wherever `x` has the size already."""
    source = x.dims
    if source is None or dims is None or len(source) > len(dims):
        return None
    padded = [1] * (len(dims) - len(source)) + list(source)
    if not all(old in (1, dim) for old, dim in zip(padded, dims)):
        return None
    return [1 if old == dim else dim for old, dim in zip(padded, dims)]


def _expanded(m: Match, new: Builder, entries: list[Dim]) -> Value | None:
    target = SizeBuilder(m, new).make(entries)
    return None if target is None else new.Expand(m["x"], target)


@rule(
    Call("Expand", Any("x"), NoneOf(Const())),
    priority=6,
    tentative=True,
    examples="""(float[B,1,S] x) => (float[B,2,S] y) <int64[3] twice = {1,2,1}>
        { s = Shape(x) t = Mul(s, twice) y = Expand(x, t) }""",
)
def constant_expand_target(m: Match, new: Builder) -> Replacement:
    """A computed target becomes a constant if only axes of fixed size grow."""
    entries = _shortest_target(m["x"], m.output.dims)
    if entries is None or not all(isinstance(entry, int) for entry in entries):
        return None
    return _expanded(m, new, entries)


@rule(
    Call("Expand", OneOf(Call("Expand", Any("x"), Any()), Any("x")), Any()),
    priority=5,
    must_shrink=True,
    tentative=True,
    examples=[
        """(float[N,1,1] x) => (float[N,2,3] y) <int64[2] a = {2,1}, int64[1] b = {3}>
            { e = Expand(x, a) y = Expand(e, b) }""",
        """(float[N,1] x, float[M] z) => (float[N,M] y)
            { n = Shape<end=1>(x) m = Shape(z) s = Concat<axis=0>(n, m) y = Expand(x, s) }""",
    ],
)
def shorten_expand(m: Match, new: Builder) -> Replacement:
    """An Expand needs neither an Expand before it nor the sizes of the axes that do not grow."""
    entries = _shortest_target(m["x"], m.output.dims)
    return None if entries is None else _expanded(m, new, entries)


def _unexpanded(new: Builder, value: Value) -> Value | None:
    """A smaller tensor that broadcasts to this one."""
    if value.node is None:
        return None
    if value.made_by("Expand"):
        return value.node.operands[0]
    if value.made_by("ConstantOfShape") and value.uniform is not None:
        return new.constant(value.uniform, value.dtype)
    source, dims = view_source(value), value.dims
    if source is None or source.dims is None or dims is None:
        return None
    leading_ones = (1,) * (len(dims) - len(source.dims))
    return source if leading_ones + source.dims == dims else None


def _reaches(operands: list[Value], dims: tuple[Dim, ...] | None) -> bool:
    """Whether the operands broadcast to these dims: each of them is some operand's dim on that axis."""
    shapes = [value.dims for value in operands if value.dims is not None]
    if dims is None or len(shapes) < len(operands) or max(map(len, shapes)) != len(dims):
        return False
    for back in range(1, len(dims) + 1):
        if dims[-back] not in [shape[-back] for shape in shapes if len(shape) >= back]:
            return False
    return True


def _is_exponent(node: Node, index: int) -> bool:
    """The runtime has a shortcut for a scalar exponent that rounds in another way, so an exponent keeps its shape."""
    return node.op_type == "Pow" and index == 1


@rule(
    Prim(*BROADCASTING),
    priority=3,
    since=8,
    tentative=True,
    exact=True,
    examples=[
        "(float[B,S,4] x, float[S,4] p) => (float[B,S,4] y) { s = Shape(x) e = Expand(p, s) y = Add(x, e) }",
        "(float[B,S] x, float[S] p) => (float[B,S] y) <int64[1] a = {0}> { u = Unsqueeze(p, a) y = Sub(u, x) }",
        "(float[N] x) => (float[N] y) { s = Shape(x) c = ConstantOfShape<value=float[1] {0.5}>(s) y = Mul(x, c) }",
    ],
)
def leave_to_broadcasting(m: Match, new: Builder) -> Replacement:
    """An operand need not be expanded, filled or given leading axes where the others give the result its shape."""
    operands = m.root.operands
    for index, value in enumerate(operands):
        smaller = _unexpanded(new, value)
        if smaller is None or _is_exponent(m.root, index):
            continue
        changed = [*operands[:index], smaller, *operands[index + 1 :]]
        if _reaches(changed, m.output.dims):
            return new.like(m.root, *changed)
    return None


@rule(
    Prim(*(UNARY | BROADCASTING) - {"Div", "Mod", "Cast"}),
    priority=2,
    tentative=True,
    exact=True,
    examples="""(bool[1,S] c, int64[B] like) => (float[B,S] y) <float a = {0}, float b = {-9}, int64[1] one = {1}>
        { n = Shape(like) s = Concat<axis=0>(n, one) e = Expand(c, s) w = Where(e, a, b) y = Softmax(w) }""",
)
def expand_last(m: Match, new: Builder) -> Replacement:
    """An operator on single elements runs before an Expand, on fewer of them."""
    operands = m.root.operands
    not_scalar = [index for index, value in enumerate(operands) if value.rank != 0]
    if len(not_scalar) != 1 or m.output.dtype not in NUMPY_TYPES:
        return None
    (index,) = not_scalar
    expand = operands[index].made_by("Expand")
    if expand is None or expand.graph is not m.graph or not expand.output.only_user or _is_exponent(m.root, index):
        return None
    source, target = expand.operands
    result = new.like(m.root, *operands[:index], source, *operands[index + 1 :])
    return new.Expand(result, target)
