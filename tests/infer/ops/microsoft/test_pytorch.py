"""The expected facts are worked out from the definitions of PyTorch's functions."""

import pytest

import infer
from tests.infer.ops.calls import build, outputs_of
from tests.oracle import parse

POOL = "float[b, 3, 9, 8], int64[2] {3, 3}, int64[1] {2}, int64[2] {0, 0}"
CASES = [
    ("embedding", "(float[9, 4], int64[b, s])", "float32[b, s, 4]"),
    ("bitwise_or", "(int32[b, 1], int32[s])", "int32[b, s]"),
    ("diagonal", "(float[3, b, 5], int64[] {3}, int64[] {0}, int64[] {-1})", "float32[b, 2]"),
    ("diagonal", "(float[3, 5], int64[] {-4}, int64[] {0}, int64[] {1})", "float32[0]"),
    ("max", "(float[b, s])", "float32[]"),
    ("min", "(float[b, s], int64[] {-1}, bool[] {1}) -> 2", "float32[b, 1] int64[b, 1]"),
    ("argmax", "(float[b, s], int64[] {0}, bool[] {0})", "int64[s]"),
    ("argmax", "(float[b, s], _, bool[] {0})", "int64[]"),
    ("multinomial", "(float[b, s], int64[] {3})", "int64[b, 3]"),
    ("unfold", "(float[7, b], int64[] {0}, int64[] {3}, int64[] {2})", "float32[3, b, 3]"),
    ("numpy_T", "(float[b, s, 2])", "float32[2, s, b]"),
    ("avg_pool2d", f"({POOL}, bool[] {{0}})", "float32[b, 3, 4, 3]"),
    (
        "max_pool2d_with_indices",
        f"({POOL}, int64[1] {{1}}, bool[] {{1}}) -> 2",
        "float32[b, 3, 4, 4] int64[b, 3, 4, 4]",
    ),
    ("_adaptive_avg_pool2d", "(float[3, s, p], int64[2] {2, 5})", "float32[3, 2, 5]"),
    ("upsample_nearest1d", "(float[b, 3, s], int64[1] {6})", "float32[b, 3, 6]"),
]


@pytest.mark.parametrize(("operator", "arguments", "expected"), CASES)
def test_aten(operator, arguments, expected):
    assert outputs_of(f'org.pytorch.aten.ATen<operator = "{operator}">{arguments}') == expected


def test_each_unknown_function_takes_its_declaration():
    call = 'org.pytorch.aten.ATen<operator = "cumprod">(x)'
    model = parse(f"g (float[n] x) => (float[n, 2] y, float[3] z) {{ y = {call} z = {call} }}")
    analysis = infer.analyze(model)
    assert [str(analysis.fact(name)) for name in "yz"] == ["float32[n, 2]", "float32[3]"]


def test_python_op_has_the_listed_types_and_ranks():
    call = build("PythonOp<output_tensor_types = [10, 7], output_tensor_ranks = [2, 0]>(float[b]) -> 3")
    facts = map(infer.analyze(call.model).fact, ("y1", "y2"))
    assert [(fact.type.dtype, fact.rank) for fact in facts] == [(10, 2), (7, 0)]


def test_losses():
    operands = "(float16[b, 5, s], int64[b, s])"
    assert outputs_of(f"NegativeLogLikelihoodLossInternal{operands}") == "float16[]"
    unreduced = f'SoftmaxCrossEntropyLossInternal<reduction = "none", output_type = 1>{operands} -> 2'
    assert outputs_of(unreduced) == "float32[b, s] float32[b, 5, s]"
