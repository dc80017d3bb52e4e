"""Conditions: Where, If and the operators on bools."""

from __future__ import annotations

from onnx import TensorProto

from infer.dims import negate
from infer.graph import INT64

from ..driver.registry import rule
from ..match.matching import Match
from ..match.patterns import Any, Call, Imm, OneOf, Prim
from ..patch.builder import Builder
from ..patch.definition import Replacement
from ._views import first_input

_OPPOSITES = {"Less": "GreaterOrEqual", "Greater": "LessOrEqual", "LessOrEqual": "Greater", "GreaterOrEqual": "Less"}


@rule(
    OneOf(
        Call("And", Any("x"), Imm(True)),
        Call(("Or", "Xor"), Any("x"), Imm(False)),
        Call(("And", "Or"), Any("x"), Any("x")),
        Call("Not", Call("Not", Any("x"))),
    ),
    priority=10,
    examples=[
        "(bool[N] x) => (bool[N] y) <bool t = {1}> { a = And(t, x) y = Not(a) }",
        "(bool[N] x, bool[N] z) => (bool[N] y) { a = Not(x) b = Not(a) y = Or(b, z) }",
    ],
)
def remove_neutral_logic(m: Match, new: Builder) -> Replacement:
    """And with true, Or with false, either with itself, and Not twice do nothing."""
    return m["x"] if m.same_dims(m["x"].dims, m.output.dims) else None


@rule(
    OneOf(
        Call("Where", Imm(True), Any("x"), Any()),
        Call("Where", Imm(False), Any(), Any("x")),
        Call("Where", Any(), Any("x"), Any("x")),
    ),
    priority=10,
    examples="""(float[N] a, float[N] b) => (float[N] y) <int64 zero = {0}>
        { n = Size(a) c = Less(n, zero) w = Where(c, a, b) y = Relu(w) }""",
)
def remove_where(m: Match, new: Builder) -> Replacement:
    """A Where that always picks the same operand is that operand."""
    return m["x"] if m.same_dims(m["x"].dims, m.output.dims) else None


@rule(
    Call("Where", Call("Not", Any("test")), Any("a"), Any("b")),
    shared=True,
    tentative=True,
    examples="(bool[N] c, float[N] a, float[N] b) => (float[N] y) { n = Not(c) y = Where(n, a, b) }",
)
def swap_where(m: Match, new: Builder) -> Replacement:
    """A Where on a negated condition swaps its operands instead."""
    return new.Where(m["test"], m["b"], m["a"])


@rule(
    OneOf(
        Call("Where", Any("test"), Call("Where", Any("test"), Any("a"), Any()), Any("b")),
        Call("Where", Any("test"), Any("a"), Call("Where", Any("test"), Any(), Any("b"))),
    ),
    shared=True,
    tentative=True,
    examples="""(bool[N] c, float[N] a, float[N] b, float[N] z) => (float[N] y)
        { w = Where(c, z, b) y = Where(c, a, w) }""",
)
def merge_wheres(m: Match, new: Builder) -> Replacement:
    """Inside one operand of a Where, its condition is known."""
    return new.Where(m["test"], m["a"], m["b"])


@rule(
    Call("Not", Prim(*_OPPOSITES, name="test")),
    tentative=True,
    examples="(int64[N] a, int64[N] b) => (bool[N] y) { l = Less(a, b) y = Not(l) }",
)
def negate_comparison(m: Match, new: Builder) -> Replacement:
    """A negated comparison of integers is the opposite one. With floats, NaN fails both."""
    test = m.node("test")
    return (
        new.op(_OPPOSITES[test.op_type], *test.inputs)
        if first_input(test).dtype in (INT64, TensorProto.INT32)
        else None
    )


@rule(
    Call("If", Any("test")),
    priority=101,
    since=1,
    examples="""(float[N] x) => (float[N] y) <int64 zero = {0}> { n = Size(x) c = GreaterOrEqual(n, zero)
        y = If(c) <then_branch = a () => (float[N] p) { p = Neg(x) },
            else_branch = b () => (float[N] q) { q = Exp(x) }> }""",
)
def inline_known_branch(m: Match, new: Builder) -> Replacement:
    """An If whose condition is the same in every successful run is the branch that it takes."""
    elements = m["test"].elements
    test = elements[0] if elements and len(elements) == 1 else None
    (then,), (otherwise,) = m.root.bodies["then_branch"], m.root.bodies["else_branch"]
    if test is not None and (m.knows(test) or m.knows(negate(test))):
        return new.inline(then if m.knows(test) else otherwise)
    # If only one branch can run, the solver has made it part of this graph. The other must go: once the sizes in it
    # are numbers, a runtime sees the fault and refuses the whole model.
    taken = [body for body in (then, otherwise) if body.inferred and body.engine is m.graph.engine]
    return new.inline(taken[0]) if taken else None
