"""The mends of nodes that address positions: Slice, and the Gathers and Scatters."""

from __future__ import annotations

import numpy as np

from infer.dims import MAX_SIZE, Dim, product, symbols_of
from infer.values import indexed_axes, sliced_axes

from ...ir.graph import Value
from ..classes import Use
from ..factors import Factor, Factors, Layout, dims_of, fixed, flat, has_freed, merged, new_length, old_length, without
from ..result import Blocked
from .regrouping import Regrouping
from .stretching import old_array
from .visit import Visit

_GATHER_ND_HAS_BATCH = 12
_NO_END = 2**31 - 1


def _is_near(number: int, length: int) -> bool:
    return abs(number - length) <= max(length // 4, 1)


def _is_fixed(visit: Visit, position: int, factors: Factors) -> bool:
    """Whether a position stays as it is. One further on may as well have been computed from a length.

    The axis may be joined from parts, so the sizes that it is made of count as lengths too.
    """
    request = visit.facts.request
    names = symbols_of(new_length(factors)).intersection(request.sizes).difference(request.batches)
    lengths = [length for length in (old_length(factors), *map(request.sizes.get, names)) if isinstance(length, int)]
    if position <= 0:
        return position >= -1 or not any(_is_near(-position, length) for length in lengths)
    return all(4 * position < length or (position == 1 and length > 2) for length in lengths)


def mend_slice(visit: Visit) -> Value | None:
    starts, ends, layout = visit.setting(1, "starts"), visit.setting(2, "ends"), visit.layout(0)
    if starts is None or ends is None:
        return None
    steps, bounds = sliced_axes(visit.site), list(zip(starts, ends))
    for at, (axis, stride) in enumerate(steps.items()):
        start, end = bounds[at]
        if has_freed(layout[axis]) and isinstance(start, int) and isinstance(end, int):
            bounds[at] = _freed_bounds(visit, axis, layout[axis], start, end, stride)
    new_starts, new_ends = map(list, zip(*bounds))
    if (new_starts, new_ends) == (starts, ends):
        return None
    for position, name, before, after in ((1, "starts", starts, new_starts), (2, "ends", ends, new_ends)):
        if before != after:
            visit.note(visit.node.input(position) or name, before, after)
    strides = list(steps.values())
    vector = visit.shaper.vector
    return visit.new.Slice(
        visit.input(0),
        starts=vector(new_starts),
        ends=vector(new_ends),
        axes=list(steps),
        steps=None if set(strides) == {1} else strides,
    )


def _freed_bounds(visit: Visit, axis: int, factors: Factors, start: int, end: int, stride: int) -> tuple[Dim, Dim]:
    length, new, facts = old_length(factors), new_length(factors), visit.facts
    if not isinstance(length, int):
        raise Blocked(f"cuts {facts.show(new)} at fixed positions")
    if facts.is_batch(new):
        is_whole = stride == 1 and (start == 0 or start <= -length) and end >= length
        return (0, MAX_SIZE) if is_whole and (start != 0 or end < _NO_END) else (start, end)
    known = facts.known_factors(visit.site.output, axis)
    if known and stride == 1:
        return _bounds_for(visit, facts.store.simplify(new_length(known)), new, length, start, end)
    is_pinned = Use.PINNED in facts.classes.use(visit.site.output, axis)
    start_is_far, end_is_far = (bound > length and not _is_near(bound, length) for bound in (start, end))
    if stride < 0:
        is_plain = all(bound <= 0 and _is_fixed(visit, bound, factors) for bound in (0 if start_is_far else start, end))
    else:
        starts_plainly = 0 <= start < stride or _is_fixed(visit, start, factors)
        is_plain = starts_plainly and (end == length or end_is_far or is_pinned or _is_fixed(visit, end, factors))
    if not is_plain:
        raise Blocked(f"cuts {facts.show(new)} at {start} and {end}, which may count from either end of its {length}")
    return start, MAX_SIZE if end == length and stride > 0 and not is_pinned else end


def _bounds_for(visit: Visit, wanted: Dim, new: Dim, length: int, start: int, end: int) -> tuple[Dim, Dim]:
    """Later nodes need so many elements. They are taken from the same end as before, or from the middle."""
    first, last = slice(start, end).indices(length)[:2]
    if new - wanted == length - (last - first):
        return first, last - length or MAX_SIZE
    if first == 0:
        return 0, wanted
    if last == length:
        return new - wanted, MAX_SIZE
    if first == (length - (last - first)) // 2:
        return (new - wanted) // 2, (new - wanted) // 2 + wanted
    raise Blocked(f"must give {visit.facts.show(wanted)} elements, and nothing tells from where")


def mend_indexing(visit: Visit) -> Value | None:
    """The indices of a traced model address its one sample, as if no other could be there."""
    node, layout = visit.node, visit.layout(0)
    if node.op_type.endswith("ND"):
        indexed = list(indexed_axes(visit.site))
    else:
        indexed = [node.attr("axis", 0) % len(layout)]
    freed = [own for axis in indexed for own in layout[axis] if own.is_freed]
    batches = [own for own in freed if visit.facts.is_batch(own.new)]
    if freed and _reads_all_in_order(visit, indexed):
        want = visit.layouts[0] = Regrouping(visit.facts, visit.site.output).layout(flat(layout))
        visit.note(visit.input(1), "every position in order", f"a Reshape to {visit.facts.show(dims_of(want))}")
        return visit.shaper.rearranged(visit.input(0), layout, want)
    if len(freed) > len(batches):
        _check_positions(visit, indexed, layout)
    if node.op_type.endswith("Elements") or _counts_samples(visit):
        return None
    carried = [own for at in range(len(node.inputs)) for own in flat(visit.layout(at)) if own.is_hidden]
    batch = next((own for own in (batches or carried) if own.is_hidden and visit.facts.is_batch(own.new)), None)
    if batch is None:
        return None
    in_data, in_indices = (batch in flat(visit.layout(at)) for at in (0, 1))
    if in_indices:
        return _gathered_by_sample(visit, batch) if in_data and node.op_type != "ScatterND" else None
    assert visit.labels
    labelled = [pair for at, own in visit.labels.operands.items() for pair in zip(own, visit.layout(at))]
    is_addressed = any(batch in factors and label in visit.labels.moved for label, factors in labelled)
    return _with_batch_last(visit, batch) if is_addressed else None


def _reads_all_in_order(visit: Visit, indexed: list[int]) -> bool:
    """Exporters spell out the identity when they index a mask by a Range."""
    node, indices, lengths = visit.node, visit.input(1), [visit.site.input(0).dims[axis] for axis in indexed]
    is_computed = visit.facts.has_freed_dim(indices) or any(map(visit.facts.is_batch, visit.setting(1) or ()))
    if node.op_type not in ("Gather", "GatherND") or node.attr("batch_dims", 0) or is_computed:
        return False
    if indices.size != product(lengths) * len(lengths) or (array := old_array(indices)) is None:
        return False
    expected = np.indices(lengths).reshape(len(lengths), -1).T  # type: ignore[arg-type]
    return np.array_equal(array.reshape(expected.shape), expected)


def _counts_samples(visit: Visit) -> bool:
    """Whether the indices are computed from the number of samples, as in a model that was exported with it free."""
    indices = visit.site.operands[1]
    return indices not in visit.facts.classes.sources and any(
        map(visit.facts.is_batch, visit.facts.dims(visit.input(1)))
    )


def _check_positions(visit: Visit, indexed: list[int], layout: Layout) -> None:
    """Along a size that is no batch, indices must be positions that do not depend on its length."""
    indices, (axis, *others) = visit.input(1), indexed
    length, is_plain = old_length(layout[axis]), len([own for own in layout[axis] if own.old != 1]) == 1
    if visit.facts.has_freed_dim(indices) and visit.site.operands[1] not in visit.facts.classes.sources:
        return
    if visit.site.operands[1] in visit.facts.classes.sources and (is_plain or others):
        return
    positions = visit.setting(1)
    if positions is not None and not others and is_plain and isinstance(length, int):
        doubtful = [own for own in positions if isinstance(own, int) and not _is_fixed(visit, own, layout[axis])]
        if not doubtful:
            return
    sizes = [own.new for axis in indexed for own in layout[axis] if own.is_freed and not visit.facts.is_batch(own.new)]
    raise Blocked(
        f"addresses {visit.facts.show(sizes[0])} by the positions in '{indices.name}', made for its old length"
    )


def _apart(visit: Visit, position: int, batch: Factor, first: bool) -> tuple[Value, Layout]:
    """An input with its old dims, and the batch on an axis of its own before or after them."""
    have = visit.layout(position)
    rest, own = without(have, batch), (batch,) if batch in flat(have) else ()
    view = [own, *rest] if first else [*rest, own]
    want = [(batch,), *rest] if first else [*rest, (batch,)]
    value = visit.shaper.rearranged(visit.input(position), have, view)
    return visit.shaper.expanded(value, dims_of(view), dims_of(want)), want


def _put_back(visit: Visit, value: Value, batch: Factor, first: bool) -> Value:
    """From the old dims of the output with the batch before or after them."""
    assert visit.labels
    moved = visit.labels.moved if visit.node.op_type != "ScatterND" else ()
    known = {
        label: factors
        for at in sorted(visit.labels.operands, reverse=True)
        for label, factors in zip(visit.labels.operands[at], without(visit.layout(at), batch))
        if label not in moved
    }
    dims = visit.site.output.dims
    rest = [known.get(label, merged([fixed(dim)])) for label, dim in zip(visit.labels.results[0], dims)]
    want = visit.layouts[0] = Regrouping(visit.facts, visit.site.output).layout(flat([(batch,), *rest]))
    visit.note(visit.input(1), "positions in one sample", "the same in each sample")
    return visit.shaper.rearranged(value, [(batch,), *rest] if first else [*rest, (batch,)], want)


def _with_batch_last(visit: Visit, batch: Factor) -> Value:
    """Axes after those that are addressed are taken whole, so the indices stay as they are."""
    node, inputs = visit.node, list(visit.node.inputs)
    for position in (0, 2)[: len(inputs) - 1]:
        inputs[position] = _apart(visit, position, batch, first=False)[0]
    changes = {"axis": node.attr("axis", 0) % visit.site.input(0).rank} if node.op_type == "Gather" else {}
    return _put_back(visit, visit.new.like(node, *inputs, **changes), batch, first=False)


def _gathered_by_sample(visit: Visit, batch: Factor) -> Value | None:
    """For data and indices that both have the batch."""
    node, new = visit.node, visit.new
    shared = node.attr("batch_dims", 0) if node.op_type == "GatherND" else 0
    if any(batch in factors for factors in visit.layout(0)[:shared]):
        return None
    if visit.facts.graph.model.opset < _GATHER_ND_HAS_BATCH:
        raise Blocked(f"would have to become a GatherND with batch_dims, which takes opset {_GATHER_ND_HAS_BATCH}")
    (data, layout), (indices, index_layout) = (_apart(visit, position, batch, first=True) for position in (0, 1))
    if node.op_type == "GatherND":
        return _put_back(visit, new.GatherND(data, indices, batch_dims=shared + 1), batch, first=True)
    axis = node.attr("axis", 0) % (len(layout) - 1) + 1
    if flat(layout[1:axis]):
        return None
    data = visit.shaper.reshaped(data, dims_of(layout), dims_of([layout[0], *layout[axis:]]))
    tuples = new.Unsqueeze(new.Cast(indices, to=7), axes=[len(index_layout)])
    picked = [*index_layout, *layout[axis + 1 :]]
    whole = [picked[0], *layout[1:axis], *picked[1:]]
    result = visit.shaper.reshaped(new.GatherND(data, tuples, batch_dims=1), dims_of(picked), dims_of(whole))
    return _put_back(visit, result, batch, first=True)
