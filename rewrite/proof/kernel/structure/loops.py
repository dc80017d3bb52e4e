"""A Loop or a Scan of known length, as that many copies of its body."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, ValueInfoProto

from infer.graph import SourceNode, counter_outputs

from ...semantics import SymbolicTensor
from ..equality import shape_difference
from ..scope import AddGraph, Names, ProofScope
from ..side import Operands, Side, holds_random
from .inlining import Inlined
from .sequences import stacked, unstacked

MAX_TRIPS = 64

Tensors = list[SymbolicTensor]


class Unroller(NamedTuple):
    """Each method gives None where the length is not known. The trips that were added until then were really made."""

    scope: ProofScope
    node: SourceNode
    side: Side
    names: Names
    add_graph: AddGraph
    add_inlined: Callable[[ProofScope, Inlined], Tensors]

    def results(self, operands: Operands) -> Tensors | None:
        node, attributes = self.node, {attribute.name: attribute for attribute in self.node.attributes}
        # A random node goes on from trip to trip, where its copies would each start from their seed.
        if "body" not in attributes or holds_random(node, self.side):
            return None
        body = attributes["body"].g
        most = min(MAX_TRIPS, self.side.unrolls // max(len(body.node), 1))
        if node.op_type == "Loop" and all(operands[2:]):
            return self._of_loop(body, [*operands, None, None][:2], list(filter(None, operands[2:])), most)
        if node.op_type == "Scan" and self.side.opset(node) >= 9 and all(operands):
            has_defaults = attributes.keys() >= {"num_scan_inputs"} and not any(any(x.ints) for x in node.attributes)
            count = attributes["num_scan_inputs"].i if has_defaults else 0
            given = list(filter(None, operands))
            return self._of_scan(body, given[:-count], given[-count:], most) if 0 < count <= len(given) else None
        return None

    def _of_loop(self, body: GraphProto, limits: Operands, carried: Tensors, most: int) -> Tensors | None:
        count, condition = (_only_element(tensor) if tensor else None for tensor in limits)
        if any(tensor and item is None for tensor, item in zip(limits, (count, condition))):
            return None
        if (len(body.input), len(body.output)) != (2 + len(carried), 1 + len(self.node.outputs)):
            return None
        if not all(formal.type.tensor_type.HasField("shape") for formal in body.input[:2]) or counter_outputs(body):
            return None
        trips: list[Tensors] = []
        goes_on, test = condition is None or bool(condition), self._counter(body.input[1], np.True_)
        most = most if count is None else min(most, count)
        while goes_on and (count is None or len(trips) < count):
            if len(trips) == most:
                return None
            counter = self._counter(body.input[0], np.int64(len(trips)))
            test, *results = self._trip(body, [counter, test, *carried], most)
            carried, trips = results[: len(carried)], [*trips, results[len(carried) :]]
            # Without a condition among its inputs, runtimes disagree on whether that of the body ends the loop.
            if len(trips) != count and (_only_element(test) is None or (condition is None and not _only_element(test))):
                return None
            goes_on = bool(_only_element(test))
        return self._outputs(carried, trips)

    def _of_scan(self, body: GraphProto, carried: Tensors, scanned: Tensors, most: int) -> Tensors | None:
        lengths = {self.scope.space.dim(x.dims[0]) if x.facts.dims else None for x in scanned}
        length = lengths.pop()
        if lengths or not isinstance(length, int) or not 0 < length <= most:
            return None
        if (len(body.input), len(body.output)) != (len(carried) + len(scanned), len(self.node.outputs)):
            return None
        trips: list[Tensors] = []
        for rows in zip(*[self.add_inlined(self.scope, unstacked(x, length, self.side)) for x in scanned]):
            results = self._trip(body, [*carried, *rows], length)
            if any(a.facts[:2] != b.facts[:2] or not a.is_typed for a, b in zip(carried, results)):
                return None
            carried, trips = results[: len(carried)], [*trips, results[len(carried) :]]
        return self._outputs(carried, trips)

    def _counter(self, formal: ValueInfoProto, value: np.generic) -> SymbolicTensor:
        """ONNX Runtime makes it a scalar or a vector, as the body declares."""
        return self.scope.pool.add_array(formal.name, np.full([1][: len(formal.type.tensor_type.shape.dim)], value))

    def _trip(self, body: GraphProto, inputs: Sequence[SymbolicTensor], trips: int) -> Tensors:
        """The loops within share what is left to unroll."""
        side = replace(self.side.nested(), named=False, unrolls=self.side.unrolls // trips)
        own = {formal.name: tensor for formal, tensor in zip(body.input, inputs)}
        return self.add_graph(self.scope, body, side, ChainMap(own, self.names))

    def _outputs(self, carried: Tensors, trips: Sequence[Tensors]) -> Tensors | None:
        # The runtime also stacks parts that only agree in their number of elements.
        if any(shape_difference(self.scope.space, parts[0], part) for parts in zip(*trips) for part in parts):
            return None
        stacks = [self.add_inlined(self.scope, stacked(parts, self.side))[0] for parts in zip(*trips)]
        return [*carried, *stacks] if len(carried) + len(stacks) == len(self.node.outputs) else None


def _only_element(tensor: SymbolicTensor) -> int | None:
    return int(tensor.array.item()) if tensor.array is not None and tensor.dims in ((), (1,)) else None
