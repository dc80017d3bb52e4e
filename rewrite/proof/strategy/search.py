"""The strategy of a proof: which tensors to compare, in which ways, and when to give up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from infer.constraints import Assumed, Store
from infer.dims import Cond

from ...replay import Hint
from ..algebra.space import Space
from ..algebra.terms import Term
from ..kernel import Attempt, Obstacle, OpaqueNode, Suspect, shape_difference
from ..semantics import MAX_EFFORT, Mode, SymbolicTensor, TensorFacts
from . import cases
from .assumptions import is_worth_assuming
from .explaining import contrast
from .regions import MAX_REGION, UP_TO_SUMS, ancestors, region, with_masks
from .suspects import CHOOSING, Labels, Layouts, Lookalikes, no_labels, no_layouts, passed_through

MAX_CANDIDATES = 4
"""The most earlier tensors or nodes that one is compared with."""

MAX_MISMATCHES = 24
"""Once so many tensors have failed to match, the proof is unlikely to succeed, and no more are compared."""

MAX_WASTED_EFFORT = 30_000
"""After failed attempts of so much effort, only the first and smallest region of a comparison is tried."""

MAX_GUESSED_EFFORT = 100_000
"""After failed guesses of so much effort, no more are made."""

MIN_EFFORT = 1_500
MASKED_SHARE = 5
"""A masked softmax is read for the rows with and without keys, for the cache and the new keys, and in several cases."""

MAX_FAILED_QUESTIONS = 12
"""The most questions of one proof that z3 may leave unproved."""


class _Way(NamedTuple):
    mode: Mode
    depth: int = 0
    thorough: bool = False


_DEPTHS = (0, 1, 3, MAX_REGION)
_WAYS = (
    _Way(Mode.REAL),
    _Way(Mode.MASKED),
    *[_Way(Mode.REAL, depth, thorough) for thorough in (False, True) for depth in _DEPTHS],
    *[_Way(Mode.UNROLLED, depth, thorough=True) for depth in _DEPTHS[:3]],
)
_WAYS_FOR_ROTARY = (*_WAYS[:2], *[_Way(Mode.REAL, UP_TO_SUMS, thorough) for thorough in (False, True)], *_WAYS[2:])
"""Its kernel reads half of each table, which is right only for the way in which those are made."""

_ROTARY = "fused RotaryEmbedding"


def _by_name(new: bool, name: str) -> Iterable[Hashable]:
    return (name,)


@dataclass
class Spending:
    """What all the comparisons of one proof have cost, and where they suggest looking for a counterexample."""

    wasted_effort: int = 0
    guessed_effort: int = 0
    failed_questions: set[Hashable] = field(default_factory=set)
    hints: list[Hint] = field(default_factory=list)
    ways: dict[Hashable, _Way | None] = field(default_factory=dict)
    """The one that proved a region of each form, so that a proof which each layer needs is looked for once."""
    unfinished: set[str] = field(default_factory=set)
    """The operators whose result looked like an old tensor in a run, but only equalled it after a further node."""


class Search:
    """Implements the kernel's `Strategy` for one graph of a proof."""

    def __init__(self, labels: Labels = no_labels, layouts: Layouts = no_layouts, outer: Search | None = None) -> None:
        self.spending: Spending = outer.spending if outer else Spending()
        self._lookalikes: Lookalikes = Lookalikes(labels, layouts, outer._lookalikes if outer else None)
        self._may_guess: bool = outer._may_guess if outer else labels is not no_labels
        self._guessing_at: SymbolicTensor | None = None
        """The tensor that is being compared on a mere guess. That gets a short try, whose failure is no mismatch."""
        self._mismatches: dict[SymbolicTensor, Callable[[], Obstacle]] = {}
        self._wasted_on: Counter[SymbolicTensor] = Counter()
        self._compared: SymbolicTensor | None = None
        self._last_mode = Mode.EXACT
        self._first_new_serial: int | None = None

    def for_body(self) -> Search:
        return Search(_by_name, outer=self)

    def note_tensor(self, name: str, tensor: SymbolicTensor, new: bool) -> None:
        self._lookalikes.note(name, tensor, new)

    def note_new_side(self) -> None:
        if self._first_new_serial is None:
            self._first_new_serial = SymbolicTensor("", TensorFacts()).serial

    def _is_old(self, tensor: SymbolicTensor) -> bool:
        return self._first_new_serial is not None and tensor.serial < self._first_new_serial

    def suspects(self, space: Space, name: str, tensor: SymbolicTensor, new: bool) -> Iterator[Suspect]:
        """Merging two tensors of one side must not weaken the proof, so that has to be exact."""
        for operand in passed_through(space, tensor):
            self._guessing_at = tensor
            yield Suspect(operand, only_exact=True)
        labelled = self._lookalikes.by_label(name, new)
        if len(self._mismatches) >= MAX_MISMATCHES or tensor in labelled:
            return
        alike = [other for other in labelled if not shape_difference(space, other, tensor)]
        # Many tensors look alike if all their elements are the same, and a node that does nothing is the likeliest.
        alike.sort(key=lambda other: other not in tensor.inputs)
        for other in alike[:MAX_CANDIDATES]:
            if tensor.op_type in self.spending.unfinished:
                self._guessing_at = tensor
            yield Suspect(other, not (new and self._is_old(other)))
        if new and self._may_guess and not self._is_old(tensor) and not any(map(self._is_old, alike)):
            yield from islice(self._guesses(space, name, tensor), MAX_CANDIDATES)

    def _guesses(self, space: Space, name: str, tensor: SymbolicTensor) -> Iterator[Suspect]:
        rearranged = (Suspect(old, order=order) for old, order in islice(self._lookalikes.by_layout(name, tensor), 1))
        placed = (Suspect(old) for old in self._lookalikes.by_place(name, tensor))
        for suspect in chain(rearranged, placed):
            if self.spending.guessed_effort > MAX_GUESSED_EFFORT:
                return
            if suspect.order is not None or not shape_difference(space, suspect.tensor, tensor):
                # What a run shows of a rotary embedding is worth a full try, as attention may hide its later forms.
                is_worth_a_search = suspect.order is not None and tensor.op_type == _ROTARY
                self._guessing_at = None if is_worth_a_search else tensor
                yield suspect
                self._guessing_at = None

    def note_comparison(self, name: str, old: SymbolicTensor, new: SymbolicTensor, problem: str | None) -> None:
        if problem is None:
            self._mismatches.pop(new, None)
            if self._last_mode is Mode.MASKED:
                self._forgive(new.inputs)
        elif self._is_old(old) and new not in self._mismatches and new is not self._guessing_at:
            self._mismatches[new] = partial(self._obstacle, name, old, new, problem)
        self._guessing_at = None

    def _forgive(self, operands: Iterable[SymbolicTensor]) -> None:
        """A mismatch that the next node mends, as by zeroing the rows without keys, is no sign that the proof fails."""
        for operand in operands:
            if self._mismatches.pop(operand, None):
                self.spending.wasted_effort -= self._wasted_on.pop(operand, 0)
                self.spending.unfinished.add(operand.op_type)
                self._forgive(operand.inputs)

    def counterparts(self, node: OpaqueNode, candidates: Sequence[OpaqueNode]) -> Iterable[int]:
        suspects = {tensor for name in node.node.outputs for tensor in self._lookalikes.by_label(name, node.side.new)}

        def distance(position: int) -> tuple[bool, int, int]:
            old = candidates[position]
            other_operands = sum(a is not b for a, b in zip(old.operands, node.operands))
            return suspects.isdisjoint(old.results), other_operands, old.results[0].serial

        count = 1 if len(self._mismatches) >= MAX_MISMATCHES else MAX_CANDIDATES
        return sorted(range(len(candidates)), key=distance)[:count]

    def attempts(self, left: SymbolicTensor, right: SymbolicTensor, only_exact: bool) -> Iterator[Attempt]:
        """From the cheapest and strongest proof to the dearest and weakest."""
        nearest, self._compared = region(left, right), right
        if right.op_type in CHOOSING and left in right.inputs and nearest != {right}:
            yield self._attempt(frozenset([right]), Mode.EXACT, thorough=False)
        yield self._attempt(nearest, Mode.EXACT, thorough=False)
        if only_exact:
            return
        if left.exact_element and right.exact_element and (wider := region(left, right, 1)) != nearest:
            yield self._attempt(wider, Mode.EXACT, thorough=False)
        form = left.op_type, right.op_type, *sorted(tensor.op_type for tensor in nearest)
        earlier, tried = self.spending.ways.get(form), set()
        for way in [*filter(None, [earlier]), *(_WAYS_FOR_ROTARY if right.op_type == _ROTARY else _WAYS)]:
            is_cheap = way == earlier or (way.depth == 0 and not way.thorough)
            if not is_cheap and (right is self._guessing_at or self.spending.wasted_effort > MAX_WASTED_EFFORT):
                return
            opened = with_masks(nearest) if way.mode is Mode.MASKED else region(left, right, way.depth)
            if (opened or way.mode is not Mode.MASKED) and (opened, way.mode, way.thorough) not in tried:
                tried.add((opened, way.mode, way.thorough))
                # The kernel asks for no further attempt once one has succeeded.
                self.spending.ways[form] = way
                yield self._attempt(opened, way.mode, way.thorough)
                self.spending.ways[form] = earlier

    def _attempt(self, opened: frozenset[SymbolicTensor], mode: Mode, thorough: bool) -> Attempt:
        self._last_mode = mode
        effort = max(MAX_EFFORT - self.spending.wasted_effort // 2, MIN_EFFORT)
        return Attempt(opened, mode, thorough, effort * MASKED_SHARE if mode is Mode.MASKED else effort)

    def note_failure(self, attempt: Attempt, effort: int) -> None:
        if self._guessing_at:
            self.spending.guessed_effort += effort
        elif attempt.mode is not Mode.EXACT:
            self.spending.wasted_effort += effort
            if self._compared is not None:
                self._wasted_on[self._compared] += effort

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

    def mismatch_behind(self, tensors: Iterable[SymbolicTensor]) -> Obstacle | None:
        behind = set[SymbolicTensor]().union(*map(ancestors, tensors)) if self._mismatches else set()
        return next((obstacle() for tensor, obstacle in self._mismatches.items() if tensor in behind), None)

    def explain(self, name: str, old: SymbolicTensor, new: SymbolicTensor, problem: str) -> Obstacle:
        return self.mismatch_behind([new]) or self._obstacle(name, old, new, problem)

    def _obstacle(self, name: str, old: SymbolicTensor, new: SymbolicTensor, problem: str) -> Obstacle:
        opened = sorted(region(old, new), key=lambda tensor: tensor.serial)
        before, after = ([x for x in opened if self._is_old(x) is is_old] for is_old in (True, False))
        detail = f" ({text})" if (text := contrast(before, after)) else ""
        return Obstacle(f"'{name}': {problem}{detail}", (*[x.name for x in after if x is not new], name))
