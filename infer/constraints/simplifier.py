"""Simplifying dims and deciding conditions under what a store knows."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import islice

from ..dims import Cond, Condition, Dim, Expr, any_of, eq, ne, negate
from ..dims.bounds import Bounds, Interval
from ..dims.choices import merge_extremes
from ..dims.conditions import Comparison, Junction, all_of, compare, disjuncts
from ..dims.evaluation import map_atoms, rebuild
from ..dims.expr import Atom, Monomial, from_atom, primitive
from ..dims.sets import ALL_SIZES, SizeSet
from ..dims.univariate import solutions
from .alignment import Alignment

MAX_COMPARED = 64
"""Conditions that are held against one another. Past it, less is simplified, so that the work stays linear."""

_SHORT_KEY = 120
_WIDE = 2**24
_has_choice = re.compile(r"~(?!floor)|[0-9a-f]{6}|,[^ ]").search
"""Finds an atom other than a floor by a modest constant."""


@dataclass
class Knowledge:
    """What the constraints so far amount to. The values of these tables are immutable."""

    solved: dict[str, Dim] = field(default_factory=dict)
    """No value mentions a solved symbol."""
    domains: dict[str, SizeSet] = field(default_factory=dict)
    alignments: dict[str, Alignment] = field(default_factory=dict)
    intervals: dict[Expr, Interval] = field(default_factory=dict)
    sums: dict[Monomial, tuple[Expr, ...]] = field(default_factory=dict)
    rewrites: dict[Atom, Dim] = field(default_factory=dict)
    residual: dict[Condition, None] = field(default_factory=dict)
    """The conditions that no domain captures, in the order they came."""

    def copy(self) -> Knowledge:
        return Knowledge(*[dict(getattr(self, table.name)) for table in fields(self)])

    def state(self, condition: Condition) -> None:
        """Keep a residual condition, and the bounds that it puts on its form."""
        self.residual[condition] = None
        if isinstance(condition, Comparison) and condition.relation != "!=":
            form, interval = bounded_form(condition, Bounds(self.intervals))
            if form not in self.intervals and not form.atom:
                for monomial, _ in form.terms:
                    self.sums[monomial] = (*self.sums.get(monomial, ()), form)
            self.intervals[form] = interval

    def retract(self, condition: Condition) -> None:
        """Drop a residual condition with all that was drawn from it, or its restatement would seem to be known."""
        del self.residual[condition]
        if not isinstance(condition, Comparison) or condition.relation == "!=":
            return
        form = primitive(condition.expr)[1]
        del self.intervals[form]
        if not form.atom:
            self._retract_sum(form, condition)
        elif condition.relation == "==":
            self.rewrites.pop(form.atom, None)
        for other in list(self.residual):
            if isinstance(other, Comparison) and other.expr.size == form.size and primitive(other.expr)[1] is form:
                self.state(other)

    def _retract_sum(self, form: Expr, condition: Condition) -> None:
        for monomial, _ in form.terms:
            if others := tuple(other for other in self.sums.pop(monomial) if other is not form):
                self.sums[monomial] = others
            for atom in monomial:
                if atom in self.rewrites and eq(from_atom(atom), self.rewrites[atom]) is condition:
                    del self.rewrites[atom]


def bounded_form(comparison: Comparison, bounds: Bounds) -> tuple[Expr, Interval]:
    """The primitive form of an inequality or an equation, and where it lies once that holds."""
    scale, form = primitive(comparison.expr)
    low, high = bounds.interval(form)
    edge, is_equation = -scale * comparison.expr.const, comparison.relation == "=="
    return form, (
        max(low, edge) if scale > 0 or is_equation else low,
        min(high, edge) if scale < 0 or is_equation else high,
    )


class Simplifier:
    """Caches its answers, so it is replaced whenever the knowledge changes."""

    def __init__(self, known: Knowledge) -> None:
        self.known = known
        self.bounds = Bounds(known.intervals, known.sums)
        self._dims: dict[Expr, Dim] = {}
        self._atoms: dict[Atom, Dim] = {}
        self._conditions: dict[Condition, Cond] = {}
        self.implied: dict[Condition, bool] = {}
        """The full solver's answers on conditions that stay open here."""

    @cached_property
    def _restricted(self) -> set[str]:
        """The symbols of which enough is known to change a short polynomial of floors; a least size is not."""
        known = self.known
        names = {*known.alignments, *[name for atom in known.rewrites for name in atom.symbols]}
        for form, (low, high) in known.intervals.items():
            if high - low < _WIDE or (form.atom and not form.atom.name):
                names.update(form.symbols)
        return names

    def _is_plain(self, dim: Expr) -> bool:
        """Whether there can be nothing to simplify. Saying so wrongly only leaves a dim longer than it need be."""
        if len(dim.key) > _SHORT_KEY or _has_choice(dim.key) or not self.known.solved.keys().isdisjoint(dim.symbols):
            return False
        return len(self.known.intervals) <= MAX_COMPARED and self._restricted.isdisjoint(dim.symbols)

    def dim(self, dim: Dim) -> Dim:
        if isinstance(dim, int):
            return dim
        result = self._dims.get(dim)
        if result is None:
            if self._is_plain(dim):
                self._dims[dim] = dim
                return dim
            result = map_atoms(dim, self._atom)
            if isinstance(result, Expr) and len(result.terms) > 1:
                result = merge_extremes(result)
            if self.known.sums:
                low, high = self.bounds.interval(result)
                result = low if low == high else result
            self._dims[dim] = result
        return result

    def _atom(self, atom: Atom) -> Dim:
        result = self._atoms.get(atom)
        if result is None:
            self._atoms[atom] = from_atom(atom)  # ends a cycle of rewrites
            if atom.name in self.known.solved:
                result = self.dim(self.known.solved[atom.name])
            else:
                result = from_atom(atom) if atom.name else self._function(atom)
                if isinstance(result, Expr):
                    result = map_atoms(result, self._refine)
            self._atoms[atom] = result
        return result

    def _function(self, atom: Atom) -> Dim:
        args = [self.dim(arg) for arg in atom.args]
        if atom.test is not None:
            return rebuild(atom, args, self.condition(atom.test))
        if atom.kind != "floor":
            for arg in list(args):
                others = list(args)
                others.remove(arg)
                if any(self.condition(_hides(atom.kind, other, arg)) is True for other in others):
                    args = others
        return rebuild(atom, args)

    def _refine(self, atom: Atom) -> Dim:
        """An atom whose arguments are already simple."""
        if atom in self.known.rewrites:
            return self.dim(self.known.rewrites[atom])
        result: Dim | None = None
        if self.known.alignments and atom.size <= 2 and (aligned := self.known.alignments.get(min(atom.symbols))):
            if atom.name:
                result = aligned.floor(0, 1)
            elif atom.kind == "floor":
                shift, divisor = atom.args[0] - aligned.size, atom.args[1]
                if isinstance(shift, int) and isinstance(divisor, int):
                    result = aligned.floor(shift, divisor)
        if result is None:
            result = from_atom(atom)
        low, high = self.bounds.interval(result)
        return low if low == high else result

    def condition(self, condition: Cond) -> Cond:
        """An equivalent condition; a bool if it is decided."""
        if isinstance(condition, bool):
            return condition
        result = self._conditions.get(condition)
        if result is None:
            self._conditions[condition] = condition
            result = self.restate(condition)
            if isinstance(result, Junction) and isinstance(condition, Comparison):
                result = self.condition(result)
            elif isinstance(result, Condition) and (truth := self._decide(result)) is not None:
                result = truth
            self._conditions[condition] = result
        return result

    def restate(self, condition: Condition) -> Cond:
        """With its parts simplified, but without asking whether the whole is known."""
        if isinstance(condition, Junction):
            return (all_of if condition.conjunctive else any_of)(*map(self.condition, condition.parts))
        assert isinstance(condition, Comparison)
        expr = self.dim(condition.expr)
        return condition if expr is condition.expr else compare(condition.relation, expr)

    def _decide(self, condition: Condition) -> bool | None:
        residual = self.known.residual
        if isinstance(condition, Comparison):
            low, high = self.bounds.interval(condition.expr)
            if condition.relation == ">=" and (low >= 0 or high < 0):
                return low >= 0
            if low > 0 or high < 0:
                return condition.relation == "!="
        if residual and (condition in residual or negate(condition) in residual):
            return condition in residual
        if len(condition.symbols) == 1:
            domain = self.known.domains.get(min(condition.symbols), ALL_SIZES)
            plain = isinstance(condition, Comparison) and condition.expr.size == 1 and condition.relation == ">="
            if plain:
                return None
            if (sizes := solutions(condition)) is not None and (parts := domain.partition(sizes)) is not None:
                return None if all(parts) else bool(parts[0])
        if isinstance(condition, Comparison):
            expr, nonneg = condition.expr, self.bounds.nonneg
            if condition.relation == ">=":
                return True if nonneg(expr) else False if nonneg(-expr - 1) else None
            return condition.relation == "!=" if nonneg(expr - 1) or nonneg(-expr - 1) else None
        cases = set(disjuncts(condition))
        recent = islice(reversed(residual), MAX_COMPARED)
        return True if len(cases) > 1 and any(cases.issuperset(disjuncts(known)) for known in recent) else None


def _hides(kind: str, winner: Dim, loser: Dim) -> Cond:
    """When `loser` makes no difference to a min, max or broadcast that also has `winner`."""
    if kind == "broadcast":
        return any_of(ne(winner, 1), eq(loser, 1), all_of(loser >= 1, winner >= loser))
    return winner <= loser if kind == "min" else winner >= loser
