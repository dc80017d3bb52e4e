"""Rules for operators of one's own, written with the kit outside the package."""

import numpy as np
import pytest

import infer
from infer import kit
from infer.kit.registry import RULES
from tests.oracle import check, parse

HEADER = '<ir_version: 10, opset_import: ["" : 21, "my" : 1]>'


@pytest.fixture
def analyze():
    def run(rule, text, **options):
        kit.op("Op", domain="my")(rule)
        return infer.analyze(parse(HEADER + text), **options)

    yield run
    RULES.pop(("my", "Op"), None)


def requirements(analysis):
    return {str(entry.condition) for entry in analysis.requirements}


@pytest.mark.parametrize(
    ("standard", "inputs", "attributes", "rule"),
    [
        ("MatMul", "float[n, 1, k] a, float[m, 3, n] b", "", lambda n: kit.like_matmul(n, *n.inputs, n.output)),
        ("Gemm", "float[n, k] a, float[m, 3] b", "<transB = 1>", lambda n: kit.like_gemm(n, *n.inputs, None, n.output)),
        ("Concat", "float[2, n] a, float[2, m] b", "<axis = -1>", lambda n: kit.like_concat(n, n.inputs, n.output, -1)),
        (
            "Conv",
            "float[1, 2, n] a, float[4, 2, 3] b",
            "<strides = [2], pads = [1, 0]>",
            lambda n: kit.like_conv(n, *n.inputs, None, n.output),
        ),
        (
            "MaxPool",
            "float[1, 2, n] a",
            "<kernel_shape = [3], strides = [2]>",
            lambda n: kit.like_pool(n, n.input(0), n.output),
        ),
    ],
)
def test_an_operator_can_be_like_a_standard_one(analyze, standard, inputs, attributes, rule):
    def typed(node):
        kit.relate(node, "T T -> T")
        rule(node)

    text = f"g ({inputs}) => (y) {{ y = OP{attributes}({'a, b' if '] b' in inputs else 'a'}) }}"
    held_against_the_runtime = check(text.replace("OP", standard))
    own = analyze(typed, text.replace("OP", "my.Op"))
    assert str(own.fact("y")) == str(held_against_the_runtime.fact("y"))
    assert requirements(own) == requirements(held_against_the_runtime)


@pytest.mark.parametrize(
    ("signature", "clauses", "fact"),
    [
        ("T[n, m] -> T[max(min(n, 2), 2), m]", [], "float32[2, b]"),
        ("T[n, m] -> T[half]", ["half=m // 2"], "float32[b // 2]"),
        ("T[node, signature] -> int64[signature, node]", [], "int64[b, a]"),
        ("T[n, ...] -> T[..., count, n]", [], "float32[b, 5, a]"),
    ],
)
def test_a_signature_gives_the_output(analyze, signature, clauses, fact):
    text = "g (float[a, b] x) => (y) { y = my.Op<count = 5>(x) }"
    assert str(analyze(lambda node: kit.relate(node, signature, *clauses), text).fact("y")) == fact


@pytest.mark.parametrize("dtype", ["int64", np.int64, np.dtype("int64"), kit.INT64])
def test_a_type_may_be_given_by_any_of_its_names(analyze, dtype):
    analysis = analyze(lambda node: node.output.has_type(dtype), "g (float x) => (z) { y = my.Op(x) z = Neg(y) }")
    assert str(analysis.fact("z")) == "int64[...]"


def test_a_signature_serves_an_operator_without_inputs(analyze):
    analysis = analyze(lambda node: kit.relate(node, "-> int32[count]"), "g () => (y) { y = my.Op<count = 5>() }")
    assert str(analysis.fact("y")) == "int32[5]"


@pytest.mark.parametrize("signature", ["T[n -> T[n]", "T[n], T[n] -> T", "T -> T -> T", "T[..., n, ...]", "T[n,,m]"])
def test_a_malformed_signature_is_an_error(analyze, signature):
    with pytest.raises(infer.ParseError):
        analyze(lambda node: kit.relate(node, signature), "g (float[a] x) => (y) { y = my.Op(x) }")


def test_a_comparison_that_is_passed_to_the_kit_means_the_condition(analyze):
    def rule(node):
        rows, columns = node.input(0).has_rank(2)
        kit.require_unless_empty(node, columns == 4, [rows])

    analysis = analyze(rule, "g (float[3, b] x) => (y) { y = my.Op(x) }")
    assert str(analysis.fact("x")) == "float32[3, 4]"


def test_elements_pass_through_a_rule(analyze):
    def reverse(node):
        kit.relate(node, "T[n] -> T[n]")
        kit.rearranged(node.output, [node.input(0)], lambda array: array[::-1])

    text = "g (float[a, b, 3] x) => (y) { s = Shape(x) r = my.Op(s) y = ConstantOfShape(r) }"
    assert str(analyze(reverse, text).fact("y")) == "float32[3, b, a] = all(0.0)"


def test_a_rule_that_looks_at_producers_is_run_for_each_node(analyze):
    def rule(node):
        node.output.has_shape([len(list(kit.ancestors(node, node.input(0))))])

    analysis = analyze(rule, "g (float[a] x) => (y, z) { r = Relu(x) s = Relu(r) y = my.Op(r) z = my.Op(s) }")
    assert [analysis.fact(name).dims for name in "yz"] == [(1,), (2,)]
