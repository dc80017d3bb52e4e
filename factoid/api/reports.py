"""Results as a page and as JSON data."""

from __future__ import annotations

import json
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onnx import ModelProto

from infer import Analysis, analyze
from infer.graph import ModelLike, check_outputs

from .. import json_form
from ..report import write_comparison, write_page

if TYPE_CHECKING:
    from rewrite import Result
    from rewrite.compare import ModelComparison
    from rewrite.proof import Outcome
    from rewrite.proof.rules import RuleProof, RuleProofs

__all__ = ["to_json", "write_report"]


def write_report(
    subject: Analysis | Result | ModelComparison | ModelLike, path: str | PathLike[str], title: str | None = None
) -> None:
    """Writes the self-contained page of `--report`, for a model, its path, or what a function gives for it."""
    from rewrite.compare import ModelComparison

    title = title or (Path(subject).name if isinstance(subject, str | PathLike) else Path(path).stem)
    if isinstance(subject, ModelComparison):
        check_outputs(subject.folders, path)
        write_comparison(Path(path), title, subject)
        return
    if isinstance(subject, ModelProto | bytes | str | PathLike):
        subject = analyze(subject)
    folder = subject.data_folder if isinstance(subject, Analysis) else subject.solution.folder
    check_outputs([folder], path)
    if isinstance(subject, Analysis):
        write_page(Path(path), title, subject)
    else:
        analysis = analyze(subject.model, data_folder=folder)
        write_page(Path(path), title, analysis, json_form.changes(subject))


def to_json(result: Analysis | Result | Outcome | ModelComparison | RuleProof | RuleProofs) -> dict[str, Any]:
    """The data that `--json` prints for what `infer`, `rewrite`, `verify`, `compare` or `prove_rules` gives."""
    # The round trip turns tuples into lists.
    data: dict[str, Any] = json.loads(json.dumps(_data(result)))
    return data


def _data(result: Analysis | Result | Outcome | ModelComparison | RuleProof | RuleProofs) -> dict[str, Any]:
    if isinstance(result, Analysis):
        return json_form.analysis(result)
    from rewrite import Result
    from rewrite.compare import ModelComparison
    from rewrite.proof import Outcome
    from rewrite.proof.rules import RuleProof, RuleProofs

    match result:
        case Result():
            return json_form.rewrite(result)
        case Outcome():
            return json_form.outcome(result)
        case ModelComparison():
            return result.as_json()
        case RuleProof():
            return json_form.rule_proof(result)
        case RuleProofs():
            return json_form.rule_proofs(result)
    given = type(result).__name__
    raise TypeError(f"to_json takes what infer, rewrite, verify, compare or prove_rules gives, not {given}")
