"""Showing the proofs of patches and of rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import output

if TYPE_CHECKING:
    from rewrite import Record
    from rewrite.proof.rules import RuleProof

_MOST_ROWS = 20
_MOST_VALUES = 8


def patch_status(records: Sequence[Record]) -> int:
    """An undecided patch that was left out leaves no doubt about the model."""
    judged = [(record.verdict.label, record.applied) for record in records if record.verdict is not None]
    if any(label == "refuted" for label, _ in judged):
        return output.REFUTED
    return output.UNDECIDED if ("unknown", True) in judged else output.DONE


def print_patches(records: Sequence[Record]) -> None:
    """Those that were left out are listed with the rejected ones."""
    applied = [(record, record.verdict) for record in records if record.verdict is not None and record.applied]
    if unproved := [(record, verdict.detail) for record, verdict in applied if verdict.label != "proved"]:
        output.heading("Applied without a proof")
        output.table(unproved, _MOST_ROWS)
    _print_patch_totals(records)
    grades = Counter(verdict.evidence.grade for _, verdict in applied if verdict.label == "proved")
    output.table((grade, f"{count:>6,}") for grade, count in sorted(grades.items()))
    _print_patch_assumptions(records)


def _print_patch_assumptions(records: Sequence[Record]) -> None:
    from .json_form import patch_assumptions

    if lines := patch_assumptions(records):
        output.heading("The proofs assume, beyond the contract")
        output.table([(line,) for line in lines], _MOST_ROWS)


def _print_patch_totals(records: Sequence[Record]) -> None:
    from .json_form import patch_counts

    counts = patch_counts(records)
    failures = [verdict for verdict in ("unknown", "refuted") if counts[verdict]]
    text = f"Proved {counts['proved']:,} of {sum(counts.values()):,} patches"
    text += "".join(f", {counts[verdict]:,} {verdict}" for verdict in failures)
    output.say(text, output.VERDICTS[failures[-1] if failures else "proved"][1], bold=True)


def print_rule(proof: RuleProof, width: int, in_detail: bool) -> None:
    covered = proof.coverage
    summary = proof.summary if proof.verdict == "proved" else f"{proof.verdict:<7}  {proof.reason}"
    output.say(f"{proof.rule:<{width}}  {summary}", output.VERDICTS[proof.verdict][1])
    rows: list[tuple[str, object]] = []
    if proof.verdict == "unknown" and proof.proved:
        rows.append(("decided on", f"{proof.proved} of {proof.proved + proof.undecided} instances"))
    if in_detail and proof.proved and proof.verdict != "refuted":
        rows.append(("ranks", ", ".join(map(str, sorted(covered.ranks)))))
        rows += [("types", ", ".join(sorted(covered.types))), ("opsets", ", ".join(map(str, sorted(covered.opsets))))]
        rows.append(("operators", ", ".join(sorted(covered.operators))))
        rows += [(name, _spread(values)) for name, values in sorted(covered.attributes.items())]
    if in_detail and proof.unrunnable:
        rows.append(("set aside", f"{output.count(proof.unrunnable, 'instance')} that ONNX Runtime does not run"))
    if in_detail and proof.only_tested:
        rows.append(("only tested", f"{output.count(proof.only_tested, 'instance')} with a shape or axes as an input"))
    if proof.instance is not None:
        rows += [("" if at else "instance", line) for at, line in enumerate(proof.instance_text().splitlines())]
    output.table(rows, indent="    ")


def _spread(values: Sequence[Any]) -> str:
    """A few of the values, evenly spaced in their order."""
    ordered = sorted(values, key=lambda value: (len(value), value) if isinstance(value, list) else (0, [value]))
    step = -(-len(ordered) // _MOST_VALUES)
    shown = [f"{value:g}" if isinstance(value, float) else str(value).replace(" ", "") for value in ordered[::step]]
    return " ".join(shown) + (f" and {len(values) - len(shown)} more" if step > 1 else "")
