"""Normalizations."""

from __future__ import annotations

from infer.dims import eq
from infer.kit import FLOAT, Site, at_least_rank, broadcasts_to, nonempty, op, positive_int


@op("BatchNormalization")
def batch_normalization(node: Site) -> None:
    """Keeps the shape; the parameters and the statistics have one entry per channel."""
    node.same_shape(node.input(0), node.output)
    dims = at_least_rank(node, node.input(0), 1)
    channels = dims[1:2] if node.attr("spatial", 1) else dims[1:]
    for tensor in (*node.inputs[1:], *node.outputs[1:]):
        tensor.has_shape(channels or [1])


@op("InstanceNormalization")
def instance_normalization(node: Site) -> None:
    """Keeps the shape, of rank 3 or more; the scale and the bias have one entry per channel."""
    node.same_shape(node.input(0), node.output)
    channels = at_least_rank(node, node.input(0), 3)[1]
    for tensor in node.inputs[1:]:
        tensor.has_shape([channels])


@op("GroupNormalization", differs="A scale or a bias of one element serves all channels.")
def group_normalization(node: Site) -> None:
    """Keeps the shape; the groups divide the channels, each of which has a scale and a bias (each group before 21)."""
    node.same_shape(node.input(0), node.output)
    channels, groups = at_least_rank(node, node.input(0), 2)[1], positive_int(node, "num_groups")
    node.require(eq(channels % groups, 0))
    for parameter in node.inputs[1:]:
        broadcasts_to(node, [parameter.size], [channels if node.opset >= 21 else groups])


@op("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
def layer_normalization(node: Site) -> None:
    """Keeps the shape, to which the scale and the bias broadcast; the statistics have 1 from the axis on."""
    x = node.input(0)
    node.output.has_type(x.dtype if node.op_type == "LayerNormalization" else node.input(1).dtype)
    for statistic in node.outputs[1:]:
        statistic.has_type(node.attr("stash_type", FLOAT))
    dims = node.same_shape(x, node.output)
    axis = node.axis("axis", len(dims), -1)
    node.require(nonempty(dims[axis:]))
    for statistic in node.outputs[1:]:
        statistic.has_shape([*dims[:axis], *[1] * (len(dims) - axis)])
    for parameter in node.inputs[1:]:
        broadcasts_to(node, parameter.dims, dims)


@op("LRN", "MeanVarianceNormalization")
def plain_normalization(node: Site) -> None:
    """Keeps the shape."""
    node.same_shape(node.input(0), node.output)
