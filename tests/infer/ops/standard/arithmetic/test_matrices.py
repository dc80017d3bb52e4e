import pytest

import infer
from tests.infer.ops.single_node import check_node, refused, shapes

CRASH_WHEN_EMPTY = ("i...j,j->...i", "b...a", "bii->ib", "ii", "iJ,->Ji", "ij,jk,ki->i")


@pytest.mark.parametrize(
    ("inputs", "equation"),
    [
        ("[2,3] a, [3,4] b", "ij,jk->ik"),
        ("[2,3] a, [3,4] b", "kj, ji"),
        ("[5,2,3] a, [5,3,4] b", "...ij,...jk->...ik"),
        ("[2,5,6,3] a, [3] b", "i...j,j->...i"),
        ("[2,5,3] a", "b...a"),
        ("[4,3,3] a", "bii->ib"),
        ("[3,3] a", "ii"),
        ("[2,3] a, [] b", "iJ,->Ji"),
        ("[2,3] a, [3,4] b, [4,2] c", "ij,jk,ki->i"),
    ],
)
def test_einsum(inputs, equation):
    names = ", ".join("abc"[: equation.count(",") + 1])
    check_node(inputs, f'y = Einsum<equation="{equation}">({names})', least=int(equation in CRASH_WHEN_EMPTY))


@pytest.mark.parametrize("equation", ["i.j", "ij,jk", "ij->k", "ij->ii", "......"])
def test_a_malformed_equation(equation):
    refused(f'g(float[2,3] a) => () {{ y = Einsum<equation="{equation}">(a) }}', infer.ModelError, "equation")


def test_an_equation_gives_ranks():
    text = 'g(float[] a, float[3,4] b) => () { y = Einsum<equation="bij,jk->bik">(a, b) }'
    assert shapes(text, "a", facts={"y": "float32[2,5,4]"})[0].startswith("float32[2, 5, ")


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("[3,3] x", "y = Det(x)"),
        ("[2,4,3,3] x", "y = Det(x)"),
        ("[2,4,3] x", "y = Trilu(x)"),
        ("[4,3] x, int64[1] k", "y = Trilu<upper=0>(x, k)"),
    ],
)
def test_matrices(inputs, body):
    check_node(inputs, body)


def test_grouped_matmul():
    text = (
        "g(float[m,?] x, float[g,5,8] w, int64[?,2] i, float[?,?] b) => () { y = GroupedMatMul<transB=1>(x, w, i, b) }"
    )
    assert shapes(text, "y", "x", "b", opset=29) == ["float32[m, 2, 5]", "float32[m, 8]", "float32[g, 5]"]
