from tests.rewrite.harness import misses, ops, optimized
from tests.rewrite.rules.attention.spellings import model

INPUTS = "float[B,2,S,2] q, float[B,2,S,2] k, float[B,2,S,2] v, float[B,2,P,2] pk, float[B,2,P,2] pv"
BLOCK = """nk = Concat<axis=2>(pk, k) nv = Concat<axis=2>(pv, v) kt = Transpose<perm=[0,1,3,2]>(nk) s = MatMul(q, kt)
    dims = Shape(s) total = Gather(dims, i3) j = Range(i0, total, i1) slope = Cast<to=1>(j) masked = Add(s, slope)
    w = Softmax(masked) y = MatMul(w, nv) """
SIZES = [{"B": 2, "S": 3, "P": past} for past in (0, 2)]


def test_a_bias_that_is_sized_by_the_scores_keeps_neither_them_nor_the_cache_from_the_kernel():
    result = optimized(model(INPUTS, BLOCK, "y nk nv"), sizes=SIZES)
    assert "Softmax" not in ops(result.model)
    assert [list(node.output[1:]) for node in result.model.graph.node if node.op_type == "Attention"] == [["nk", "nv"]]


def test_a_block_that_cannot_be_fused_keeps_its_shape_node():
    misses("compute_attention_shape", model(INPUTS, BLOCK + "z = Floor(y)", "z"), sizes=SIZES)
