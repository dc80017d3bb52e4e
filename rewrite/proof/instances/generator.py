"""The instances of one rule, in an order that depends on the rule alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from onnx import ModelProto, parser

from infer.graph import attribute_value, to_array

from ...errors import RuleError
from ...patch.definition import Rule
from .choices import Chooser
from .draft import InvalidDraft, ModelDraft
from .growing import grow, patterns_of
from .varying import vary

_BOUNDARIES = (-1000, -1, 0, 1, 1000)
"""Numbers that are one of these, or lie between the same two, count as alike."""


class InstanceGenerator:
    """Varies the instances that the caller reports on, so that they gather where the rule applies and at its edge.

    A trait is a feature of an instance, such as an operator, the rank of an input or the sign of an attribute.
    A trait is drawn first and then an instance that has it, so a rare trait gets as much attention as a common one.
    A trait with which the rule has not fired yet may mark a side condition, or the lack of one.
    """

    def __init__(self, rule: Rule) -> None:
        self.rule, self._chooser = rule, Chooser(rule)
        try:
            self._examples = [ModelDraft(example).model for example in rule.example_models()]
        except (parser.ParseError, ValueError) as error:
            raise RuleError(f"an example of rule {rule.name} is not ONNX text: {_parser_message(error)}") from error
        self._outlines = [patterns_of(example) for example in self._examples]
        self._fired: dict[Hashable, list[ModelProto]] = defaultdict(list)
        self._not_fired: dict[Hashable, list[ModelProto]] = defaultdict(list)

    def is_example(self, instance: ModelProto) -> bool:
        return any(instance is example for example in self._examples)

    def report(self, instance: ModelProto, fired: bool) -> None:
        for trait in _traits(instance):
            if fired:
                self._fired[trait].append(instance)
                self._not_fired.pop(trait, None)
            elif trait not in self._fired:
                self._not_fired[trait].append(instance)

    def instances(self, draws: int) -> Iterator[ModelProto]:
        """The rule's examples, then the distinct and valid models among so many draws."""
        yield from self._examples
        seen = {example.SerializeToString() for example in self._examples}
        for _ in range(draws):
            try:
                model = self._draw().finished()
            except InvalidDraft:
                continue
            if (content := model.SerializeToString()) not in seen:
                seen.add(content)
                yield model

    def _draw(self) -> ModelDraft:
        chooser = self._chooser
        if self._fired and chooser.chance(0.6):
            if self._examples and chooser.chance(0.25):
                return vary(chooser.choice(self._examples), chooser)
            pool = self._not_fired if self._not_fired and chooser.chance(0.2) else self._fired
            return vary(chooser.choice(chooser.choice(list(pool.values()))), chooser)
        patterns = chooser.choice(self._outlines) if self._outlines and chooser.chance(0.4) else self.rule.patterns
        return grow(patterns, chooser, self.rule.since)


def _traits(model: ModelProto) -> Iterator[Hashable]:
    graph = model.graph
    operands: dict[str, list[Hashable]] = {}
    for value in graph.input:
        tensor = value.type.tensor_type
        operands[value.name] = [("type", tensor.elem_type), ("rank", len(tensor.shape.dim))]
    for stored in graph.initializer:
        operands[stored.name] = [
            tuple(dim == 1 for dim in stored.dims[-3:]),
            _value_class(to_array(stored)),
        ]
    for node in graph.node:
        yield node.op_type
        yield from ((node.op_type, item.name, _value_class(attribute_value(item))) for item in node.attribute)
        yield from ((node.op_type, at, trait) for at, name in enumerate(node.input) for trait in operands.get(name, ()))


def _value_class(value: Any) -> Hashable:
    """Equal for values whose numbers lie in the same places among the boundaries."""
    if isinstance(value, str):
        return value
    numbers = np.ravel(value) if isinstance(value, int | float | list | np.ndarray) else np.array([])
    if numbers.dtype.kind not in "fiub":
        return None
    places = np.searchsorted(_BOUNDARIES, numbers, "left") + np.searchsorted(_BOUNDARIES, numbers, "right")
    return frozenset(places.tolist())


def _parser_message(error: Exception) -> str:
    detail = error.args[0]
    return " ".join((detail.decode(errors="replace") if isinstance(detail, bytes) else str(detail)).split())
