import pytest

from infer import ConflictError
from tests.infer.ops.claims import accepts, analyzed, has_value, inferred_back, shape_at
from tests.oracle import check

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity
    IsInf IsNaN LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt
    Tan Tanh ThresholdedRelu Clip Dropout"""
BINARY = {
    "float": "Add Sub Mul Div Pow Max Min Sum Mean Equal Less LessOrEqual Greater GreaterOrEqual PRelu",
    "bool": "And Or Xor",
    "uint8": 'BitwiseAnd BitwiseOr BitwiseXor BitShift<direction="LEFT">',
    "double": "Mod<fmod=1>",
    "string": "StringConcat",
}


@pytest.mark.parametrize("name", UNARY.split())
def test_a_unary_operator_keeps_the_shape(name):
    check(f"g(float[N,3] x) => (y) {{ y = {name}(x) }}", exact=True)


@pytest.mark.parametrize(
    ("dtype", "call", "opset"),
    [
        ("bool", "Not", 21),
        ("int32", "BitwiseNot", 21),
        ("string", 'RegexFullMatch<pattern="a*">', 21),
        ("float", "Swish", 24),
        ("float", "Cast<to=7>", 7),
        ("float", "Cast<to=8>", 21),
        ("float", "BitCast<to=6>", 26),
        ("float", "Clip<min=0.0,max=6.0>", 7),
    ],
)
def test_unary_operators_of_other_types_and_opsets(dtype, call, opset):
    check(f"g({dtype}[N,3] x) => (y) {{ y = {call}(x) }}", opset=opset, exact=True)


@pytest.mark.parametrize(("dtype", "name"), [(t, name) for t, names in BINARY.items() for name in names.split()])
def test_a_binary_operator_broadcasts(dtype, name):
    check(f"g({dtype}[N,1,K] a, {dtype}[M,3] b) => (y) {{ y = {name}(a, b) }}", sizes=(1, 2, 3), exact=True)


def test_two_symbols_that_broadcast_are_not_taken_to_be_equal():
    analysis = check("g(float[N] a, float[M] b) => (y) { y = Mul(a, b) }", exact=True)
    assert [shape_at(analysis, "y", N=n, M=m) for n, m in ((1, 4), (4, 1), (0, 1), (1, 0))] == [[4], [4], [0], [0]]
    assert not accepts(analysis, N=2, M=4)


@pytest.mark.parametrize("call", ["Where(c, a, b)", "Sum(a, b, a)", "Max(b, a, b)"])
def test_three_inputs_broadcast(call):
    check(f"g(bool[K] c, float[N] a, float[2,M] b) => (y) {{ y = {call} }}", sizes=(0, 1, 2, 3), exact=True)


@pytest.mark.parametrize("opset", [10, 12, 22])
def test_dropout_has_a_mask(opset):
    check("g(float[N,2] x) => (y) { y, mask = Dropout(x) }", opset=opset, exact=True)


def test_cast_like_takes_only_the_type():
    check("g(float[N] x, int32[M,2] like) => (y) { y = CastLike(x, like) }", exact=True)


def test_elements_broadcast():
    analysis = check(
        """g(float[N,M] x) => (y) <int64[3,1] column = {1, 2, 3}>
        { s = Shape(x)  y = Mul(s, column) }"""
    )
    assert has_value(analysis, "y")


def test_a_known_condition_picks_among_unknown_elements():
    analysis = check(
        """g(float[N,M] x, int64[2] free) => (y) <bool[2] c = {1, 0}>
        { s = Shape(x)  y = Where(c, s, free) }"""
    )
    assert [element is None for element in analysis.fact("y").value.elements] == [False, True]


def test_a_divisor_is_required_not_to_be_zero():
    analysis = analyzed("g(float[N] x) => (y) <int64[1] k = {12}> { n = Shape(x)  y = Div(k, n) }")
    assert [accepts(analysis, N=n) for n in (0, 1, 5)] == [False, True, True]


def test_shapes_that_cannot_broadcast_conflict():
    with pytest.raises(ConflictError):
        analyzed("g(float[N,2] a, float[3] b) => (y) { y = Add(a, b) }")


@pytest.mark.parametrize(
    ("call", "expected"),
    [("Relu(x)", [4, 3]), ("Identity(x)", [4, 3]), ("Cast<to=1>(x)", [4, 3]), ("Add(x, bias)", [4, None])],
)
def test_backward(call, expected):
    text = f"g(float[] x, float[3] bias) => (y) {{ y = {call} }}"
    assert inferred_back(text, y="float32[4,3]") == expected


def test_an_operand_of_full_rank_hides_the_rank_of_the_other():
    assert inferred_back("g(float[] x, float[4,3] b) => (y) { y = Add(x, b) }", y="float32[4,3]") is None
