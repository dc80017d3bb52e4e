"""Freeing the tensors of an attention block from the nodes that only read their shapes."""

from __future__ import annotations

from rewrite import Any, Builder, Call, Match, rule
from rewrite.kit import Replacement, SizeBuilder, is_in_attention, rounding_matters


@rule(
    Call("Shape", Any("x", where=is_in_attention)),
    # It comes after the rules that read a shape from another tensor, and before the fusion.
    priority=-19,
    since=23,
    shared=True,
    examples="""opset23 (float[S,4] q, float[4,P] past, float[4,S] k) => (float[] w, int64[] y) {
        keys = Concat<axis=1>(past, k) scores = MatMul(q, keys) w = Softmax(scores) y = Shape(scores) }""",
)
def compute_attention_shape(m: Match, new: Builder) -> Replacement:
    """The shape of the scores, of the heads or of a cache is worked out from the sizes outside the block."""
    dims = m.output.elements
    if not dims or None in dims or rounding_matters(m["x"]):
        return None
    return SizeBuilder(m, new).compute(dims)
