"""`==` and `!=` on dims, in the questions and statements of a user's operator rule."""

import onnx
import pytest

import infer
from infer.dims import all_of, eq, negate, symbol
from infer.dims.guesses import GuessLog
from infer.kit.registry import RULES

MODEL = """<ir_version: 10, opset_import: ["" : 21, "own" : 1]>
    g (float[a, b, 3] x) => (y) { y = own.Probe(x) }"""


@pytest.fixture
def analyze():
    def with_rule(function, **statements):
        infer.op("Probe", domain="own")(lambda node: function(node, *node.input(0).dims))
        return infer.analyze(onnx.parser.parse_model(MODEL), **statements)

    yield with_rule
    RULES.pop(("own", "Probe"), None)


@pytest.mark.parametrize(
    ("ask", "if_open", "if_two_or_more"),
    [
        (lambda node, a, b, three: node.knows(a != 1), False, True),
        (lambda node, a, b, three: node.knows(not a == 1), False, True),  # noqa: SIM201
        (lambda node, a, b, three: node.knows(a != 1 and three == 3), False, True),
        (lambda node, a, b, three: node.decide(a != 1), None, True),
        (lambda node, a, b, three: node.decide(a == 1), None, False),
        (lambda node, a, b, three: node.decide(a in (0, 1)), None, False),
        (lambda node, a, b, three: node.decide(a == b), None, None),
        (lambda node, a, b, three: node.decide((a, 3) == (b, three)), None, None),
        (lambda node, a, b, three: node.decide(a == a + 1), False, False),
        (lambda node, a, b, three: node.decide(three != 1), True, True),
    ],
)
def test_a_question_is_about_the_sizes(analyze, ask, if_open, if_two_or_more):
    answers = []
    analyze(lambda *given: answers.append(ask(*given)))
    assert answers[-1] is if_open
    analyze(lambda *given: answers.append(ask(*given)), assume="a >= 2")
    assert answers[-1] is if_two_or_more


@pytest.mark.parametrize(
    ("state", "claim"),
    [
        (lambda node, a, b, three: node.require(a == b), "a == b"),
        (lambda node, a, b, three: node.require(a != 1), "a != 1"),
        (lambda node, a, b, three: node.require(a % 2 == 0, b >= 1), "a % 2 == 0 and b >= 1"),
        (lambda node, a, b, three: node.require(a == 1 or a >= 5), "a == 1 or a >= 5"),
        (lambda node, a, b, three: node.require(a in (2, 4)), "a == 2 or a == 4"),
        (lambda node, a, b, three: node.require(all_of(a == 2, negate(b == 0))), "a == 2 and b >= 1"),
    ],
)
def test_a_requirement_is_the_one_that_was_meant(analyze, state, claim):
    required = all_of(*(entry.condition for entry in analyze(state).requirements))
    meant = infer.dims.parse_condition(claim)
    for sizes in ({"a": a, "b": b} for a in range(8) for b in range(8)):
        assert infer.dims.holds(required, sizes) == infer.dims.holds(meant, sizes), sizes


def test_a_comparison_outside_a_question_still_compares_forms(analyze):
    def rule(node, a, b, three):
        assert a != 1 and not a == b and sum(dim != 3 for dim in (a, b, three)) == 2  # noqa: SIM201
        assert f"{a == b} {a != b}" == "False True"
        node.require(eq(a, 2 * b))
        node.output.has_shape([b])

    analysis = analyze(rule)
    assert not analysis.warnings
    assert analysis.prove("a == 2*b").verdict == "proved"


def test_an_element_is_the_condition_too(analyze):
    def rule(node, a, b, three):
        node.output.has_type(onnx.TensorProto.BOOL)
        node.output.has_shape([2])
        node.output.has_elements([a == b, three != 1])

    assert analyze(rule).fact("y").value.elements == (eq(symbol("a"), symbol("b")), True)


def test_outside_a_rule_the_result_is_a_plain_bool():
    size = symbol("size")
    with GuessLog():
        assert all_of(size == 3) is eq(size, 3)
    assert (size != 1) is True
    assert (size == 1) is False
    assert (size == "size") is False
