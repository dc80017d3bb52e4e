"""Softmax, and the normalizations."""

from __future__ import annotations

from collections.abc import Sequence

from onnx import TensorProto

from infer.dims import Cond, eq, product

from ...algebra.casts import PRECISION
from ...algebra.scalars import exp, inverse, log, sqrt
from ...algebra.space import Index
from ...algebra.terms import ZERO, Term, Unsupported
from ..application import Application, nonempty, semantics
from ..masks import masked_softmax
from ..reader import Element, Mode, Reader
from ..scores import mark_scores
from ..tensors import SymbolicTensor
from .pointwise import real_attribute
from .reductions import Function, along, mean, same, square


@semantics("Softmax", "LogSoftmax", rounds=True)
def softmax(node: Application) -> Element:
    """Before opset 13 it runs over all axes from `axis` on."""
    x = node.input(0)
    node.gives(x.dims)
    axes = [node.axis(-1, x.rank)] if node.opset >= 13 else range(node.axis(1, x.rank), x.rank)
    after = log if node.op_type == "LogSoftmax" else same
    mark_scores(x)

    def element(at: Reader, point: Index) -> Term:
        if at.mode is Mode.MASKED and after is same:
            if len(axes) > 1:
                raise Unsupported("a masked softmax runs over several axes")
            return masked_softmax(at, x, point, axes[0])
        return after(exp(at.read(x, point)) * inverse(along(at, "sum", x, point, axes, exp)))

    return element


def _standardized(
    at: Reader, x: SymbolicTensor, point: Index, axes: Sequence[int], epsilon: Term, centred: bool
) -> Term:
    centre = mean(at, x, point, axes) if centred else ZERO
    variance = mean(at, x, point, axes, lambda item: square(item - centre))
    return (at.read(x, point) - centre) * inverse(sqrt(variance + epsilon))


@semantics("LayerNormalization", "RMSNormalization", rounds=True)
def layer_normalization(node: Application) -> Element:
    x, scale, bias, stash = node.input(0), node.input(1), node.optional(2), node.attr("stash_type", TensorProto.FLOAT)
    axes, epsilon = range(node.axis(-1, x.rank), x.rank), real_attribute(node, "epsilon", 1e-5)
    node.requires(*[x.dims[axis] >= 1 for axis in axes])
    for parameter in node.inputs[1:]:
        node.requires(*node.stretching(parameter.dims, x.dims))
    shape = node.gives(x.dims)
    for statistic in (1, 2):
        node.gives([*shape[: axes.start], *[1] * len(axes)], statistic, stash)
    _only_wide_statistics(node)

    def element(at: Reader, point: Index) -> Term:
        unit = _standardized(at, x, point, axes, epsilon, node.op_type == "LayerNormalization")
        return unit * at.broadcast(scale, point, shape) + (at.broadcast(bias, point, shape) if bias else ZERO)

    return element


def _only_wide_statistics(node: Application) -> None:
    node.only_if(PRECISION.get(node.attr("stash_type", TensorProto.FLOAT), 0) >= 24, "it computes in a narrow type")


def _per_channel(node: Application, least_rank: int) -> list[Cond]:
    """States that the shape is kept. Returns when each parameter has an entry for each channel."""
    dims, parameters = node.gives(node.dims(0)), node.inputs[1:]
    node.only_if(len(dims) >= least_rank and all(x.rank == 1 for x in parameters), "its ranks are not covered")
    return [eq(x.dims[0], dims[1]) for x in parameters]


@semantics("InstanceNormalization", rounds=True)
def instance_normalization(node: Application) -> Element:
    node.requires(*_per_channel(node, 3))
    (x, scale, bias), epsilon = node.inputs, real_attribute(node, "epsilon", 1e-5)

    def element(at: Reader, point: Index) -> Term:
        unit = _standardized(at, x, point, range(2, x.rank), epsilon, True)
        return unit * at.read(scale, point[1:2]) + at.read(bias, point[1:2])

    return element


@semantics("GroupNormalization", rounds=True, since=21)
def group_normalization(node: Application) -> Element:
    node.needs(*_per_channel(node, 2))
    _only_wide_statistics(node)
    (x, scale, bias), epsilon, groups = node.inputs, real_attribute(node, "epsilon", 1e-5), node.attr("num_groups", 0)
    node.only_if(groups >= 1, "it has no groups")
    node.requires(eq(x.dims[1] % groups, 0))
    node.needs(nonempty(x.dims))
    sizes = [x.dims[1] // groups, *x.dims[2:]]

    def element(at: Reader, point: Index) -> Term:
        first = at.space.divide(point[1], sizes[0]) * sizes[0]

        def average(function: Function) -> Term:
            whole = at.sum(sizes, lambda at, k: function(at.read(x, (point[0], first + k[0], *k[1:]))))
            return whole * inverse(at.index(product(sizes)))

        centre = average(same)
        unit = (at.read(x, point) - centre) * inverse(sqrt(average(lambda item: square(item - centre)) + epsilon))
        return unit * at.read(scale, point[1:2]) + at.read(bias, point[1:2])

    return element


@semantics("BatchNormalization", rounds=True, since=7)
def batch_normalization(node: Application) -> Element:
    matching = _per_channel(node, 2)
    node.only_if(node.attr("spatial", 1), "it has parameters for each position")
    node.requires(*matching)
    node.only_if(len(node.results) == 1 and not node.attr("training_mode", 0), "it is training")
    (x, *parameters), epsilon = node.inputs, real_attribute(node, "epsilon", 1e-5)

    def element(at: Reader, point: Index) -> Term:
        scale, bias, centre, variance = (at.read(tensor, point[1:2]) for tensor in parameters)
        return (at.read(x, point) - centre) * scale * inverse(sqrt(variance + epsilon)) + bias

    return element
