"""Matrix products: with an addend, and side by side on one input."""

from __future__ import annotations

from infer.dims import eq

from ..driver.registry import rule
from ..ir.graph import Node, Value
from ..match.matching import Match
from ..match.patterns import Any, Call, Const
from ..patch.builder import Builder
from ..patch.definition import Replacement
from ._examples import example
from ._layers import (
    FLOATS,
    Layer,
    fixed_dims,
    is_private,
    is_quantized,
    is_replaceable,
    layer_of,
)

LATE = -10
"""The priority of rules that would stand in the way of better ones."""

MAX_MERGED = 1 << 26
"""Weights are merged in memory, up to this many elements."""


def _is_matrix(value: Value) -> bool:
    return value.rank == 2 and value.dtype in FLOATS


_A, _B = Any("a", where=_is_matrix), Any("b", where=_is_matrix)


@rule(
    Call("Add", Call(("MatMul", "Gemm"), _A, _B, name="product"), Any("c")),
    examples=[
        example("float[M,K] a, float[K,N] b, float[N] c", "t = MatMul(a, b) y = Add(t, c)"),
        example("float[M,3] a, float[3,2] b, float[M,1] c", "t = MatMul(a, b) y = Add(c, t)"),
        example(
            "float[M,3] a, float[2,3] b, float[M,2] c", "t = Gemm<alpha=2.0, beta=3.0, transB=1>(a, b) y = Add(t, c)"
        ),
    ],
)
def fuse_gemm(m: Match, new: Builder) -> Replacement:
    """A product of matrices plus an addend is Gemm, if the addend is the only side that broadcasts."""
    node, dims, addend = m.node("product"), m["product"].dims, m["c"].dims
    if dims is None or addend is None or len(addend) > 2 or is_quantized(node) or not is_private(m["product"]):
        return None
    if not all(m.knows(eq(own, 1)) or m.knows(eq(own, size)) for own, size in zip(addend[::-1], dims[::-1])):
        return None
    kept = {attribute.name: attribute for attribute in node.attributes if attribute.name != "beta"}
    return new.Gemm(m["a"], m["b"], m["c"], **kept)


def _projection() -> Call:
    return Call(("MatMul", "Gemm", "Conv"), Any("x"), Const(), ...)


def _three(inputs: str, layer: str, **weights: tuple[int, ...]) -> str:
    nodes = f"p = {layer}(x, u) q = {layer}(x, v) r = {layer}(x, w) t = Mul(p, q) y = Sub(t, r)"
    return example(inputs, nodes, opset=18, **weights)


@rule(
    [_projection() for _ in range(3)],
    priority=LATE,
    must_shrink=True,
    examples=[
        _three("float[B,N,3] x", "MatMul", u=(3, 2), v=(3, 1), w=(3, 2)),
        _three("float[N,3] x", "Gemm<alpha=2.0, transB=1>", u=(2, 3), v=(1, 3), w=(2, 3)),
        _three("float[N,2,L] x", "Conv<pads=[1,0]>", u=(1, 2, 2), v=(2, 2, 2), w=(1, 2, 2)),
    ],
)
def merge_parallel_layers(m: Match, new: Builder) -> Replacement:
    """Three or more MatMuls, Gemms or Convs of one input are a wider one and a Split."""
    return _merge(m, new, m.root)


def _biased_projection(name: str | None = None) -> Call:
    return Call("Add", Call("MatMul", Any("x"), Const(), name=name), Const())


@rule(
    [_biased_projection("first"), _biased_projection()],
    priority=LATE,
    must_shrink=True,
    examples=[
        example(
            f"float[{dims}] x",
            "p = MatMul(x, v) q = Add(p, a) r = MatMul(x, w) s = Add(b, r) y = Mul(q, s)",
            v=(3, 2),
            w=(3, 2),
            a=(2,),
            b=(2,),
        )
        for dims in ("N,3", "B,N,3")
    ],
)
def merge_biased_matmuls(m: Match, new: Builder) -> Replacement:
    """Two or more MatMuls of one input, each with a bias, are a wider one, one Add and a Split."""
    return _merge(m, new, m.node("first"))


def _merge(m: Match, new: Builder, first: Node) -> Replacement:
    """Takes in all layers like `first`, so also those beyond the few that the pattern asks for."""
    alike = [user for user in m["x"].users if user.graph is m.graph and user.op_type == first.op_type]
    found = [_with_its_bias(node) for node in sorted(alike, key=lambda node: node.order) if _same_form(node, first)]
    layers = {value: layer for value, layer in found if layer and layer.x is m["x"] and is_replaceable(layer.weights)}
    if first.op_type == "MatMul" and sum(layer.bias is not None for layer in layers.values()) == 1:
        layers = {layer.node.output: layer._replace(bias=None) for layer in layers.values()}
    merged = [*layers, *(layer.node.output for layer in layers.values())]
    sizes = [layer.weights.stored.count for layer in layers.values() if layer.weights.stored]
    if not all(value in merged for value in m.outputs) or sum(sizes) > MAX_MERGED or first.attr("group", 1) != 1:
        return None
    parts = list(layers.values())
    by_row = first.op_type == "Conv" or first.attr("transB")
    weights = new.Concat(*[layer.weights for layer in parts], axis=0 if by_row else 1)
    bias = None
    if any(layer.bias for layer in parts):
        biases = [layer.bias_vector(new) or new.constant([0] * layer.channels, weights.dtype) for layer in parts]
        bias = new.Concat(*biases, axis=0)
    wide, widths = parts[0].rebuilt(new, m["x"], weights, bias), [layer.channels for layer in parts]
    pieces = new.outputs("Split", len(parts), wide, split=widths, axis=parts[0].axis)
    return dict(zip(layers, pieces)) if all(m.same_dims(a.dims, b.dims) for a, b in zip(layers, pieces)) else None


def _with_its_bias(node: Node) -> tuple[Value, Layer | None]:
    user = node.output.only_user
    if node.op_type == "MatMul" and user and user.op_type == "Add" and (layer := layer_of(user.output)):
        return user.output, layer
    return node.output, layer_of(node.output)


def _same_form(a: Node, b: Node) -> bool:
    """Whether two layers of one operator differ only in their weights, their bias and their number of channels."""
    kernel = fixed_dims(a.operands[1])[2:]
    spelled_out = {"dilations": [1] * len(kernel), "strides": [1] * len(kernel), "pads": [0, 0] * len(kernel)}
    return kernel == fixed_dims(b.operands[1])[2:] and all(
        a.attr(name, spelled_out.get(name)) == b.attr(name, spelled_out.get(name))
        for name in a.schema.attributes
        if name not in ("beta", "kernel_shape")
    )
