"""One model, loaded and ready to run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from onnx import ModelProto

from infer.graph import external_tensors

from .fingerprints import Fingerprint, fingerprint
from .preparing import (
    embed_small_weights,
    fill_absent_weights,
    in_double_precision,
    seed_random_nodes,
    sort_nodes,
    without_claims,
)
from .runtimes import (
    NO_EXTRAS,
    NO_LIMITS,
    ExtraOperators,
    Failure,
    Feeds,
    Loaded,
    RunLimits,
    Unavailable,
    load,
    runtimes,
)
from .sessions.stages import MAX_STAGE_BYTES, mapped_bytes
from .sessions.weights import WeightFile
from .trips import guard_loops, trip_limit

Runner: TypeAlias = Callable[[Feeds], dict[str, Any]]
T = TypeVar("T")


class Program:
    """Loading and running raise Failure if the model is at fault, and Unavailable if the runtime is."""

    def __init__(
        self,
        model: ModelProto,
        folder: Path | None,
        runtime: str,
        extras: ExtraOperators = NO_EXTRAS,
        renamed: Mapping[str, str] | None = None,
        max_trips: int | None = None,
        limits: RunLimits = NO_LIMITS,
    ) -> None:
        """`renamed` has the earlier names of the outputs of random nodes. Its loops are cut off at `max_trips`."""
        file = WeightFile.of(folder)
        model, folder = file.lightened(model, folder)
        self.model = without_claims(model)
        """Its large weights are external data in `folder`."""
        self.runtime = runtime
        self._extras, self._limits = extras, limits
        self.absent_weights = fill_absent_weights(self.model, folder, file)
        self.folder = file.added_to(folder)
        embed_small_weights(self.model, self.folder)
        self.random_nodes = seed_random_nodes(self.model, renamed or {})
        self.max_trips = max_trips or trip_limit(self.model)
        guard_loops(self.model, self.max_trips)
        self.nodes = sort_nodes(self.model.graph)
        self.inputs = [value.name for value in self.model.graph.input]
        self.outputs = [value.name for value in self.model.graph.output]
        self.weight_bytes = mapped_bytes(external_tensors(self.model))
        """Of its large weights."""
        self.loads_for_each_run = bool(self.random_nodes) or self.weight_bytes > MAX_STAGE_BYTES
        self._loaded = load(self.model, self.outputs, runtime, extras, self.folder, limits)

    def run(self, feeds: Feeds) -> dict[str, Any]:
        """The outputs, by name."""
        return self._runner(self._loaded, self.outputs)(feeds)

    def fingerprints(self, feeds: Feeds) -> dict[str, Fingerprint]:
        """Of every tensor of numbers that a node of the main graph makes."""
        return {name: found for name, found in self.summaries(feeds, fingerprint).items() if found}

    def summaries(self, feeds: Feeds, summary: Callable[[Any], T], names: Sequence[str] | None = None) -> dict[str, T]:
        """What a module's function makes of each tensor of the trace, or of these. The trace is never held whole."""
        names = self._made if names is None else names
        return dict(zip(names, self._loaded.summaries(_only(self.inputs, feeds), names, summary)))

    def runner_of(self, names: Sequence[str]) -> Runner:
        """A function from the inputs to these tensors of the main graph."""
        return self._load(self.model, self.folder, list(names), self.runtime)

    def run_in_double_precision(self, feeds: Feeds) -> dict[str, Any]:
        if self._run_wide is None:
            raise Unavailable("no runtime repeats this run in double precision")
        return self._run_wide({name: x.astype(np.float64) if x.dtype == np.float32 else x for name, x in feeds.items()})

    @cached_property
    def _made(self) -> list[str]:
        return [name for node in self.nodes for name in node.outputs if name]

    @cached_property
    def _run_wide(self) -> Runner | None:
        """ONNX Runtime lacks many kernels for doubles, so the reference evaluator may have to step in."""
        if self.random_nodes:
            return None
        file, installed = WeightFile.of(self.folder), runtimes()
        model = in_double_precision(self.model, self.folder, file)
        for runtime in installed[installed.index(self.runtime) :]:
            with suppress(Unavailable, Failure):
                return self._load(model, file.added_to(self.folder), self.outputs, runtime)
        return None

    def _load(self, model: ModelProto, folder: Path | None, names: list[str], runtime: str) -> Runner:
        return self._runner(load(model, names, runtime, self._extras, folder, self._limits), names)

    def _runner(self, loaded: Loaded, names: Sequence[str]) -> Runner:
        inputs, is_random = self.inputs, bool(self.random_nodes)
        return lambda feeds: dict(zip(names, loaded(_only(inputs, feeds), afresh=is_random)))


def _only(names: Sequence[str], feeds: Feeds) -> Feeds:
    return {name: feeds[name] for name in names if name in feeds}
