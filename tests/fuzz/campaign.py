"""Fuzzing many seeds in a child process, which the runtime may crash."""

import argparse
import multiprocessing
import random
import resource
import signal
import sys
import traceback
from collections import Counter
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


class Overdue(BaseException):
    """Not an Exception, which the solver would take for a rule's failure."""


def _interrupt(number, frame):
    raise Overdue


def examine(seed):
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    # A few motifs at a time meet each other more often than all of them do.
    motifs = random.Random(seed).sample(EVERYTHING, 6) if seed % 2 else EVERYTHING
    model, points = random_case(seed, motifs, oddness=0.05 if seed % 3 == 0 else 0)
    runs = real_runs(model, points)
    signal.signal(signal.SIGVTALRM, _interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS / 4)
    try:
        fault = next(find_faults(model, runs, seed), None)
    except Overdue:
        return Outcome(seed, len(runs), f"seed {seed}: inference is too slow\n{traceback.format_exc(-12)}")
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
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


def _seeds_asked_for(description, graphs):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--graphs", type=int, default=graphs)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    return range(options.seed, options.seed + options.graphs)


def run_campaign(examine, description, counted):
    """The command line of a fuzzer. `counted` names what the `runs` of its outcomes count. Returns the exit status."""
    seeds = _seeds_asked_for(description, 1000)
    tested = failed = 0
    for outcome in outcomes(seeds, examine):
        tested, failed = tested + outcome.runs, failed + bool(outcome.report)
        print(outcome.report, end="", flush=True)
    print(f"{len(seeds)} graphs, {tested} {counted}, {failed} faults", file=sys.stderr)
    return int(failed > 0)


def run_tally(examine, description, is_notable):
    """The command line of a fuzzer whose `examine` counts verdicts, of which `wrong` fails. Returns the exit status."""
    totals = Counter()
    for seed in _seeds_asked_for(description, 300):
        totals += (counts := examine(seed))
        if is_notable(counts):
            print(f"seed {seed}: {dict(counts)}", flush=True)
    print(dict(totals))
    return int(totals["wrong"] > 0)
