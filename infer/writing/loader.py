"""The nodes that a runtime misjudges when it loads a model, though its kernels run them.

ONNX Runtime applies onnx's own inference to every node. Where that differs from the kernel it fails, or passes on a
wrong size, and the more sizes a file gives the likelier it is to. So onnx is asked what it makes of a node. As that
is slow, the ordinary uses of the common operators are taken on trust.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping

from onnx import NodeProto, TensorProto, TypeProto, helper, shape_inference
from onnx.checker import ValidationError

from ..graph.declarations import tensor_type
from ..graph.order import topological_order
from ..graph.schemas import find_schema
from ..ops.control.functions import BODY
from ..solver import Site, State, Tensor


def _dims(tensor: Tensor) -> tuple[object, ...]:
    return tensor.current().dims or ()


def _has_odd_window(node: Site) -> bool:
    is_dilated = any(step != 1 for step in node.attr("dilations", ()))
    return bool(node.attr("ceil_mode", 0)) or (is_dilated and _pads_itself(node))


def _pads_itself(node: Site) -> bool:
    return node.attr("auto_pad", "NOTSET") not in ("NOTSET", "VALID")


def _joins_an_empty_part(node: Site) -> bool:
    """Only then can the parts differ on another axis than the joined one, and only a number misleads the runtime."""
    rank = len(node.results[0].state.dims or ())
    if rank < 2:
        return False
    axis = node.attr("axis", 1) % rank
    parts = [part for part in node.operands if len(part.state.dims or ()) == rank]
    # Simplifying the dims is the slow part, and those that are equal already stay so.
    if len({dims[:axis] + dims[axis + 1 :] for part in parts if (dims := part.state.dims)}) == 1:
        return False
    columns = [set(column) for index, column in enumerate(zip(*map(_dims, parts))) if index != axis]
    return any(len(column) > 1 and int in map(type, column) for column in columns)


def _infers_a_size_beside_a_zero(node: Site) -> bool:
    # Unlike a search of a tuple, one of a set does not compare formulas, which is slow.
    infers = "allowzero" in node.form.attributes and -1 in set(node.operands[1].state.elements or ())
    return infers and not all(_dims(node.results[0]))


def _expands_to_nothing(node: Site) -> bool:
    """The runtime takes an Expand from 1 to 0 for one that does nothing, and removes it."""
    dims = _dims(node.results[0])
    return not all(dims) and all(_dims(node.operands[0]))


def _steps_back_to_the_far_end(node: Site) -> bool:
    if len(node.operands) < 5:
        return False
    ends, steps = node.operands[2].state.elements or (), node.operands[4].state.elements or ()
    return steps != (1,) and any(
        type(end) is type(step) is int and step < 0 and end >= 2**31 - 1 for end, step in zip(ends, steps)
    )


def _scales_by_a_fraction(node: Site) -> bool:
    scales = node.attr("scales", None) or [item for tensor in node.operands[1:] for item in tensor.elements or ()]
    keeps_ratio = node.attr("keep_aspect_ratio_policy", "stretch") != "stretch"
    return keeps_ratio or any(type(s) is float and s % 0.125 for s in scales)


def _has_odd_flags(node: Site) -> bool:
    return any(flag.i not in (0, 1) for flag in node.attributes.values())


def _has_odd_axes(node: Site) -> bool:
    if "axes" not in node.attributes:
        return len(node.operands) > 1 and node.operands[1].state.dims == (0,)
    axes = node.attr("axes")
    return not axes or axes != sorted(set(axes))


def _has_fewer_labels(node: Site) -> bool:
    scores, labels = _dims(node.operands[0]), _dims(node.operands[1])
    return any(type(a) is type(b) is int and a != b for a, b in zip((*scores[:1], *scores[2:]), labels))


def _mistyped_bounds(node: Site) -> list[Tensor]:
    """Of a Range. The runtime follows a fixed size through a Cast of the whole shape, and takes it for an int64."""
    picked = [(bound, bound.producer) for bound in node.operands if bound.dtype != TensorProto.INT64]
    return [
        bound
        for bound, site in picked
        if site and site.op_type in ("Gather", "Squeeze") and _is_fixed_cast(site.operands[0], bound)
    ]


def _is_fixed_cast(source: Tensor, picked: Tensor) -> bool:
    is_cast = source.producer is not None and source.producer.op_type == "Cast"
    return is_cast and _visible_data(picked) is not None


_ALWAYS_AGREED = """Abs Add And BatchNormalization Cast CastLike Ceil Clip Constant ConstantOfShape Cos CumSum
    DequantizeLinear Div DynamicQuantizeLinear Equal Erf Exp Floor Gather GatherElements GatherND Gelu
    GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GRU HardSigmoid HardSwish Identity InstanceNormalization
    IsNaN LayerNormalization LeakyRelu Less LessOrEqual Log LSTM MatMul MatMulInteger Max Min Mod Mul Neg NonZero Not Or
    Pad Pow QuantizeLinear RandomNormalLike Reciprocal Relu ScatterND Shape Sigmoid Sin Size Softmax Softplus Split Sqrt
    Sub Tanh Transpose Unsqueeze Where"""
_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"

_TRUSTED = frozenset(_ALWAYS_AGREED.split())
"""The operators that onnx and the kernels agree on."""

_IS_UNUSUAL: dict[str, Callable[[Site], bool]] = {
    **dict.fromkeys(["AveragePool", "LpPool", "MaxPool"], _has_odd_window),
    **dict.fromkeys([f"Reduce{kind}" for kind in _REDUCTIONS.split()], _has_odd_flags),
    **dict.fromkeys(["Resize", "Upsample"], _scales_by_a_fraction),
    "Concat": _joins_an_empty_part,
    "Conv": lambda node: node.attr("auto_pad", "NOTSET") != "NOTSET" and "pads" in node.attributes,
    "ConvTranspose": lambda node: "output_shape" in node.attributes or _pads_itself(node),
    "Expand": _expands_to_nothing,
    "Flatten": lambda node: node.opset < 11 and node.attr("axis", 1) < 0,
    "Gemm": lambda node: node.operands[0].known_rank == 1,
    "PRelu": lambda node: _dims(node.output) != _dims(node.operands[0]),
    "Range": lambda node: any(bound.known_rank for bound in node.operands) or bool(_mistyped_bounds(node)),
    "Reshape": _infers_a_size_beside_a_zero,
    "Slice": _steps_back_to_the_far_end,
    "Squeeze": _has_odd_axes,
    # The newest onnx refuses a signal of rank 2, which the runtime loads.
    "STFT": lambda node: node.operands[0].known_rank != 2,
}
"""For other common operators, a quick test that each misjudged node passes."""

_IS_MISJUDGED: dict[str, Callable[[Site], bool]] = {
    "Expand": _expands_to_nothing,
    "ImageScaler": lambda node: _dims(node.output) != _dims(node.operands[0]),
    "QLinearConcat": _joins_an_empty_part,
    "SoftmaxCrossEntropyLoss": _has_fewer_labels,
}
"""Where onnx cannot be asked: the runtime's own operators, and those that it replaces as it loads."""


def suspects(sites: Iterable[Site]) -> list[tuple[int, Site]]:
    """Those that are not taken on trust, with their positions."""
    found = []
    ordinary: dict[int, State] = {}
    for position, site in enumerate(sites):
        if site.op_type in _TRUSTED or not site.results:
            continue
        # Most nodes repeat an earlier one on the same facts, and the solver has given them that one's very result.
        result = site.results[0].state
        if id(result) in ordinary:
            continue
        if site.op_type not in _IS_UNUSUAL or _passes(site, _IS_UNUSUAL):
            found.append((position, site))
        elif result.dims is not None:
            ordinary[id(result)] = result
    return found


def operands_to_hide(node: Site) -> list[Tensor]:
    """Those whose shapes the runtime must not see if it is to judge a suspect right. Mostly there are none."""
    if node.op_type == "If":
        return _lost_by_folding(node)
    if node.op_type == "Range" and (bounds := _mistyped_bounds(node)):
        return bounds
    candidates = [tensor for tensor in dict.fromkeys(node.inputs) if tensor.dtype and tensor.known_rank is not None]
    # Some operators need their small constants in sight, so those come last.
    candidates.sort(key=lambda tensor: bool(tensor.elements))
    if _passes(node, _IS_MISJUDGED) or (BODY in (node.bodies or ()) and _holds_misjudged_node(node)):
        return [tensor for tensor in candidates if tensor.known_rank and not tensor.elements]
    if node.bodies or node.form.captures or not node.operator.known or node.node.domain not in ("", "ai.onnx.ml"):
        return []
    for count in range(len(candidates) + 1):
        if not _is_misjudged(node, candidates[:count]):
            return candidates[:count]
    return []


def _passes(node: Site, tests: Mapping[str, Callable[[Site], bool]]) -> bool:
    try:
        return node.op_type in tests and tests[node.op_type](node)
    except (IndexError, TypeError):
        # No runtime loads a node that lacks an input, or has an attribute of the wrong type.
        return False


def _holds_misjudged_node(node: Site) -> bool:
    sites = [site for body in (node.bodies or {}).values() for _, site in suspects(body.sites)]
    return any(_holds_misjudged_node(site) if site.bodies else operands_to_hide(site) for site in sites)


def _lost_by_folding(node: Site) -> list[Tensor]:
    """If the runtime inlines a branch and then folds a Shape, it deletes a tensor that only those two read."""
    if not node.operands or [type(item) for item in node.operands[0].elements or ()] != [bool]:
        return []
    lost = []
    for tensor in map(node.scope.__getitem__, node.form.captures):
        if tensor.producer and tensor.producer.op_type != "Constant" and tensor.fixed_shape is not None:
            readers = [site for site in node.scope.sites if tensor in site.operands]
            if readers and all(site.op_type == "Shape" for site in readers) and not _follows(node, readers):
                lost.append(tensor)
    return lost


def _follows(node: Site, others: Collection[Site]) -> bool:
    """Whether its inputs depend on all the other nodes."""
    return set(others) <= set(topological_order([node], lambda site: [tensor.producer for tensor in site.operands]))


def has_unlike_branches(node: Site) -> bool:
    """Before opset 11 the runtime takes the branches of an If to give one shape, though it runs them if they do not."""
    if node.op_type != "If" or node.opset >= 11 or len(node.bodies or ()) != 2:
        return False
    shapes = [
        [body[value.name].current().dims for value in node.attr(name).output]
        for name, body in (node.bodies or {}).items()
    ]
    return any(first != second for first, second in zip(*shapes))


def _is_misjudged(node: Site, hidden: Collection[Tensor]) -> bool:
    """The runtime folds constants as it loads, so it may come to know every size and element that is a number."""
    schema, source = find_schema(node.node.domain, node.op_type, node.opset), node.node
    types = {tensor.name: _visible_type(tensor, tensor in hidden) for tensor in node.inputs}
    data = {tensor.name: known for tensor in node.inputs if tensor not in hidden and (known := _visible_data(tensor))}
    if schema is None or not all(tensor.dtype for tensor in node.inputs):
        return False
    proto = NodeProto(op_type=source.op_type, domain=source.domain, attribute=source.attributes)
    proto.input.extend(tensor.name for tensor in node.operands)
    proto.output.extend(source.outputs)
    try:
        found = shape_inference.infer_node_outputs(
            schema, proto, types, data, opset_imports=[helper.make_opsetid(source.domain, node.opset)]
        )
    except (shape_inference.InferenceError, ValidationError, ValueError, RuntimeError):
        return True
    return any(_is_unfounded(found[tensor.name], tensor) for tensor in node.results if tensor.name in found)


def _visible_type(tensor: Tensor, is_hidden: bool) -> TypeProto:
    dims = None if is_hidden else tensor.current().dims
    return tensor_type(tensor.dtype, dims and tuple(dim if type(dim) is int else None for dim in dims), str)


def _visible_data(tensor: Tensor) -> TensorProto | None:
    elements, shape = tensor.elements, tensor.fixed_shape
    if elements is None or shape is None or not all(isinstance(item, int | float) for item in elements):
        return None
    return helper.make_tensor(tensor.name, tensor.dtype, shape, elements)


def _is_unfounded(claim: TypeProto, tensor: Tensor) -> bool:
    """Whether it gives a rank or a size that the facts do not bear out."""
    dims, claimed = tensor.current().dims, claim.tensor_type.shape.dim
    if dims is None or not claim.tensor_type.HasField("shape"):
        return False
    sizes = [(entry.dim_value, dim) for entry, dim in zip(claimed, dims) if entry.HasField("dim_value")]
    return len(claimed) != len(dims) or any(size != dim for size, dim in sizes)
