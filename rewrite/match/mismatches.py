"""Saying everything that keeps patterns from matching. The matcher itself stops at the first obstacle."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ..ir.graph import Graph, Node, Value
from .matching import Captures, Descent, Mismatch
from .patterns import Call, NoneOf, OneOf, Pattern, input_orders


class _Overlay(NamedTuple):
    """A way to lay patterns over a graph, whether they fit or not."""

    captures: Captures
    mismatches: tuple[Mismatch, ...] = ()
    fitting: int = 0
    """How many of its operators and constants are the right ones."""

    def with_mismatch(self, pattern: Pattern, value: Value | None, *reasons: str) -> _Overlay:
        return self._replace(mismatches=(*self.mismatches, *(Mismatch(pattern, value, why) for why in reasons)))


def _nearest(readings: Iterable[_Overlay]) -> _Overlay:
    """The first of those with the most that is right, and then the least that is wrong."""
    return min(readings, key=lambda reading: (-reading.fitting, len(reading.mismatches)))


def list_mismatches(outputs: Sequence[Pattern], anchor: Node, forced: Mapping[object, Value]) -> list[Mismatch]:
    """Those of the reading that comes nearest to a match. `forced` holds the values that the caller has picked."""
    graph, first, waiting = anchor.graph, outputs[0], list(outputs[1:])
    start = _Overlay(dict(forced))
    reading = _nearest(_read(first, value, graph, start) for value in anchor.outputs)
    while waiting:
        connected = [pattern for pattern in waiting if _shared_values(pattern, reading.captures)]
        pattern = (connected or waiting)[0]
        waiting.remove(pattern)
        taken = {reading.captures.get(other.key) for other in outputs if other is not pattern}
        if options := [value for value in _nearby(pattern, reading.captures, graph) if value not in taken]:
            reading = _nearest([_read(pattern, value, graph, reading) for value in options])
        elif connected:
            shared = _shared_values(pattern, reading.captures)[0]
            reading = reading.with_mismatch(pattern, None, f"no other node reads '{shared.name}'")
        else:
            reading = reading.with_mismatch(pattern, None, "nothing connects it to the first pattern")
    return list(reading.mismatches)


def _shared_values(pattern: Pattern, captures: Captures) -> list[Value]:
    return [captures[part.key] for part in pattern.walk() if part.key in captures]


def _depth(pattern: Pattern) -> int:
    return isinstance(pattern, Call) + max(map(_depth, pattern.parts), default=0)


def _nearby(pattern: Pattern, captures: Captures, graph: Graph) -> list[Value]:
    """The values that a further output could be: those a few nodes after what it shares with the others."""
    if pattern.key in captures:
        return [captures[pattern.key]]
    found: dict[Value, None] = {}
    latest = _shared_values(pattern, captures)
    for _ in range(_depth(pattern)):
        readers = [user for value in latest for user in value.users if user.graph is graph]
        latest = [value for user in dict.fromkeys(readers) for value in user.outputs if value not in found]
        found.update(dict.fromkeys(latest))
    return list(found)


def _read(pattern: Pattern, value: Value, graph: Graph, reading: _Overlay) -> _Overlay:
    """Lays a pattern over a value, and goes on past whatever does not fit."""
    bound = reading.captures.get(pattern.key)
    if bound is not None and bound is not value:
        return reading.with_mismatch(pattern, value, f"it already stands for '{bound.name}'")
    if ("read", pattern) in reading.captures:
        return reading
    # A value that was forced is captured before its pattern has been looked at, hence the mark.
    captures = {**reading.captures, pattern: value, pattern.key: value, ("read", pattern): value}
    reading = _Overlay(captures, reading.mismatches, reading.fitting + _is_right_kind(pattern, value))
    if isinstance(pattern, Call):
        return _read_call(pattern, value, graph, reading)
    if isinstance(pattern, OneOf) and pattern.options:
        options = [_read(option, value, graph, reading) for option in pattern.options]
        return _nearest([option for option in options if option.mismatches == reading.mismatches] or options)
    if isinstance(pattern, NoneOf):
        matching = Descent(graph).first_matching(pattern.excluded, value, captures)
        return reading if matching is None else reading.with_mismatch(pattern, value, f"it matches {matching}")
    reason = pattern.objection(value)
    return reading if reason is None else reading.with_mismatch(pattern, value, reason)


def _is_right_kind(pattern: Pattern, value: Value) -> bool:
    if isinstance(pattern, Call):
        return value.node is not None and (not pattern.ops or value.node.is_one_of(pattern.ops))
    return value.is_constant and not pattern.parts and pattern.objection(value) is None


def _read_call(call: Call, value: Value, graph: Graph, reading: _Overlay) -> _Overlay:
    reading, node = reading.with_mismatch(call, value, *call.objections(value)), value.node
    if node is None:
        return reading
    if node.graph is not graph:
        return reading.with_mismatch(call, value, "it is made outside this subgraph")
    if call.prim and _is_right_kind(call, value):
        reading = _read(call.prim, node.output, graph, reading)
    return _nearest(_read_inputs(call, value, inputs, graph, reading) for inputs in input_orders(node))


def _read_inputs(call: Call, made: Value, inputs: list[Value | None], graph: Graph, reading: _Overlay) -> _Overlay:
    for index, (part, value) in enumerate(zip_longest(call.inputs, inputs[: len(call.inputs)])):
        if part is not None and value is not None:
            reading = _read(part, value, graph, reading)
        elif value is not None:
            reading = reading.with_mismatch(call, made, f"input {index} is there")
        elif part is not None and not part.optional:
            reading = reading.with_mismatch(call, made, f"input {index} is left out")
    return reading
