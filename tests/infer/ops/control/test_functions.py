import pytest

import infer
from infer.errors import ModelError
from tests.infer.ops.control_flow import dims, graph, sound, texts
from tests.oracle import parse

OPSETS = 'opset_import: ["" : 21, "local" : 1]'


def with_functions(nodes, *functions, inputs="float[n,k] x", outputs="y"):
    """A function may start with `OVERLOAD::`."""
    parts = [f"<ir_version: 10, {OPSETS}>", graph(inputs, outputs, nodes)]
    for function in functions:
        overload, _, text = function.rpartition("::")
        parts.append(f"""<domain: "local", {overload and f'overload: "{overload}",'} {OPSETS}> {text}""")
    return "\n".join(parts)


TWICE = "Twice <along: int = 1> (a) => (b) { b = Concat<axis: int = @along>(a, a) }"


def test_attributes_and_their_defaults():
    analysis = sound(with_functions("y = local.Twice<along=0>(x) z = local.Twice(x)", TWICE))
    assert dims(analysis, "y") == ["2*n", "k"] and dims(analysis, "z") == ["n", "2*k"]


def test_a_reference_is_passed_on_and_falls_back_to_the_inner_default():
    outer = "Outer <which> (p) => (q) { r = local.Twice<along: int = @which>(p) q = Transpose(r) }"
    analysis = sound(with_functions("y = local.Outer<which=0>(x) z = local.Outer(x)", TWICE, outer))
    assert dims(analysis, "y") == ["k", "2*n"] and dims(analysis, "z") == ["2*k", "n"]
    assert dims(analysis, "y/function/r") == ["2*n", "k"]


def test_a_missing_attribute_leaves_the_operators_default():
    flat = "Flat <at> (a) => (b) { b = Flatten<axis: int = @at>(a) }"
    sound(with_functions("y = local.Flat(x) z = local.Flat<at=2>(x)", flat, inputs="float[n,k,3] x"))


def test_overloads():
    first, second = "wide::F (a) => (b) { b = Concat<axis=1>(a, a) }", "turned::F (a) => (b) { b = local.F:wide(t) }"
    second = second.replace("{ b", "{ t = Transpose(a) b")
    analysis = infer.analyze(parse(with_functions("y = local.F:wide(x) z = local.F:turned(x)", first, second)))
    assert dims(analysis, "y") == ["n", "2*k"] and dims(analysis, "z") == ["k", "2*n"]


def test_references_inside_subgraphs():
    grow = """Grow <along> (a, t) => (b) { b = Loop(t, "", a) <body = g (int64 i, bool c, float[] p) => (go, q) {
        go = Identity(c) q = Concat<axis: int = @along>(p, a) }> }"""
    nodes = "t = Size(steps) y = local.Grow<along=0>(x, t) z = local.Grow<along=1>(x, t)"
    sound(with_functions(nodes, grow, inputs="float[n,k] x, float[t] steps", outputs="y, z"))


@pytest.mark.parametrize("call", ["x", 'x, ""', "x, at1"])
def test_a_missing_optional_input(call):
    total = "Total (a, axes) => (b) { b = ReduceSum(a, axes) }"
    sound(with_functions(f"y = local.Total({call})", total))


def test_an_input_is_missing_inside_a_branch_too():
    total = """Total (c, a, axes) => (b) { b = If(c) <then_branch = g () => (p) { p = ReduceSum(a, axes) },
        else_branch = g () => (q) { q = ReduceMax(a, axes) }> }"""
    analysis = sound(with_functions("y = local.Total(flag, x)", total, inputs="float[n,k] x, bool flag"))
    assert dims(analysis, "y") == ["1", "1"]


def test_outputs_may_be_left_out():
    both = "Both (a) => (b, c) { b = Transpose(a) c = Shape(a) }"
    analysis = infer.analyze(parse(with_functions('y = local.Both(x) "", z = local.Both(x)', both)))
    assert dims(analysis, "y") == ["k", "n"] and str(analysis.fact("z").value) == "[n, k]"


def test_requirements_and_values_cross_the_call():
    square = "Square (a) => (s) { m = MatMul(a, a) s = Shape(m) }"
    analysis = sound(with_functions("s = local.Square(x) y = ConstantOfShape(s)", square), sizes=(1, 2, 3), exact=True)
    assert texts(analysis.requirements) in (["k == n"], ["n == k"])


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (["F (a) => (b) { b = local.F(a) }"], "'F' calls itself$"),
        (["F (a) => (b) { b = local.G(a) }", "G (a) => (b) { b = local.F(a) }"], "'F' calls itself, through 'G'"),
        (
            [
                """F (a) => (b) { c = Constant<value = bool {0}>() b = If(c) <
                    then_branch = g () => (p) { p = local.F(a) }, else_branch = g () => (q) { q = Relu(a) }> }"""
            ],
            "'F' calls itself$",
        ),
        (["F () => (b) { b = Constant<value_int=1>() }"], "takes 0 inputs"),
    ],
)
def test_bad_functions_are_clear_errors(functions, message):
    with pytest.raises(ModelError, match=message):
        infer.analyze(parse(with_functions("y = local.F(x)", *functions)))
