"""Restating what is known of a model's sizes in the names that a part has.

A size that the part does not have is hidden. A value for it is guessed by inverting the formula of a name, as
`height = 4*n - 3` from `n = (height + 3) // 4`. What comes of a guess is used only if the solver proves it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from math import gcd

from infer.dims import Cond, Condition, Dim, Expr, eq, substitute, substitute_in, symbol, symbols_of
from infer.dims.forms import Junction, atoms_of, exact_quotient, split
from infer.solving import Solution

from .naming import magnitude


class SizeRelations:
    """Dims and conditions go in over the sizes of the whole model, as those are shown."""

    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        self._formulas: dict[str, Dim] = {}
        self._guesses: dict[bool, dict[str, Dim]] = {False: {}, True: {}}
        """The least and the greatest value that each hidden size can have."""

    def hidden(self, item: Dim | Cond) -> frozenset[str]:
        return symbols_of(item).difference(self._formulas)

    def add(self, formulas: Mapping[str, Dim]) -> dict[str, Dim | None]:
        """Gives each new name in terms of the other names: itself if it is free, and None if that cannot be said."""
        new = {name: formula for name, formula in formulas.items() if name not in self._formulas}
        earlier = list(self._formulas)
        known = {name: self._over(formula, earlier) for name, formula in new.items()}
        self._formulas.update(new)
        order = sorted(new, key=lambda name: self._fineness(new[name]))
        for name in order:
            self._guess_from(name)
        for at, name in enumerate(order):
            if known[name] is None:
                known[name] = self._over(new[name], [*earlier, *order[:at]])
        return known

    def dim(self, formula: Dim) -> Dim | None:
        return self._over(formula, [])

    def consequences(self, condition: Cond) -> list[Condition]:
        """Conditions on the names that follow from one which holds in the whole model."""
        if not self.hidden(condition):
            return [condition] if isinstance(condition, Condition) else []
        if isinstance(condition, Junction) and condition.conjunctive:
            return [consequence for part in condition.parts for consequence in self.consequences(part)]
        found = []
        for guess in self._guesses.values():
            with suppress(OverflowError):
                found.append(substitute_in(condition, guess))
        return self._proved(found)

    def bounds(self) -> list[Condition]:
        """What follows for the names from the hidden sizes not being negative."""
        return self._proved([value >= 0 for value in self._guesses[True].values()])

    def meaning(self, condition: Cond) -> Cond:
        """A condition on the names, over the sizes of the whole model."""
        return substitute_in(condition, self._formulas)

    def _proved(self, conditions: Iterable[Cond]) -> list[Condition]:
        candidates = [c for c in dict.fromkeys(conditions) if isinstance(c, Condition) and not self.hidden(c)]
        return [condition for condition in candidates if self._holds(condition)]

    def _holds(self, condition: Cond) -> bool:
        with suppress(OverflowError):
            meant, names = self.meaning(condition), self._solution.names
            internal = {name: size for name in symbols_of(meant) if (size := names.lookup(name)) is not None}
            return self._solution.store.implies(substitute_in(meant, internal))
        return False

    def _over(self, formula: Dim, factors: Iterable[str]) -> Dim | None:
        if not self.hidden(formula):
            return formula
        with suppress(OverflowError):
            for candidate in dict.fromkeys(self._candidates(formula, factors)):
                if not self.hidden(candidate) and self._holds(eq(candidate, formula)):
                    return candidate
        return None

    def _candidates(self, formula: Dim, factors: Iterable[str]) -> Iterator[Dim]:
        for name in factors:
            if (
                self.hidden(self._formulas[name])
                and (rest := exact_quotient(formula, self._formulas[name])) is not None
            ):
                yield rest * symbol(name)
        yield from (substitute(formula, guess) for guess in self._guesses.values())

    def _fineness(self, formula: Dim) -> tuple[int, int, int]:
        """The formulas that tell most about a hidden size come first: `h // 4` gives `h // 8`, and not the reverse."""
        if isinstance(formula, int):
            return 0, 0, 0
        step = gcd(*[coefficient for _, coefficient in formula.terms])
        return len(self.hidden(formula)), -(magnitude(formula) // step).bit_length(), len(str(formula))

    def _guess_from(self, name: str) -> None:
        for greatest, guess in self._guesses.items():
            with suppress(OverflowError):
                formula = substitute(self._formulas[name], guess)
                for size in sorted(self.hidden(formula)):
                    if (value := _inverse(formula, size, symbol(name), greatest)) is not None:
                        guess.update({other: substitute(known, {size: value}) for other, known in guess.items()})
                        guess[size] = value
                        break


def _inverse(formula: Dim, size: str, target: Dim, greatest: bool) -> Dim | None:
    """A value of `size` at which the formula may equal `target`."""
    atoms = [atom for atom in atoms_of(formula) if size in atom.symbols] if isinstance(formula, Expr) else []
    if len(atoms) != 1:
        return None
    coefficient, rest = split(formula, atoms[0])
    if not isinstance(coefficient, int):
        return None
    atom, value = atoms[0], (target - rest) // coefficient
    if atom.name:
        return value
    if atom.kind == "floor":
        dividend, divisor = atom.args
        scaled = value * divisor + (divisor - 1 if greatest else 0)
        return _inverse(dividend, size, scaled, greatest) if isinstance(divisor, int) else None
    choices = (_inverse(argument, size, value, greatest) for argument in atom.args)
    return next((choice for choice in choices if choice is not None), None)
