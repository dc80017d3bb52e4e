"""Running a model and its rewrite in ONNX Runtime, at sizes that the solver picks. It is a test, not a proof."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

import numpy as np

from infer import UsageError
from infer.solving import Solution

from ..driver.result import Result
from ..ir.schemas import NUMPY_TYPES
from .programs import RUNTIME, Failure, Program, Unavailable
from .samples import PLAIN, Sampler, Thresholds

TOLERANCE = 1e-3
"""Relative to an output's largest element. Half precision gets ten times as much."""


class Comparison(NamedTuple):
    verdict: Literal["same", "different", "undecided"]
    detail: str
    sizes: list[dict[str, int]]
    """At which both models were run. A difference is at the last of them."""


def require_runtime() -> None:
    if not find_spec("onnxruntime"):
        raise UsageError("comparing the two models needs ONNX Runtime: pip install onnxruntime")


def compare(result: Result) -> Comparison:
    require_runtime()
    solution, ran = result.solution, list[dict[str, int]]()
    stored = {tensor.name for tensor in solution.model.graph.initializer}
    inputs = {tensor.name: tensor.current() for tensor in solution.inputs if tensor.name not in stored}
    if vague := [name for name, state in inputs.items() if state.dims is None or state.dtype not in NUMPY_TYPES]:
        return Comparison("undecided", f"input '{vague[0]}' is not a tensor of numbers with a known rank", ran)
    try:
        old = Program(solution.model, solution.folder, RUNTIME)
    except (Failure, Unavailable) as error:
        return Comparison("undecided", f"ONNX Runtime does not load the original: {error}", ran)
    try:
        new = Program(result.model, solution.folder, RUNTIME)
    except (Failure, Unavailable) as error:
        return Comparison("different", f"ONNX Runtime loads only the original: {error}", ran)
    sampler, problem = Sampler(inputs, Thresholds([], [])), "the solver found no sizes that are small enough"
    for seed, sizes in enumerate(_sizes(sampler, solution)):
        feeds = sampler.feeds(sizes, PLAIN, seed)
        try:
            expected = old.run(feeds)
        except (Failure, Unavailable) as error:
            problem = f"the original ran on none of the inputs: {error}"
            continue
        ran.append({solution.names.name(name): size for name, size in sizes.items()})
        at = f" at {', '.join(f'{name}={size}' for name, size in ran[-1].items())}" if sizes else ""
        try:
            actual = new.run(feeds)
        except (Failure, Unavailable) as error:
            return Comparison("different", f"the rewritten model fails{at}: {error}", ran)
        for name, value in expected.items():
            if fault := _difference(value, actual[name]):
                return Comparison("different", f"'{name}' {fault}{at}", ran)
    if not ran:
        return Comparison("undecided", problem, ran)
    noise = ", with noise for the weights that are absent" if old.absent else ""
    return Comparison("same", f"the outputs agree on {len(ran)} random input{'s' * (len(ran) > 1)}{noise}", ran)


def _sizes(sampler: Sampler, solution: Solution) -> Iterator[dict[str, int]]:
    """Distinct ones, 1, larger ones, and empty caches; each moved to the nearest that the model accepts."""
    names, seen = sampler.names, []
    empty = dict.fromkeys(sorted(solution.store.symbols.may_be_empty.intersection(names)), 0)
    larger = {name: size + 9 for name, size in sampler.distinct(2).items()}
    for wish in (sampler.distinct(), dict.fromkeys(names, 1), larger, sampler.distinct(1) | empty):
        ordered = dict(sorted(wish.items(), key=lambda item: item[1] != 0))
        sizes = sampler.solve(solution.store.conditions(), ordered)
        if sizes is not None and sizes not in seen:
            seen.append(sizes)
            yield sizes


def _difference(a: Any, b: Any) -> str | None:
    if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        return next(filter(None, map(_difference, a, b)), None)
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return _difference(np.array(list(a.values())), np.array([b[key] for key in a]))
    if not isinstance(a, np.ndarray) or not isinstance(b, np.ndarray):
        return None if a is None and b is None else "differs"
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        return f"was {a.dtype}{list(a.shape)} and is {b.dtype}{list(b.shape)}"
    if a.dtype.kind == "f":
        tolerance = TOLERANCE * (10 if a.itemsize < 4 else 1)
        close = np.isclose(a, b, tolerance, tolerance * float(np.abs(a[np.isfinite(a)]).max(initial=0)), equal_nan=True)
    else:
        close = np.asarray(a == b)
    if close.all():
        return None
    index = np.unravel_index(close.argmin(), a.shape)
    return f"was {a[index]} and is {b[index]} in element {list(map(int, index))}"
