"""A plain name for each size at the ends of a part."""

from __future__ import annotations

import keyword
import re
from contextlib import suppress
from itertools import chain, count

from infer.dims import Condition, Dim, Expr, evaluate, symbol, symbols_of
from infer.facts import Element, Fact, InferenceFact
from infer.solving import Solution, map_symbolic

_LONGEST_NAME = 48
_LARGE = 1 << 20
_RESERVED = {"min", "max", "broadcast", "none", "null", *keyword.kwlist}
_WORDS = {"+": "plus", "-": "minus", "*": "times"}


class EndSizes:
    """`formulas` gives each name its meaning, over the sizes of the whole model as those are shown."""

    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        self.formulas: dict[str, Dim] = {}
        self._names: dict[Dim, str] = {}
        self._taken = {*solution.names.all_names(), *solution.names.respelled, *_RESERVED}
        for tensor in solution.inputs:
            for axis in range(tensor.known_rank or 0):
                if (name := self.declared_name(tensor.name, axis)) is not None:
                    self._names.setdefault(self.shown(symbol(name)), name)

    def shown(self, dim: Dim) -> Dim:
        store = self._solution.store
        return self._solution.names.dim(store.simplify(dim), store)

    def declared_name(self, tensor: str, axis: int) -> str | None:
        """That of an axis of one of the model's inputs, unless statements have made it a number."""
        solution = self._solution
        dim = solution.declared_dim(tensor, axis)
        if dim is None or solution.names.declared(str(dim)) is not dim:
            return None
        return None if solution.statements and isinstance(solution.store.simplify(dim), int) else str(dim)

    def keep(self, name: str) -> Expr:
        """An input of the model keeps its names, even those that the graph ties to other sizes."""
        self.formulas[name] = self.shown(symbol(name))
        return symbol(name)

    def suggest(self, dim: Dim, name: str) -> None:
        """A name that the model declares for an output's size is used if the size has no other.

        One with a digit is not: exporters make up names such as `Concat12_dim_2`.
        """
        formula = self.shown(dim)
        if re.fullmatch("[A-Za-z_]+", name) and name not in self._taken and formula not in self._names:
            self._names[formula] = name
            self._taken.add(name)

    def named(self, fact: Fact) -> Fact:
        """A fact of the solver with a name for each formula. An element that is no size is forgotten."""
        if isinstance(fact, InferenceFact):
            shape = map_symbolic(fact.without_value(), self._name)
            assert isinstance(shape, InferenceFact)
            valued = map_symbolic(InferenceFact(value=fact.value), self._name_element)
            assert isinstance(valued, InferenceFact)
            return InferenceFact(fact.type, shape.shape, valued.value)
        return map_symbolic(fact, self._name)

    def _name_element(self, element: Expr | Condition) -> Element:
        is_size = isinstance(element, Expr) and self._solution.store.decide(element >= 0)
        return self._name(element) if is_size else None

    def _name(self, dim: Expr | Condition) -> Element:
        formula = self.shown(dim) if isinstance(dim, Expr) else None
        if not isinstance(formula, Expr):
            return formula
        if formula.atom and formula.atom.name:
            name = formula.atom.name
        elif formula in self._names:
            name = self._names[formula]
        else:
            name = self._names[formula] = self._unused(_description(formula))
        self.formulas[name] = formula
        return symbol(name)

    def _unused(self, stem: str | None) -> str:
        names = chain([stem], (f"{stem}_{n}" for n in count(2))) if stem else (f"size_{n}" for n in count())
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return name


def _description(formula: Expr) -> str | None:
    """`past_plus_seq` for a short polynomial, and `height_div_8` for what is about an eighth of one size."""
    text = str(formula)
    if re.fullmatch(r"[^\W\d][\w +*-]*|\d+\*[\w*]+", text):
        factor, _, rest = text.partition("*")
        words = re.findall(r"\w+|[+*-]", f"{rest}*{factor}" if factor.isdigit() else text)
        name = "_".join(_WORDS.get(word, word) for word in words)
        return name if len(name) <= _LONGEST_NAME else None
    if len(formula.symbols) > 1:
        return None
    (size,), once, twice = formula.symbols, magnitude(formula), magnitude(formula, 2)
    if not once or round(twice / once, 1) != 2:
        return None
    ratio = once / _LARGE
    if round(1 / ratio) > 1:
        return f"{size}_div_{round(1 / ratio)}"
    return f"{size}_times_{round(ratio)}" if round(ratio) > 1 else size


def magnitude(formula: Dim, scale: int = 1) -> int:
    """Its value where all sizes are large."""
    with suppress(ZeroDivisionError):
        return abs(evaluate(formula, dict.fromkeys(symbols_of(formula), scale * _LARGE)))
    return 0
