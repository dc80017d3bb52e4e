"""Recurrent layers, and the reversal of sequences that goes with them."""

from __future__ import annotations

from infer.dims import Dim, Expr
from infer.kit import Site, Tensor, at_least_rank, op

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@op(*_GATES)
def recurrent(node: Site) -> None:
    """The weights fix the input and hidden sizes; the outputs are every step's state, and the last."""
    gates = _GATES[node.op_type]
    directions = 2 if node.attr("direction", "forward") == "bidirectional" else 1
    recurrence = node.input(2)
    recurrence.has_shape([directions, None, node.attr("hidden_size", None)])
    hidden = recurrence.dim(2)
    recurrence.has_shape([None, gates * hidden, None])
    node.input(1).has_shape([directions, gates * hidden, node.input(0).has_rank(3)[2]])
    _state_shapes(node, gates, directions, hidden)


def _state_shapes(node: Site, gates: int, directions: int, hidden: Dim) -> None:
    """Shapes every input and output but the two weight matrices."""
    batch_first = node.attr("layout", 0)
    steps, batch, _ = node.input(0).has_rank(3)
    if batch_first:
        steps, batch = batch, steps
    state = [batch, directions, hidden] if batch_first else [directions, batch, hidden]
    bias, peepholes = [directions, 2 * gates * hidden], [directions, 3 * hidden]
    for index, shape in enumerate((bias, [batch], state, state, peepholes), 3):
        if tensor := node.optional(index):
            tensor.has_shape(shape)
    if lengths := node.optional(4):
        _require_lengths(node, lengths, steps)
    node.out(0).has_shape([batch, steps, directions, hidden] if batch_first else [steps, *state])
    for output in node.outputs[1:]:
        output.has_shape(state)


@op("ReverseSequence")
def reverse_sequence(node: Site) -> None:
    """Keeps the shape; each sequence of the batch has a length, which fits the time axis."""
    lengths = node.input(1)
    lengths.has_rank(1)
    node.same_shape(node.input(0), node.output)
    dims = at_least_rank(node, node.output, 2)
    lengths.has_shape([dims[node.axis("batch_axis", 2, 1)]])
    _require_lengths(node, lengths, dims[node.axis("time_axis", 2, 0)])


def _require_lengths(node: Site, lengths: Tensor, longest: Dim) -> None:
    """Each known length of a sequence fits the axis that holds the sequences."""
    for length in dict.fromkeys(lengths.elements or ()):
        if isinstance(length, int | Expr):
            node.require(length >= 0, length <= longest)
