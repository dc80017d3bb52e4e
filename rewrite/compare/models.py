"""`compare`: how far a second model's results are from a first one's, and where that begins."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from onnx import ModelProto, TensorProto

from infer import ConflictError, UsageError
from infer.dims import Cond, Dim
from infer.explain import explained
from infer.graph import ModelLike, graphs_in, model_and_folder
from infer.solving import (
    FactLike,
    FeedSource,
    InputSet,
    Solution,
    Statement,
    Trust,
    collect,
    read_sets,
    recorded_contract,
    solve,
)

from ..replay import (
    CustomOps,
    ExtraOperators,
    Program,
    Progress,
    WeightFile,
    check_loading,
    free_inputs,
    libraries,
    require_runtime,
)
from ..replay.runtimes import NO_LIMITS, RUNTIME, Failure, RunLimits, Unavailable
from ..wording import counted
from .admitting import Admission
from .branches import with_branches_taken
from .generating import InputGenerator
from .interface import PairedInterface
from .locating import onsets, tensor_errors
from .pairing import TensorPairing
from .precision import float_types
from .quantized import dequantized
from .results import ModelComparison
from .running import Baseline, Measurement, generated_baseline, given_baselines
from .tracing import GraphTrace, sample_size, withheld_tensors

_GENERATED_LIMITS = RunLimits(memory=4 * 2**30)
"""On inputs that are made up, a size that depends on data can be anything."""


def compare(
    first: ModelLike,
    second: ModelLike,
    *,
    feeds: FeedSource | Iterable[FeedSource] | None = None,
    runs: int = 3,
    seed: int = 0,
    atol: float = 1e-3,
    rtol: float = 1e-2,
    pairs: Mapping[str, str | None] | None = None,
    trace: bool = True,
    inputs: Mapping[str, FactLike] | None = None,
    facts: Mapping[str, FactLike] | Iterable[tuple[str, FactLike]] | None = None,
    sizes: Mapping[str, Dim | str] | None = None,
    assume: Iterable[Cond | str] | Cond | str = (),
    trust: Trust = "inputs",
    folders: tuple[Path | None, Path | None] | str | PathLike[str] = (None, None),
    custom_ops: CustomOps = (),
    progress: Progress | None = None,
) -> ModelComparison:
    """Runs both models in ONNX Runtime, and measures how far the outputs of `second` are from those of `first`.

    `feeds` has the inputs: arrays by name, a `.npz` file, a folder of those or of ONNX test data, or several of these.
    Without it, `runs` sets are generated from `seed`. An element is within the tolerance if it is off by no more than
    `atol + rtol * abs(expected)`. `pairs` has the second model's names for inputs and outputs of the first, and None
    for an output to leave out. With `trace`, the worst run is followed through both graphs. The statements restrict
    the runs of `first`; they, `folders`, `custom_ops` and `progress` are as for `verify`.
    """
    for name, value, least in (("atol", atol, 0), ("rtol", rtol, 0), ("runs", runs, 1), ("seed", seed, 0)):
        if not least <= value < math.inf:
            raise UsageError(f"{name} must be finite and at least {least}, not {value}")
    require_runtime()
    if isinstance(folders, str | PathLike):
        folders = Path(folders), Path(folders)
    (ours, our_folder), (theirs, their_folder) = map(_lightened, (first, second), folders)
    interface = PairedInterface(ours, theirs, pairs or {})
    extras = ExtraOperators(libraries(custom_ops))
    solution = _solved(ours, our_folder, theirs, collect(inputs, facts, sizes, assume), trust)
    limits = _GENERATED_LIMITS if feeds is None else NO_LIMITS
    comparer = _Comparer(solution, theirs, their_folder, interface, extras, limits, progress)
    sets = None if feeds is None else read_sets(feeds, free_inputs(ours))
    return comparer.compare(sets, runs, seed, atol, rtol, trace)


def _lightened(model: ModelLike, folder: Path | None) -> tuple[ModelProto, Path | None]:
    model, folder = model_and_folder(model, folder)
    return WeightFile.of(folder).lightened(model, folder)


def _solved(
    first: ModelProto, folder: Path | None, second: ModelProto, statements: list[Statement], trust: Trust
) -> Solution:
    """The first model under the statements and the contracts of both. A conflict is no finding about the distance."""
    stored = recorded_contract(second).statements(first, statements, "the second model's contract")
    try:
        with explained():
            return solve(first, [*statements, *[entry for entry in stored if entry.kind != "require"]], trust, folder)
    except ConflictError as conflict:
        raise UsageError(f"the first model cannot run as it is declared and stated: {conflict}") from None


class _Comparer:
    def __init__(
        self,
        solution: Solution,
        second: ModelProto,
        folder: Path | None,
        interface: PairedInterface,
        extras: ExtraOperators,
        limits: RunLimits,
        progress: Progress | None,
    ) -> None:
        self._solution, self._interface, self._extras, self._limits = solution, interface, extras, limits
        self._models = {"first": (solution.model, solution.folder), "second": (second, folder)}
        self._programs: dict[str, Program] = {}
        self._notes = list(interface.notes)
        self._progress = progress or (lambda stage, done, total: None)

    def compare(
        self, sets: Iterable[InputSet] | None, runs: int, seed: int, atol: float, rtol: float, trace: bool
    ) -> ModelComparison:
        measurement = Measurement(self._interface, atol, rtol)
        stop: Failure | Unavailable | None = None
        try:
            self._measure(measurement, sets, runs, seed)
        except (Failure, Unavailable) as error:
            stop = error
        has_figures = len(measurement.runs) > isinstance(stop, Failure)
        found = ModelComparison(
            "unknown",
            str(stop),
            atol,
            rtol,
            measurement.runs,
            [meter.error for meter in measurement.meters if has_figures],
            measurement.worst_run,
            given=list(dict.fromkeys(entry.text for entry in self._solution.statements if not entry.implied)),
            inputs=measurement.worst_inputs,
            folders=[folder for _, folder in self._models.values()],
        )
        found = self._judged(found, stop)
        if trace and has_figures and found.verdict != "failed":
            found = self._traced(found)
        return replace(found, notes=[*self._notes, *self._caveats(found)])

    def _measure(self, measurement: Measurement, sets: Iterable[InputSet] | None, runs: int, seed: int) -> None:
        """Raises Failure if the second model fails where the first runs, and Unavailable if no more can be measured."""
        try:
            first = self._loaded("first")
        except Failure as failure:
            raise Unavailable(f"the first model does not load: {failure}") from None
        second: Program | Failure
        try:
            self._check_as_shipped()
            second = self._loaded("second")
        except Failure as failure:
            second = failure
        admission = Admission(self._solution, first)
        if sets is None:
            baselines = self._generated(first, admission, runs, seed)
        else:
            baselines = given_baselines(first, admission, sets)
        for run, baseline in enumerate(baselines):
            # How many sets are given is not known until they are read.
            self._progress("running", run, runs if sets is None else run + 1)
            try:
                measurement.add(baseline, second)
            except Unavailable as error:
                raise Unavailable(f"the second model could not be run: {error}") from None
        if not measurement.runs:
            raise UsageError("feeds holds no inputs")

    def _check_as_shipped(self) -> None:
        """A `Program` drops the declared types, which converters often leave stale. Raises Failure."""
        models, folders = zip(*self._models.values())
        refusal = check_loading(models, folders, self._extras).refusal
        # A kernel that the CPU lacks may well exist on the hardware that the model is meant for.
        if refusal and "NOT_IMPLEMENTED" not in refusal:
            raise Failure(f"it does not load: {refusal}")

    def _loaded(self, side: str) -> Program:
        try:
            program = self._programs[side] = self._program(side, self._models[side][0])
        except Unavailable as error:
            raise Unavailable(f"ONNX Runtime does not load the {side} model: {error}") from None
        if program.absent_weights:
            raise Unavailable(f"the file that holds the weights of the {side} model is absent")
        compared = self._interface.outputs if side == "first" else self._interface.outputs.values()
        if withheld := withheld_tensors(program).intersection(compared):
            raise Unavailable(f"the output '{min(withheld)}' of the {side} model has a type that numpy lacks")
        return program

    def _program(self, side: str, model: ModelProto) -> Program:
        return Program(model, self._models[side][1], RUNTIME, self._extras, limits=self._limits)

    def _generated(self, first: Program, admission: Admission, runs: int, seed: int) -> Iterator[Baseline]:
        generator = InputGenerator(self._solution, admission.restrictions, self._interface, seed)
        self._notes += generator.notes
        return (generated_baseline(first, admission, generator, run) for run in range(runs))

    def _judged(self, found: ModelComparison, stop: Failure | Unavailable | None) -> ModelComparison:
        """A finding stands even if later runs could not be made, but `within` needs all of them."""
        if isinstance(stop, Failure):
            return replace(found, verdict="failed", reason=f"the second model fails where the first runs: {stop}")
        tolerance = f"atol {found.atol:g} and rtol {found.rtol:g}, in {counted(len(found.runs), 'run')}"
        if past := sum(not output.within for output in found.outputs):
            if stop:
                self._notes.append(f"no more runs were made: {stop}")
            if self._programs["first"].random_nodes != self._programs["second"].random_nodes:
                return replace(found, reason="the outputs differ, but the two models draw other random numbers")
            share = f"{past} of {counted(len(found.outputs), 'output')}"
            return replace(found, verdict="beyond", reason=f"{share} {'is' if past == 1 else 'are'} past {tolerance}")
        if stop:
            return found
        if not any(output.elements for output in found.outputs):
            return replace(found, reason="there was nothing to measure: every output is empty, or NaN in both models")
        return replace(found, verdict="within", reason=f"no output is past {tolerance}")

    def _traced(self, found: ModelComparison) -> ModelComparison:
        interface = self._interface
        feeds = {"first": found.inputs, "second": interface.second_feeds(found.inputs)}
        size = sample_size(sum(len(body.node) for model, _ in self._models.values() for body in graphs_in(model.graph)))
        traces = []
        for done, (side, (model, _)) in enumerate(self._models.items()):
            self._progress("tracing", done, len(self._models))
            try:
                program = with_branches_taken(self._programs[side], model, feeds[side], partial(self._program, side))
                traces.append(GraphTrace(program, feeds[side], size))
            except (Failure, Unavailable) as error:
                self._notes.append(f"the {side} model could not be traced: {error}")
                return found
        first, second = traces
        ends = {theirs: ours for ours, theirs in (*interface.inputs.items(), *interface.outputs.items())}
        pairing = TensorPairing(first, second, dequantized(second), ends)
        tensors = list(tensor_errors(first, second, pairing))
        return replace(found, tensors=tensors, onsets=onsets(first, second, pairing))

    def _caveats(self, found: ModelComparison) -> Iterator[str]:
        if not found.outputs:
            return
        if self._programs["second"].random_nodes:
            yield "random nodes with the same output name were given the same seed"
        if TensorProto.FLOAT16 in float_types(self._models["second"][0]) - float_types(self._solution.model):
            yield "on a CPU many float16 operators are computed in float32, so other hardware may lose more"
