"""Where the model would make much of a tiny difference in a float: the last bit, or the sign of a zero."""

from __future__ import annotations

from collections import deque

from onnx import TensorProto

from ..ir.graph import Graph, Node, Value
from ..ir.schemas import BROADCASTING, UNARY
from ..operators import amplifies_rounding
from .views import VIEWS

_MAX_FOLLOWED = 24
"""How many nodes after a value are searched for one that amplifies its rounding."""

_CARRY_ROUNDING = UNARY | BROADCASTING | VIEWS | {"Clip", "Concat", "Identity"}

_IGNORE_SIGN_OF_ZERO = frozenset(
    """Abs Cos Equal Exp Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Log LogSoftmax Shape
    Sigmoid Size Softmax Softplus""".split()  # noqa: SIM905
)
_CARRY_SIGN_OF_ZERO = ((UNARY | BROADCASTING | VIEWS) - {"Div", "Pow", "Reciprocal", "Cast"}) | frozenset(
    """AveragePool BatchNormalization Clip Concat Conv ConvTranspose Expand Gather Gemm GlobalAveragePool Identity
    InstanceNormalization LayerNormalization MatMul MaxPool Pad ReduceMax ReduceMean ReduceMin ReduceSum Resize Slice
    Split Tile Transpose""".split()  # noqa: SIM905
)
"""The sign of a zero in an input changes at most the sign of a zero in their output."""


def rounding_matters(value: Value) -> bool:
    """Whether it is soon rounded or compared, as a scaled size is. One bit can then change the result by a whole 1.

    It looks a short way ahead, through operators that work element by element, so False is no proof.
    """
    waiting = deque(value.users)
    for _ in range(_MAX_FOLLOWED):
        if not waiting:
            break
        user = waiting.popleft()
        if amplifies_rounding(user.op_type, user.output.dtype) or _is_scale_of(value, user):
            return True
        if user.op_type in _CARRY_ROUNDING:
            waiting += user.output.users
    return False


def _is_scale_of(value: Value, user: Node) -> bool:
    """A resize rounds the product of a size and its scale. The scales are told from the data by their rank."""
    return user.op_type in ("Resize", "Upsample") and user.operands[0].rank != value.rank


def sign_of_zero_matters(value: Value) -> bool:
    """Whether the model's outputs may differ as numbers with the sign of the value's zeros.

    Adding 0.0 turns -0.0 into 0.0, and dividing by the two gives opposite results.
    """
    notes = value.graph.notes
    if _indifferent_values not in notes:
        notes[_indifferent_values] = _indifferent_values(value.graph)
    return value not in notes[_indifferent_values]


def _indifferent_values(graph: Graph) -> set[Value]:
    """Those whose zeros may have either sign. Users are judged before the values that they read."""
    indifferent: set[Value] = set()

    def is_harmless(user: Node, value: Value) -> bool:
        if user.domain or user.graph is not graph:
            return False
        return _ignores_sign(user) or (_carries_sign(user, value) and indifferent.issuperset(user.outputs))

    for node in sorted(graph.nodes, key=lambda node: -node.position):
        for value in node.outputs:
            leaves_subgraph = any(returning.owner for returning in value.exits)
            if not leaves_subgraph and all(is_harmless(user, value) for user in value.users):
                indifferent.add(value)
    return indifferent


def _ignores_sign(user: Node) -> bool:
    if user.op_type == "Add":
        addend = user.operands[-1]
        return addend.size == 1 and bool(addend.uniform)
    return user.op_type in _IGNORE_SIGN_OF_ZERO


def _carries_sign(user: Node, value: Value) -> bool:
    last = user.operands[-1]
    if user.op_type == "Div":
        return last is not value
    if user.op_type == "Pow":
        return last.size == 1 and (last.uniform or 0) > 0
    if user.op_type == "Cast":
        return user.output.dtype != TensorProto.STRING
    return user.op_type in _CARRY_SIGN_OF_ZERO
