"""Scan."""

from __future__ import annotations

from collections.abc import Sequence

from infer.dims import Cond, Dim, all_of, eq, implies
from infer.facts import InferenceFact, ShapeFactoid
from infer.kit.registry import op
from infer.ops.control.bodies import Body, computed, subgraph
from infer.solver.site import Site


@op("Scan", differs="There must be at least one iteration.")
def scan(node: Site) -> None:
    """The states keep their shapes. The scanned inputs share one length, along which the other outputs are stacked."""
    has_batch = node.opset < 9
    inputs = [node.input(index) for index in range(has_batch, len(node.operands))]
    count = len(inputs) - node.attr("num_scan_inputs")
    if not 0 <= count < len(inputs) or count > len(node.outputs):
        node.malformed(f"it cannot scan {len(inputs) - count} of {len(inputs)} inputs into {len(node.outputs)} outputs")
    subgraph(node, "body", len(inputs), len(node.outputs))
    input_axes = _axes(node, "scan_input_axes", len(inputs) - count)
    output_axes = _axes(node, "scan_output_axes", len(node.outputs) - count)
    batches: list[Dim] = []
    lengths: list[Dim] = []
    slices = []
    for tensor, axis in zip(inputs, [*[None] * count, *input_axes]):
        dims = None if tensor.known_rank is None else list(tensor.dims)
        if dims is not None and has_batch:
            batches.append(dims.pop(node.axis(0, len(dims))))
        if dims is not None and axis is not None:
            lengths.append(dims.pop(node.axis(axis, len(dims))))
        slices.append(InferenceFact.of(tensor.dtype or None, dims))
    for shared in filter(None, (batches, lengths)):
        node.equal(*shared)
        node.require(shared[0] >= 1)
    batch = [batches[0] if batches else None] * has_batch
    length = lengths[0] if lengths else None
    if given_lengths := has_batch and node.optional(0):
        given_lengths.has_shape(batch)

    body = Body.reusable(node, "body") or Body(node, "body").infer(True, slices)
    if body.failure:
        body.list_assumptions()
        raise body.failure
    body.require_outside(True)
    for index, output in enumerate(node.outputs):
        result = body.result(index)
        if not isinstance(result, InferenceFact):
            node.fail(f"its body must give a tensor for '{output.name}'")
        output.has_type(result.dtype or 0)
        if index < count:
            node.same_type(inputs[index], output)
            is_made = body.outputs[index].producer is not None
            shape = _final_state(node, slices[index].dims, result.dims, length) if is_made else None
        elif shape := None if result.dims is None else [*result.dims, length]:
            shape.insert(node.axis(output_axes[index - count], len(shape)), shape.pop())
        if shape is not None:
            computed(node, output, InferenceFact(result.type, ShapeFactoid((*batch, *shape), False)))


def _axes(node: Site, attribute: str, count: int) -> list[int]:
    axes: list[int] = node.attr(attribute, None) or [0] * count
    if len(axes) != count:
        node.malformed(f"'{attribute}' has {len(axes)} entries for {count} tensors")
    return axes


def _final_state(
    node: Site, first: Sequence[Dim | None] | None, last: Sequence[Dim | None] | None, length: Dim | None
) -> list[Dim | None] | None:
    """The runtime sets the final state's memory aside by the first state's shape, unless the body's is all numbers."""
    if first is None or last is None:
        known = first if last is None else last
        return None if known is None else list(known)
    pairs = [(a, b) for a, b in zip(first, last) if a is not None and b is not None]
    same: Cond = len(first) == len(last) and all_of(*[eq(a, b) for a, b in pairs])
    if all(type(dim) is int for dim in last):
        node.require(length is None or implies(length >= 2, same))
        return list(last)
    if same is False:
        node.fail("its body changes the shape of a state")
    node.require(same)
    return list(first)
