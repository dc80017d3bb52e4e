"""The strategy of a proof: which tensors to compare, in which ways, and when to give up."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from infer.constraints import Assumed, Store
from infer.dims import Cond

from ...replay import Hint
from ..algebra.space import Space
from ..algebra.terms import Term
from ..kernel import Attempt, Obstacle, OpaqueNode, shape_difference
from ..semantics import MAX_EFFORT, Mode, SymbolicTensor, TensorFacts
from . import cases
from .assumptions import is_worth_assuming
from .regions import MAX_REGION, ancestors, region

MAX_CANDIDATES = 4
"""The most earlier tensors or nodes that one is compared with."""

MAX_MISMATCHES = 24
"""Once so many tensors have failed to match, the proof is unlikely to succeed, and no more are compared."""

MAX_WASTED_EFFORT = 30_000
"""After failed attempts of so much effort, only the first and smallest region of a comparison is tried."""

MIN_EFFORT = 1_500
MAX_FAILED_QUESTIONS = 12
"""The most questions of one proof that z3 may leave unproved."""

_DEPTHS = (0, 1, 3, MAX_REGION)

Labels: TypeAlias = Callable[[bool, str], Iterable[Hashable]]
"""Given whether a tensor is new, and its name, gives labels that it shares with the tensors that it may equal."""


def no_labels(new: bool, name: str) -> Iterable[Hashable]:
    return ()


def _by_name(new: bool, name: str) -> Iterable[Hashable]:
    return (name,)


@dataclass
class Spending:
    """What all the comparisons of one proof have cost, and where they suggest looking for a counterexample."""

    wasted_effort: int = 0
    failed_questions: set[Hashable] = field(default_factory=set)
    hints: list[Hint] = field(default_factory=list)


class Search:
    """Implements the kernel's `Strategy` for one graph of a proof."""

    def __init__(self, labels: Labels = no_labels, outer: Search | None = None) -> None:
        self._labels = labels
        self.spending: Spending = outer.spending if outer else Spending()
        self._labelled: ChainMap[Hashable, list[SymbolicTensor]] = outer._labelled.new_child() if outer else ChainMap()
        self._mismatches: dict[SymbolicTensor, Obstacle] = {}
        self._first_new_serial: int | None = None

    def for_body(self) -> Search:
        return Search(_by_name, self)

    def note_tensor(self, name: str, tensor: SymbolicTensor, new: bool) -> None:
        for label in self._labels(new, name):
            earlier = self._labelled.get(label, [])
            if tensor not in earlier:
                self._labelled[label] = [*earlier, tensor]

    def note_new_side(self) -> None:
        if self._first_new_serial is None:
            self._first_new_serial = SymbolicTensor("", TensorFacts()).serial

    def _is_old(self, tensor: SymbolicTensor) -> bool:
        return self._first_new_serial is not None and tensor.serial < self._first_new_serial

    def _labelled_like(self, name: str, new: bool) -> list[SymbolicTensor]:
        found = [tensor for label in self._labels(new, name) for tensor in self._labelled.get(label, ())]
        return list(dict.fromkeys(found))

    def suspects(
        self, space: Space, name: str, tensor: SymbolicTensor, new: bool
    ) -> Iterable[tuple[SymbolicTensor, bool]]:
        """Merging two tensors of one side must not weaken the proof, so that has to be exact."""
        labelled = self._labelled_like(name, new)
        if len(self._mismatches) >= MAX_MISMATCHES or tensor in labelled:
            return []
        alike = [other for other in labelled if not shape_difference(space, other, tensor)]
        return [(other, not (new and self._is_old(other))) for other in alike[:MAX_CANDIDATES]]

    def note_comparison(self, name: str, old: SymbolicTensor, new: SymbolicTensor, problem: str | None) -> None:
        if problem is None:
            self._mismatches.pop(new, None)
        elif self._is_old(old) and new not in self._mismatches:
            self._mismatches[new] = self._obstacle(name, old, new, problem)

    def counterparts(self, node: OpaqueNode, candidates: Sequence[OpaqueNode]) -> Iterable[int]:
        suspects = {tensor for name in node.node.outputs for tensor in self._labelled_like(name, node.side.new)}

        def distance(position: int) -> tuple[bool, int, int]:
            old = candidates[position]
            other_operands = sum(a is not b for a, b in zip(old.operands, node.operands))
            return suspects.isdisjoint(old.results), other_operands, old.results[0].serial

        count = 1 if len(self._mismatches) >= MAX_MISMATCHES else MAX_CANDIDATES
        return sorted(range(len(candidates)), key=distance)[:count]

    def attempts(self, left: SymbolicTensor, right: SymbolicTensor, only_exact: bool) -> Iterator[Attempt]:
        """From the cheapest and strongest proof to the dearest and weakest."""
        nearest = region(left, right)
        yield self._attempt(nearest, Mode.EXACT, thorough=False)
        if only_exact:
            return
        regions = list(dict.fromkeys(region(left, right, depth) for depth in _DEPTHS))
        for mode, thorough in ((Mode.REAL, False), (Mode.REAL, True), (Mode.UNROLLED, True)):
            affordable = regions[:2] if mode is Mode.UNROLLED else regions
            for opened in affordable:
                is_first = opened == nearest and not thorough
                if is_first or self.spending.wasted_effort <= MAX_WASTED_EFFORT:
                    yield self._attempt(opened, mode, thorough)

    def _attempt(self, opened: frozenset[SymbolicTensor], mode: Mode, thorough: bool) -> Attempt:
        return Attempt(opened, mode, thorough, max(MAX_EFFORT - self.spending.wasted_effort // 2, MIN_EFFORT))

    def note_failure(self, attempt: Attempt, effort: int) -> None:
        if attempt.mode is not Mode.EXACT:
            self.spending.wasted_effort += effort

    def split_by_form(self, space: Space, difference: Term) -> Cond | None:
        return cases.open_condition(space, difference)

    def split_by_value(self, space: Space, attempt: Attempt, difference: Term) -> Cond | None:
        if attempt.mode is not Mode.UNROLLED:
            return None
        on_short_axis = cases.least_index(space)
        return cases.place_in_constant(space, difference) if on_short_axis is None else on_short_axis

    def may_ask_z3(self, question: Hashable) -> bool:
        failed = self.spending.failed_questions
        return question not in failed and len(failed) < MAX_FAILED_QUESTIONS

    def note_failed_question(self, question: Hashable) -> None:
        self.spending.failed_questions.add(question)

    def may_assume(self, store: Store, condition: Cond, kind: Assumed) -> bool:
        return is_worth_assuming(store, condition, kind)

    def note_hint(self, conditions: Sequence[Cond], values: Sequence[float] = ()) -> None:
        self.spending.hints.append(Hint(tuple(conditions), tuple(values)))

    def explain(self, name: str, old: SymbolicTensor, new: SymbolicTensor, problem: str) -> Obstacle:
        """The earliest tensor on the way that failed to match is the likeliest cause."""
        behind = ancestors(new)
        earlier = (obstacle for tensor, obstacle in self._mismatches.items() if tensor in behind)
        return next(earlier, None) or self._obstacle(name, old, new, problem)

    def _obstacle(self, name: str, old: SymbolicTensor, new: SymbolicTensor, problem: str) -> Obstacle:
        own = [tensor for tensor in region(old, new) if not self._is_old(tensor) and tensor is not new]
        own.sort(key=lambda tensor: tensor.serial)
        return Obstacle(f"'{name}': {problem}", (*[tensor.name for tensor in own], name))
