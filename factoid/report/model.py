"""What a page says of one model. Dims and values travel as text, since JavaScript would round them."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto

from infer import Analysis, InferenceFact
from infer.checking import check_solution
from infer.facts import Element

from .. import json_form
from .chains import ChainWriter
from .cost import cost_data


def model_data(analysis: Analysis, model_file: str) -> dict[str, Any]:
    data, chains = json_form.analysis(analysis), ChainWriter(analysis)
    steps, last_steps = analysis.why_all()
    return data | {
        "check": check_solution(analysis.solution, path=model_file).as_json(),
        "statements": _statements(analysis),
        **{key: chains.with_chains(data[key]) for key in ("requires", "value_limits", "requires_of_data")},
        "cost": cost_data(analysis.solution),
        "tensors": [_tensor(analysis, name) | {"why": last_steps[name]} for name in analysis.tensors],
        "steps": chains.rows(steps),
    }


def _statements(analysis: Analysis) -> list[tuple[str, str]]:
    """Each with who made it. What a contract requires is among the requirements."""
    solution = analysis.solution
    stated = [s for s in solution.statements if not s.implied and s.kind != "require"]
    rows = list(dict.fromkeys((s.text, s.contract) if s.contract else (str(s), "the user") for s in stated))
    return rows if solution.trust == "inputs" else [*rows, (f"--trust {solution.trust}", "the user")]


def _tensor(analysis: Analysis, name: str) -> dict[str, Any]:
    fact, size = analysis.fact(name), analysis.size_in_bytes(name)
    node, op_type = analysis.made_by(name) or ("", "")
    data: dict[str, Any] = {"name": name, "node": node, "op_type": op_type, "bytes": "?" if size is None else str(size)}
    if not isinstance(fact, InferenceFact):
        return data | {"container": str(fact)}
    data["dtype"] = str(fact.type)
    if fact.dims is not None:
        data["shape"] = [_element(dim, TensorProto.INT64) for dim in fact.dims]
    if fact.value.elements is not None:
        data["value"] = [_element(value, fact.dtype) for value in fact.value.elements]
    elif fact.value.fill is not None:
        data["fill"] = _element(fact.value.fill, fact.dtype)
    return data


def _element(value: Element, dtype: int | None) -> str:
    """A float has the fewest digits that tell it from the next float32, or the next float64 if it is one."""
    if isinstance(value, float) and dtype and dtype != TensorProto.DOUBLE:
        return str(np.float32(value))
    return "?" if value is None else repr(value)
