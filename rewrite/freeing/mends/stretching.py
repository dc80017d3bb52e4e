"""Bringing the operands of a node to the same freed dims."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from infer.dims import Dim
from infer.facts import numpy_type
from infer.solving import Tensor
from infer.values import axis_map

from ...ir.constants import Array
from ...ir.graph import Value
from ...numerics.evaluation import evaluate
from ..factors import Factors, Layout, dims_of, fixed, flat, has_freed, merged, new_length, old_length
from ..result import Blocked
from .visit import Visit

_MOST_EVALUATED = 1 << 24
_MAX_DEPTH = 32


def joined_factors(visit: Visit) -> dict[Hashable, Factors]:
    """For each label of the node whose length is freed, the factors that its operands must share."""
    labels, found = visit.labels, dict[Hashable, Factors]()
    assert labels
    carriers = [
        (label, factors)
        for at, own in labels.operands.items()
        for label, factors in zip(own, visit.layout(at))
        if has_freed(factors) and label not in labels.moved
    ]
    homes: dict[Dim, Hashable] = {}
    batched = [own for at, own in labels.operands.items() if any(part.is_hidden for part in flat(visit.layout(at)))]

    def rank(label: Hashable, factors: Factors) -> tuple[bool, ...]:
        return not labels.keeps(label), any(label not in own for own in batched), old_length(factors) == 1

    for label, factors in sorted(carriers, key=lambda pair: rank(*pair)):
        # A batch goes along one label, though Reshapes may have left it on others.
        strays = [own for own in factors if own.is_hidden and visit.facts.is_batch(own.new)]
        strays = [own for own in strays if homes.setdefault(own.new, label) != label]
        if label not in found and has_freed(kept := merged(own for own in factors if own not in strays)):
            found[label] = kept + _broadcast_part(visit, label) if old_length(kept) == 1 else kept
    return found


def _broadcast_part(visit: Visit, label: Hashable) -> Factors:
    """An axis that holds only the batch may be broadcast against a longer one, which each sample then gets."""
    assert visit.labels
    pairs = [*zip(visit.site.operands, map(visit.labels.operands.get, range(len(visit.site.operands))))]
    pairs.append((visit.site.output, visit.labels.results.get(0)))
    lengths = [tensor.dims[own.index(label)] for tensor, own in pairs if own and label in own]
    return merged([fixed(next((length for length in lengths if length != 1), 1))])


def aligned_operands(visit: Visit, wanted: dict[Hashable, Factors]) -> list[Value | None]:
    """The inputs of the node, each with the wanted factors or a 1 that is broadcast."""
    assert visit.labels
    inputs = list(visit.node.inputs)
    for at, labels in visit.labels.operands.items():
        value, layout = visit.node.inputs[at], visit.layout(at)
        assert value
        result, layout, labels = _relocated(visit, value, layout, labels, wanted)
        for axis, label in enumerate(labels):
            if label in wanted and not _fits(visit, layout[axis], wanted[label]):
                if not visit.labels.keeps(label):
                    raise Blocked(
                        f"combines {visit.facts.show(new_length(wanted[label]))} positions with {_named(value)}"
                    )
                result = stretched(visit, result, layout, axis, wanted[label], visit.site.operands[at])
        if result is not value:
            inputs[at] = result
            visit.note(
                value, visit.facts.show(visit.site.operands[at].dims), visit.facts.show(dims_of(layout)), "shape "
            )
    return inputs


def _named(value: Value) -> str:
    return f"'{value.name}' of shape {list(value.dims or ())}"


def _fits(visit: Visit, factors: Factors, wanted: Factors) -> bool:
    assert visit.labels
    simplify = visit.facts.store.simplify
    if simplify(new_length(factors)) == simplify(new_length(wanted)) or (visit.labels.broadcasts and not factors):
        return True
    # Two formulas that were equal at the old sizes are for the solver to compare.
    return (
        old_length(factors) == old_length(wanted)
        and _sizes_shown(factors)
        and _batches(visit, factors) == _batches(visit, wanted)
    )


def _sizes_shown(factors: Factors) -> bool:
    return any(own.is_freed and own.old != 1 for own in factors)


def _batches(visit: Visit, factors: Factors) -> list[Dim]:
    return [own.new for own in factors if visit.facts.is_batch(own.new)]


def _relocated(
    visit: Visit, value: Value, layout: Layout, labels: tuple[Hashable, ...], wanted: dict[Hashable, Factors]
) -> tuple[Value, Layout, tuple[Hashable, ...]]:
    """The operand with its batch where the other operands have theirs."""
    assert visit.labels
    for home, factors in wanted.items():
        for batch in [own for own in factors if own.is_hidden and visit.facts.is_batch(own.new)]:
            if not any(batch in own for own in layout):
                continue
            result = visit.labels.results.get(0, ())
            if home not in labels and visit.labels.broadcasts and result[len(result) - len(labels) :] == labels:
                padded: Layout = [()] * (len(result) - len(labels))
                value = visit.shaper.reshaped(value, dims_of(layout), dims_of(padded + layout))
                layout, labels = padded + layout, result
            if home not in labels:
                raise Blocked(f"has {visit.facts.show(batch.new)} on axes of its inputs that do not match")
            moved = [merged(own for own in axis if own != batch) for axis in layout]
            at = labels.index(home)
            is_whole = moved[at] == merged(own for own in factors if own != batch)
            moved[at] = factors if is_whole else (batch, *moved[at])
            if moved != layout:
                value, layout = visit.shaper.rearranged(value, layout, moved), moved
    return value, layout, labels


def stretched(visit: Visit, value: Value, layout: Layout, axis: int, wanted: Factors, original: Tensor) -> Value:
    """Repeats an operand along the factors that it lacks. `layout` is brought up to date."""
    assert visit.labels
    shaper, dims, own = visit.shaper, dims_of(layout), layout[axis]
    is_long = old_length(own) == old_length(wanted)
    view = [part.new if part in own or (is_long and not part.is_freed) else 1 for part in wanted]
    before, after = dims[:axis], dims[axis + 1 :]
    baked = [at for at, part in enumerate(wanted) if is_long and part not in own and part.is_freed and part.old != 1]
    if baked:
        value = _shrunk(visit, value, axis, wanted, baked, original, [*before, *view, *after])
    else:
        value = shaper.reshaped(value, dims, [*before, *view, *after])
    if visit.labels.broadcasts and set(view) == {1} and len(view) == 1:
        layout[axis] = ()
        return value
    full = [*before, *[part.new for part in wanted], *after]
    layout[axis] = wanted
    return shaper.reshaped(shaper.expanded(value, [*before, *view, *after], full), full, dims_of(layout))


def _shrunk(
    visit: Visit, value: Value, axis: int, wanted: Factors, baked: list[int], original: Tensor, dims: list[Dim]
) -> Value:
    """One slice of an operand that repeats along the factors in `baked`, with the given dims."""
    array = None if any(map(visit.facts.is_freed, dims)) else old_array(value)
    if array is not None:
        parts = array.reshape(*array.shape[:axis], *[part.old for part in wanted], *array.shape[axis + 1 :])
        first = parts[tuple(slice(1) if at - axis in baked else slice(None) for at in range(parts.ndim))]
        if np.array_equal(parts, np.broadcast_to(first, parts.shape)):
            return visit.new.constant(first, name=value.name)
    elif len(wanted) == 1 and _repeats(original, axis - len(dims)):
        return visit.new.Slice(value, starts=[0], ends=[1], axes=[axis])
    size = visit.facts.show(new_length([wanted[at] for at in baked]))
    sources = visit.facts.classes.sources.get(original)
    if sources:
        raise Blocked(f"joins {size} with '{original.name}', which comes from '{min(sources)}' with a fixed length")
    raise Blocked(f"reads '{original.name}' of shape {list(original.dims)}, which has its own values along {size}")


def old_array(value: Value, depth: int = 0) -> Array | None:
    """Its elements at the old sizes, if constants give them."""
    node, size, elements = value.node, value.size, value.elements
    if value.is_constant or not isinstance(size, int) or size > _MOST_EVALUATED:
        return value.array
    if elements is not None and all(isinstance(item, int | float) for item in elements):
        return np.array(elements, numpy_type(value.dtype)).reshape(value.tensor.fixed_shape or ())
    if node is None or depth > _MAX_DEPTH:
        return None
    arrays: list[Array | None] = []
    for operand in node.inputs:
        arrays.append(old_array(operand, depth + 1) if operand else None)
        if operand and arrays[-1] is None:
            return None
    computed = evaluate(node, arrays)
    return None if computed is None else computed.arrays[value.index]


def _repeats(tensor: Tensor, axis: int, depth: int = 0) -> bool:
    """Whether broadcasting alone has given a tensor of the original model its length along an axis."""
    node, sketch = tensor.producer, tensor.sketch
    if tensor.dims[axis] == 1 or (sketch and sketch.uniform):
        return True
    labels = None if node is None or depth > _MAX_DEPTH else axis_map(node)
    if node is None or labels is None or (own := labels.results.get(node.results.index(tensor))) is None:
        return False
    read = [(node.operands[at], axes.index(own[axis])) for at, axes in labels.operands.items() if own[axis] in axes]
    is_made_by_node = not read and node.op_type != "Expand"
    return labels.keeps(own[axis]) and not is_made_by_node and all(_repeats(*pair, depth + 1) for pair in read)
