"""The Scan of opset 8, which has a batch axis that later ones lack.

It is put as two Loops while the model still has that opset, so that the copy of its body is converted with the rest.
"""

from __future__ import annotations

from collections.abc import Sequence

from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper

from ..errors import Skipped
from ..ir.protos import written
from ..match.matching import Match
from ..match.patterns import Prim
from ..patch.builder import Builder
from ..patch.definition import Replacement, Rule

BATCHED_SCAN_OPSET = 8


def scan_as_loops(m: Match, new: Builder) -> Replacement:
    """The outer Loop takes the samples one by one, and the inner one the steps of a sample."""
    scan, claim = m.root, m.graph.model.claim
    if scan.input(0) is not None:
        raise Skipped("it has sequence_lens, which no later Scan has")
    count = scan.attr("num_scan_inputs")
    (proto,) = written([scan])
    step = next(attribute.g for attribute in proto.attribute if attribute.name == "body")
    sample, trip, back, samples, steps, last = map(claim, ("sample", "trip", "back", "samples", "steps", "last"))
    own = [claim(f"{value.name} of a sample") for value in scan.operands]
    states, sequences = own[:-count], own[-count:]
    items = [declared.name for declared in step.input[len(states) :]]
    reading = [helper.make_node("Sub", [last, trip], [back])]
    for sequence, item, is_reversed in zip(sequences, items, scan.attr("directions") or [0] * count):
        reading.append(helper.make_node("Gather", [sequence, back if is_reversed else trip], [item]))
    inner = _loop_body(trip, step.input[: len(states)], [*reading, *step.node], step.output)
    results = [ValueInfoProto(name=claim("result of a sample")) for _ in scan.outputs]
    picking = [helper.make_node("Gather", [value.name, sample], [name]) for value, name in zip(scan.operands, own)]
    outer = _loop_body(sample, [], [*picking, _loop(steps, states, results, inner)], results)
    stacked = [ValueInfoProto(name=claim("results")) for _ in scan.outputs]
    batch, length = (new.Gather(new.Shape(scan.operands[-1]), axis) for axis in (0, 1))
    values = {value.name: value for value in scan.reads()} | {samples: batch, steps: length, last: new.Sub(length, 1)}
    return new.expand(GraphProto(node=[_loop(samples, [], stacked, outer)], output=stacked), values)


def _loop(trips: str, states: list[str], results: list[ValueInfoProto], body: GraphProto) -> NodeProto:
    """A Loop of this opset must carry a value, so it carries its own count."""
    outputs = [f"{trips} carried", *[result.name for result in results]]
    return helper.make_node("Loop", [trips, "", trips, *states], outputs, body=body)


def _loop_body(
    counter: str, states: Sequence[ValueInfoProto], nodes: list[NodeProto], results: Sequence[ValueInfoProto]
) -> GraphProto:
    types = {"condition": TensorProto.BOOL, "count": TensorProto.INT64}
    given, returned = (
        [helper.make_tensor_value_info(f"{counter} {name} {way}", dtype, []) for name, dtype in types.items()]
        for way in ("in", "out")
    )
    copies = [helper.make_node("Identity", [one.name], [other.name]) for one, other in zip(given, returned)]
    inputs = [helper.make_tensor_value_info(counter, TensorProto.INT64, []), *given, *states]
    return helper.make_graph([*nodes, *copies], f"each {counter}", inputs, [*returned, *results])


SCAN_AS_LOOPS = Rule("convert_scan", (Prim("Scan"),), scan_as_loops, group="opsets", shared=True, required=True)
