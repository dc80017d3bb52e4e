"""Computations on sizes, made shorter by what the solver knows of their results."""

from __future__ import annotations

from ..driver.registry import rule
from ..ir.schemas import QUANTIZING
from ..match.matching import Match
from ..match.patterns import Any, Call, Prim
from ..patch.builder import Builder
from ..patch.checks import can_be_output
from ..patch.definition import Replacement
from ._sizes import Maker, Sizes, formulas, identity
from ._views import first_input

_OF_SIZES = Prim(where=lambda value: formulas(value) is not None)


@rule(
    Prim(where=lambda value: value.tensor.state.elements is not None),
    priority=96,
    examples="""(float[N,3] a, float[N,5] b) => (int64[1] y) <int64[1] i = {0}>
        { s = Shape(a) p = Gather(s, i) q = Shape<end=1>(b) y = Mul(p, q) }""",
)
def reuse_equal_values(m: Match, new: Builder) -> Replacement:
    """Tensors whose elements are the same formulas are computed once."""
    key, node = identity(m.output), m.root
    if key is None or node.op_type in QUANTIZING:
        return None
    sizes = Sizes.of(m.graph)
    for other in sizes.find(key, node):
        earlier = other.position_in(m.graph) <= node.position
        if earlier and (m.graph not in m.output.exits or can_be_output(other, m.graph)):
            return other
    sizes.add(m.output)
    return None


@rule(
    _OF_SIZES,
    priority=9,
    shared=True,
    examples=[
        """(float[N,M] x) => (int64[1] y) <int64 i = {1}, int64[1] a = {0}>
            { s = Shape(x) g = Gather(s, i) y = Unsqueeze(g, a) }""",
        """opset11 (float[N,M] x) => (int64[1] y) <int64 i = {1}>
            { s = Shape(x) g = Gather(s, i) y = Unsqueeze<axes=[0]>(g) }""",
    ],
)
def read_sizes_directly(m: Match, new: Builder) -> Replacement:
    """Sizes that are dims of some tensor are read from its shape, however they were computed."""
    node, elements = m.root, formulas(m.output)
    if elements is None or node.op_type == "Shape" or (node.op_type == "Gather" and first_input(node).made_by("Shape")):
        return None
    return Maker(m, new).read(elements, m.output.rank or 0)


@rule(
    Call("Shape", Any("x")),
    priority=9,
    examples="(float[N,3] x) => (int64[2] y) { e = Exp(x) y = Shape(e) }",
)
def read_shape_earlier(m: Match, new: Builder) -> Replacement:
    """A shape is read from the first tensor that has it, so that no later one is kept for its shape alone."""
    elements, maker = formulas(m.output), Maker(m, new)
    found = elements and maker.holder(elements)
    if not elements or not found or found[0].position_in(m.graph) >= m["x"].position_in(m.graph):
        return None
    return maker.read(elements, 1)


@rule(
    _OF_SIZES,
    priority=8,
    must_shrink=True,
    tentative=True,
    examples="""(float[N,M] x) => (int64[2] y) <int64[1] one = {1}, int64[1] four = {4}>
        { n = Shape<end=1>(x) a = Add(n, one) b = Sub(a, one) c = Concat<axis=0>(b, four) y = Abs(c) }""",
)
def recompute_sizes(m: Match, new: Builder) -> Replacement:
    """Sizes are computed anew from their formulas, where that takes fewer nodes."""
    elements = formulas(m.output)
    if not elements or not any(value.node and value.only_user for value in m.root.operands):
        return None
    return Maker(m, new).make(elements, m.output.rank or 0)
