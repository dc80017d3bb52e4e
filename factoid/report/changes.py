"""What a page says of a rewrite: how it ended, its contract and its patches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from infer import Analysis, ConflictError, ModelError, analyze
from rewrite import Record, Result
from rewrite.proof import Outcome
from rewrite.wording import counted

from .. import json_form
from .model import model_data

_TONES = {"same": "good", "proved": "good", "different": "bad", "refuted": "bad"}
_NOT_PROVED = "not proved"


def rewrite_data(result: Result, original_file: str, rewritten_file: str) -> dict[str, Any]:
    """The facts are those of the rewritten model, unless a faulty rule or pass has left one that has none."""
    verdicts, subject = list(_verdicts(result)), "rewritten"
    try:
        data = model_data(analyze(result.model, data_folder=result.solution.folder), rewritten_file)
    except (ConflictError, ModelError) as error:
        data, subject = model_data(Analysis(result.solution), original_file), "original"
        verdicts.append(("bad", f"The rewritten model cannot be analysed: {error}"))
    outcome = result.outcome
    changes = {
        "subject": subject,
        "failure": _failure(result),
        "verdicts": verdicts,
        "contract": [(kind, text) for kind, texts in result.contract.as_json().items() for text in texts],
        "operators": [(op, result.before[op], result.after[op]) for op in sorted({*result.before, *result.after})],
        "patches": list(map(_patch, result.records)),
        "assumes": list(dict.fromkeys([*json_form.patch_assumptions(result.records), *_assumed(outcome)])),
    }
    return data | {"rewrite": changes, "warnings": list(dict.fromkeys([*result.warnings, *data["warnings"]]))}


def _assumed(outcome: Outcome | None) -> tuple[str, ...]:
    return outcome.assumes if outcome else ()


def _failure(result: Result) -> str | None:
    """Why no model is written."""
    if result.check is not None and result.check.verdict == "different":
        return "The check failed"
    if result.outcome is not None and result.outcome.verdict == "refuted":
        return "The rewritten model was refuted"
    return "The model is not static" if result.open_parts else None


def _verdicts(result: Result) -> Iterator[tuple[str, str]]:
    """Each with its tone: good, bad, open, or none for a remark."""
    counts = json_form.patch_counts(result.records)
    if result.check is not None:
        yield _TONES.get(result.check.verdict, "open"), f"Check: {result.check}"
    if total := sum(counts.values()):
        failures = "".join(f", {counts[label]:,} {label}" for label in ("unknown", "refuted") if counts[label])
        tone = "bad" if counts["refuted"] else "open" if counts["unknown"] else "good"
        yield tone, f"Proved {counts['proved']:,} of {counted(total, 'patch')}{failures}"
    if result.outcome is not None:
        from rewrite.driver.verification import describe_result

        verdict = result.outcome.verdict
        yield _TONES.get(verdict, "open"), f"Whole model: {verdict}; {describe_result(result.outcome)}"
        yield from (("", note) for note in result.outcome.notes)
    elif result.applied and not total:
        yield "", "The patches are not proved: --prove asks for a proof of each."
    for part in result.open_parts or ():
        yield "bad", f"Not static: {part}" + (f"; add {part.remedy}" if part.remedy else "")
    if result.open_parts == []:
        yield "good", "Static: every tensor is declared with numbers"


def _patch(record: Record) -> dict[str, Any]:
    """Its `grade` is what it is counted under."""
    verdict = record.verdict
    if not record.applied:
        tone, grade, words = "bad", "rejected", f"rejected: {record.reason}"
    elif verdict is None:
        tone, grade, words = "", _NOT_PROVED, _NOT_PROVED
    elif isinstance(verdict.evidence, Outcome) and verdict.evidence:
        tone, grade, words = "good", f"proved: {verdict.evidence.grade}", f"proved: {verdict.evidence.grade}"
    elif isinstance(verdict.evidence, Outcome):
        tone, grade, words = "open", f"{_NOT_PROVED}: undecided", f"{_NOT_PROVED}: undecided; {verdict.detail}"
    else:
        tone, grade, words = "", f"let through as {verdict.label}", f"let through as {verdict}"
    return {
        "rule": record.rule,
        "applied": record.applied,
        "replaced": getattr(record, "replaced", [f"{record.op_type} '{record.node}'"]),
        "replacement": getattr(record, "replacement", []),
        "tone": tone,
        "grade": grade,
        "verdict": words,
    }
