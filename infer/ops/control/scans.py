"""Scan."""

from __future__ import annotations

from collections.abc import Sequence

from infer.dims import Cond, Dim, all_of, eq, implies
from infer.facts import InferenceFact, ShapeFactoid
from infer.kit import Tensor, computed_fact, op
from infer.ops.control.bodies import Body, subgraph
from infer.solver import Site


@op("Scan", differs="There must be at least one iteration.")
def scan(node: Site) -> None:
    """The states keep their shapes. The scanned inputs share one length, along which the other outputs are stacked."""
    # Before opset 9 every tensor has a batch axis, and the first input lists the lengths.
    has_batch = node.opset < 9
    inputs = [node.input(index) for index in range(1 if has_batch else 0, len(node.operands))]
    scanned = node.attr("num_scan_inputs")
    states = len(inputs) - scanned
    if not 0 <= states < len(inputs) or states > len(node.outputs):
        node.malformed(f"it cannot scan {scanned} of {len(inputs)} inputs into {len(node.outputs)} outputs")
    subgraph(node, "body", len(inputs), len(node.outputs))
    input_axes = _axes(node, "scan_input_axes", scanned)
    output_axes = _axes(node, "scan_output_axes", len(node.outputs) - states)
    slices, batch, length = _slices(node, inputs, [*[None] * states, *input_axes], has_batch)
    if has_batch and (given_lengths := node.optional(0)):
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
        shape = None
        if index < states:
            node.same_type(inputs[index], output)
            if body.outputs[index].producer is not None:
                shape = _final_state(node, slices[index].dims, result.dims, length)
        elif result.dims is not None:
            shape = list(result.dims)
            shape.insert(node.axis(output_axes[index - states], len(shape) + 1), length)
        if shape is not None:
            computed_fact(node, output, InferenceFact(result.type, ShapeFactoid((*batch, *shape), False)))


def _slices(
    node: Site, inputs: Sequence[Tensor], axes: Sequence[int | None], has_batch: bool
) -> tuple[list[InferenceFact], list[Dim | None], Dim | None]:
    """What the body gets of each input; the batch dims, of which there is one or none; and the scanned length.

    `axes` has the scanned axis of each input, and None for a state.
    """
    batches: list[Dim] = []
    lengths: list[Dim] = []
    slices = []
    for tensor, axis in zip(inputs, axes):
        dims = None if tensor.known_rank is None else list(tensor.dims)
        if dims is not None and has_batch:
            batches.append(dims.pop(node.axis(0, len(dims))))
        if dims is not None and axis is not None:
            lengths.append(dims.pop(node.axis(axis, len(dims))))
        slices.append(InferenceFact.of(tensor.dtype or None, dims))
    batch_size, length = _shared_size(node, batches), _shared_size(node, lengths)
    return slices, [batch_size] if has_batch else [], length


def _shared_size(node: Site, sizes: Sequence[Dim]) -> Dim | None:
    """The sizes are equal, and not 0."""
    if not sizes:
        return None
    node.equal(*sizes)
    node.require(sizes[0] >= 1)
    return sizes[0]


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
