"""A quick guess at which tensors belong to an attention block, for use before the graph is in its plainest form."""

from __future__ import annotations

from infer.graph import FLOAT

from ..ir.graph import Node, Value
from ..rounding import MOVING

_MAX_STEPS = 8
_AROUND_PRODUCTS = MOVING - {"Shape", "Size"} | {"Add", "Cast", "Div", "Mul", "Sub", "Where"}


def is_in_attention(value: Value) -> bool:
    return value.node is not None and value.dtype == FLOAT and (_attends(value.node) or leads_to_attention(value))


def leads_to_attention(value: Value, steps: int = _MAX_STEPS) -> bool:
    """Whether a few moves, factors or masks take it to a Softmax, or to a product of two computed tensors."""
    passing = [user for user in value.users if steps and user.operator in _AROUND_PRODUCTS]
    return any(map(_attends, value.users)) or any(leads_to_attention(user.output, steps - 1) for user in passing)


def _attends(node: Node) -> bool:
    is_product = node.operator in ("MatMul", "Einsum") and not any(value.is_constant for value in node.operands)
    return is_product or node.operator == "Softmax"
