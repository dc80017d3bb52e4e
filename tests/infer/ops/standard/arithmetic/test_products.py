import pytest

from infer import ConflictError
from tests.infer.ops.claims import analyzed, inferred_back
from tests.oracle import check

SIZES = (0, 1, 2, 3)


@pytest.mark.parametrize(
    ("left", "right"),
    [("N,K", "M,2"), ("K", "N,M,2"), ("2,N,K", "M"), ("K", "M"), ("N,2,3", "M,3,K"), ("N,1,2,3", "M,3,K")],
)
def test_matmul(left, right):
    check(f"g(float[{left}] a, float[{right}] b) => (y) {{ y = MatMul(a, b) }}", sizes=SIZES, exact=True)


@pytest.mark.parametrize("call", ["MatMulInteger(a, b)", "QLinearMatMul(a, s, z, b, s, z, s, z)"])
def test_quantized_matmul(call):
    text = f"g(uint8[2,N,K] a, uint8[M,3] b) => (y) <float s = {{0.5}}, uint8 z = {{1}}> {{ y = {call} }}"
    check(text, sizes=SIZES, exact=True)


@pytest.mark.parametrize("flips", ["transA=0", "transA=1", "transB=1", "transA=1,transB=1"])
@pytest.mark.parametrize("addend", ["K", "K,1", "1,K"])
def test_gemm(flips, addend):
    text = f"g(float[N,2] a, float[M,2] b, float[{addend}] c) => (y) {{ y = Gemm<{flips}>(a, b, c) }}"
    check(text, sizes=(1, 2, 3), exact=True)


def test_gemm_runs_on_a_vector_whose_rank_the_runtime_learns_late():
    text = "g(float[N,1,3] x, float[3,2] w) => (y) { a = Squeeze(x)  y = Gemm(a, w) }"
    assert check(text, resolved=False).fact("y").dims[1] == 2


@pytest.mark.parametrize(
    ("call", "result", "expected"),
    [
        ("MatMul(x, w)", "5,4,2", [5, 4, 3]),
        ("MatMul(x, w)", "2", [3]),
        ("MatMul(w, x)", "3,7", [2, 7]),
        ("Gemm<transA=1>(x, w)", "4,2", [3, 4]),
    ],
)
def test_backward(call, result, expected):
    assert inferred_back(f"g(float[] x, float[3,2] w) => (y) {{ y = {call} }}", y=f"float32[{result}]") == expected


@pytest.mark.parametrize("call", ["MatMul(a, a)", "Gemm(a, a)", "Gemm<transB=1>(a, a, a)"])
def test_what_cannot_run_conflicts(call):
    with pytest.raises(ConflictError):
        analyzed(f"g(float[2,3] a) => (y) {{ y = {call} }}")
