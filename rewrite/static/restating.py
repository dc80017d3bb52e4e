"""Nodes whose shape onnx's inference gets wrong are restated, as a runtime would refuse their true declarations."""

from __future__ import annotations

from ..kit import fixed_shape
from ..match.matching import Match
from ..match.patterns import Prim
from ..patch.builder import Builder
from ..patch.definition import Replacement
from .definition import required

_FAR_ENDS = (2**31 - 1, 2**63 - 1)


@required(Prim("Slice"))
def restate_slice(m: Match, new: Builder) -> Replacement:
    """Backwards, the runtime reads the largest integer as the start of the axis. The smallest says that plainly."""
    node = m.root
    ends, steps = node.ints("ends"), node.ints("steps")
    if not ends or not steps:
        return None
    plain = [-end - 1 if step < 0 and end in _FAR_ENDS else end for end, step in zip(ends, steps)]
    return None if plain == ends else new.Slice(*node.inputs[:2], plain, *node.inputs[3:])


@required(Prim("MaxPool", "AveragePool", ceil_mode=1, auto_pad="NOTSET"))
def restate_pool(m: Match, new: Builder) -> Replacement:
    """Rounding up, the runtime drops a window that starts in the padding. Explicit pads give the same windows."""
    node, x = m.root, m.root.operands[0]
    source, shape, rank = fixed_shape(x), fixed_shape(m.output), len(node.kernel_shape)
    if source is None or shape is None or len(node.outputs) > 1:
        return None
    strides, dilations = (node.attr(name) or [1] * rank for name in ("strides", "dilations"))
    pads, ends, drops = node.attr("pads") or [0] * 2 * rank, [], False
    for axis, (size, windows) in enumerate(zip(source[2:], shape[2:])):
        span = (node.kernel_shape[axis] - 1) * dilations[axis] + 1
        needed = (windows - 1) * strides[axis] + span - size - pads[axis]
        drops = drops or needed < pads[rank + axis]
        ends.append(max(needed, 0))
    # An average may count the padding, and another kernel may add it up in another order.
    adds_padding = any(end > pad for end, pad in zip(ends, pads[rank:]))
    keeps_average = not m.graph.model.limits.exact and not (adds_padding and node.attr("count_include_pad"))
    # The runtime refuses a pad as long as the kernel, however far dilations spread that.
    loads = all(end < kernel for end, kernel in zip(ends, node.kernel_shape))
    if not drops or not loads or (node.op_type == "AveragePool" and not keeps_average):
        return None
    return new.like(node, x, ceil_mode=None, pads=[*pads[:rank], *ends])
