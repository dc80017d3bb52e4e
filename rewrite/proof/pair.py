"""Two models, and the inputs on which they are to be compared."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from onnx import ModelProto

from infer import UsageError
from infer.dims import Cond
from infer.solving import Solution, Statement, Trust, solve

from ..contract import recorded_contract
from ..replay import without_claims


class ModelPair:
    """Raises UsageError if the second cannot stand in for the first, and Contradiction if the first cannot run."""

    def __init__(
        self,
        before: ModelProto,
        after: ModelProto,
        statements: Sequence[Statement],
        folders: Sequence[Path | None],
        trust: Trust = "inputs",
        is_rewrite: bool = False,
    ) -> None:
        self.is_rewrite = is_rewrite
        """The second was made from the first, so that a node which has kept its outputs' names is the same node."""
        _check_interfaces(before, after)
        self.before = without_claims(before) if trust == "inputs" else before
        self.after, self.folders = without_claims(after), folders
        self._statements, self._trust = list(statements), trust
        self.solution = self.solved(exact=False)
        """That of the first model."""
        if contract := [text for text in recorded_contract(after).assumes if self._condition(text) is not None]:
            self._statements += [Statement("assume", "", text) for text in contract]
            self.solution = self.solved(exact=False)
        self.texts = tuple(_text(statement) for statement in self._statements if statement.kind != "input")
        """What the user and the second model's contract state."""
        self.conditions = [condition for text in self.texts if (condition := self._condition(text)) is not None]
        """Those of the texts that are about the sizes of the inputs."""

    def solved(self, exact: bool) -> Solution:
        return solve(self.before, list(self._statements), self._trust, self.folders[0], exact=exact)

    def _condition(self, text: str) -> Cond | None:
        with suppress(UsageError):
            condition = self.solution.parse_condition(text)
            return condition if self.solution.store.symbols.of_inputs(condition) else None
        return None


def _text(statement: Statement) -> str:
    return statement.content if statement.kind == "assume" else f"{statement.subject} == {statement.content}"


def _free_inputs(model: ModelProto) -> set[str]:
    return {value.name for value in model.graph.input} - {tensor.name for tensor in model.graph.initializer}


def _check_interfaces(before: ModelProto, after: ModelProto) -> None:
    if extra := _free_inputs(after) - _free_inputs(before):
        raise UsageError(f"the second model needs an input that the first does not: '{min(extra)}'")
    if lost := {value.name for value in before.graph.output} - {value.name for value in after.graph.output}:
        raise UsageError(f"the second model lacks the output '{min(lost)}' of the first")
