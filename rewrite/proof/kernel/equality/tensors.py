"""Two tensors are equal if they have the same type, the same shape, and the same element at an arbitrary index."""

from __future__ import annotations

from infer.constraints import related, satisfy
from infer.dims import Cond, Condition, eq, ne, negate, symbol, symbols_of
from infer.facts import type_name

from ...algebra.casts import PRECISION
from ...algebra.space import Index, Space
from ...algebra.sums import joined
from ...algebra.terms import Term, Unsupported, total
from ...semantics import SEMANTICS, Mode, Reader, Reading, SymbolicTensor, equal_by_ranges
from ..advice import Attempt, Strategy
from ..basis import AMPLIFIES, Grade
from ..scope import ProofScope
from . import smt
from .rounding import RoundedComparison

MAX_CASES = 160
_UNEQUAL = "its elements could not be shown to be equal"

Case = tuple[Cond, ...]
"""The conditions that lead to one case of a proof."""


def shape_difference(
    space: Space, left: SymbolicTensor, right: SymbolicTensor, strategy: Strategy | None = None
) -> str | None:
    """None if the types and the shapes are proved equal, and otherwise what stood in the way."""
    if not (left.is_typed and right.is_typed):
        return "its type or rank is unknown"
    if (left.dtype, left.rank) != (right.dtype, right.rank):
        before, after = (f"{type_name(tensor.dtype)} of rank {tensor.rank}" for tensor in (left, right))
        return f"it is {before} before, and {after} after"
    for axis, (a, b) in enumerate(zip(left.dims, right.dims)):
        if not space.store.implies(eq(a, b)):
            if strategy:
                strategy.note_hint([ne(a, b)])
            return f"its size on axis {axis} may differ"
    return None


def difference(scope: ProofScope, left: SymbolicTensor, right: SymbolicTensor, only_exact: bool = False) -> str | None:
    """None if the tensors are proved equal, and otherwise what stood in the way."""
    if left is right:
        return None
    if left.members and right.members and len(left.members) == len(right.members):
        problems = (difference(scope, a, b, only_exact) for a, b in zip(left.members, right.members))
        return next(filter(None, problems), None)
    if problem := shape_difference(scope.space, left, right, scope.strategy):
        return problem
    inside = scope.space.extended(left.dims)
    if inside is None:
        return None  # Both are always empty.
    goal = _Goal(scope, left, right, *inside)
    return None if any(map(goal.is_proved_by, scope.strategy.attempts(left, right, only_exact))) else goal.problem


class _Goal:
    """That two tensors agree at `point`, whose coordinates are the variables of `space`."""

    def __init__(
        self, scope: ProofScope, left: SymbolicTensor, right: SymbolicTensor, space: Space, point: Index
    ) -> None:
        self._strategy, self._basis = scope.strategy, scope.basis
        self._left, self._right, self._space, self._point = left, right, space, point
        self.problem = _UNEQUAL
        self._got_to_compare = False

    def is_proved_by(self, attempt: Attempt) -> bool:
        reading = Reading(attempt.opened, attempt.mode, attempt.max_effort, True, self._basis.no_masked_rows)
        if self._holds(attempt, reading):
            self._record(attempt, reading)
            return True
        amplifier = reading.amplifier if attempt.thorough and self.problem == _UNEQUAL else None
        # This proves nothing. It tells the cause, and z3 may suggest a counterexample on the way.
        if amplifier and self._holds(attempt, Reading(attempt.opened, attempt.mode, attempt.max_effort)):
            self.problem = f"it is equal only over the reals, and {amplifier.op_type} '{amplifier.name}' {AMPLIFIES}"
        return False

    def _holds(self, attempt: Attempt, reading: Reading) -> bool:
        try:
            if self._in_all_cases(attempt, reading):
                return True
        except (Unsupported, RecursionError) as error:
            if not self._got_to_compare:
                self.problem = str(error) if isinstance(error, Unsupported) else "the formula of an element is too deep"
        self._strategy.note_failure(attempt, reading.effort)
        return False

    def _in_all_cases(self, attempt: Attempt, reading: Reading) -> bool:
        cases: list[tuple[Space, Case]] = [(self._space, ())]
        for _ in range(MAX_CASES):
            space, case = cases.pop()
            answer = self._in_one_case(space, case, attempt, reading)
            if answer is False:
                self._strategy.note_hint(case)
                self._got_to_compare |= attempt.mode is not Mode.EXACT
                return False
            if answer is not True:
                for condition in (negate(answer), answer):
                    if narrower := space.given(condition):
                        cases.append((narrower, (*case, condition)))
            if not cases:
                return True
        raise Unsupported("there were too many cases")

    def _in_one_case(self, space: Space, case: Case, attempt: Attempt, reading: Reading) -> Cond:
        """True if the elements are equal here, or else a condition to tell cases apart by, or else False."""
        reader = Reader(space, reading)
        a, b = reader.read(self._left, self._point), reader.read(self._right, self._point)
        if a == b or (attempt.thorough and joined(space, a) == joined(space, b)):
            return True
        comparison = RoundedComparison(space, self._left.dtype, reading)
        if comparison.close(a, b, {}) and not (comparison.rounded and attempt.mode is Mode.EXACT):
            reading.rounded |= comparison.rounded
            return True
        if equal_by_ranges(space, a, b):
            return True
        # Only a condition that is still open counts as a split: a strategy's `True` proves nothing.
        gap = total([a, -b])
        if isinstance(split := self._strategy.split_by_form(space, gap), Condition):
            return split
        if attempt.thorough and self._by_z3(space, a, b, case):
            return True
        if isinstance(split := self._strategy.split_by_value(space, attempt, gap), Condition):
            return split
        return bool(case) and satisfy(related(space.store.conditions(), symbols_of(case[-1]))).possible is False

    def _by_z3(self, space: Space, a: Term, b: Term, case: Case) -> bool:
        if not self._strategy.may_ask_z3((a, b, case)):
            return False
        answer = smt.decide(space, a, b)
        if not answer.equal:
            self._strategy.note_failed_question((a, b, case))
        if answer.values:
            sizes = [eq(symbol(name), size) for name, size in answer.sizes.items()]
            self._strategy.note_hint([*case, *sizes], answer.values)
        return answer.equal

    def _record(self, attempt: Attempt, reading: Reading) -> None:
        if reading.rounded or reading.read_rounded:
            grade = Grade.ROUNDED
        elif reading.used_reals and not self._by_one_kernel(attempt):
            grade = Grade.REALS
        else:
            grade = Grade.EXACT
        self._basis.weaken(grade, self._left.dtype)
        if attempt.mode is Mode.MASKED:
            self._basis.reads_masks = True
            self._basis.reads_flags |= reading.read_as_flag
        if reading.rounded or (reading.used_reals and not self._by_one_kernel(attempt)):
            self._basis.rounded.update(x for x in (self._left, self._right) if x.dtype in PRECISION)

    def _by_one_kernel(self, attempt: Attempt) -> bool:
        """Whether the two are one operator on the same floats, with attributes that only differ in their spelling."""
        first, second = ([x for x in tensor.inputs if x.dtype in PRECISION] for tensor in (self._left, self._right))
        is_alone = attempt.opened == {self._left, self._right} and attempt.mode is not Mode.MASKED
        # The input of a fused kernel's tensor is the result of its graph, which does not tell how it was called.
        is_same = self._left.op_type == self._right.op_type and self._left.op_type in SEMANTICS
        return is_alone and is_same and first == second
