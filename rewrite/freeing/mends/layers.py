"""The mends of layers whose settings an export has computed from a size: pools, Resize, and means."""

from __future__ import annotations

from math import isclose

from infer.dims import Dim, product, symbols_of
from infer.values import axis_map

from ...ir.graph import Node, Value
from ..classes import Use
from ..factors import has_freed, new_length, old_length
from ..result import Blocked
from .visit import Visit

_RELATIVE_ERROR = 1e-3
"""Of a count that is stored in float16."""


def mend_pool(visit: Visit) -> Value | None:
    """A window that covers the whole map stands for a global pool, unless the model slides the same one elsewhere."""
    node, layout, kernel = visit.node, visit.layout(0), visit.node.attr("kernel_shape")
    whole = [axis for axis, length in enumerate(kernel, 2) if length == old_length(layout[axis]) != 1]
    if not any(has_freed(layout[axis]) for axis in whole) or len(node.outputs) > 1 or any(node.attr("pads") or ()):
        return None
    assert visit.labels
    is_alone = set(visit.labels.moved) == set(whole) and all(visit.site.output.dims[axis] == 1 for axis in whole)
    if not is_alone or any(_slides(other, kernel) for other in visit.facts.graph.find(node.op_type)):
        return None
    visit.note("kernel_shape", kernel, "the whole map")
    if len(whole) == len(kernel):
        return visit.new.op(f"Global{node.op_type}", visit.input(0))
    return visit.new.op("ReduceMax" if node.op_type == "MaxPool" else "ReduceMean", visit.input(0), axes=whole)


def _slides(node: Node, kernel: list[int]) -> bool:
    lengths = zip((node.operands[0].dims or ())[2:], kernel)
    return node.attr("kernel_shape") == kernel and any(window not in (1, length) for length, window in lengths)


def mend_resize(visit: Visit) -> Value | None:
    sizes, layout = visit.setting(3), visit.layout(0)
    if sizes is None:
        return None
    axes = [axis % len(layout) for axis in visit.node.attr("axes") or range(len(layout))]
    wanted = [size if not isinstance(size, int) else _resized(visit, axis, size) for axis, size in zip(axes, sizes)]
    if wanted == sizes:
        return None
    visit.note(visit.input(3), sizes, wanted)
    return visit.new.like(visit.node, *visit.node.inputs[:3], visit.shaper.vector(wanted))


def _resized(visit: Visit, axis: int, size: int) -> Dim:
    """The length that later nodes need; or else that of the input which it stems from; or else the same multiple."""
    facts, factors = visit.facts, visit.layout(0)[axis]
    old, new = old_length(factors), new_length(factors)
    known = facts.known_factors(visit.site.output, axis)
    if old == size and (facts.is_batch(new) or not known):
        return new
    if known and not facts.is_batch(new_length(known)):
        return new_length(known)
    if not has_freed(factors) or facts.is_batch(new) or Use.PINNED in facts.classes.use(visit.site.output, axis):
        return size
    for dim in facts.request.axes.values():
        if symbols_of(dim) == symbols_of(new) and facts.request.sizes.get(str(dim)) == size:
            return dim
    if isinstance(old, int) and size % old == 0 and str(new) not in facts.request.sizes:
        return new * (size // old)
    raise Blocked(
        f"resizes {facts.show(new)} from {old} to {size}, and nothing tells whether that is a size or a scale"
    )


def check_counts(visit: Visit) -> None:
    """A sum over a freed size that is scaled by its old count may be a mean, and may be not."""
    if visit.node.op_type not in ("Mul", "Div") or len(visit.node.inputs) != 2:
        return
    for reduced, number in (visit.node.operands, visit.node.operands[::-1]):
        source, scale = reduced.tensor.producer, number.uniform
        if source is None or not source.op_type.startswith("Reduce") or not isinstance(scale, int | float):
            continue
        labels, state = axis_map(source), visit.facts.state(number)
        if labels is None or reduced.node is None or not all(isinstance(e, int | float) for e in state.elements or ()):
            continue
        gone = [axis for axis, label in enumerate(labels.operands[0]) if label not in labels.results[0]]
        count, dims = product([source.input(0).dims[axis] for axis in gone]), visit.facts.dims(reduced.node.operands[0])
        if isinstance(count, int) and count > 1 and any(visit.facts.is_freed(dims[axis]) for axis in gone):
            ratios = (count, count - 1, count / (count - 1)) if count > 2 else (count,)
            if any(
                isclose(scale, value, rel_tol=_RELATIVE_ERROR / count)
                or isclose(scale * value, 1, rel_tol=_RELATIVE_ERROR / count)
                for value in ratios
            ):
                raise Blocked(f"scales a reduction of {count} elements by {scale:g}, which may stand for their count")
