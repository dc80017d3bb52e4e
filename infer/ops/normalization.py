"""Normalizations."""

from __future__ import annotations

from ..dims import eq
from ..facts.types import FLOAT
from ..solver.site import Site
from .common import at_least_rank, broadcasts_to, nonempty
from .registry import op


@op("BatchNormalization")
def batch_normalization(node: Site) -> None:
    """Keeps the shape; the parameters and the statistics have one entry per channel."""
    node.same_shape(node.input(0), node.output)
    dims = at_least_rank(node, node.input(0), 1)
    shape = (dims[1:2] if node.attr("spatial", 1) else dims[1:]) or (1,)
    for tensor in (*node.inputs[1:], *node.outputs[1:]):
        tensor.has_shape(shape)


@op("InstanceNormalization")
def instance_normalization(node: Site) -> None:
    """Keeps the shape; the scale and the bias have one entry per channel."""
    node.same_shape(node.input(0), node.output)
    channels = at_least_rank(node, node.input(0), 2)[1]
    for tensor in node.inputs[1:]:
        tensor.has_shape([channels])


@op("GroupNormalization")
def group_normalization(node: Site) -> None:
    """Keeps the shape; the groups divide the channels."""
    node.same_shape(node.input(0), node.output)
    groups = node.attr("num_groups")
    if groups < 1:
        node.malformed("'num_groups' must be positive")
    node.require(eq(at_least_rank(node, node.input(0), 2)[1] % groups, 0))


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
