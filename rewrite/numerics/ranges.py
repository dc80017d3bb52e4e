"""What the elements of a value lie between, in the model as it is now.

Ranges are followed forwards only: what a later node needs of a value holds only for as long as that node stays.
"""

from __future__ import annotations

from contextlib import suppress

from infer import ModelError
from infer.constraints import Contradiction
from infer.dims import Condition, Expr
from infer.graph import BOOL, INTEGER_RANGES, SourceNode, topological_order
from infer.solving import Environment, infer_node
from infer.values import Ranges, ValueRange, array_range, node_ranges, type_range

from ..ir.constants import SMALL
from ..ir.graph import Model, Node, Value
from ..ir.protos import written

_FOLLOWED = frozenset(
    """Abs Add And ArgMax ArgMin Cast CastLike Ceil Clip Concat ConstantOfShape Cos CumSum DepthToSpace Div Equal Erf
    Exp Expand Flatten Floor Gather GatherElements GatherND Greater GreaterOrEqual HardSigmoid Identity Less LessOrEqual
    Max Min Mod Mul Neg Not Or Pad Range ReduceSum Relu Reshape Round Shape Sigmoid Sign Sin Size Slice Softmax Softplus
    Softsign SpaceToDepth Split Sqrt Squeeze Sub Tanh Tile Transpose Trilu Unsqueeze Where""".split()  # noqa: SIM905
)
"""The operators whose ranges the prover can find too."""

_NO_HELP_WITH_ANY_FLOAT = frozenset({"Add", "Concat", "Gather", "Reshape", "Slice", "Sub", "Transpose"})
"""Their result may be any float if an operand may, which spares inferring most nodes of a network."""

_LARGEST_READ = 1 << 16
"""A constant with more elements is not read for its range."""


def is_listed(value: Value) -> bool:
    """Whether the solver has a formula for each element, so that nothing is gained by looking at its producer."""
    elements = value.tensor.state.elements
    whole = value.dtype in INTEGER_RANGES or value.dtype == BOOL
    return whole and elements is not None and all(isinstance(item, int | Expr | Condition) for item in elements)


def has_range_from_operands(value: Value) -> bool:
    """Whether the node that makes a value is looked into."""
    node = value.node
    if node is None or node.domain or node.op_type not in _FOLLOWED:
        return False
    if node.op_type == "Range":
        start, _, step = node.operands
        return step.ints is not None and None not in (start.elements or [None])
    return True


def value_range(value: Value) -> ValueRange:
    """Each element lies in `low..high`, or is NaN if `nan` allows it. The bounds of integers may be formulas."""
    known: dict[Value, ValueRange] = value.graph.model.graph.notes.setdefault(value_range, {})

    def sources(each: Value) -> list[Value]:
        is_followed = each not in known and has_range_from_operands(each) and not is_listed(each)
        return each.node.operands if each.node and is_followed else []

    for each in topological_order([value], sources):
        if each not in known:
            node = each.node if has_range_from_operands(each) else None
            known[each] = _of_result(each, node, known) if node else _of_source(each)
    return known[value]


def forget_ranges(model: Model) -> None:
    """New arithmetic may round otherwise."""
    model.graph.notes.pop(value_range, None)


def _of_source(value: Value) -> ValueRange:
    """Of what is stated, only the range of an input counts: the contract can hold a caller to that."""
    model, stored = value.graph.model, value.stored
    if value.name in model.solution.stated_values and value in model.graph.inputs:
        return Ranges(model.solution).of(model.solution.scope[value.name])
    is_cheap = stored and stored.count <= (SMALL if stored.external else _LARGEST_READ)
    array = stored.read() if stored and is_cheap else None
    return type_range(value.dtype) if array is None else array_range(array)


def _of_result(value: Value, node: Node, known: dict[Value, ValueRange]) -> ValueRange:
    whole, graph = type_range(value.dtype), node.graph
    given = [known.get(operand, type_range(operand.dtype)) if operand else whole for operand in node.inputs]
    if not graph.inferred or (whole.nan and node.op_type in _NO_HELP_WITH_ANY_FLOAT and given[0] == whole):
        return whole
    environment = Environment(graph.engine.context, graph.model.opsets)
    states = {operand.name: operand.tensor.current() for operand in node.operands}
    with suppress(Contradiction, ModelError):
        store = graph.store.fork()
        site = infer_node(store, SourceNode(*written([node])), environment, states).site
        if not any(entry.assumed and not graph.model.assumes(entry.condition) for entry in store.log):
            return _loosened(node, node_ranges(site, given.__getitem__)[value.index])
    return whole


def _loosened(node: Node, found: ValueRange) -> ValueRange:
    """The prover does not see that a running total has a term."""
    if node.op_type != "CumSum" or node.output.dtype not in INTEGER_RANGES:
        return found
    is_rising = node.graph.store.decide(found.low >= 0)
    return ValueRange(0, found.high) if is_rising else type_range(node.output.dtype)
