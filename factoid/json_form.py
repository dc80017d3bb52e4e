"""Results as JSON data. Keys are a promise: add, but never rename or remove."""

from __future__ import annotations

import math
from typing import Any

from infer import Analysis, InferenceFact
from infer.facts import Element, Fact


def element(value: Element) -> object:
    """A number where JSON has one, else a text."""
    plain = value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if plain else str(value)


def fact(known: Fact) -> dict[str, Any]:
    if not isinstance(known, InferenceFact):
        return {"dtype": None, "shape": None, "container": str(known)}
    data: dict[str, Any] = {
        "dtype": str(known.type) if known.dtype else None,
        "shape": None if known.dims is None else [element(dim) for dim in known.dims],
    }
    if known.value.elements is not None:
        data["value"] = [element(value) for value in known.value.elements]
    elif known.value.fill is not None:
        data["fill"] = element(known.value.fill)
    return data


def tensor(result: Analysis, name: str) -> dict[str, Any]:
    node, op_type = result.made_by(name) or (None, None)
    return {**fact(result.fact(name)), "bytes": element(result.size_in_bytes(name)), "node": node, "op_type": op_type}


def assumptions(result: Analysis) -> list[dict[str, str]]:
    return [{"condition": str(a), "node": a.node, "op_type": a.op_type, "reason": a.reason} for a in result.assumptions]


def analysis(result: Analysis) -> dict[str, Any]:
    return {
        "inputs": result.inputs,
        "outputs": result.outputs,
        "tensors": {name: fact(result.fact(name)) for name in result.tensors},
        "requires": [{"condition": str(r), "node": r.node, "op_type": r.op_type} for r in result.requirements],
        "assumes": assumptions(result),
        "data_dependent": [
            {"symbol": size.name, "node": size.node, "op_type": size.op_type, "bounds": list(map(str, size.bounds))}
            for size in result.data_sizes
        ],
        "unknown": [{"cause": gap.cause, "tensors": list(gap.tensors)} for gap in result.gaps],
        "false_declarations": [mismatch._asdict() for mismatch in result.false_declarations],
        "warnings": result.warnings,
    }
