"""The constraint store: every condition that is known to hold, each with its reason."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Protocol, TypeAlias

from ..dims import Cond, Condition, Dim, Expr, eq, negate, substitute, symbol, symbols_of
from ..dims.conditions import Comparison, Junction, conjuncts
from ..dims.expr import atoms_of, from_atom, intern_atom, is_nonneg, split
from ..dims.sets import ALL_SIZES, SizeSet
from ..dims.univariate import solutions
from .alignment import alignment
from .search import related, satisfy
from .simplifier import MAX_COMPARED, Knowledge, Simplifier, bounded_form
from .symbols import Role, Symbols


class NodeSource(Protocol):
    """A node of the model, as far as the reason for a constraint goes."""

    op_type: str

    @property
    def name(self) -> str: ...


Source: TypeAlias = NodeSource | str
"""A node, or a statement in words."""


class Assumed(StrEnum):
    """The kinds of degenerate run that rules may set aside."""

    RESHAPE = "a computed Reshape target is not a 0 that copies another dim, nor a -1"
    WINDOW = "a pooling window fits its input"
    INT32 = "a size fits an int32"
    FLOAT = "a size is small enough for float arithmetic to be exact"
    EMPTY = "an empty tensor has the dims that a full one would need"
    PADDING = "a sequence that is too long for its table of positions is not saved by padding"
    DEFAULT = "an input's default value is not overridden"
    KERNEL = "a batch or a sequence is not empty, which a fused kernel would refuse"


@dataclass(frozen=True)
class Constraint:
    condition: Cond
    source: Source
    assumed: Assumed | None = None
    derived: bool = False
    """It follows from earlier constraints."""


class Contradiction(Exception):
    """What `source` states cannot hold. Analyses turn this into an explained ConflictError."""

    def __init__(self, source: Source, problem: str = "", condition: Cond = False) -> None:
        super().__init__(problem)
        self.source, self.problem, self.condition = source, problem, condition


class Store:
    """Each condition is logged as simplified by the earlier ones, so the log as a whole is exact."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.known = Knowledge()
        self.view = Simplifier(self.known)
        self.log: list[Constraint] = []
        self.on_change: Callable[[frozenset[str]], None] = lambda names: None
        self._mentions: dict[str, tuple[Constraint, ...]] = {}
        self._dependents: dict[str, tuple[str, ...]] = {}
        self._shared = False

    def fork(self) -> Store:
        """A store that knows as much, logs from here on, and cannot affect this one."""
        child = Store(self.symbols)
        child.known, child.view = self.known, self.view
        child._mentions, child._dependents = self._mentions, self._dependents
        child._shared = self._shared = True
        return child

    def simplify(self, dim: Dim) -> Dim:
        return self.view.dim(dim)

    def decide(self, condition: Cond) -> bool | None:
        """By the fast procedures alone."""
        result = self.view.condition(condition)
        return result if isinstance(result, bool) else None

    def implies(self, condition: Cond) -> bool:
        """Whether the condition follows from what is known, by the full solver if need be."""
        remaining = self.view.condition(condition)
        if isinstance(remaining, bool):
            return remaining
        implied = self.view.implied
        if remaining not in implied:
            given = related(self.conditions(), remaining.symbols)
            implied[remaining] = satisfy([*given, negate(remaining)]).possible is False
        return implied[remaining]

    def conditions(self) -> list[Cond]:
        """All that is known, over the symbols that are not solved."""
        domains = [sizes.condition(symbol(name)) for name, sizes in self.known.domains.items()]
        return [*domains, *self.known.residual]

    def note(self, constraint: Constraint) -> None:
        """Log a constraint without drawing on it."""
        self.log.append(constraint)

    def add(self, constraint: Constraint) -> None:
        work = deque([constraint])
        while work:
            stated = work.popleft()
            condition = self.view.condition(stated.condition)
            if condition is False:
                raise Contradiction(stated.source, condition=stated.condition)
            if isinstance(condition, bool):
                continue
            sizes = solutions(condition)
            if sizes is None and len(parts := conjuncts(condition)) > 1:
                work.extendleft(replace(stated, condition=part) for part in reversed(parts))
                continue
            if self._shared:
                self.known, self._shared = self.known.copy(), False
                self._mentions, self._dependents = dict(self._mentions), dict(self._dependents)
            entry = replace(stated, condition=condition)
            self.log.append(entry)
            for name in condition.symbols:
                self._mentions[name] = (*self._mentions.get(name, ()), entry)
            if sizes is None or not self._narrow(min(condition.symbols), sizes, entry, work):
                self._relate(condition, entry, work)
            self.view = Simplifier(self.known)
            self._revisit(condition, work)
            self.on_change(condition.symbols)

    def _narrow(self, name: str, sizes: SizeSet, entry: Constraint, work: deque[Constraint]) -> bool:
        known = self.known
        parts = known.domains.get(name, ALL_SIZES).partition(sizes)
        if parts is None:
            return False
        domain = parts[0]
        if not domain:
            raise Contradiction(entry.source, condition=entry.condition)
        if domain.low == domain.high:
            self._eliminate(name, domain.low, entry, work)
            return True
        known.domains[name] = domain
        known.intervals[symbol(name)] = (domain.low, domain.high)
        if aligned := alignment(name, domain.period, domain.residues):
            known.alignments[name] = aligned
        return True

    def _relate(self, condition: Condition, entry: Constraint, work: deque[Constraint]) -> None:
        if isinstance(condition, Comparison) and condition.relation == "==":
            if solution := self._solve(condition.expr):
                self._eliminate(*solution, entry, work)
                return
            self._orient(condition.expr)
        elif isinstance(condition, Comparison) and condition.relation == ">=":
            form, (low, high) = bounded_form(condition, self.view.bounds)
            if low == high:
                equation = eq(form, low)
                work.appendleft(replace(entry, condition=equation, derived=True))
                if isinstance(equation, Comparison) and equation.relation == "==":
                    return
        self.known.state(condition)

    def _solve(self, expr: Expr) -> tuple[str, Dim] | None:
        """A symbol and its value, given that `expr == 0`. Of `total - past - seq` it is `total`."""
        role, options = self.symbols.role(expr), []
        for name in sorted(expr.symbols, key=self.symbols.precedence, reverse=True):
            coefficient, rest = split(expr, intern_atom("symbol", (), name))
            if self.symbols.precedence(name)[0] < role or name in symbols_of(coefficient) | symbols_of(rest):
                continue
            if coefficient in (1, -1):
                options.append((not is_nonneg(-coefficient * rest), name, -coefficient * rest))
            elif role > Role.UNNAMED and self.decide(eq(coefficient, 0)) is False:
                options.append((True, name, -rest // coefficient))
        return min(options, key=lambda option: option[0])[1:] if options else None

    def _orient(self, expr: Expr) -> None:
        """Have the largest atom of the equation `expr == 0` rewritten to the rest."""
        atom = atoms_of(expr)[0]
        coefficient, rest = split(expr, atom)
        role = self.symbols.role
        if not atom.name and coefficient in (1, -1) and role(rest) <= role(from_atom(atom)):
            self.known.rewrites[atom] = -coefficient * rest

    def _eliminate(self, name: str, value: Dim, entry: Constraint, work: deque[Constraint]) -> None:
        """Replace a symbol everywhere, and restate all that was known of it."""
        known = self.known
        changed = [name, *self._dependents.pop(name, ())]
        for other in changed:
            known.solved[other] = value if other == name else substitute(known.solved[other], {name: value})
        for used in symbols_of(value):
            self._dependents[used] = (*self._dependents.get(used, ()), *changed)
        known.domains.pop(name, None)
        known.alignments.pop(name, None)
        known.intervals.pop(symbol(name), None)
        for atom, rewritten in list(known.rewrites.items()):
            if name in atom.symbols or name in symbols_of(rewritten):
                del known.rewrites[atom]
        # What was said of a made-up symbol is news once it is said of the inputs.
        old_news = self.symbols.precedence(name)[0] is Role.NAMED
        for earlier in (replace(entry, condition=value >= 0), *self._mentions.pop(name)):
            if isinstance(earlier.condition, Condition) and earlier.condition in known.residual:
                known.retract(earlier.condition)
            work.append(replace(earlier, derived=earlier.derived or old_news))

    def _revisit(self, learned: Condition, work: deque[Constraint]) -> None:
        """Restate the residual conditions that `learned` makes simpler."""
        if isinstance(learned, Junction) and len(learned.symbols) > 1:
            return
        if not self.known.residual:
            return
        for name in sorted(learned.symbols):
            for entry in self._mentions.get(name, ())[-MAX_COMPARED:]:
                condition = entry.condition
                if isinstance(condition, Condition) and condition is not learned and condition in self.known.residual:
                    self._restate(entry, condition, work)

    def _restate(self, entry: Constraint, condition: Condition, work: deque[Constraint]) -> None:
        """If a residual condition has become simpler, queue the simpler one in its place."""
        simpler = self.view.restate(condition)
        # An equation simplifies to True by its own rewrite, and must stay.
        if simpler is condition or (simpler is True and not isinstance(condition, Junction)):
            return
        if simpler is not False:
            # A condition must not be simplified by what it says itself.
            others = Simplifier(self.known.copy())
            others.known.retract(condition)
            simpler = others.restate(condition)
            if simpler is condition:
                return
            self.known, self.view = others.known, others
        work.append(replace(entry, condition=simpler, derived=True))
