"""Showing that two tensors are equal: the same type, the same shape, and the same element at an arbitrary index."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from infer.constraints import related, satisfy
from infer.dims import Cond, Condition, Dim, Expr, eq, ne, negate, symbol, symbols_of
from infer.facts import type_name

from ..algebra.scalars import condition_of
from ..algebra.space import Index, Space
from ..algebra.sums import joined
from ..algebra.terms import Beyond, Term, total
from ..semantics.values import MAX_EFFORT, Mode, Reader, Reading, Value
from ..verdict import Grade
from . import smt
from .rounding import Comparison, tolerance

MAX_REGION = 64
MAX_CASES = 160
MAX_ENUMERATED = 64
MAX_WASTED = 30_000
"""After failed attempts of so much effort, only the first and smallest region of a comparison is tried."""

MIN_EFFORT = 1_500
MAX_VAIN_QUESTIONS = 12
"""For z3, in one proof."""

_DEPTHS = (0, 1, 3, MAX_REGION)

Path = tuple[Cond, ...]


class Lead(NamedTuple):
    """Where a counterexample may be."""

    conditions: tuple[Cond, ...]
    values: tuple[float, ...] = ()


@dataclass
class Findings:
    """What all the comparisons of one proof add up to."""

    grade: Grade = Grade.EXACT
    rounding: float = 0.0
    leads: list[Lead] = field(default_factory=list)

    wasted: int = 0
    """The effort of the attempts that failed."""
    blurred: set[Value] = field(default_factory=set)
    """Values that the two sides compute only to within rounding."""
    vain: set[tuple[Term, Term, Path]] = field(default_factory=set)

    def weaken(self, grade: Grade, dtype: int) -> None:
        self.grade = max(self.grade, grade)
        if grade is Grade.ROUNDED:
            self.rounding = max(self.rounding, tolerance(dtype))


def region(left: Value, right: Value, depth: int = 0) -> set[Value]:
    """The values on the way back from two tensors to what they share, and `depth` steps beyond that."""
    sides, budget = {left: 1, right: 2}, dict[Value, int]()
    queue, opened = sorted((-value.serial, value) for value in sides), set[Value]()
    while queue and len(opened) < MAX_REGION:
        value = heapq.heappop(queue)[1]
        left_over = budget.get(value, depth) - (sides[value] == 3)
        if value.element is None or left_over < 0:
            continue
        opened.add(value)
        for source in value.inputs:
            if source not in sides:
                heapq.heappush(queue, (-source.serial, source))
            sides[source] = sides.get(source, 0) | sides[value]
            budget[source] = max(budget.get(source, 0), left_over)
    return opened


def difference_in_shape(space: Space, left: Value, right: Value, findings: Findings) -> str | None:
    if left.state.dims is None or right.state.dims is None or not (left.dtype and right.dtype):
        return "its type or rank is unknown"
    if (left.dtype, left.rank) != (right.dtype, right.rank):
        return "it is {} of rank {} before, and {} of rank {} after".format(
            *[part for value in (left, right) for part in (type_name(value.dtype), value.rank)]
        )
    for axis, (a, b) in enumerate(zip(left.dims, right.dims)):
        if not space.store.implies(eq(a, b)):
            findings.leads.append(Lead((ne(a, b),)))
            return f"its size on axis {axis} may differ"
    return None


def difference(space: Space, left: Value, right: Value, findings: Findings, only_exact: bool = False) -> str | None:
    """None if the tensors are proved equal, and otherwise what stood in the way."""
    if left is right:
        return None
    if left.members and right.members and len(left.members) == len(right.members):
        problems = (difference(space, a, b, findings, only_exact) for a, b in zip(left.members, right.members))
        return next(filter(None, problems), None)
    if problem := difference_in_shape(space, left, right, findings):
        return problem
    if (found := space.extended(left.dims)) is None:
        return None
    goal = _Goal(left, right, *found, findings)
    regions = list(dict.fromkeys(frozenset(region(left, right, depth)) for depth in _DEPTHS))
    if goal.attempt(regions[0], Mode.EXACT, False):
        return None
    if only_exact:
        return goal.problem
    for mode, thorough in ((Mode.REAL, False), (Mode.REAL, True), (Mode.UNROLLED, True)):
        for opened in regions[:2] if mode is Mode.UNROLLED else regions:
            if findings.wasted > MAX_WASTED and (thorough or opened is not regions[0]):
                break
            if goal.attempt(opened, mode, thorough):
                return None
    return goal.problem


class _Goal:
    def __init__(self, left: Value, right: Value, space: Space, point: Index, findings: Findings) -> None:
        self.left, self.right, self.space, self.point, self.findings = left, right, space, point, findings
        self.problem = "its elements could not be shown to be equal"
        self._compared = False

    def attempt(self, opened: frozenset[Value], mode: Mode, thorough: bool) -> bool:
        """A `thorough` attempt also asks z3."""
        reading = Reading(opened, mode, max(MAX_EFFORT - self.findings.wasted // 2, MIN_EFFORT))
        proved = self._by_cases(reading, thorough)
        if proved:
            self._record(reading, opened)
        elif mode is not Mode.EXACT:
            self.findings.wasted += reading.effort
        return proved

    def _by_cases(self, reading: Reading, thorough: bool) -> bool:
        cases: list[tuple[Space, Path]] = [(self.space, ())]
        try:
            for _ in range(MAX_CASES):
                space, path = cases.pop()
                test = self._case(space, path, reading, thorough)
                if test is False:
                    self.findings.leads.append(Lead(path))
                    self._compared |= reading.mode is not Mode.EXACT
                    return False
                for case in () if test is True else (negate(test), test):
                    cases += [(inner, (*path, case)) for inner in [space.given(case)] if inner]
                if not cases:
                    return True
            raise Beyond("there were too many cases")
        except (Beyond, RecursionError) as error:
            if not self._compared:
                self.problem = str(error) if isinstance(error, Beyond) else "the formula of an element is too deep"
        return False

    def _case(self, space: Space, path: Path, reading: Reading, thorough: bool) -> Cond:
        """True if the elements are equal here, or a condition to tell cases apart by, or False."""
        reader = Reader(space, reading)
        a, b = reader.read(self.left, self.point), reader.read(self.right, self.point)
        if a == b or (thorough and joined(space, a) == joined(space, b)):
            return True
        comparison = Comparison(space, self.left.dtype, reading)
        if comparison.close(a, b, {}) and not (comparison.rounded and reading.mode is Mode.EXACT):
            reading.rounded |= comparison.rounded
            return True
        if (test := next(_questions(total([a, -b]), space), None)) is not None:
            return test
        if thorough and self._by_z3(space, a, b, path):
            return True
        if reading.mode is Mode.UNROLLED and isinstance(least := self._enumeration(space), Condition):
            return least
        return bool(path) and satisfy(related(space.store.conditions(), symbols_of(path[-1]))).possible is False

    def _record(self, reading: Reading, opened: frozenset[Value]) -> None:
        computes = reading.mode is not Mode.EXACT and any(v.element is not v.exact_element for v in opened)
        grade = Grade.ROUNDED if reading.rounded or reading.met_rounded else Grade.REALS if computes else Grade.EXACT
        self.findings.weaken(grade, self.left.dtype)
        if reading.rounded:
            self.findings.blurred.update((self.left, self.right))

    def _by_z3(self, space: Space, a: Term, b: Term, path: Path) -> bool:
        vain = self.findings.vain
        if (a, b, path) in vain or len(vain) >= MAX_VAIN_QUESTIONS:
            return False
        answer = smt.decide(space, a, b)
        if not answer.equal:
            vain.add((a, b, path))
        if answer.values:
            sizes = [eq(symbol(name), size) for name, size in answer.sizes.items()]
            self.findings.leads.append(Lead((*path, *sizes), answer.values))
        return answer.equal

    def _enumeration(self, space: Space) -> Cond | None:
        """Asks whether an index on a short axis has its least value."""
        short = {name: size for name, size in space.ranges.items() if isinstance(size, int) and size <= MAX_ENUMERATED}
        for name in short if prod(short.values()) <= MAX_ENUMERATED else ():
            if isinstance(at := space.dim(symbol(name)), Expr):
                return at <= space.store.view.bounds.interval(at)[0]
        return None


def _questions(term: Term, space: Space) -> Iterator[Condition]:
    """The open conditions on sizes and free indices that the form of a term depends on."""
    for item in term.nested_atoms():
        guards = [condition_of(item)] if item.kind == "guard" else []
        for test in (*guards, *[test for dim in item.dims for test in _choices(dim)]):
            open_test = isinstance(test, Condition) and not any(name[0] == "$" for name in test.symbols)
            if open_test and isinstance(test := space.condition(test), Condition):
                yield test


def _choices(dim: Dim) -> Iterator[Cond]:
    for monomial, _ in () if isinstance(dim, int) else dim.terms:
        for item in monomial:
            for arg in item.args:
                yield from _choices(arg)
            if item.test is not None:
                yield item.test
            elif item.kind == "broadcast":
                yield from (eq(arg, 1) for arg in item.args)
            elif item.kind in ("min", "max"):
                yield item.args[0] >= item.args[1]
