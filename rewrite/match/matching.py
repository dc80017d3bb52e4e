"""Matching a pattern against a value, from the value back through its producers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from infer.dims import Cond, Dim, eq
from infer.dims.forms import with_premise

from ..ir.graph import Graph, Node, Value
from .patterns import Call, NoneOf, OneOf, Pattern, input_orders

Captures: TypeAlias = dict[object, Value]
"""The matched values, by name and by pattern."""


class Match:
    """What a rule is given. `m["x"]` and `m[pattern]` are captured values."""

    __slots__ = ("_captures", "context", "outputs", "root")

    def __init__(self, root: Node, outputs: Sequence[Value], captures: Captures, context: Any = None) -> None:
        self.root = root
        """The node that the rule's first pattern matched."""
        self.outputs = outputs
        """The value of each of the rule's patterns."""
        self.context = context
        """The caller's own object."""
        self._captures = captures

    def __repr__(self) -> str:
        named = ", ".join(f"{key}='{value.name}'" for key, value in self._captures.items() if isinstance(key, str))
        return f"<Match at {self.root}: {named}>" if named else f"<Match at {self.root}>"

    def __getitem__(self, key: str | Pattern) -> Value:
        if key not in self._captures:
            raise KeyError(f"the match captured no {key!r}")
        return self._captures[key]

    def __contains__(self, key: str | Pattern) -> bool:
        return key in self._captures

    def get(self, key: str | Pattern) -> Value | None:
        return self._captures.get(key)

    def node(self, key: str | Pattern) -> Node:
        """The producer of a capture."""
        node = self[key].node
        if node is None:
            raise KeyError(f"no node makes {key!r}")
        return node

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def nodes(self) -> list[Node]:
        """The nodes that the pattern's operators matched."""
        found = (value.node for key, value in self._captures.items() if isinstance(key, Call))
        return [node for node in dict.fromkeys(found) if node is not None]

    @property
    def graph(self) -> Graph:
        return self.root.graph

    @property
    def opset(self) -> int:
        return self.root.graph.model.opset

    @property
    def target(self) -> str | None:
        """The runtime that the user has named, such as `onnxruntime`."""
        return self.root.graph.model.limits.target

    def knows(self, *conditions: Cond) -> bool:
        """Whether the solver proves all of these for every run that gets here. False means "not proved"."""
        store = self.root.graph.store
        premise, meant = with_premise(*conditions)
        return all(condition is True or store.implies(condition) for condition in (premise, *meant))

    def same_dims(self, left: Sequence[Dim] | None, right: Sequence[Dim] | None) -> bool:
        """Whether two shapes are known, and proved equal."""
        if left is None or right is None or len(left) != len(right):
            return False
        return all(a == b or self.knows(eq(a, b)) for a, b in zip(left, right))


class Mismatch(NamedTuple):
    """A part of a pattern that does not fit, and why."""

    pattern: Pattern
    value: Value | None
    """None if there is nothing to try it on."""
    reason: str
    progress: int = 0
    """How many captures were made before it."""

    def __str__(self) -> str:
        if self.value is None:
            return f"{self.pattern} has no match: {self.reason}"
        return f"{self.pattern} does not match {self.value.name!r}: {self.reason}"

    def __repr__(self) -> str:
        return f"<Mismatch: {self}>"


class Descent:
    """Tries every reading of a pattern: each option of a `OneOf`, and both orders of a commutative operator."""

    def __init__(self, graph: Graph, explain: bool = False) -> None:
        self.graph, self._explain = graph, explain
        self.failure: Mismatch | None = None
        """If it is to `explain`: the mismatch of the reading that came nearest to a match."""

    def readings(self, pattern: Pattern, value: Value, captures: Captures) -> Iterator[Captures]:
        bound = captures.get(pattern.key)
        if bound is not None and bound is not value:
            return self.fail(pattern, value, f"it already stands for '{bound.name}'", captures)
        if pattern in captures:
            return iter((captures,))
        if reason := pattern.objection(value):
            return self.fail(pattern, value, reason, captures)
        captures = {**captures, pattern: value, pattern.key: value}
        if isinstance(pattern, Call):
            return self._call(pattern, value, captures)
        if isinstance(pattern, OneOf):
            return (found for option in pattern.options for found in self.readings(option, value, captures))
        if isinstance(pattern, NoneOf) and (matching := self.first_matching(pattern.excluded, value, captures)):
            return self.fail(pattern, value, f"it matches {matching}", captures)
        return iter((captures,))

    def first_matching(self, patterns: Sequence[Pattern], value: Value, captures: Captures) -> Pattern | None:
        """Why the others fail is not noted."""
        quiet = Descent(self.graph)
        for pattern in patterns:
            if next(quiet.readings(pattern, value, captures), None) is not None:
                return pattern
        return None

    def _call(self, pattern: Call, value: Value, captures: Captures) -> Iterator[Captures]:
        node = value.node
        assert node is not None
        if node.graph is not self.graph:
            self.fail(pattern, value, "it is made outside this subgraph", captures)
            return
        starts = self.readings(pattern.prim, node.output, captures) if pattern.prim else [captures]
        orders = input_orders(node) if pattern.inputs else ([],)
        for start in starts:
            for inputs in orders:
                yield from self._inputs(pattern, inputs, 0, start)

    def _inputs(self, call: Call, values: Sequence[Value | None], at: int, captures: Captures) -> Iterator[Captures]:
        if at == len(call.inputs):
            yield captures
            return
        part, value = call.inputs[at], values[at] if at < len(values) else None
        if part is not None and value is not None:
            for found in self.readings(part, value, captures):
                yield from self._inputs(call, values, at + 1, found)
        elif value is None and (part is None or part.optional):
            yield from self._inputs(call, values, at + 1, captures)
        else:
            self.fail(call, captures[call], f"input {at} is {'there' if value else 'left out'}", captures)

    def fail(self, pattern: Pattern, value: Value | None, reason: str, captures: Captures) -> Iterator[Captures]:
        if self._explain and (self.failure is None or len(captures) > self.failure.progress):
            self.failure = Mismatch(pattern, value, reason, len(captures))
        return iter(())
