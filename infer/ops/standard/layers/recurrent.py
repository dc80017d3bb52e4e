"""Recurrent layers."""

from __future__ import annotations

from infer.dims import Dim
from infer.kit.operands import require_lengths
from infer.kit.registry import op
from infer.solver.site import Site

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
    recurrent_states(node, gates, directions, hidden)


def recurrent_states(node: Site, gates: int, directions: int, hidden: Dim) -> None:
    """All but the two weight matrices."""
    batch_first = node.attr("layout", 0)
    steps, batch, _ = node.input(0).has_rank(3)
    if batch_first:
        steps, batch = batch, steps
    state = [batch, directions, hidden] if batch_first else [directions, batch, hidden]
    shapes = {3: [directions, 2 * gates * hidden], 4: [batch], 5: state, 6: state, 7: [directions, 3 * hidden]}
    for index, shape in shapes.items():
        if tensor := node.optional(index):
            tensor.has_shape(shape)
    if lengths := node.optional(4):
        require_lengths(node, lengths, steps)
    node.out(0).has_shape([batch, steps, directions, hidden] if batch_first else [steps, *state])
    for output in node.outputs[1:]:
        output.has_shape(state)
