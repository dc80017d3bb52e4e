"""Running both models on each set of inputs, and measuring their outputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from infer import UsageError
from infer.solving import InputSet

from ..ir.constants import Array
from ..replay import Program
from ..replay.runtimes import Failure, Unavailable
from .admitting import Admission
from .generating import InputGenerator
from .interface import PairedInterface
from .outputs import OutputMeter, Severity
from .results import ComparedRun


class Baseline(NamedTuple):
    """A set of inputs, and what the first model gives for it."""

    inputs: InputSet
    outputs: dict[str, Any]


def given_baselines(program: Program, admission: Admission, sets: Iterable[InputSet]) -> Iterator[Baseline]:
    """No set is passed over: one that the first model fails on raises UsageError."""
    for given in sets:
        try:
            inputs = admission.admitted(given)
            yield Baseline(inputs, program.run(inputs.feeds))
        except Failure as failure:
            raise UsageError(f"{given.source}: the first model fails on these inputs: {failure}") from None


def generated_baseline(program: Program, admission: Admission, generator: InputGenerator, run: int) -> Baseline:
    """On the first inputs that are allowed and give no NaN, or else that are allowed. Raises Unavailable."""
    with_nan: list[Baseline] = []
    obstacles = []
    for inputs in generator.candidates(run):
        try:
            if not admission.allows(inputs.feeds):
                obstacles.append("they break what is stated")
                continue
            baseline = Baseline(inputs, program.run(inputs.feeds))
        except (Failure, Unavailable) as error:
            obstacles.append(str(error))
            continue
        if not any(map(_has_nan, baseline.outputs.values())):
            return baseline
        if with_nan:
            return with_nan[0]
        with_nan.append(baseline)
    if with_nan:
        return with_nan[0]
    cause = obstacles[0] if obstacles else "no sizes were found that are small enough"
    raise Unavailable(f"the first model ran on no generated inputs, so give --inputs: {cause}")


def _has_nan(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f" and bool(np.isnan(value).any())


class Measurement:
    """The runs so far. Only the inputs of the worst one are kept."""

    def __init__(self, interface: PairedInterface, atol: float, rtol: float) -> None:
        self._interface = interface
        self.meters = [OutputMeter(name, other, atol, rtol) for name, other in interface.outputs.items()]
        self.runs: list[ComparedRun] = []
        self.worst_run: int | None = None
        self.worst_inputs: dict[str, Array] = {}
        self._severity: Severity | None = None

    def add(self, baseline: Baseline, second: Program | Failure) -> None:
        """`second` is a failure if that model does not load. Raises Failure or Unavailable if it does not run."""
        (source, feeds), run = baseline.inputs, len(self.runs)
        compared = ComparedRun(source, {name: array.shape for name, array in feeds.items()})
        try:
            if isinstance(second, Failure):
                raise second
            outputs = second.run(self._interface.second_feeds(feeds))
        except Failure:
            self.runs.append(compared)
            self.worst_run, self.worst_inputs = run, feeds
            raise
        self.runs.append(compared)
        severity = max(
            meter.add(run, baseline.outputs[meter.error.name], outputs[meter.error.second_name])
            for meter in self.meters
        )
        if self._severity is None or severity > self._severity:
            self._severity, self.worst_run, self.worst_inputs = severity, run, feeds
