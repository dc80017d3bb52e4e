"""Expand, Tile, and operands that broadcast by themselves."""

from __future__ import annotations

from infer.dims import Dim, Expr

from ..driver.registry import rule
from ..ir.graph import Value
from ..ir.schemas import BROADCASTING, NUMPY_TYPES, UNARY
from ..match.matching import Match
from ..match.patterns import Any, Call, Const, NoneOf, OneOf, Prim
from ..patch.builder import Builder
from ..patch.definition import Replacement
from ._sizes import Maker
from ._views import first_input, view_source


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


def _expanded(m: Match, new: Builder, x: Value, constant: bool) -> Value | None:
    """`x` at the shape of the match, by a target that has a 1 wherever `x` has the size already."""
    source, dims = x.dims, m.output.dims
    if source is None or dims is None or len(source) > len(dims):
        return None
    padded = [1] * (len(dims) - len(source)) + list(source)
    if any(old not in (1, dim) for old, dim in zip(padded, dims)):
        return None
    entries = [1 if old == dim else dim for old, dim in zip(padded, dims)]
    target = None if constant and Expr in map(type, entries) else Maker(m, new).make(entries)
    return target and new.Expand(x, target)


@rule(
    Call("Expand", Any("x"), NoneOf(Const())),
    priority=6,
    tentative=True,
    examples="""(float[B,1,S] x) => (float[B,2,S] y) <int64[3] twice = {1,2,1}>
        { s = Shape(x) t = Mul(s, twice) y = Expand(x, t) }""",
)
def constant_expand_target(m: Match, new: Builder) -> Replacement:
    """A computed target becomes a constant if only axes of fixed size grow."""
    return _expanded(m, new, m["x"], constant=True)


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
    return _expanded(m, new, m["x"], constant=False)


def _unexpanded(new: Builder, value: Value) -> Value | None:
    """A smaller tensor that broadcasts to this one."""
    if value.node is None:
        return None
    if value.made_by("Expand"):
        return first_input(value.node)
    if value.made_by("ConstantOfShape") and value.uniform is not None:
        return new.constant(value.uniform, value.dtype)
    source, dims = view_source(value), value.dims
    if source is None or source.dims is None or dims is None:
        return None
    return source if (1,) * (len(dims) - len(source.dims)) + source.dims == dims else None


def _reaches(shapes: list[tuple[Dim, ...] | None], dims: tuple[Dim, ...] | None) -> bool:
    """Whether each of `dims` comes from one of the shapes."""
    known = [shape for shape in shapes if shape is not None]
    if dims is None or len(known) < len(shapes) or max(map(len, known)) != len(dims):
        return False
    return all(
        dims[-back] in [shape[-back] for shape in known if len(shape) >= back] for back in range(1, len(dims) + 1)
    )


@rule(
    Prim(*BROADCASTING),
    priority=3,
    since=8,
    tentative=True,
    examples=[
        "(float[B,S,4] x, float[S,4] p) => (float[B,S,4] y) { s = Shape(x) e = Expand(p, s) y = Add(x, e) }",
        "(float[B,S] x, float[S] p) => (float[B,S] y) <int64[1] a = {0}> { u = Unsqueeze(p, a) y = Sub(u, x) }",
        "(float[N] x) => (float[N] y) { s = Shape(x) c = ConstantOfShape<value=float[1] {0.5}>(s) y = Min(x, c) }",
    ],
)
def leave_to_broadcasting(m: Match, new: Builder) -> Replacement:
    """An operand need not be expanded, filled or given leading axes where the others give the result its shape."""
    operands = m.root.operands
    for index, value in enumerate(operands):
        # The runtime has a shortcut for a scalar exponent that rounds in another way.
        if (smaller := _unexpanded(new, value)) and (m.root.op_type, index) != ("Pow", 1):
            others = [*operands[:index], smaller, *operands[index + 1 :]]
            if _reaches([other.dims for other in others], m.output.dims):
                return new.like(m.root, *others)
    return None


@rule(
    Prim(*(UNARY | BROADCASTING) - {"Div", "Mod", "Cast"}),
    priority=2,
    tentative=True,
    examples="""(bool[1,S] c, int64[B] like) => (float[B,S] y) <float a = {0}, float b = {-9}, int64[1] one = {1}>
        { n = Shape(like) s = Concat<axis=0>(n, one) e = Expand(c, s) y = Where(e, a, b) }""",
)
def expand_last(m: Match, new: Builder) -> Replacement:
    """An operator on single elements runs before an Expand, on fewer of them."""
    operands = m.root.operands
    large = [value for value in operands if value.rank != 0]
    expand = large[0].made_by("Expand") if len(large) == 1 and large[0].only_user else None
    if expand is None or expand.graph is not m.graph or (m.root.op_type == "Pow" and large[0] is operands[1]):
        return None
    if m.output.dtype not in NUMPY_TYPES:
        return None
    source, target = expand.operands
    return new.Expand(new.like(m.root, *[source if value is large[0] else value for value in operands]), target)
