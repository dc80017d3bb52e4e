"""The mends of layers whose settings an export has computed from a size: pools, Resize, and means."""

from __future__ import annotations

from infer.dims import Dim, symbols_of

from ...ir.graph import Node, Value
from ..classes import Use
from ..factors import Factors, has_freed, new_length, old_length
from ..result import Blocked
from .visit import Visit


def mend_pool(visit: Visit) -> Value | None:
    """A window that covers the whole map stands for a global pool, unless the model slides the same one elsewhere."""
    node, layout, kernel = visit.node, visit.layout(0), visit.node.attr("kernel_shape")
    whole = [axis for axis, length in enumerate(kernel, 2) if length == old_length(layout[axis]) != 1]
    if not any(has_freed(layout[axis]) for axis in whole) or any(node.attr("pads") or ()):
        return None
    assert visit.labels
    is_alone = set(visit.labels.moved) == set(whole) and all(visit.site.output.dims[axis] == 1 for axis in whole)
    if not is_alone or any(_slides(other, kernel) for other in visit.facts.graph.find(node.op_type)):
        return None
    if node.op_type not in ("AveragePool", "MaxPool") or len(node.outputs) > 1:
        raise Blocked("has a window that may stand for the whole map, and no global pool can take its place")
    # Along an axis that had shrunk to 1, a window of 1 was the whole map too.
    whole = [axis for axis in range(2, len(layout)) if axis in whole or _is_shrunk(visit, layout[axis])]
    visit.note("kernel_shape", kernel, "the whole map")
    if len(whole) == len(kernel):
        return visit.new.op(f"Global{node.op_type}", visit.input(0))
    return visit.new.op("ReduceMax" if node.op_type == "MaxPool" else "ReduceMean", visit.input(0), axes=whole)


def _is_shrunk(visit: Visit, factors: Factors) -> bool:
    return old_length(factors) == 1 and visit.facts.is_extent(new_length(factors))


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
    has_input_size = any(visit.facts.is_extent(dim) and str(dim) in visit.facts.request.sizes for dim in wanted)
    if has_input_size and visit.site.input(0).dims == visit.site.output.dims:
        raise Blocked(f"resizes to the old size {visit.facts.show(sizes)}, which may be meant for inputs of any size")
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
