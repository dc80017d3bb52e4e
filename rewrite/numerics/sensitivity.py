"""Where a model would make much of a tiny difference in a float: the last bits, or the sign of a zero.

Each question is answered for all values at once, by walking back from the nodes that would show the difference.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from onnx import TensorProto

from ..ir.graph import Model, Node, Value
from ..ir.schemas import BROADCASTING, UNARY
from ..rounding import MOVING, PRECISION, SELECTING, SUMMING, Source, amplifies_rounding, largest_magnitude
from .ranges import forget_ranges

_IGNORE_SIGN_OF_ZERO = frozenset(
    """Abs Cos Equal Exp Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Log LogSoftmax Shape
    Sigmoid Size Softmax Softplus""".split()  # noqa: SIM905
)
_CARRY_SIGN_OF_ZERO = (UNARY | BROADCASTING | MOVING | SELECTING | SUMMING | {"Resize"}) - {"Reciprocal"}
"""The sign of a zero in an input changes at most the sign of a zero in their output."""
_KEEP_SIGN_OF_ZERO = _CARRY_SIGN_OF_ZERO - SUMMING - {"Sqrt"}
"""A sum picks the sign of its own zero, and a root is taken of what is not negative."""


class _Question(NamedTuple):
    shows: Callable[[Node, int], bool]
    """Whether a node turns the difference in one of its inputs into a large one."""
    passes_on: Callable[[Node], bool]
    """Whether a node's outputs may have the difference if its inputs do."""
    counts_outputs: bool = False


class _Sensitive:
    """The values for which one question is answered with yes, each with the reason."""

    def __init__(self, model: Model, question: _Question) -> None:
        self._question = question
        self.reasons: dict[Value, Node | Value] = {}
        self.add_nodes(node for graph in model.graph.walk() for node in graph.nodes)
        if question.counts_outputs:
            for value in model.graph.outputs:
                self.add(value, value)

    def add_nodes(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            for position, value in enumerate(node.inputs):
                is_open = value is not None and value not in self.reasons and _may_be_float(value)
                if value and is_open and not node.bodies and self._question.shows(node, position):
                    self.add(value, node)

    def add(self, value: Value, reason: Node | Value) -> None:
        work = [value]
        while work:
            value = work.pop()
            if value not in self.reasons and _may_be_float(value):
                self.reasons[value] = reason
                work += self._sources(value)

    def _sources(self, value: Value) -> Iterator[Value]:
        """A result of a subgraph, or an input of one, may come from any input of its node or from an earlier trip."""
        node = value.node or (value.graph.owner if value in value.graph.inputs else None)
        if node is None or not (node.bodies or self._question.passes_on(node)):
            return
        yield from node.operands
        for body in node.subgraphs:
            yield from body.outputs[value.index : value.index + 1] if node.op_type == "If" else body.outputs


def _may_be_float(value: Value) -> bool:
    return value.dtype in PRECISION or not value.dtype


def _reason(value: Value, question: _Question) -> Node | Value | None:
    """The answers last for one sweep over the main graph."""
    model = value.graph.model
    answers = model.graph.notes.setdefault(_Sensitive, {})
    if question not in answers:
        answers[question] = _Sensitive(model, question)
    reason: Node | Value | None = answers[question].reasons.get(value)
    return reason


def note_patch(model: Model, nodes: list[Node], replacements: list[tuple[Value, Value]]) -> None:
    """Keeps the answers right once new nodes and values have taken the place of others."""
    if nodes:
        forget_ranges(model)
    for sensitive in model.graph.notes.get(_Sensitive, {}).values():
        sensitive.add_nodes(nodes)
        for old, new in replacements:
            if old in sensitive.reasons:
                sensitive.add(new, sensitive.reasons[old])


def _amplifies(node: Node, position: int) -> bool:
    def largest(at: int) -> float:
        return largest_magnitude(node.operands[at], _source)

    # The indices of a MaxPool do not count where nothing reads them.
    types = {value.dtype for value in node.outputs if value.is_used} or {node.output.dtype}
    return any(amplifies_rounding(node.domain, node.op_type, position, dtype, largest) for dtype in types)


def _source(value: Value) -> Source[Value]:
    """Two numbers bound a weight as well as all of them, and need not be read again in each sweep."""
    if value.stored:
        return value.stored.extremes
    return (value.node.op_type, value.node.operands) if value.node and not value.node.domain else None


def _ignores_sign(node: Node) -> bool:
    if node.op_type == "Add":
        addend = node.operands[-1]
        return addend.size == 1 and bool(addend.uniform)
    return not node.domain and node.op_type in _IGNORE_SIGN_OF_ZERO


def _divides_by(node: Node, position: int) -> bool:
    if node.operator == "Pow":
        exponent = node.operands[-1]
        return position == 0 and not (exponent.size == 1 and (exponent.uniform or 0) > 0)
    return (node.operator, position) in (("Div", 1), ("Reciprocal", 0))


def _hands_on_a_signed_zero(node: Node) -> bool:
    return node.op_type in _KEEP_SIGN_OF_ZERO and not _ignores_sign(node)


def _shows_sign(node: Node, position: int) -> bool:
    if node.domain:
        return amplifies_rounding(node.domain, node.op_type, position, node.output.dtype)
    if node.op_type in ("Div", "Pow"):
        return _divides_by(node, position)
    if node.op_type == "Cast":
        return node.output.dtype == TensorProto.STRING
    return not _ignores_sign(node) and node.op_type not in _CARRY_SIGN_OF_ZERO


_ROUNDING = _Question(_amplifies, lambda node: True)
_DIVISION = _Question(_shows_sign, lambda node: not _ignores_sign(node))
_DIVISOR = _Question(_divides_by, _hands_on_a_signed_zero)
"""Other arithmetic may give a zero the other sign, and so a quotient the other infinity."""
_RETURNED = _Question(
    lambda node, position: False, lambda node: not _ignores_sign(node) and node.op_type not in SUMMING, True
)
"""The sign of a sum that comes to zero is the runtime's choice, so an output has no claim to it."""


def why_rounding_matters(value: Value) -> str | None:
    """None if the last bits of the value may change."""
    if value.graph.model.limits.exact:
        return "every bit must stay"
    reason = _reason(value, _ROUNDING) or _reason(value, _DIVISOR)
    return f"{reason} may amplify that" if reason else None


def why_sign_of_zero_matters(value: Value) -> str | None:
    """None if the zeros of the value may have either sign."""
    if value.graph.model.limits.exact:
        return "every bit must stay"
    if reason := _reason(value, _DIVISION):
        return f"{reason} may turn that into a large difference"
    reason = _reason(value, _RETURNED)
    return f"that shows in output '{reason.name}'" if reason else None


def rounding_matters(value: Value) -> bool:
    """Whether its last bits must stay: anywhere downstream it is rounded, compared, quantized or taken as an angle."""
    return why_rounding_matters(value) is not None


def sign_of_zero_matters(value: Value) -> bool:
    """Whether the model's outputs may tell its -0.0 from 0.0. Dividing by the two gives opposite infinities."""
    return why_sign_of_zero_matters(value) is not None
