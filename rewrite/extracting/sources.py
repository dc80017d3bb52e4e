"""Inferring the facts that a part is declared by."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from onnx import ModelProto, ValueInfoProto

from infer import UsageError
from infer.explain import explained
from infer.facts import InferenceFact
from infer.graph import write_type
from infer.solving import Solution, Statement, Trust, Unsolvable, solve

from .building import build_model
from .ends import is_stored
from .regions import CutRegion, back_from


class SourceFacts:
    """A model that cannot run may still have a part that can, so a conflict in the whole is put off."""

    def __init__(self, model: ModelProto, statements: Sequence[Statement], trust: Trust, folder: Path | None) -> None:
        self._statements, self.has_conflict = statements, False
        with explained():
            try:
                self.whole = solve(model, statements, trust, folder)
            except Unsolvable as clash:
                self.whole, self.has_conflict = clash.solution, True
                if trust != "inputs" or not self.whole.scope.sites or self._uses_made_up_name():
                    raise

    def up_to(self, region: CutRegion) -> Solution:
        """The nodes behind a part must not restrict it, so they count only where the others leave too much open."""
        whole, ends = self.whole, [*region.inputs, *region.outputs]
        if whole.trust != "inputs" or self._uses_made_up_name():
            return whole
        # A constant is made an input in order to feed other values.
        freed = {name for name in region.inputs if is_stored(whole.scope[name]) and whole.scope[name].dtype}
        needed = back_from(whole.scope, ends, freed)
        if len(needed.sites) == len(whole.scope.sites) and not freed and not self.has_conflict:
            return whole
        try:
            with explained():
                front = solve(self._model_of(needed, freed), self._statements, folder=whole.folder)
        except UsageError:
            # A statement speaks of a later tensor.
            if self.has_conflict:
                raise
            return whole
        knows_less = any(_knowledge(front, name) < _knowledge(whole, name) for name in ends)
        return whole if knows_less and not self.has_conflict else front

    def _uses_made_up_name(self) -> bool:
        """In a model with fewer nodes, `nonzero_1` may be another size."""
        names = self.whole.names
        words = {word for statement in self._statements for word in re.findall(r"\w+", statement.text)}
        return any(names.declared(word) is None and names.lookup(word) is not None for word in words)

    def _model_of(self, region: CutRegion, freed: Collection[str]) -> ModelProto:
        """It has all the inputs and declarations, since statements may name any."""
        graph, scope = self.whole.model.graph, self.whole.scope
        inputs = {value.name: value for value in graph.input}
        for name in sorted(freed):
            inputs.setdefault(name, ValueInfoProto(name=name, type=write_type(scope[name].fact, str)))
        declared = {value.name: value for value in graph.output}
        outputs = [declared.get(name, ValueInfoProto(name=name)) for name in dict.fromkeys(region.outputs)]
        region = replace(region, inputs=list(inputs))
        model = build_model(self.whole.model, region, inputs.values(), outputs, freed, weights=False)
        model.graph.value_info.extend([*graph.value_info, *graph.output])
        return model


def _knowledge(solution: Solution, name: str) -> int:
    """How many of a tensor's type and rank are known."""
    fact = solution.scope[name].fact
    while not isinstance(fact, InferenceFact):
        fact = fact.element
    return (fact.dtype is not None) + (fact.rank is not None)
