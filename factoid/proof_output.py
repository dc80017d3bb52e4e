"""Showing the proofs of patches and of rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from . import output
from .commands.verify import outcome_as_json

if TYPE_CHECKING:
    from rewrite import Record
    from rewrite.proof.rules import RuleProof

_VERDICTS = ("proved", "unknown", "refuted")
"""From the best to the worst."""

_MOST_ROWS = 20
_MOST_VALUES = 8


def worst(verdicts: Iterable[str]) -> str:
    return max(verdicts, key=_VERDICTS.index, default="proved")


def _counts(verdicts: Iterable[str]) -> dict[str, int]:
    counts = Counter(verdicts)
    return {verdict: counts[verdict] for verdict in _VERDICTS}


def _say_totals(counts: dict[str, int], what: str) -> None:
    others = "".join(f", {counts[verdict]:,} {verdict}" for verdict in _VERDICTS[1:] if counts[verdict])
    color = output.VERDICTS[worst(verdict for verdict, count in counts.items() if count)][1]
    output.say(f"Proved {counts['proved']:,} of {sum(counts.values()):,} {what}{others}", color, bold=True)


def patch_counts(records: Sequence[Record]) -> dict[str, int]:
    return _counts(record.verdict.label for record in records if record.verdict)


def patch_status(records: Sequence[Record]) -> int:
    """An undecided patch that was left out leaves no doubt about the model."""
    labels = [record.verdict.label for record in records if record.verdict and record.applied]
    return output.REFUTED if patch_counts(records)["refuted"] else output.VERDICTS[worst(labels)][0]


def evidence(record: Record) -> dict[str, Any]:
    return {"proof": outcome_as_json(record.verdict.evidence)} if record.verdict else {}


def print_patches(records: Sequence[Record]) -> None:
    """Those that were left out are listed with the rejected ones."""
    applied = [(record, record.verdict) for record in records if record.verdict and record.applied]
    if doubtful := [(record, verdict.detail) for record, verdict in applied if verdict.label != "proved"]:
        output.heading("Applied without a proof")
        output.table(doubtful, _MOST_ROWS)
    _say_totals(patch_counts(records), "patches")
    grades = Counter(verdict.evidence.grade for _, verdict in applied if verdict.label == "proved")
    output.table((grade, f"{count:>6,}") for grade, count in sorted(grades.items()))


def print_rule(proof: RuleProof, width: int, in_detail: bool) -> None:
    covered = proof.coverage
    ranks = ", ".join(map(str, sorted(covered.ranks)))
    gist = (
        f"{proof.grade}; {output.count(proof.proved, 'instance')}; ranks {ranks}" if proof.verdict == "proved" else ""
    )
    color = output.VERDICTS[proof.verdict][1]
    output.say(f"{proof.rule:<{width}}  {proof.verdict:<7}  {gist or proof.reason}", color)
    rows: list[tuple[str, object]] = []
    if proof.verdict == "unknown" and proof.proved:
        rows.append(("proved on", f"{proof.proved} of {proof.proved + proof.undecided} instances; ranks {ranks}"))
    if in_detail and proof.proved and proof.verdict != "refuted":
        rows += [("types", ", ".join(sorted(covered.types))), ("opsets", ", ".join(map(str, sorted(covered.opsets))))]
        rows.append(("operators", ", ".join(sorted(covered.operators))))
        rows += [(name, _some(values)) for name, values in sorted(covered.attributes.items())]
    if in_detail and proof.unrunnable:
        rows.append(("set aside", f"{output.count(proof.unrunnable, 'instance')} that ONNX Runtime does not run"))
    if in_detail and proof.only_tested:
        rows.append(("only tested", f"{output.count(proof.only_tested, 'instance')} with a shape or axes as an input"))
    if proof.instance is not None:
        rows += [("" if at else "instance", line) for at, line in enumerate(proof.instance_text().splitlines())]
    output.table(rows, indent="    ")


def _some(values: Sequence[Any]) -> str:
    ordered = sorted(values, key=lambda value: (len(value), value) if isinstance(value, list) else (0, [value]))
    step = -(-len(ordered) // _MOST_VALUES)
    shown = [f"{value:g}" if isinstance(value, float) else str(value).replace(" ", "") for value in ordered[::step]]
    return " ".join(shown) + (f" and {len(values) - len(shown)} more" if step > 1 else "")


def print_rule_totals(proofs: Sequence[RuleProof]) -> None:
    _say_totals(_counts(proof.verdict for proof in proofs), "rules")


def rules_as_json(proofs: Sequence[RuleProof]) -> dict[str, Any]:
    verdicts = [proof.verdict for proof in proofs]
    return {"verdict": worst(verdicts), "proofs": _counts(verdicts), "rules": list(map(_rule_as_json, proofs))}


def _rule_as_json(proof: RuleProof) -> dict[str, Any]:
    covered = proof.coverage
    data: dict[str, Any] = {"name": proof.rule, "verdict": proof.verdict}
    data |= {"reason": proof.reason} if proof.grade is None else {"equality": proof.grade.name.lower()}
    data["instances"] = {
        name: getattr(proof, name) for name in ("tried", "proved", "undecided", "unrunnable", "only_tested")
    }
    data["covered"] = {name: sorted(getattr(covered, name)) for name in ("ranks", "types", "opsets", "operators")}
    data["covered"]["attributes"] = dict(sorted(covered.attributes.items()))
    if proof.outcome is not None:
        data |= {"instance": proof.instance_text(), "proof": outcome_as_json(proof.outcome)}
    return data
