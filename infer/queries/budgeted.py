"""The valid sizes that also keep to a limit on cost."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..constraints.search import satisfy
from ..dims import Cond, Dim, negate, parse_condition, symbol, symbols_of
from ..solving import Requirement, Solution, Vocabulary
from .optimum import greatest
from .region import ENDLESS, SizeRegion


class BudgetedRegion(SizeRegion):
    """The `budgets` are the texts that name a figure of cost. They are shown as written, not by their long formulas."""

    def __init__(
        self, solution: Solution, asked: Mapping[str, Cond], budgets: Sequence[str], targets: Sequence[tuple[Dim, int]]
    ) -> None:
        plain = [text for text in asked if text not in budgets]
        self._budgets = {text: asked[text] for text in budgets}
        # The budgets come last and without texts, which a region would read again in the model's own names.
        super().__init__(solution, plain, [asked[text] for text in (*plain, *budgets)], targets)

    def _range(self, size: Dim) -> tuple[int, int | None]:
        """A budget is a limit on memory, so a size that it limits has a greatest value, however large."""
        low, high = super()._range(size)
        is_budgeted = any(symbols_of(size) & symbols_of(budget) for budget in self._budgets.values())
        if high is None and is_budgeted and satisfy([*self.conditions, size >= ENDLESS]).possible is False:
            return low, greatest(size, self.conditions)
        return low, high

    def restrictions(self) -> list[Requirement]:
        box = [self.size(name) >= low for name, (low, _) in self.ranges.items()]
        box += [high is None or self.size(name) <= high for name, (_, high) in self.ranges.items()]
        cutting = [text for text, part in self._budgets.items() if satisfy([*box, negate(part)]).possible is not False]
        return [
            *super().restrictions(),
            *[Requirement(parse_condition(text, _AsWritten(self.solution)), text, "") for text in cutting],
        ]


class _AsWritten(Vocabulary):
    """Each name stands for itself."""

    def __init__(self, solution: Solution) -> None:
        super().__init__(solution.names, solution.tensors)

    def size(self, name: str) -> Dim:
        return symbol(self._names.respelled.get(name, name))

    def axis(self, tensor: str, axis: int) -> Dim:
        return self._names.dim(super().axis(tensor, axis))
