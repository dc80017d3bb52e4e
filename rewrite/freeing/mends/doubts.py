"""Numbers that an export may have computed from a freed size, though no shape would show it. They block."""

from __future__ import annotations

from collections.abc import Iterator
from math import isclose

from infer.dims import product
from infer.graph import INTEGER_RANGES
from infer.solving import Site
from infer.values import REGROUPING, axis_map

from ..classes import Use
from ..facts import FreedFacts
from ..result import Blocked
from .visit import Visit

_RELATIVE_ERROR = 1e-3
"""Of a count that is stored in float16."""

_LARGEST_FACTOR = 4
"""Up to this, a number of repeats is taken for a factor, as in upsampling, even if some map is as long."""

_LENGTH_INPUTS = {"DFT": 1, "ReverseSequence": 1, "MaxUnpool": 2, "RNN": 4, "GRU": 4, "LSTM": 4}
_SUMMING = ("Reduce", "MatMul", "FusedMatMul", "Gemm", "Einsum")
_KEEPING_VALUES = REGROUPING | {"Cast", "Identity", "Transpose", "Unsqueeze", "QuantizeLinear", "DequantizeLinear"}
_ADDRESSING = ("Slice", "Gather", "Scatter", "Resize", "Reduce", "MaxPool", "AveragePool")


def check_doubts(visit: Visit) -> None:
    """Raises Blocked."""
    node, facts = visit.node, visit.facts
    if node.op_type in ("RandomNormal", "RandomUniform") and facts.request.batches:
        raise Blocked("draws a fixed number of values, which all samples would share")
    _check_lengths(visit)
    _check_counts(visit)
    sizes = [dim for value in node.reads() for dim in facts.state(value).dims or () if facts.is_extent(dim)]
    is_counted = node.op_type == "Loop" and visit.setting(0) is not None and not facts.is_freed(*visit.setting(0) or ())
    is_cut = node.op_type == "SplitToSequence" and facts.is_extent(facts.dims(visit.input(0))[node.attr("axis", 0)])
    if sizes and (is_counted or is_cut):
        raise Blocked(f"may go through {facts.show(sizes[0])} in a fixed number of steps")
    if sizes and visit.labels is None and node.op_type.endswith("Pool") and "Global" not in node.op_type:
        raise Blocked("has no axis rule, so its window may stand for the whole map")
    if node.bodies and any(map(facts.has_freed_dim, node.reads())):
        _check_bodies(visit)


def stretches_to_old_size(site: Site, facts: FreedFacts) -> Iterator[str]:
    """Once all nodes are mended: why a length that the node makes, and that no node has settled, may be a freed one."""
    if site.op_type not in ("Expand", "OneHot", "Resize", "Tile") or site.output not in facts.classes.sources:
        return
    if (labels := axis_map(site)) is None:
        return
    before = dict(zip(labels.operands[0], site.input(0).dims))
    for axis, (label, dim) in enumerate(zip(labels.results[0], site.output.dims)):
        is_settled = facts.known_factors(site.output, axis) or Use.PINNED in facts.classes.use(site.output, axis)
        is_new = before.get(label, 1) == 1 and isinstance(dim, int) and dim > _LARGEST_FACTOR
        if is_new and not is_settled and (size := facts.extent_that_was(dim)) is not None:
            yield f"stretches an axis to {dim}, which may stand for {facts.show(size)}"


def _check_lengths(visit: Visit) -> None:
    """A position in a flattened map is taken apart by a Div and a Mod by the width."""
    node, site, facts = visit.node, visit.site, visit.facts
    position = _LENGTH_INPUTS.get(node.op_type.removeprefix("DynamicQuantize"))
    if (
        node.op_type in ("Div", "Mod")
        and site.output.dtype in INTEGER_RANGES
        and site.input(0) in facts.classes.sources
    ):
        position = 1
    for number in (position and visit.setting(position)) or ():
        if (size := facts.extent_that_was(number)) is not None:
            raise Blocked(f"reads the number {number}, which may stand for {facts.show(size)}")


def _check_counts(visit: Visit) -> None:
    """A sum over a freed size that is scaled by its old count may be a mean, and may be not."""
    for source, scale in _scalings(visit):
        while source and source.op_type in _KEEPING_VALUES:
            source = source.operands[0].producer
        if not source or not source.op_type.startswith(_SUMMING) or not (labels := axis_map(source)):
            continue
        x = source.input(0)
        gone = [axis for axis, label in enumerate(labels.operands[0]) if label not in labels.results[0]]
        count = product([x.dims[axis] for axis in gone])
        if isinstance(count, int) and count > 1 and any(visit.facts.known_factors(x, axis) for axis in gone):
            counts: list[float] = [count, *[count * dim for dim in x.dims if isinstance(dim, int) and dim]]
            counts += [count - 1, count / (count - 1)] if count > 2 else []
            if any(isclose(scale, n**power, rel_tol=_RELATIVE_ERROR / count) for n in counts for power in (1, -1)):
                raise Blocked(f"scales a reduction of {count} elements by {scale:g}, which may stand for their count")


def _scalings(visit: Visit) -> Iterator[tuple[Site | None, float]]:
    """Each fixed number by which the node scales, with the node of the original model whose result is scaled."""
    node = visit.node
    if node.op_type in ("Gemm", "FusedMatMul"):
        yield visit.site, node.attr("alpha", 1.0)
    elif node.op_type in ("Mul", "Div"):
        for scaled, number in zip(visit.site.operands, node.operands[::-1]):
            is_fixed = not visit.facts.is_freed(*visit.facts.state(number).elements or ())
            if is_fixed and isinstance(number.uniform, int | float):
                yield scaled.producer, number.uniform


def _check_bodies(visit: Visit) -> None:
    """Nothing inside a subgraph is mended, so no constant there may stand where a freed size does."""
    waiting = list(visit.facts.tried(visit.node).bodies.values())
    while waiting:
        for site in waiting.pop().sites:
            waiting += (site.bodies or {}).values()
            if not site.node.domain and _may_hold_a_size(visit, site):
                raise Blocked(f"has {site} in a subgraph, which may hold an old size; subgraphs are not mended")


def _may_hold_a_size(visit: Visit, site: Site) -> bool:
    facts = visit.facts
    if site.op_type == "Reshape" and len(site.operands) > 1:
        before, after = ([*filter(facts.is_freed, own.current().dims or ())] for own in (site.input(0), site.output))
        return before != after and all(type(entry) is int for entry in site.input(1).elements or [None])
    if not site.op_type.startswith(_ADDRESSING):
        return False
    labels, dims = axis_map(site), site.input(0).current().dims or ()
    return any(facts.is_extent(dim) and not (labels and labels.keeps(at)) for at, dim in enumerate(dims))
