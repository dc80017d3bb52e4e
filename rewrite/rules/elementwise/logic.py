"""Conditions: Where, If and the operators on bools."""

from __future__ import annotations

from onnx import TensorProto

from infer.dims import negate
from rewrite import Any, Builder, Call, Imm, Match, OneOf, Prim, rule
from rewrite.kit import Replacement, always_runs, inline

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
    exact=True,
    examples="""(float[N] a, float[N] b) => (float[N] y) <int64 zero = {0}>
        { n = Size(a) c = Less(n, zero) w = Where(c, a, b) y = Exp(w) }""",
)
def remove_where(m: Match, new: Builder) -> Replacement:
    """A Where that always picks the same operand is that operand."""
    return m["x"] if m.same_dims(m["x"].dims, m.output.dims) else None


@rule(
    Call("Where", Call("Not", Any("test")), Any("a"), Any("b")),
    shared=True,
    tentative=True,
    examples="(bool[N] c, float[N] a, float[N] b) => (float[N] y) { n = Not(c) w = Where(n, a, b) y = Exp(w) }",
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
    exact=True,
    examples="""(bool[N] c, float[N] a, float[N] b, float[N] z) => (float[N] y)
        { w = Where(c, z, b) v = Where(c, a, w) y = Exp(v) }""",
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
    if test.operands[0].dtype not in (TensorProto.INT32, TensorProto.INT64):
        return None
    return new.op(_OPPOSITES[test.op_type], *test.inputs)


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
    if test is not None:
        if m.knows(test):
            return inline(m, new, "then_branch")
        if m.knows(negate(test)):
            return inline(m, new, "else_branch")
    # A branch that cannot run must go: once the sizes in it are numbers, a runtime sees the fault and refuses the
    # whole model.
    for branch in ("then_branch", "else_branch"):
        if always_runs(m, branch):
            return inline(m, new, branch)
    return None
