"""Two models, and the inputs on which they are to be compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from onnx import ModelProto

from infer import FactoidError, UsageError
from infer.constraints import Contradiction
from infer.dims import any_of, eq
from infer.explain import explained
from infer.solving import (
    Solution,
    Statement,
    Trust,
    check_all_shadowing,
    collect,
    recorded_contract,
    remove_contract,
    solve,
)

from ..replay import ORDINARY_MASKS, Restrictions, free_inputs, without_claims

SECOND_CONTRACT = "the second model's contract"


class ModelPair:
    """The first model under the statements and under the contracts of both.

    Raises UsageError if the second cannot stand in for the first, ConflictError if a statement breaks a contract, and
    Contradiction if the first cannot run for another reason.
    """

    def __init__(
        self,
        before: ModelProto,
        after: ModelProto,
        statements: Sequence[Statement],
        folders: Sequence[Path | None],
        trust: Trust = "inputs",
        renamed: Mapping[str, str] | None = None,
    ) -> None:
        self._given = statements
        statements = [entry for entry in statements if not _is_about_masks(entry)]
        self.has_ordinary_masks = len(statements) < len(self._given)
        self.renamed = renamed or {}
        """For the outputs of the second model's random nodes, the names that they have in the first."""
        _check_interfaces(before, after)
        check_all_shadowing(after)
        contract = recorded_contract(after)
        self._trust = contract.trust if trust == "inputs" else trust
        self.shipped = before, after
        """Both with all that they declare."""
        self.before = without_claims(before) if self._trust == "inputs" else before
        self.after, self.folders = without_claims(after), folders
        # What the first model requires is for the prover to find out, and not for a file to tell.
        taken = [entry for entry in contract.statements(before, statements, SECOND_CONTRACT) if entry.kind != "require"]
        self._statements = [*statements, *taken]
        self.solution = self._solved_or_explained()
        """That of the first model."""
        self.restrictions = Restrictions(self.solution, self.has_ordinary_masks)
        self.conditions = self.restrictions.on_sizes()
        """What is stated of the sizes of the inputs."""
        given = [entry for entry in self.solution.statements if not entry.implied]
        trusted = [f"trust={self._trust}"] * (self._trust != "inputs")
        masks = [ORDINARY_MASKS] * self.has_ordinary_masks
        self.texts = tuple(dict.fromkeys([*[entry.text for entry in given], *trusted, *masks]))
        """All that is given."""
        by_user = {entry.text for entry in given if entry.by_user} | {f"trust={trust}", *masks}
        self.from_contract = tuple(text for text in self.texts if text not in by_user)

    def assuming(self, conditions: Sequence[str]) -> ModelPair | None:
        """None if the first model cannot meet them."""
        with suppress(Contradiction, FactoidError):
            return ModelPair(*self.shipped, [*self._given, *collect(None, None, None, conditions)], self.folders)
        return None

    def solved(self, exact: bool) -> Solution:
        return solve(self.before, self._statements, self._trust, self.folders[0], exact=exact)

    def inner_values_from_contract(self) -> list[Statement]:
        """The facts that only a contract states of tensors which are no inputs and have a stated value."""
        inner = self.solution.stated_values.keys() - {tensor.name for tensor in self.solution.inputs}
        facts = [entry for entry in self.solution.statements if entry.kind == "fact" and entry.subject in inner]
        return [entry for entry in facts if entry.text in self.from_contract]

    def contract_leaves_outputs_empty(self) -> bool:
        """Whether the second model's contract is why no output of the first has an element to compare."""
        if not self.from_contract or not _gives_nothing(self.solution):
            return False
        try:
            own = [entry for entry in self._statements if entry.contract != SECOND_CONTRACT]
            return not _gives_nothing(solve(self.before, own, folder=self.folders[0]))
        except (Contradiction, UsageError):
            return True

    def _solved_or_explained(self) -> Solution:
        try:
            return self.solved(exact=False)
        except Contradiction:
            if self._statements_break_contract():
                with explained():
                    raise
            raise

    def _statements_break_contract(self) -> bool:
        """Whether the first model can meet the contracts alone, and the user's statements alone."""
        bare = ModelProto()
        bare.CopyFrom(self.before)
        remove_contract(bare)
        try:
            solve(bare, [entry for entry in self._statements if not entry.contract], folder=self.folders[0])
            solve(self.before, [entry for entry in self._statements if not entry.by_user], folder=self.folders[0])
        except Contradiction:
            return False
        except UsageError:
            # A statement uses a name that only a contract has.
            return True
        return True


def _is_about_masks(statement: Statement) -> bool:
    return statement.kind == "assume" and statement.text.lower().split() == ORDINARY_MASKS.split()


def _gives_nothing(solution: Solution) -> bool:
    shapes = [solution.scope.tensors[value.name].current().dims for value in solution.model.graph.output]
    return all(solution.store.implies(any_of(*[eq(dim, 0) for dim in dims or ()])) for dims in shapes)


def _check_interfaces(before: ModelProto, after: ModelProto) -> None:
    if extra := set(free_inputs(after)) - set(free_inputs(before)):
        raise UsageError(f"the second model needs an input that the first does not: '{min(extra)}'")
    if lost := {value.name for value in before.graph.output} - {value.name for value in after.graph.output}:
        raise UsageError(f"the second model lacks the output '{min(lost)}' of the first")
