"""Sizes become constants, even where the library would leave them to keep the file small."""

from __future__ import annotations

import numpy as np

from infer.graph import INTEGER_RANGES, numpy_type

from ..errors import Skipped
from ..ir.constants import Array
from ..ir.graph import Node, Value
from ..ir.weighing import total_bytes
from ..kit import fixed_shape
from ..match.matching import Match
from ..match.patterns import Prim
from ..numerics.evaluation import evaluate, is_computable
from ..patch.builder import Builder
from ..patch.definition import Replacement
from ..patch.harm.growth import check_required_growth
from ..patch.patch import upstream
from .definition import required

_MUST_BE_KNOWN = {"If": slice(1), "Loop": slice(2), "SequenceAt": slice(1, 2), "Range": slice(3)}
"""The inputs that must be known for a node to go, even if its sizes are known without them."""


@required(Prim("Shape", "Size"))
def fix_shape(m: Match, new: Builder) -> Replacement:
    """Sizes that are numbers are a constant."""
    sizes = m.output.ints
    if sizes is None:
        return None
    return new.constant(sizes if m.output.rank else sizes[0], "int64", m.output.name)


@required(Prim("Reshape"))
def fix_reshape_target(m: Match, new: Builder) -> Replacement:
    """A target lists the sizes themselves. A 0 in it is then a size, and does not copy one."""
    node, shape, target = m.root, fixed_shape(m.output), m.root.input(1)
    if shape is None:
        return None
    is_empty, is_stored = 0 in shape, target is None or target.is_constant
    if is_stored and node.ints("shape") == list(shape) and (node.attr("allowzero") or not is_empty):
        return None
    if is_empty and "allowzero" not in node.schema.attributes:
        return new.constant(np.zeros(shape, numpy_type(m.output.dtype)), name=m.output.name)
    return new.Reshape(node.operands[0], shape=list(shape), allowzero=1 if is_empty else None)


@required(Prim("Range"))
def fix_range(m: Match, new: Builder) -> Replacement:
    """A Range of known length is a constant, or for integers from an unknown start, that start plus a constant."""
    if fixed_shape(m.output) is None:
        return None
    start, _, step = m.root.operands
    first, delta = _computed(start), _computed(step)
    if delta is None or (first is None and start.dtype not in INTEGER_RANGES):
        raise Skipped("its length is known, but its elements depend on data")
    check_required_growth(m.graph.model.limits, total_bytes([m.output]))
    # The length stands for the limit, which is not read.
    computed = evaluate(m.root, [np.zeros_like(delta) if first is None else first, delta, delta])
    if computed is None:
        raise Skipped("the runtime may compute other elements than factoid does")
    steps = new.constant(computed.arrays[0], name=m.output.name)
    return new.Add(start, steps) if first is None else steps


def _deciding(node: Node) -> list[Value]:
    """The inputs whose elements may settle a size, at a node where sizes first become open."""
    if node.domain or node.op_type not in _MUST_BE_KNOWN:
        is_first = _is_open(node) and not node.bodies and None not in map(fixed_shape, node.operands)
        return node.operands if is_first else []
    return [value for value in node.inputs[_MUST_BE_KNOWN[node.op_type]] if value]


def _is_open(node: Node) -> bool:
    return any(value.name and fixed_shape(value) is None for value in node.outputs)


def _computed(value: Value) -> Array | None:
    """Its data, if it follows from constants alone, and the runtime is sure to give the same bits."""

    def known(each: Value) -> Array | None:
        if each.is_constant or each.ints is None:
            return each.array
        return np.array(each.ints, numpy_type(each.dtype)).reshape(fixed_shape(each) or ())

    def opens(each: Value) -> bool:
        return each.node is not None and is_computable(each.node) and each.ints is None

    if not opens(value):
        return known(value)
    nodes = upstream([value], opens)
    leaves = {each for node in nodes for each in node.operands if not opens(each)}
    if not all(each.is_constant or each.ints is not None for each in leaves):
        return None
    check_required_growth(value.graph.model.limits, total_bytes(each for node in nodes for each in node.outputs))
    arrays = {each: known(each) for each in leaves}
    for node in nodes:
        computed = evaluate(node, [arrays[each] if each else None for each in node.inputs])
        if computed is None or not computed.exact:
            return None
        arrays.update(zip(node.outputs, computed.arrays))
    return arrays[value]


def _decides_a_size(value: Value) -> bool:
    """Whether it has a size that only its inputs' elements tell, or its own elements may tell a reader's."""
    if value.node is None or not is_computable(value.node):
        return False
    return fixed_shape(value) is None or any(value in _deciding(user) for user in value.users)


@required(Prim(where=_decides_a_size))
def fold_for_sizes(m: Match, new: Builder) -> Replacement:
    """What decides a size, a branch or a count is computed from constants, however large the steps between are."""
    array = _computed(m.output)
    return None if array is None else {m.output: new.constant(array, name=m.output.name)}
