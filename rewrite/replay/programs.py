"""One model, loaded and ready to run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from onnx import ModelProto

from .fingerprints import Fingerprint, fingerprint
from .preparing import embed_weights, in_double_precision, seed_random_nodes, sort_nodes, without_claims
from .runtimes import NO_EXTRAS, ExtraOperators, Failure, Feeds, Unavailable, load, runtimes
from .trips import guard_loops, trip_limit

Runner: TypeAlias = Callable[[Feeds], dict[str, Any]]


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
    ) -> None:
        """`renamed` has the earlier names of the outputs of random nodes. Its loops are cut off at `max_trips`."""
        self.model = without_claims(model)
        self.runtime = runtime
        self._extras = extras
        self.absent_weights = embed_weights(self.model, folder)
        self.random_nodes = seed_random_nodes(self.model, renamed or {})
        self.max_trips = max_trips or trip_limit(self.model)
        guard_loops(self.model, self.max_trips)
        self.nodes = sort_nodes(self.model.graph)
        self.inputs = [value.name for value in self.model.graph.input]
        self.outputs = [value.name for value in self.model.graph.output]
        self._run = self._load(self.model, self.outputs, runtime)

    def run(self, feeds: Feeds) -> dict[str, Any]:
        """The outputs, by name."""
        return self._run(feeds)

    def trace(self, feeds: Feeds) -> dict[str, Any]:
        """Every tensor that a node of the main graph makes."""
        return self._trace(feeds)

    def fingerprints(self, feeds: Feeds) -> dict[str, Fingerprint]:
        """Of every tensor of numbers that a node of the main graph makes."""
        return {name: found for name, value in self.trace(feeds).items() if (found := fingerprint(value))}

    def runner_of(self, names: Sequence[str]) -> Runner:
        """A function from the inputs to these tensors of the main graph."""
        return self._load(self.model, list(names), self.runtime)

    def run_in_double_precision(self, feeds: Feeds) -> dict[str, Any]:
        if self._run_wide is None:
            raise Unavailable("no runtime repeats this run in double precision")
        return self._run_wide({name: x.astype(np.float64) if x.dtype == np.float32 else x for name, x in feeds.items()})

    @cached_property
    def _trace(self) -> Runner:
        return self._load(self.model, [name for node in self.nodes for name in node.outputs if name], self.runtime)

    @cached_property
    def _run_wide(self) -> Runner | None:
        """ONNX Runtime lacks many kernels for doubles, so the reference evaluator may have to step in."""
        if self.random_nodes:
            return None
        model, installed = in_double_precision(self.model), runtimes()
        for runtime in installed[installed.index(self.runtime) :]:
            with suppress(Unavailable, Failure):
                return self._load(model, self.outputs, runtime)
        return None

    def _load(self, model: ModelProto, names: list[str], runtime: str) -> Runner:
        loaded = load(model, names, runtime, self._extras)

        def run(feeds: Feeds) -> dict[str, Any]:
            # A session's random numbers go on from run to run, so a random model needs a new one each time.
            session = load(model, names, runtime, self._extras) if self.random_nodes else loaded
            return dict(zip(names, session({name: feeds[name] for name in self.inputs if name in feeds})))

        return run
