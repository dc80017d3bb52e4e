"""Where the model would make much of a tiny difference in a float: the sign of a zero, or the last bit."""

from __future__ import annotations

from infer.graph import STRING

from ..ir.graph import Graph, Node, Value
from ..ir.schemas import BROADCASTING, UNARY
from ..operators import amplifies_rounding
from ._views import VIEWS

_HIDE_IT = frozenset(
    """Abs Cos Equal Exp Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Log LogSoftmax Shape
    Sigmoid Size Softmax Softplus""".split()  # noqa: SIM905
)
_PASS_IT_ON = ((UNARY | BROADCASTING) - {"Div", "Pow", "Reciprocal", "Cast"}) | frozenset(
    """AveragePool BatchNormalization Clip Concat Conv ConvTranspose Expand Gather Gemm GlobalAveragePool Identity
    InstanceNormalization LayerNormalization MatMul MaxPool Pad ReduceMax ReduceMean ReduceMin ReduceSum Resize Slice
    Split Tile Transpose""".split()  # noqa: SIM905
).union(VIEWS)
_NEARBY = 24


def feeds_a_step(value: Value) -> bool:
    """Whether it is soon rounded or compared, as a scaled size is. One bit can then change the result by a whole 1."""
    work, budget = list(value.users), _NEARBY
    while work and budget:
        user, budget = work.pop(0), budget - 1
        op_type = user.op_type
        if amplifies_rounding(op_type, user.output.dtype):
            return True
        if op_type in ("Resize", "Upsample") and (user.inputs[0] or value).rank != value.rank:
            return True
        if op_type in UNARY or op_type in BROADCASTING or op_type in (*VIEWS, "Clip", "Concat", "Identity"):
            work += user.output.users
    return False


def hides_sign_of_zero(value: Value) -> bool:
    """Whether the model's outputs are equal as numbers, whichever sign the value's zeros have.

    Adding 0.0 turns -0.0 into 0.0, and dividing by the two gives opposite results.
    """
    notes = value.graph.notes
    if hides_sign_of_zero not in notes:
        notes[hides_sign_of_zero] = _hiding(value.graph)
    return value in notes[hides_sign_of_zero]


def _hiding(graph: Graph) -> set[Value]:
    safe: set[Value] = set()

    def harmless(user: Node, value: Value) -> bool:
        if user.domain or user.graph is not graph:
            return False
        op_type, last = user.op_type, user.operands[-1]
        if op_type in _HIDE_IT or (op_type == "Add" and last.size == 1 and last.uniform):
            return True
        passes = op_type in _PASS_IT_ON or (op_type == "Div" and last is not value)
        passes |= op_type == "Pow" and last.size == 1 and (last.uniform or 0) > 0
        passes |= op_type == "Cast" and user.output.dtype != STRING
        return passes and safe.issuperset(user.outputs)

    for node in sorted(graph.nodes, key=lambda node: -node.position):
        for value in node.outputs:
            if not any(exit.owner for exit in value.exits) and all(harmless(user, value) for user in value.users):
                safe.add(value)
    return safe
