"""The chain of nodes behind a range, and behind a limit on an input's values."""

from __future__ import annotations

from ..errors import UsageError
from ..graph import topological_order
from ..queries.value_claims import holds, shown_limit, shown_range, split_claim
from ..solver import Tensor
from ..solving import Solution, tensors_named
from ..values import Ranges, ValueLimit
from ..values.ranges.lattice import type_range
from ..values.ranges.needs import Need
from .chains import STORED
from .local import is_stored
from .step import Step


def why_values(solution: Solution, ranges: Ranges, limits: list[ValueLimit], subject: str) -> list[Step]:
    """`subject` is a claim about values, or names tensors or nodes."""
    claims, rest = split_claim(solution, subject)
    if claims and rest:
        raise UsageError(f"ask about the values and about {rest} one at a time")
    listed = {str(shown_limit(solution, limit)).replace(" ", "") for limit in limits}
    for claim in claims:
        if not holds(claim, ranges.of(claim.tensor)) and subject.replace(" ", "") not in listed:
            known = _described(solution, ranges, claim.tensor)
            raise UsageError(f"{subject.strip()} is not known to hold; all that is known is {known}")
    chain = RangeChain(solution, ranges, [], limits)
    for name in dict.fromkeys([claim.name for claim in claims] or tensors_named(solution, subject)):
        chain.explain(solution.tensors[name])
    return chain.steps


def need_step(solution: Solution, need: Need, claim: str, steps: list[Step]) -> int:
    """Adds the steps behind what a range requires of sizes, and returns the number of the last."""
    number = RangeChain(solution, need.ranges, steps, []).explain(need.tensor)
    steps.append(Step(claim, str(need.source), f"{need.problem}, by #{number}", (number,)))
    return len(steps)


def _described(solution: Solution, ranges: Ranges, tensor: Tensor) -> str:
    return shown_range(solution, tensor, ranges.of(tensor)).describe(tensor.name, tensor.dtype)


class RangeChain:
    """Adds to `steps` one for each node that changes a range."""

    def __init__(self, solution: Solution, ranges: Ranges, steps: list[Step], limits: list[ValueLimit]) -> None:
        self._solution, self._ranges, self.steps, self._limits = solution, ranges, steps, limits
        self._numbers: dict[Tensor, int] = {}

    def explain(self, wanted: Tensor) -> int:
        """Returns the number of the step that gives its range."""
        self._ranges.of(wanted)
        for tensor in topological_order([wanted], self._causes):
            if tensor not in self._numbers:
                self._numbers[tensor] = self._add(tensor, tensor is wanted)
        return self._numbers[wanted]

    def _causes(self, tensor: Tensor) -> list[Tensor]:
        """Of a tensor of which nothing is known, there is nothing to explain."""
        ranges = self._ranges
        if ranges.of(tensor) == type_range(tensor.dtype) or ranges.of(tensor) == ranges.given.get(tensor):
            return []
        return [used for used in ranges.uses[tensor] if ranges.of(used) != type_range(used.dtype)]

    def _add(self, tensor: Tensor, is_wanted: bool) -> int:
        causes, ranges = self._causes(tensor), self._ranges
        if not is_wanted and len(causes) == 1 and ranges.of(causes[0]) == ranges.of(tensor):
            return self._numbers[causes[0]]
        uses = [self._numbers[cause] for cause in causes] + self._add_limits(tensor)
        if len(uses) != 1 or causes or tensor in ranges.stated or self.steps[-1].claim != self._claim(tensor):
            how = f"from {' and '.join(f'#{number}' for number in dict.fromkeys(uses))}" if uses else ""
            self.steps.append(Step(self._claim(tensor), self._source(tensor), how, tuple(sorted(set(uses)))))
        return len(self.steps)

    def _claim(self, tensor: Tensor) -> str:
        return _described(self._solution, self._ranges, tensor)

    def _add_limits(self, tensor: Tensor) -> list[int]:
        """Returns the numbers of the steps for the strict ones."""
        numbers = []
        for limit in self._limits:
            if tensor.is_input and limit.tensor == tensor.name:
                shown = shown_limit(self._solution, limit)
                how = "; ".join(filter(None, ["its table has an entry for each", shown.remark]))
                self.steps.append(Step(str(shown), f"{limit.op_type} '{limit.node}'", how))
                numbers += [len(self.steps)] if limit.strict else []
        return numbers

    def _source(self, tensor: Tensor) -> str:
        ranges = self._ranges
        if tensor in ranges.stated:
            stating = [s for s in self._solution.statements if s.subject == tensor.name and not s.is_condition]
            return " and ".join(map(str, stating))
        if tensor in ranges.given and not self._limits:
            return "where nothing is padded"
        if tensor.is_input:
            return "in a run that succeeds" if tensor in ranges.given else "an input"
        return STORED if is_stored(tensor) else str(tensor.producer or "the graph around it")
