"""Conditions on a model's cost, such as `peak_bytes <= 2**30`, as conditions on its sizes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from ..dims import Cond, Dim, all_of, any_of, maximum, substitute, symbol, symbols_of
from ..dims.conditions import Comparison, compare
from ..dims.evaluation import map_comparisons
from ..dims.expr import intern_atom, split
from ..solver import Site
from ..solving import Solution, Vocabulary
from .caveats import Caveats
from .groups import WHOLE
from .limits import at_its_most
from .totals import Ledger


class CostVocabulary(Vocabulary):
    """Adds the figures of `cost`, where the model has no size or tensor of that name."""

    def __init__(self, solution: Solution) -> None:
        super().__init__(solution.names, solution.tensors, reserved=("macs", "peak_bytes", "weight_bytes"))
        self._solution, self._ledger = solution, Ledger(solution)

    def sufficient(self, condition: Cond, of_inputs: bool = False) -> Cond:
        """It holds only where the condition does. With `of_inputs`, a size that depends on data is at its most."""
        return self._on_sizes(condition, True, of_inputs)

    def necessary(self, condition: Cond) -> Cond:
        """It holds wherever the condition does. If the figures are exact, so are both."""
        return self._on_sizes(condition, False, False)

    def values(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """At these sizes, the exact figures that were named."""
        exact = [figure for figure in self.used if self._caveats(figure).accuracy == "exact"]
        values = {figure: maximum(*[substitute(term, sizes) for term in self._terms(figure)]) for figure in exact}
        return {figure: value for figure, value in values.items() if isinstance(value, int)}

    def doubt(self) -> str:
        """Why a figure that was named is no exact formula of the input sizes, if one is not."""
        names, symbols = self._solution.names, self._solution.store.symbols
        for figure in self.used:
            caveats = self._caveats(figure)
            for verb, reasons in (("leaves out", caveats.left_out), ("is only a bound at", caveats.bounded)):
                for subject, reason in reasons.items():
                    return f"{figure} {verb} {subject if isinstance(subject, Site) else repr(subject)}: {reason}"
            for name in sorted(set().union(*map(symbols_of, self._terms(figure)))):
                if not symbols.of_inputs(symbol(name)):
                    return f"{figure} depends on {names.name(name)}, which the input sizes do not tell"
        return ""

    def _terms(self, figure: str) -> list[Dim]:
        """The figure is the greatest of these."""
        if figure == "peak_bytes":
            return list(self._ledger.levels)
        return [self._ledger.macs.get(WHOLE, 0) if figure == "macs" else self._ledger.weights.bytes[WHOLE]]

    def _caveats(self, figure: str) -> Caveats:
        self._terms(figure)
        return self._ledger.caveats.get(figure, Caveats())

    def _on_sizes(self, condition: Cond, surely: bool, of_inputs: bool) -> Cond:
        for figure in self.used:
            condition = map_comparisons(condition, partial(self._replaced, figure, surely, of_inputs))
        return condition

    def _replaced(self, figure: str, surely: bool, of_inputs: bool, part: Comparison) -> Cond:
        name, terms, caveats = self.used[figure], self._terms(figure), self._caveats(figure)
        if name not in part.symbols:
            return part
        factor, rest = split(part.expr, intern_atom("symbol", (), name))
        if not isinstance(factor, int) or name in symbols_of(rest):
            is_exact = caveats.accuracy == "exact"
            return compare(part.relation, substitute(part.expr, {name: maximum(*terms)})) if is_exact else not surely
        low = [0] if caveats.bounded else terms
        high = None if caveats.left_out else terms
        if high and of_inputs:
            high = [at_its_most(term, self._solution.store.symbols) for term in high]

        def at_least_zero(sign: int, offset: int) -> Cond:
            """Whether `sign*part.expr >= offset`. A maximum passes a limit if any of its terms does."""
            rises = sign * factor > 0
            taken = low if rises == surely else high
            if taken is None:
                return rises
            return (any_of if rises else all_of)(*[sign * (factor * term + rest) >= offset for term in taken])

        if part.relation == "!=":
            return any_of(at_least_zero(1, 1), at_least_zero(-1, 1))
        return all_of(at_least_zero(1, 0), part.relation == ">=" or at_least_zero(-1, 0))
