"""Choosing the mend of a node, and those of Reshape and Expand."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress

from infer.dims import Dim, Expr, symbols_of
from infer.values import REGROUPING

from ...ir.graph import Value
from ..factors import Factor, Factors, Layout, dims_of, fixed, flat, has_freed, merged, new_length
from ..result import Blocked
from .indexing import mend_indexing, mend_slice
from .layers import mend_pool, mend_resize
from .regrouping import Regrouping
from .stretching import aligned_operands, joined_factors, stretched
from .visit import Visit


def mend(visit: Visit) -> Sequence[Value] | None:
    node = visit.node
    if not node.domain and (node.op_type in REGROUPING or _may_restore_batch(visit)):
        return _mend_regrouping(visit)
    if visit.labels is None:
        return None
    special = None if node.domain and "Pool" not in node.op_type else _SPECIAL.get(node.op_type)
    if special and (result := special(visit)):
        return [result]
    wanted = joined_factors(visit)
    visit.layouts = _layouts(visit, wanted)
    _check_samples_stay_apart(visit)
    inputs = aligned_operands(visit, wanted)
    if inputs == node.inputs:
        return None
    attributes = {attribute.name: attribute for attribute in node.attributes}
    return visit.new.outputs(node.operator, len(node.outputs), *inputs, **attributes)


def _may_restore_batch(visit: Visit) -> bool:
    """An Unsqueeze may bring back the axis of a batch that a Squeeze has merged into another."""
    if visit.node.op_type != "Unsqueeze":
        return False
    return any(own.is_hidden and len(factors) > 1 for factors in visit.layout(0) for own in factors)


def _layouts(visit: Visit, wanted: dict[Hashable, Factors]) -> dict[int, Layout]:
    """Of the outputs, with the old dims along the labels that are moved."""
    assert visit.labels
    return {
        at: [wanted.get(label) or merged([fixed(dim)]) for label, dim in zip(labels, visit.site.results[at].dims)]
        for at, labels in visit.labels.results.items()
    }


def _check_samples_stay_apart(visit: Visit) -> None:
    assert visit.labels
    for at, labels in visit.labels.operands.items():
        for label, dim in zip(labels, visit.facts.dims(visit.input(at))):
            if not visit.facts.is_batch(dim):
                continue
            if visit.labels.shares_scale:
                raise Blocked(
                    "takes one quantization scale from all samples, so each result would depend on the others"
                )
            if not visit.labels.keeps(label):
                action = "moves" if label in visit.labels.moved and label not in visit.labels.mixed else "combines"
                raise Blocked(f"{action} the positions along {visit.facts.show(dim)}, which would mix the samples")


def _mend_regrouping(visit: Visit) -> list[Value] | None:
    x, facts, have = visit.input(0), visit.facts, visit.layout(0)
    target = visit.setting(1, "shape") if visit.node.op_type == "Reshape" else None
    written: list[Dim | None] = [entry if isinstance(entry, Expr) else None for entry in target or ()]
    if target and -1 in target and not any(own.is_hidden for own in flat(have)):
        written[target.index(-1)] = -1
    unmended = _unmended_dims(visit)
    if unmended is not None and _is_computed_from_all(written, flat(have)):
        with suppress(Blocked):
            visit.layouts[0] = Regrouping(facts, visit.site.output, written).layout(flat(have))
        return None
    want = visit.layouts[0] = Regrouping(facts, visit.site.output, written).layout(flat(have))
    # A -1 would not show that each part of a split size must be whole, nor move a batch.
    is_in_order = flat(have) == flat(want) or not any(own.is_hidden for own in flat(have))
    if is_in_order and new_length(flat(have)) == new_length(flat(want)) and unmended == tuple(dims_of(want)):
        return None
    result = visit.shaper.rearranged(x, have, want)
    only = result.made_by("Reshape")
    is_constant = only is not None and only.inputs[0] is x and only.operands[1].is_constant
    after = visit.shaper.target(dims_of(have), dims_of(want)) if is_constant else dims_of(want)
    if visit.node.op_type == "Reshape":
        visit.note(visit.node.input(1) or "shape", target or visit.site.output.dims, after)
    else:
        visit.note("axes", visit.site.output.dims, dims_of(want), "shape ")
    return [result]


def _unmended_dims(visit: Visit) -> tuple[Dim, ...] | None:
    """What the node gives as it is. None if it freezes a size."""
    try:
        inferred = visit.facts.tried(visit.node)
    except Blocked:
        return None
    is_frozen = any(visit.facts.freezes(entry.condition) for entry in inferred.site.engine.store.log)
    return None if is_frozen else inferred.states[0].dims


def _is_computed_from_all(target: Sequence[Dim | None], factors: Factors) -> bool:
    """Such a target was exported with its sizes free. Only where a batch of 1 goes may the export not have shown."""
    computed = {name for entry in target for name in symbols_of(entry or 0)}
    return all(not own.is_hidden and symbols_of(own.new) <= computed for own in factors if own.is_freed)


def _mend_expand(visit: Visit) -> Value | None:
    """An axis that is there already is left as long as it is. What is stretched is settled where it is used."""
    x, have, target = visit.input(0), visit.layout(0), visit.setting(1)
    dims = visit.site.output.dims
    if target is None:
        return None
    padded: Layout = [()] * (len(dims) - len(have))
    entries: list[Dim] = [1] * (len(dims) - len(target)) + target
    repeated: dict[int, Factors] = {}
    for axis, factors in enumerate(padded + have):
        if has_freed(factors) and isinstance(entries[axis], int) and entries[axis] != 1:
            if all(own.is_hidden for own in factors):
                repeated[axis] = factors
            else:
                entries[axis] = 1
        elif factors and not has_freed(factors) and visit.facts.is_freed(entries[axis]):
            x = stretched(visit, x, have, axis - len(padded), (Factor(dims[axis], entries[axis]),), visit.site.input(0))
    if repeated and x is visit.input(0):
        return _repeated_in_each_sample(visit, padded + have, repeated)
    if x is visit.input(0) and entries[len(dims) - len(target) :] == target:
        return None
    if x is visit.input(0):
        visit.note(visit.input(1), target, entries)
    else:
        visit.note(visit.input(0), visit.site.input(0).dims, dims_of(have), "shape ")
    return visit.new.Expand(x, visit.shaper.vector(entries))


def _repeated_in_each_sample(visit: Visit, have: Layout, repeated: dict[int, Factors]) -> Value:
    """For an Expand that stretched an axis of 1 which now holds the batch."""
    view: list[Dim] = []
    full: list[Dim] = []
    want: Layout = []
    for axis, (factors, old) in enumerate(zip(have, visit.site.output.dims)):
        own = new_length(factors)
        want.append((*factors, fixed(old)) if axis in repeated else factors or merged([fixed(old)]))
        view += [own, 1] if axis in repeated else [own]
        full += [own, old] if axis in repeated else [new_length(want[-1])]
    visit.layouts[0], shaper = want, visit.shaper
    visit.note(visit.input(1), visit.site.output.dims, dims_of(want))
    x = shaper.reshaped(visit.input(0), visit.facts.dims(visit.input(0)), view)
    return shaper.reshaped(shaper.expanded(x, view, full), full, dims_of(want))


_SPECIAL: dict[str, Callable[[Visit], Value | None]] = {
    "Expand": _mend_expand,
    "Slice": mend_slice,
    **dict.fromkeys(("Gather", "GatherND", "GatherElements", "ScatterND", "ScatterElements"), mend_indexing),
    **dict.fromkeys(("AveragePool", "MaxPool", "LpPool", "QLinearAveragePool"), mend_pool),
    "Resize": mend_resize,
}
