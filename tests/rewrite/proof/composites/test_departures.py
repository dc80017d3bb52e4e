"""Uses in which a kernel departs from the graph that it usually stands for."""

import numpy as np
import pytest

from tests.oracle import feeds, session
from tests.rewrite.proof.audit import real_run, unaided
from tests.rewrite.proof.composites.contract import model
from tests.versions import skip_on_older_runtime

FIRST_AXIS = "a = Constant<value_ints=[1]>()"
PROJECTED = "float[1,2,2] x, float[2,6] w, float[6] b, float[2,1,1,3,2] c"
CASES = {
    "more new keys than causal queries": (
        "float[1,2,2] q, float[1,3,2] k, float[1,3,2] v",
        "y = Attention<q_num_heads=1, kv_num_heads=1, is_causal=1>(q, k, v)",
        "y = ms.MultiHeadAttention<num_heads=1, unidirectional=1>(q, k, v)",
    ),
    "a past with a bias": (
        PROJECTED,
        'y, p = ms.Attention<num_heads=1>(x, w, b, "", c)',
        "s = Constant<value_ints=[1,1,2,5]>() z = ConstantOfShape(s)"
        ' y, p = ms.Attention<num_heads=1>(x, w, b, "", c, z)',
    ),
    "split heads of two sizes": (
        "float[1,2,2] q, float[1,1,3,2] k, float[1,1,3,1] v",
        f"{FIRST_AXIS} g = Squeeze(k, a) h = Squeeze(v, a) y = ms.MultiHeadAttention<num_heads=1>(q, g, h)",
        "y = ms.MultiHeadAttention<num_heads=1>(q, k, v)",
    ),
    "another way into one kernel": (
        "float[1,300] x, float[40,300] w",
        "m = ms.FusedMatMul<transB=1>(x, w) k = Constant<value_float=1e6>() s = Mul(m, k) y = Floor(s)",
        "t = Transpose(w) m = ms.FusedMatMul(x, t) k = Constant<value_float=1e6>() s = Mul(m, k) y = Floor(s)",
    ),
    "a pool of rank 6": (
        "float[1,1,2,2,2,2] x",
        "a = Constant<value_ints=[2,3,4,5]>() y = ReduceL2(x, a)",
        "y = GlobalLpPool(x)",
    ),
}


@pytest.mark.parametrize("inputs, before, after", CASES.values(), ids=CASES)
def test_it_is_not_proved(inputs, before, after):
    skip_on_older_runtime("its kernels depart elsewhere")
    first, second = (model(inputs, text, 21 if "Pool" in after else 23, ["y"]) for text in (before, after))
    given = feeds(first, {})
    old, new = (real_run(session(entry), given) for entry in (first, second))
    assert new is None or not np.allclose(old["y"], new["y"], rtol=0, atol=1e-3)
    assert not unaided(first, second)
