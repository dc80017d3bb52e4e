"""Fuzzing many seeds in a child process, which the runtime may crash."""

import multiprocessing
import random
import resource
import signal
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

import onnx

from .faults import find_faults, real_runs
from .generator import EVERYTHING, random_case
from .shrinking import shrink

CPU_SECONDS = 60
MEMORY = 3 << 30


class Outcome(NamedTuple):
    seed: int
    runs: int = 0
    report: str = ""
    """A fault and a small model that has it."""
    died: bool = False
    """The process crashed, or ran out of time."""


def examine(seed):
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    # A few motifs at a time meet each other more often than all of them do.
    motifs = random.Random(seed).sample(EVERYTHING, 6) if seed % 2 else EVERYTHING
    model, points = random_case(seed, motifs, oddness=0.05 if seed % 3 == 0 else 0)
    runs = real_runs(model, points)
    fault = next(find_faults(model, runs, seed), None)
    if fault is None:
        return Outcome(seed, len(runs))
    model, (kind, view, detail) = shrink(model, points, fault, seed)
    return Outcome(seed, len(runs), f"seed {seed}: {kind} ({view}): {detail}\n{onnx.printer.to_text(model)}\n")


def _limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


def outcomes(seeds, examine=examine):
    remaining = iter(seeds)
    while True:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _limit_memory) as child:
            for seed in remaining:
                try:
                    yield child.submit(examine, seed).result()
                except BrokenProcessPool:
                    yield Outcome(seed, died=True)
                    break
            else:
                return
