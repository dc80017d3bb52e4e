"""The axis rules of windows, normalizations, recurrent layers and attention."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from infer.kit import Site

from .axis_map import AxisMap, Labels, axes, numbers, own_labels, plain, trailing


@axes("Conv ConvInteger QLinearConv ConvTranspose", microsoft="FusedConv")
def convolution(node: Site) -> AxisMap | None:
    if node.node.domain and node.optional(3):
        return None
    labels, at = plain(node.input(0)), 3 if node.op_type == "QLinearConv" else 1
    kernel = own_labels(node, at)[2:]
    weights = (1, "maps", *kernel) if node.op_type == "ConvTranspose" else ("maps", 1, *kernel)
    windowed = _windowed(node, node.input(at).dims[2:])
    return AxisMap({0: labels, at: weights}, {0: (0, "maps", *labels[2:])}, {"maps", *windowed}, windowed)


@axes("AveragePool LpPool MaxPool", microsoft="QLinearAveragePool")
def pool(node: Site) -> AxisMap | None:
    """MaxPool's indices count through the whole tensor, so they have no labels."""
    labels, windowed = plain(node.input(0)), _windowed(node, node.attr("kernel_shape"))
    return None if node.attr("channels_last", 0) else AxisMap({0: labels}, {0: labels}, windowed, windowed)


def _windowed(node: Site, kernel: Labels) -> list[int]:
    """The axes along which a window covers more than its own position."""
    count = len(kernel)
    strides, pads = node.attr("strides", None) or [1] * count, node.attr("pads", None) or [0] * 2 * count
    is_resized = node.attribute("output_shape") or any(node.attr("output_padding", ()))
    single = [(kernel[at], strides[at], pads[at], pads[at + count]) == (1, 1, 0, 0) for at in range(count)]
    return [at + 2 for at in range(count) if is_resized or not single[at]]


@axes("GlobalAveragePool GlobalLpPool GlobalMaxPool", microsoft="QLinearGlobalAveragePool")
def global_pool(node: Site) -> AxisMap | None:
    labels = plain(node.input(0))
    result = (0, 1, *[("reduced", axis) for axis in labels[2:]])
    return None if node.attr("channels_last", 0) else AxisMap({0: labels}, {0: result})


@axes("Resize Upsample")
def resize(node: Site) -> AxisMap | None:
    """An axis is left as it is only at a scale of 1. A scale a little above it may keep the length too."""
    x, labels = node.input(0), plain(node.input(0))
    if node.attr("coordinate_transformation_mode", "") in ("tf_crop_and_resize", "tf_half_pixel_for_nn"):
        return None
    if node.attr("keep_aspect_ratio_policy", "stretch") != "stretch":
        return None
    changed = {axis for axis, (before, after) in enumerate(zip(x.dims, node.output.dims)) if before != after}
    if node.optional(3) is None:
        given = node.optional(2) or node.optional(1)
        scales = node.attr("scales", None) if given is None else given.elements
        if scales is None:
            return None
        changed |= {axis % x.rank for axis, scale in zip(node.attr("axes", range(x.rank)), scales) if scale != 1}
    mixed = changed if node.attr("mode", "nearest") != "nearest" else ()
    return AxisMap({0: labels}, {0: labels}, mixed, changed, shapes=[3])


@axes("BatchNormalization InstanceNormalization GroupNormalization LRN")
def channel_normalization(node: Site) -> AxisMap:
    labels = plain(node.input(0))
    is_training = node.attr("training_mode", 0) or len(node.results) > 1
    mixed = {
        "BatchNormalization": (0, *labels[2:]) if is_training else (),
        "InstanceNormalization": labels[2:],
        "GroupNormalization": labels[1:],
        "LRN": (1,),
    }[node.op_type]
    by_channel = [at for at, tensor in enumerate(node.operands) if at and tensor.dims == node.input(0).dims[1:2]]
    return AxisMap({0: labels} | dict.fromkeys(by_channel, (1,)), {0: labels}, mixed)


@axes(
    "LayerNormalization RMSNormalization SimplifiedLayerNormalization",
    microsoft="SkipLayerNormalization SkipSimplifiedLayerNormalization",
)
def layer_normalization(node: Site) -> AxisMap:
    labels = plain(node.input(0))
    axis = node.attr("axis", -1) % len(labels)
    statistics = (*labels[:axis], *[("reduced", label) for label in labels[axis:]])
    operands = {at: trailing(tensor, labels) for at, tensor in enumerate(node.operands) if tensor.name}
    results = {0: labels, 1: statistics, 2: statistics, 3: labels}
    return AxisMap(operands, results, labels[axis:], broadcasts=True)


@axes("RNN GRU LSTM", microsoft="DynamicQuantizeLSTM")
def recurrent(node: Site) -> AxisMap:
    x: Labels = ("step", "batch", "feature")
    state: Labels = ("direction", "batch", "hidden")
    y: Labels = ("step", "direction", "batch", "hidden")
    if node.attr("layout", 0):
        x, state, y = ("batch", "step", "feature"), ("batch", "direction", "hidden"), ("batch", "step", *state[::2])
    operands = {0: x, 4: ("batch",), 5: state, 6: state}
    if not node.node.domain:
        operands[1] = ("direction", "gates", "feature")
    mixed = ("step", "direction", "hidden")
    return AxisMap(operands, {0: y, 1: state, 2: state}, mixed, shares_scale=bool(node.node.domain))


def _by_sample(node: Site, operands: Mapping[int, int], results: Mapping[int, int]) -> AxisMap:
    """Only the batch is followed. Each mapping gives the axis of the batch, by the position of the tensor."""

    def labels(name: object, rank: int, batch: int) -> Labels:
        return tuple("batch" if axis == batch else (name, axis) for axis in range(rank))

    read = {at: labels(at, tensor.rank, axis) for at, axis in operands.items() if (tensor := node.optional(at))}
    made = {at: labels(-1 - at, node.out(at).rank, axis) for at, axis in results.items() if node.out(at).name}
    return AxisMap(read, made)


def _only_by_sample(node: Site, positions: Iterable[int], outputs: int = 1) -> AxisMap:
    """For a batch on the first axis, where it is not known that the other axes are mixed."""
    found = _by_sample(node, dict.fromkeys(positions, 0), dict.fromkeys(range(outputs), 0))
    return replace(found, moved={label for labels in found.operands.values() for label in labels[1:]})


_BATCH_FIRST = {
    "DepthToSpace": [0],
    "SpaceToDepth": [0],
    "GridSample": [0, 1],
    "Col2Im": [0],
    "STFT": [0],
    "DFT": [0],
    "GroupNorm": [0],
    "DeformConv": [0, 2, 4],
}
"""The inputs that have the batch, of operators with one output."""


@axes(" ".join(_BATCH_FIRST.keys() - {"GroupNorm"}), microsoft="GridSample GroupNorm")
def batch_first(node: Site) -> AxisMap | None:
    if node.op_type == "DFT":
        axis = (numbers(node, 2, "axes") or [node.attr("axis", -2)])[0]
        if axis % node.input(0).rank == 0:
            return None
    return _only_by_sample(node, _BATCH_FIRST[node.op_type])


@axes("RotaryEmbedding", microsoft="RotaryEmbedding")
def rotary(node: Site) -> AxisMap:
    if node.node.domain:
        batched = [0, 1] if node.input(1).rank == 2 else [0]
    else:
        batched = [0, 3] if node.optional(3) else [0, 1, 2]
    return _only_by_sample(node, batched)


@axes("Attention")
def attention(node: Site) -> AxisMap:
    mask = node.optional(3)
    batched = [0, 1, 2, 4, 5, 6, *[3] * (mask is not None and mask.rank == 4)]
    return _by_sample(node, dict.fromkeys(batched, 0), dict.fromkeys(range(4), 0))


@axes("", microsoft="Attention MultiHeadAttention")
def fused_attention(node: Site) -> AxisMap | None:
    """A mask of rank 1 may hold two or three lists of positions, one after the other."""
    is_packed = node.op_type == "Attention"
    mask = node.optional(3 if is_packed else 4)
    if mask is not None and mask.rank == 1 and mask.dims[0] != node.input(0).dims[0]:
        return None
    if is_packed:
        return _by_sample(node, {0: 0, 3: 0, 4: 1, 5: 0}, {0: 0, 1: 1})
    return _by_sample(node, dict.fromkeys([0, 1, 2, 4, 5, 6, 7], 0), dict.fromkeys(range(4), 0))


@axes("", microsoft="EmbedLayerNormalization")
def embedding(node: Site) -> AxisMap:
    return _only_by_sample(node, [0, 1, 7, 8], outputs=3)


@axes("", microsoft="GroupQueryAttention")
def grouped_attention(node: Site) -> AxisMap:
    return _by_sample(node, dict.fromkeys([0, 1, 2, 3, 4, 5, 9, 10], 0), dict.fromkeys(range(3), 0))
