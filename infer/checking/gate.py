"""Running all checks on one model, and sorting what they find."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ..constraints import Contradiction, satisfy
from ..dims import symbol, symbols_of
from ..queries.gaps import gaps
from ..queries.holes import judge_range, stated_range
from ..solving import PausedCollector, Solution, Statement, required
from ..solving.retries import solve_problem
from ..values import batch_axes
from . import operators, ranges
from .declarations import false_declarations
from .findings import FAULTS, OPEN_QUESTIONS, CheckResult, Diagnosis, acceptances, is_accepted
from .frozen import FrozenSizes
from .half import past_float16
from .outputs import frozen_finding, frozen_outputs
from .remedies import Remedies
from .samples import mixed_samples
from .sizes import at_least, declared_sizes


def check_solution(
    solution: Solution,
    stated: Sequence[Statement] = (),
    *,
    forbid: Collection[str] = (),
    accept: Iterable[str] = (),
    batch: str | None = None,
    path: str = "model.onnx",
) -> CheckResult:
    """`stated` and the solution's own statements on sizes are the range. Remedies call the model `path`."""
    accepted = acceptances(accept)
    with PausedCollector():
        gate = _Gate(solution, stated, batch, path)
        found = [*gate.findings(), *operators.forbidden_operators(gate.within, forbid, gate.remedies)]
    codes = {finding.code for finding in found}
    passed = [claim for claim, faults in gate.claims if codes.isdisjoint([*faults, *OPEN_QUESTIONS])]
    passed += ["no operator is forbidden"] if forbid and "forbidden-operator" not in codes else []
    left = [finding for finding in found if not is_accepted(finding, accepted)]
    return CheckResult(
        findings=[finding for finding in left if finding.code in FAULTS],
        undecided=[finding for finding in left if finding.code in OPEN_QUESTIONS],
        notes=[finding for finding in left if finding.code not in (*FAULTS, *OPEN_QUESTIONS)],
        accepted=[finding for finding in found if is_accepted(finding, accepted)],
        passed=passed,
        warnings=[*solution.warnings, *operators.misspelt_operators(solution, forbid)],
    )


class _Gate:
    """What the model accepts is judged without the range, and what it computes within it."""

    def __init__(self, solution: Solution, stated: Sequence[Statement], batch: str | None, path: str) -> None:
        problem, inputs = solution.problem, {tensor.name for tensor in solution.inputs}
        own = [statement for statement in problem.statements if statement.by_user and statement.is_condition]
        inner = [s for s in problem.statements if s.by_user and s.kind == "fact" and s.subject not in inputs]
        self._stated = [*own, *stated]
        self._whole = self.within = solution
        # A node that meets a stated size or fact would seem to require it.
        if own or inner or problem.trust != "inputs":
            others = [statement for statement in problem.statements if statement not in (*own, *inner)]
            self._whole = solve_problem(replace(problem, statements=others, trust="inputs"))
        self._axes = batch_axes(self._whole, batch)
        is_vector = all(self._whole.scope[name].rank == 1 for name in self._axes)
        if batch is None and is_vector and "batch" not in "".join(self._batch(self._whole)).lower():
            # A vector of length `n` is a signal or a list more often than a batch of scalars.
            self._axes = {}
        self.remedies = Remedies(self._whole, path)
        self.claims: list[tuple[str, tuple[str, ...]]] = []
        """What was looked into, each with the codes that would deny it."""
        if stated:
            # If no size in the range runs, that is a finding on the range.
            with suppress(Contradiction):
                self.within = solve_problem(replace(problem, statements=[*problem.statements, *stated]))

    def findings(self) -> Iterator[Diagnosis]:
        whole = self._whole
        unknown = list(operators.unknown_operators(self.within))
        needs = required(whole)
        frozen = FrozenSizes(whole, needs, self._batch(whole), self.remedies)
        if declared_sizes(whole):
            self.claims.append(("no free size is frozen", ("frozen-size", "layer-width")))
        pinned = list(frozen.findings(self._excused()))
        yield from pinned
        yield from self._of_outputs(pinned, frozen.values)
        if self._stated:
            self.claims.append(("every size in the range meets the requirements", ("refused-size",)))
            refused = ranges.refused_sizes(whole, self._stated, frozen.values, self.remedies)
            yield from (finding for finding in refused if not (unknown and finding.code == "undecided"))
        yield from unknown
        if not unknown and (open_ := gaps(self.within)):
            message = f"some shapes are not known, and so not checked: {open_[0].cause}"
            yield Diagnosis("unknown-shape", open_[0].tensors[0], message)
        yield from ranges.limits(whole, needs, frozen.values)
        yield from past_float16(self.within)

    def _batch(self, solution: Solution) -> list[str]:
        dims = [solution.declared_dim(name, axis) or 0 for name, axis in self._axes.items()]
        return list(dict.fromkeys(name for dim in dims for name in sorted(symbols_of(dim))))

    def _excused(self) -> list[str]:
        """The sizes of which the user asks only for values that run."""
        texts = [statement.text for statement in self._stated]
        about: dict[str, list[str]] = {}
        for text, condition in zip(texts, stated_range(self._whole, texts) if texts else []):
            for name in symbols_of(condition):
                about.setdefault(name, []).append(text)
        return [name for name, own in about.items() if judge_range(self._whole, own).verdict != "refused"]

    def _of_outputs(self, earlier: Sequence[Diagnosis], pinned: Collection[str]) -> Iterator[Diagnosis]:
        """A frozen size also makes declarations false and mixes samples. It is reported once, as their cause."""
        solution, batch = self.within, self._batch(self.within)
        causes: dict[tuple[str, str], Diagnosis] = {}
        misshapen = list(frozen_outputs(solution, batch))
        for axis in misshapen:
            effect = f"output '{axis.tensor.name}' comes out as {solution.shown(axis.tensor.fact)}"
            if (key := ("frozen-size", solution.names.name(axis.size))) not in causes:
                causes[key] = frozen_finding(solution, axis, effect, self.remedies)
        valid = at_least(solution, 1, solution.store.conditions())
        if batch and satisfy([*valid, solution.store.simplify(symbol(batch[0])) >= 2]).possible is not False:
            faults = "mixed-samples", "frozen-size", "untraced-samples"
            self.claims.append((f"the samples along {solution.names.name(batch[0])} stay apart", faults))
            for finding in mixed_samples(solution, self._axes, batch, self.remedies):
                causes.setdefault((finding.code, finding.subject), finding)
        frozen = [finding for finding in earlier if finding.code == "frozen-size"]
        reported = {(finding.code, finding.subject) for finding in frozen} | {("mixed-samples", f.node) for f in frozen}
        reported |= {("frozen-size", solution.names.name(name)) for name in pinned}
        yield from (finding for key, finding in causes.items() if key not in reported)
        self.claims.append(("no declaration is false", ("false-declaration", "frozen-size")))
        explained = {axis.tensor.name for axis in misshapen}
        false = false_declarations(solution, pinned, self.remedies)
        yield from (finding for finding in false if finding.subject not in explained)
