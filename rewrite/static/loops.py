"""Unrolling: a Loop, a Scan or a SequenceMap of known length is that many copies of its body."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import GraphProto, ValueInfoProto

from infer.graph import graphs_in, numpy_type

from ..errors import Skipped
from ..ir.graph import Node, Value
from ..ir.protos import needed_nodes, written
from ..kit import fixed_shape
from ..match.matching import Match
from ..match.patterns import Prim
from ..operators import may_be_random
from ..patch.builder import Builder
from ..patch.definition import Replacement
from .definition import required
from .sequences import items_of, only_int, stack

_SCAN_WITHOUT_BATCH = 9


class _Copies:
    """Makes the copies of one node's body, and holds them to the limit."""

    def __init__(self, node: Node, new: Builder) -> None:
        self.body = body = node.subgraphs[0]
        self._node, self._new, self._limits = node, new, node.graph.model.limits
        self._outer = {value.name: value for value in node.reads()}
        outputs = [ValueInfoProto(name=value.name) for value in body.outputs]
        self._proto = GraphProto(node=written(needed_nodes(body)), output=outputs)
        self._around = self._limits.copies.get(node, 1)
        """How many copies of this node the loops around it have made."""
        self._inner: list[Node] = []
        self.count = 0

    def check_limit(self, trips: int, is_all: bool = True) -> None:
        """Unless `is_all`, the loop goes on for longer."""
        total, most = trips * self._around, self._limits.max_unroll
        if total > most:
            nested = ", counting those of the loops around it" * (self._around > 1)
            amount = f"{total:,}" if is_all else f"at least {total:,}"
            reason = f"it makes {amount} iterations{nested}, and at most {most:,} are unrolled"
            raise Skipped(reason, remedy=["--max-unroll", str(total if is_all else 4 * total)])

    def add(self, inputs: Sequence[Value]) -> list[Value]:
        """The outputs of one more iteration."""
        if len(inputs) != len(self.body.inputs):
            raise Skipped("an input of its body has a default value")
        first, given = len(self._new.nodes), {formal.name: value for formal, value in zip(self.body.inputs, inputs)}
        outputs = self._new.expand(self._proto, self._outer | given)
        self._inner += [node for node in self._new.nodes[first:] if node.bodies]
        self.count += 1
        return outputs

    def finish(self) -> None:
        """Each copy of a random node would start from the seed, where the one in the loop goes on."""
        if self.count > 1 and self._draws():
            raise Skipped("its body draws random numbers, and copies of it would draw others")
        for node in self._inner:
            for nested in (node, *[each for body in node.subgraphs for each in body.find()]):
                if nested.bodies:
                    self._limits.copies[nested] = self._around * self.count

    def _draws(self) -> bool:
        return any(may_be_random(node.op_type) for graph in graphs_in(self._proto) for node in graph.node)


def _truth(value: Value) -> bool | None:
    elements = value.elements
    return elements[0] if elements and isinstance(elements[0], bool) else None


def _stacked(new: Builder, output: Value, parts: Sequence[Value], axis: int = 0) -> Value | None:
    if not output.is_used:
        return None
    if parts:
        return stack(new, parts, axis)
    shape = fixed_shape(output)
    if shape is None:
        raise Skipped(f"it makes no iteration, so only the runtime knows the shape of '{output.name}'")
    return new.constant(np.zeros(shape, numpy_type(output.dtype)))


@required(Prim("Loop"))
def unroll_loop(m: Match, new: Builder) -> Replacement:
    """A Loop is unrolled if its count and each iteration's condition are known."""
    node, copies = m.root, _Copies(m.root, new)
    limit, start, carried = node.input(0), node.input(1), [value for value in node.inputs[2:] if value]
    count, goes_on = only_int(limit), _truth(start) if start else True
    if limit and count is None and goes_on is not False:
        return None
    counter, flag = copies.body.inputs[:2]
    if goes_on and count is not None and _truth(copies.body.outputs[0]):
        copies.check_limit(count)
    test = new.constant(np.full([1] * (flag.rank or 0), True))
    scanned: list[list[Value]] = []
    while goes_on is not False and (count is None or copies.count < count):
        if goes_on is None:
            return None
        copies.check_limit(copies.count + 1, is_all=False)
        number = new.constant(np.full([1] * (counter.rank or 0), copies.count, np.int64))
        test, *results = copies.add([number, test, *carried])
        scanned.append(results[len(carried) :])
        carried, goes_on = results[: len(carried)], _truth(test)
    if copies.count and counter in copies.body.outputs:
        raise Skipped("its body gives out its counter without an Identity, and ONNX Runtime goes on counting in that")
    copies.finish()
    outputs = enumerate(node.outputs[len(carried) :])
    return [*carried, *[_stacked(new, output, [trip[at] for trip in scanned]) for at, output in outputs]]


@required(Prim("Scan"))
def unroll_scan(m: Match, new: Builder) -> Replacement:
    """A Scan is unrolled if the length of what it scans is known."""
    node, count = m.root, m.root.num_scan_inputs
    if m.opset < _SCAN_WITHOUT_BATCH:
        raise Skipped(f"a Scan is unrolled only from opset {_SCAN_WITHOUT_BATCH} on")
    states, sources = node.operands[:-count], node.operands[-count:]
    outputs = node.outputs[len(states) :]
    axes, backwards = (node.attr(f"scan_input_{name}") or [0] * count for name in ("axes", "directions"))
    length = sources[0].dims[axes[0]] if sources[0].dims else None
    if not isinstance(length, int):
        return None
    copies = _Copies(node, new)
    copies.check_limit(length)
    scanned: list[list[Value]] = []
    for trip in range(length):
        places = [length - 1 - trip if is_backwards else trip for is_backwards in backwards]
        rows = [new.Gather(x, place, axis=axis) for x, place, axis in zip(sources, places, axes)]
        results = copies.add([*states, *rows])
        scanned.append(results[len(states) :])
        states = results[: len(states)]
    copies.finish()
    axes, backwards = (node.attr(f"scan_output_{name}") or [0] * len(outputs) for name in ("axes", "directions"))
    parts = [column[::-1] if is_backwards else column for column, is_backwards in zip(zip(*scanned), backwards)]
    return [*states, *[_stacked(new, *entry) for entry in zip(outputs, parts, axes)]]


@required(Prim("SequenceMap"))
def unroll_map(m: Match, new: Builder) -> Replacement:
    """A SequenceMap is unrolled if the items of its sequences can be listed."""
    node = m.root
    columns = {value: items_of(new, value) for value in node.operands if value.tensor.state.container}
    first = columns.get(node.operands[0])
    if first is None or any(items is None or len(items) < len(first) for items in columns.values()):
        return None
    copies = _Copies(node, new)
    if not first:
        return [new.SequenceEmpty(dtype=value.dtype) for value in copies.body.outputs]
    copies.check_limit(len(first))
    results = []
    for trip in range(len(first)):
        results.append(copies.add([items[trip]() if (items := columns.get(x)) else x for x in node.operands]))
    copies.finish()
    return [new.SequenceConstruct(*items) for items in zip(*results)]
