"""The standard's Attention, as ONNX Runtime's kernel computes it."""

from __future__ import annotations

from math import inf

from infer.dims import Dim, any_of, eq
from infer.graph import BOOL, FLOAT

from ..application import Application, nonempty
from .body import Composition, common_type, composite, flag, has_outputs
from .heads import (
    LOWEST,
    HeadTensor,
    causal,
    context,
    input_heads,
    joined_heads,
    probabilities,
    requires_matching,
    scores,
    with_caches,
)


def _mask(node: Application, body: Composition, queries: HeadTensor, total: Dim) -> str:
    """What is added to the scores. Only the batch and the heads may share a mask."""
    if not (mask := node.optional(3)):
        return ""
    node.only_if(2 <= mask.rank <= 4 and mask.dtype in (BOOL, FLOAT), "its mask is not covered")
    node.requires(eq(mask.dims[-2], queries.length), eq(mask.dims[-1], total))
    for dim, size in zip(reversed(mask.dims[:-2]), (queries.heads, queries.batch)):
        node.only_if(node.holds(any_of(eq(dim, size), eq(dim, 1))), "its mask may not broadcast")
    if mask.dtype == FLOAT:
        return body.input(3)
    return body.add("Where", body.input(3), body.constant(0, FLOAT), body.constant(LOWEST, FLOAT))


def _zero_without_keys(body: Composition, weights: str, bias: str) -> str:
    """Written as exporters guard a softmax, which is the form that the reading of masks knows."""
    zero, is_kept = body.constant(0, FLOAT), body.add("Greater", bias, body.constant(LOWEST, FLOAT))
    infinite = body.add("Where", is_kept, zero, body.constant(-inf, FLOAT))
    return body.add("Where", body.add("IsNaN", body.add("Softmax", infinite, axis=-1)), zero, weights)


@composite("", "Attention", since=23, before=25)
def attention(node: Application, body: Composition) -> list[str]:
    common_type(node, [FLOAT], (0, 1, 2, 4, 5))
    node.only_if(node.input(0).rank == node.input(1).rank == node.input(2).rank, "its ranks differ")
    node.only_if(node.attr("scale", 1.0) > 0, "its scale is not positive")
    node.only_if(node.attr("softmax_precision", FLOAT) == FLOAT, "its softmax has another type")
    node.only_if(node.attr("qk_matmul_output_mode", 0) in range(4), "it is malformed")
    is_cached = bool(node.optional(4))
    node.only_if(has_outputs(node, 1) == has_outputs(node, 2) == is_cached, "it has only one of past and present")
    queries = input_heads(body, 0, node.attr("q_num_heads", 0))
    new_keys = input_heads(body, 1, node.attr("kv_num_heads", 0))
    new_values = input_heads(body, 2, node.attr("kv_num_heads", 0))
    requires_matching(body, queries, new_keys, new_values)
    node.requires(nonempty([*queries.dims, *new_keys.dims, *new_values.dims]))
    keys, values = with_caches(body, 4, new_keys, new_values)
    bias, softcap = _mask(node, body, queries, keys.length), node.attr("softcap", 0.0)
    if flag(node, "is_causal"):
        bias = causal(body, bias, queries, keys.length - new_keys.length, keys.length)
    node.only_if(not (softcap and bias), "runtimes disagree on whether the cap or the mask comes first")
    weights = probabilities(body, scores(body, queries, keys, softcap), bias)
    if node.optional(3):
        weights = _zero_without_keys(body, weights, bias)
    y = context(body, weights, queries, values)
    return [y.name if node.input(0).rank == 4 else joined_heads(body, y), keys.name, values.name]
