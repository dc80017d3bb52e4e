"""Matrix products: with an addend, and side by side on one input."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from infer.dims import eq
from rewrite import Any, Builder, Call, Const, Match, Node, Value, rule
from rewrite.kit import VIEWS, Replacement, given_attributes, position, reshaped

from .examples import example
from .linear import Layer, layer_of
from .operands import FLOATS, fixed_dims, is_private, is_quantized, is_replaceable, with_shape
from .priorities import LATE

_MAX_MERGED = 1 << 26
"""Weights are merged in memory, up to this many elements."""

_LEAST_ALONE = 128
"""In ONNX Runtime a MatMul with so many columns is as fast alone as in a wider one, so a Split only costs a copy."""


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
    for own, size in zip(reversed(addend), reversed(dims)):
        if not (m.knows(eq(own, 1)) or m.knows(eq(own, size))):
            return None
    attributes = given_attributes(node)
    # It had no addend to scale, and must not scale the new one.
    attributes.pop("beta", None)
    return new.Gemm(m["a"], m["b"], m["c"], **attributes)


def _projection() -> Call:
    return Call(("MatMul", "Gemm", "Conv"), Any("x"), Const(), ...)


def _three(inputs: str, layer: str, **weights: tuple[int, ...]) -> str:
    """An example with three layers on one input."""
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
    if first.attr("group", 1) != 1:
        return None
    by_output = _parallel_layers(m, first)
    layers = list(by_output.values())
    covered = {*by_output, *(layer.node.output for layer in layers)}
    weight_count = sum(prod(fixed_dims(layer.weights)) for layer in layers)
    if not covered.issuperset(m.outputs) or weight_count > _MAX_MERGED:
        return None
    wide = _side_by_side(new, layers)
    widths = [layer.channels for layer in layers]
    pieces = new.outputs("Split", len(layers), wide, split=widths, axis=layers[0].axis)
    if not all(m.same_dims(old.dims, piece.dims) for old, piece in zip(by_output, pieces)):
        return None
    return dict(zip(by_output, pieces))


def _parallel_layers(m: Match, first: Node) -> dict[Value, Layer]:
    """The layers on `x` that can be merged with `first`, by their outputs and in the graph's order."""
    x = m["x"]
    alike = [user for user in x.users if user.graph is m.graph and user.output.made_by(first.op_type)]
    layers = {}
    for node in sorted(alike, key=lambda node: position(m, node.output)):
        if _same_form(node, first):
            output, layer = _with_its_bias(node)
            if layer is not None and layer.x is x and is_replaceable(layer.weights) and not _stays_alone(layer):
                layers[output] = layer
    # A lone bias stays behind the Split, where its Add works on fewer elements.
    if first.op_type == "MatMul" and sum(layer.bias is not None for layer in layers.values()) == 1:
        return {layer.node.output: layer._replace(bias=None) for layer in layers.values()}
    return layers


def _stays_alone(layer: Layer) -> bool:
    return layer.node.op_type == "MatMul" and layer.channels >= _LEAST_ALONE


def _side_by_side(new: Builder, layers: list[Layer]) -> Value:
    """One layer that has the output channels of them all."""
    first = layers[0]
    by_row = first.node.op_type == "Conv" or first.node.attr("transB")
    weights = new.Concat(*[layer.weights for layer in layers], axis=0 if by_row else 1)
    bias = None
    if any(layer.bias is not None for layer in layers):
        biases = [layer.bias_vector(new) or new.constant([0] * layer.channels, weights.dtype) for layer in layers]
        bias = new.Concat(*biases, axis=0)
    return first.rebuilt(new, first.x, weights, bias)


def _with_its_bias(node: Node) -> tuple[Value, Layer | None]:
    """The layer of a node and its output. That is the output of the Add after it, if the Add is a MatMul's bias."""
    user = node.output.only_user
    if node.op_type == "MatMul" and user and user.op_type == "Add" and (layer := layer_of(user.output)):
        return user.output, layer
    return node.output, layer_of(node.output)


def _same_form(a: Node, b: Node) -> bool:
    """Whether two layers of one operator differ only in their weights, their bias and their number of channels."""
    kernel = fixed_dims(a.operands[1])[2:]
    if kernel != fixed_dims(b.operands[1])[2:]:
        return False
    # The schema has no defaults for these, as their length depends on the rank.
    defaults = {"dilations": [1] * len(kernel), "strides": [1] * len(kernel), "pads": [0, 0] * len(kernel)}
    names = {*given_attributes(a), *given_attributes(b)} - {"beta", "kernel_shape"}
    return all(a.attr(name, defaults.get(name)) == b.attr(name, defaults.get(name)) for name in names)


@rule(
    Call("Split", Any("whole"), ...),
    priority=LATE,
    target="onnxruntime",
    examples=[
        example(
            "float[B,N,2] x",
            "p = MatMul(x, w) t = Add(p, b) q, k = Split<axis=-1, num_outputs=2>(t) y = Mul(q, k)",
            w=(2, 2 * _LEAST_ALONE),
            b=(2 * _LEAST_ALONE,),
        )
    ],
)
def split_projection(m: Match, new: Builder) -> Replacement:
    """A MatMul whose columns are split, also after they were parted into heads, is a MatMul for each piece."""
    path = [m["whole"]]
    swap = path[-1].made_by("Transpose")
    path += swap.operands if swap else []
    parted, view = path[-1], path[-1].made_by(*VIEWS)
    path += view.operands[:1] if view else []
    layer, rank = layer_of(path[-1]), m["whole"].rank
    if layer is None or layer.node.op_type != "MatMul" or not rank or not all(map(is_private, path)):
        return None
    rows, dims = (path[-1].dims or ())[:-1], parted.dims or ()
    axis = swap.perm[m.root.axis] if swap else m.root.axis % rank
    columns = [size for size in dims[len(rows) :] if isinstance(size, int)]
    if axis < len(rows) or dims != (*rows, *columns) or prod(columns) != layer.channels:
        return None
    sizes, at = [(piece.dims or ())[m.root.axis] for piece in m.root.outputs if piece.dims], axis - len(rows)
    shapes = [[*columns[:at], size, *columns[at + 1 :]] for size in sizes if isinstance(size, int)]
    if len(shapes) != len(m.root.outputs) or min(map(prod, shapes)) < _LEAST_ALONE:
        return None
    if not is_replaceable(layer.weights) or prod(fixed_dims(layer.weights)) > _MAX_MERGED:
        return None

    def cut(constant: Value, *leading: int) -> list[Value]:
        apart = with_shape(new, constant, *leading, *columns)
        pieces = new.outputs("Split", len(sizes), apart, split=sizes, axis=len(leading) + at)
        return [with_shape(new, piece, *leading, prod(shape)) for piece, shape in zip(pieces, shapes)]

    bias = layer.bias_vector(new)
    biases: Sequence[Value | None] = cut(bias) if bias else [None] * len(sizes)
    results = []
    for weights, own_bias, shape in zip(cut(layer.weights, fixed_dims(layer.weights)[0]), biases, shapes):
        result = reshaped(m, new, layer.rebuilt(new, layer.x, weights, own_bias), (*rows, *shape))
        if result is None:
            return None
        results.append(new.like(swap, result) if swap else result)
    return results
