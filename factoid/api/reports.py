"""Results as a page and as JSON data."""

from __future__ import annotations

import json
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from onnx import ModelProto

from infer import Analysis, analyze
from infer.graph import ModelLike, check_outputs

from .. import json_form
from ..report import write_analysis, write_comparison, write_rewrite

if TYPE_CHECKING:
    from infer.checking import CheckResult
    from infer.costing import Cost
    from rewrite import Result
    from rewrite.compare import ModelComparison
    from rewrite.extracting import Extraction
    from rewrite.freeing import FreedModel
    from rewrite.proof import Outcome
    from rewrite.proof.rules import RuleProof, RuleProofs

__all__ = ["to_json", "write_report"]

Reportable: TypeAlias = (
    "Analysis | CheckResult | Cost | Result | FreedModel | Extraction | Outcome | ModelComparison | RuleProof"
    " | RuleProofs"
)


def write_report(
    subject: Analysis | Result | ModelComparison | ModelLike, path: str | PathLike[str], title: str | None = None
) -> None:
    """Writes the self-contained page of `--report`, for a model, its path, or what a function gives for it.

    `title` is the model's name, also in the commands that the page offers as remedies.
    """
    from rewrite.compare import ModelComparison

    name = title or (Path(subject).name if isinstance(subject, str | PathLike) else None)
    title = name or Path(path).stem
    if isinstance(subject, ModelComparison):
        check_outputs(subject.folders, path)
        write_comparison(Path(path), title, subject)
        return
    if isinstance(subject, ModelProto | bytes | str | PathLike):
        subject = analyze(subject)
    check_outputs([subject.solution.folder], path)
    if isinstance(subject, Analysis):
        write_analysis(Path(path), title, subject, name or "model.onnx")
    else:
        write_rewrite(Path(path), title, subject)


def to_json(result: Reportable) -> dict[str, Any]:
    """The data that `--json` prints, for what the function of that command gives."""
    # The round trip turns tuples into lists.
    data: dict[str, Any] = json.loads(json.dumps(_data(result)))
    return data


def _data(result: Reportable) -> dict[str, Any]:
    if isinstance(result, Analysis):
        return json_form.analysis(result)
    from infer.checking import CheckResult
    from infer.costing import Cost
    from rewrite import Result
    from rewrite.compare import ModelComparison
    from rewrite.extracting import Extraction
    from rewrite.freeing import FreedModel
    from rewrite.proof import Outcome
    from rewrite.proof.rules import RuleProof, RuleProofs

    match result:
        case Cost():
            return dict(json_form.cost(result))
        case Result():
            return json_form.rewrite(result)
        case Outcome():
            return json_form.outcome(result)
        case ModelComparison() | CheckResult() | FreedModel():
            return result.as_json()
        case Extraction():
            facts = result.inputs | result.outputs
            return result.as_json() | {"tensors": {name: json_form.fact(fact) for name, fact in facts.items()}}
        case RuleProof():
            return json_form.rule_proof(result)
        case RuleProofs():
            return json_form.rule_proofs(result)
    takers = "infer, check, cost, rewrite, free, extract, verify, compare or prove_rules"
    raise TypeError(f"to_json takes what {takers} gives, not {type(result).__name__}")
