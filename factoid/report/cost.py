"""What a page says of cost: the formulas, and their values at valid sizes."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from infer.costing import Cost, cost_of
from infer.costing.growth import leading_terms
from infer.dims import Dim, evaluate, symbols_of
from infer.solving import Solution

from .ladders import valid_ladders


def cost_data(solution: Solution) -> dict[str, Any]:
    cost, names = cost_of(solution), solution.names
    shown = symbols_of(cost.macs) | symbols_of(cost.peak_bytes)
    ladders = valid_ladders(solution, [inner for name in shown for inner in symbols_of(names.lookup(name) or 0)])
    curves = []
    for name, ladder in ladders.items():
        # A formula may divide by a size that is 0 in a branch that does not run.
        with suppress(ZeroDivisionError):
            curves.append({"size": names.name(name), "points": [_point(cost, name, at, solution) for at in ladder]})
    return {
        "macs": _formula(cost.macs),
        "peaks": [_formula(peak.bytes) | {"node": peak.node, "op_type": peak.op_type} for peak in cost.peaks],
        "weight_bytes": _formula(cost.weight_bytes),
        "parameters": _formula(cost.parameters),
        "accuracy": cost.accuracy,
        "notes": [vars(note) for note in (*cost.uncounted, *cost.bounded)],
        "data_dependent": cost.data_dependent,
        "curves": curves,
    }


def _formula(dim: Dim) -> dict[str, str]:
    return {"whole": str(dim), "leading": leading_terms(dim)}


def _point(cost: Cost, along: str, inner: Mapping[str, int], solution: Solution) -> dict[str, Any]:
    sizes = {solution.names.name(name): size for name, size in inner.items()}
    return {
        "at": str(inner[along]),
        "others": [f"{solution.names.name(name)}={size}" for name, size in inner.items() if name != along],
        "macs": str(evaluate(cost.macs, sizes)),
        "peak_bytes": str(evaluate(cost.peak_bytes, sizes)),
    }
