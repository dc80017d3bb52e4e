"""Keeping additions out of those fused kernels of ONNX Runtime that are slower than their parts.

The runtime brings these kernels in as it loads a model, wherever it finds an Add. It takes a Sum as it is.
"""

from __future__ import annotations

from onnx import TensorProto

from rewrite import Any, Builder, Call, Match, Value, rule
from rewrite.kit import Replacement

_LAST = -30
"""Other rules look for an Add too."""


def _feeds_only(value: Value, op_type: str) -> bool:
    """The runtime leaves an Add alone if its result has other readers."""
    user = value.only_user
    return value.dtype == TensorProto.FLOAT and user is not None and user.operator == op_type and user.input(0) is value


def _is_residual(value: Value) -> bool:
    return value.rank == 3 and _feeds_only(value, "LayerNormalization")


@rule(
    Call("Add", Any("x", "?[?,?,?]"), Any("skip", "?[?,?,?]"), where=_is_residual),
    priority=_LAST,
    since=8,
    target="onnxruntime",
    examples="""(float[B,N,4] x, float[B,N,4] skip, float[4] scale) => (float[] y)
        { t = Add(x, skip) y = LayerNormalization(t, scale) }""",
)
def sum_before_layer_norm(m: Match, new: Builder) -> Replacement:
    """The Add of a residual before LayerNormalization is a Sum, which does not become SkipLayerNormalization."""
    return new.Sum(m["x"], m["skip"])


def _feeds_exact_gelu(value: Value) -> bool:
    user = value.only_user
    return _feeds_only(value, "Gelu") and user is not None and user.approximate == "none"


@rule(
    Call("Add", Any("x"), Any("bias", "?[?]"), where=_feeds_exact_gelu),
    priority=_LAST,
    since=20,
    target="onnxruntime",
    examples="(float[B,N,4] x, float[4] bias) => (float[] y) { t = Add(bias, x) y = Gelu(t) }",
)
def sum_before_gelu(m: Match, new: Builder) -> Replacement:
    """The Add of a bias before the exact Gelu is a Sum, which does not become BiasGelu."""
    return new.Sum(m["x"], m["bias"])


@rule(
    Call(
        "com.microsoft::SkipLayerNormalization",
        Any("x", "float32"),
        Any("skip", "float32"),
        Any("scale", "float32[?]"),
        ...,
    ),
    priority=_LAST,
    target="onnxruntime",
    examples="""<ir_version: 10, opset_import: ["" : 17, "com.microsoft" : 1]>
        g (float[B,N,4] x, float[B,N,4] skip, float[4] scale, float[4] shift, float[4] bias) => (float[] y)
        { y = com.microsoft.SkipLayerNormalization<epsilon=0.25>(x, skip, scale, shift, bias) }""",
)
def part_skip_layer_norm(m: Match, new: Builder) -> Replacement:
    """A SkipLayerNormalization that another optimizer has left is a Sum and a LayerNormalization."""
    node, x, skip = m.root, m["x"], m["skip"]
    # The kernel repeats a skip input of another shape in a way of its own.
    if not m.same_dims(x.dims, skip.dims) or any(value.is_used for value in node.outputs[1:3]):
        return None
    if not x.dims or not m.knows(x.dims[-1] >= 1):
        return None
    total = new.Sum(*filter(None, (x, node.input(4), skip)))
    y = new.LayerNormalization(total, m["scale"], node.input(3), epsilon=node.attr("epsilon", 1e-12))
    return [y, None, None, total][: len(node.outputs)]
