"""Constant folding against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import rewrite
from rewrite.numerics.evaluation import OPERATORS
from tests.oracle import session
from tests.rewrite.harness import ops, parse

CONSTANTS = {
    "f": np.float32([[-2.5, -0.5, 0.25], [0.5, 1.5, 7]]),
    "g": np.float32([1.5, -2, 0.75]),
    "unit": np.float32([-0.5, 0.25, 0.75]),
    "big": np.float32([1, 2.5, 9]),
    "odd": np.float32([np.nan, np.inf, -np.inf]),
    "i": np.int64([[-7, 7, 6], [-6, 0, 2**40 + 1]]),
    "j": np.int64([2, -2, -4]),
    "b": np.array([True, False, True]),
    "c": np.array([[True], [False]]),
    "at": np.int64([[1, -1, 0]]),
    "spot": np.int64([[1, 2]]),
    "pads": np.int64([1, 0, 0, 2]),
    "half": np.float32(0.5),
    "step": np.float32(0.1),
    **{name: np.int64([n]) for name, n in {"zero": 0, "one": 1, "three": 3, "last": -1, "far": -9}.items()},
    "axis": np.int64(1),
    "depth": np.int64(3),
    "shape": np.int64([3, 2]),
    "parts": np.int64([1, 2]),
    "pair": np.float32([3, 4]),
    "single": np.float32([8]),
}
UNARY = """Abs Asinh Atan Ceil Cos Cosh Elu Erf Exp Floor HardSigmoid Identity LeakyRelu Neg Reciprocal Relu Round
    Sigmoid Sign Sin Sinh Softplus Tan Tanh Transpose Flatten NonZero Trilu EyeLike ArgMax ArgMin<axis=1>"""
BINARY = "Add Sub Mul Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min"
REDUCTIONS = "ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare"
CALLS = [
    *[f"{op}(f)" for op in UNARY.split()],
    *[f"{op}({operands})" for op in BINARY.split() for operands in ("f, g", "i, j", "f, odd")],
    *[call for op in REDUCTIONS.split() for call in (f"{op}(f)", f"{op}<keepdims=0>(f, last)")],
    *[f"{op}(b, c)" for op in ("And", "Or", "Xor")],
    *[f"Bitwise{op}(i, j)" for op in ("And", "Or", "Xor")],
    "Acos(unit)", "Asin(unit)", "Atanh(unit)", "Acosh(big)", "Log(big)", "Sqrt(big)", "Not(b)", "BitwiseNot(i)",
    "IsNaN(odd)", "IsInf(big)", "Sum(f, g, f)", "Pow(big, f)", "Pow(j, one)", "Mod(i, j)", "Mod<fmod=1>(i, j)",
    "Mod<fmod=1>(f, g)", "Where(b, f, g)", "MatMul(f, g)", "Gemm<transB=1, alpha=2.0>(f, f, pair)",
    'Einsum<equation="ij,j->i">(f, g)', "Cast<to=6>(f)", "Cast<to=9>(f)", "Cast<to=6>(i)", "Cast<to=10>(f)",
    "Cast<to=1>(i)", "CastLike(f, i)", "Clip(f, step, half)", "Concat<axis=-1>(f, f)", "ConstantOfShape(shape)",
    "Expand(c, three)", "Tile(f, shape)", "Reshape(f, shape)", "Squeeze(at)", "Unsqueeze(f, last)",
    "Gather<axis=1>(f, at)", "GatherElements(f, at)", "GatherND(f, spot)", "Slice(f, last, far, one, last)",
    "Slice(f, one, three)", "Pad(f, pads, half)", "CumSum<reverse=1>(f, axis)", "Range(step, half, step)",
    "OneHot(spot, depth, pair)", "Compress<axis=1>(f, b)", "ScatterND(f, spot, single)",
    "ScatterElements<axis=1>(at, at, at)", "ReduceMean(j)", "Split<axis=1>(f, parts)",
]  # fmt: skip


def model_of(call):
    outputs = "y, z" if "Split" in call else "y"
    model = parse(f"() => ({outputs}) {{ {outputs} = {call} }}")
    used = set(model.graph.node[0].input) & CONSTANTS.keys()
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(CONSTANTS[name]), name) for name in sorted(used))
    return model


@pytest.mark.parametrize("call", [call.strip() for call in CALLS])
def test_folding_gives_what_the_runtime_does(call):
    model = model_of(call)
    folded = rewrite.optimize(model, passes=["fold_constants"])
    assert ops(folded) == []
    for expected, actual in zip(session(model).run(None, {}), session(folded).run(None, {}), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)
        else:
            np.testing.assert_array_equal(actual, expected)


def test_every_operator_that_is_folded_is_tested():
    assert {model_of(call).graph.node[0].op_type for call in CALLS} == OPERATORS


@pytest.mark.parametrize(
    "call",
    ["Div(j, i)", "Cast<to=7>(odd)", "Pow(i, three)", "ReduceMax(odd)", "ReduceSum(i)", "OneHot(j, depth, pair)"],
)
def test_what_runtimes_disagree_on_is_not_folded(call):
    assert not rewrite.run(model_of(call), passes=["fold_constants"]).records


def test_a_size_that_depends_on_constant_data_becomes_a_number():
    model = parse("() => (y) { n = NonZero(w) y = Shape(n) }")
    model.graph.initializer.append(numpy_helper.from_array(np.arange(500, dtype=np.float32) % 2, "w"))
    assert numpy_helper.to_array(rewrite.optimize(model).graph.node[0].attribute[0].t).tolist() == [1, 250]


def test_a_huge_result_is_not_allocated():
    model = parse("() => (y) { y = ConstantOfShape(s) }")
    model.graph.initializer.append(helper.make_tensor("s", 7, [2], [10**6, 10**6]))
    assert ops(rewrite.optimize(model)) == ["ConstantOfShape"]


def test_a_constant_that_is_too_large_to_fold_is_left_in_peace():
    model = parse("() => (y) <float[1] c = {1}, int64[2] s = {1000,1000}> { y = Expand(c, s) }")
    assert not rewrite.run(model).records


def test_a_constant_cannot_double_without_end():
    links = " ".join(f"n{i} = Neg(c{i}) c{i + 1} = Concat<axis=0>(c{i}, n{i})" for i in range(40))
    model = rewrite.optimize(parse(f"() => (c40) <float[1] c0 = {{1}}> {{ {links} }}"), passes=["fold_constants"])
    assert model.ByteSize() < 4 << 20
