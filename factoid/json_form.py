"""Results as JSON data. Keys are a promise: add, but never rename or remove."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

from infer import Analysis, InferenceFact
from infer.facts import Element, Fact
from infer.graph import opset_versions

if TYPE_CHECKING:
    from infer.queries import Sizes
    from infer.queries.origins import AxisTrace
    from infer.solving import Requirement
    from infer.values import ValueLimit, ValueRange
    from rewrite import Record, Result
    from rewrite.proof import Difference, Outcome
    from rewrite.proof.rules import RuleProof, RuleProofs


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


def tensor(result: Analysis, name: str, origins: Mapping[str, AxisTrace] | None = None) -> dict[str, Any]:
    node, op_type = result.made_by(name) or (None, None)
    data = {**fact(result.fact(name)), "bytes": element(result.size_in_bytes(name)), "node": node, "op_type": op_type}
    if origins is not None:
        data["origins"] = {
            axis: {key: element(value) for key, value in vars(trace).items()} for axis, trace in origins.items()
        }
    return data


def assumptions(result: Analysis) -> list[dict[str, str]]:
    return [{"condition": str(a), "node": a.node, "op_type": a.op_type, "reason": a.reason} for a in result.assumptions]


def _requirements(requirements: Sequence[Requirement]) -> list[dict[str, str]]:
    return [{"condition": str(r), "node": r.node, "op_type": r.op_type} for r in requirements]


def _value_limit(limit: ValueLimit) -> dict[str, Any]:
    return {
        "condition": str(limit),
        **{key: element(value) for key, value in vars(limit).items()},
        "remark": limit.remark,
    }


def value_range(found: ValueRange) -> dict[str, Any]:
    return {key: element(value) for key, value in vars(found).items()}


def sizes(answer: Sizes) -> dict[str, Any]:
    data: dict[str, Any] = {key: getattr(answer, key) for key in ("verdict", "reason", "sizes", "ranges")}
    data["shapes"] = {name: None if dims is None else list(map(element, dims)) for name, dims in answer.shapes.items()}
    data["restrictions"] = _requirements(answer.restrictions)
    if profile := answer.profile:
        data["profile"] = {
            "sizes": {name: sizes._asdict() for name, sizes in profile.sizes.items()},
            "shapes": {name: shapes._asdict() for name, shapes in profile.shapes.items()},
            **{key: getattr(profile, key) for key in ("trtexec", "onnxruntime", "between", "refused", "notes")},
            "restrictions": _requirements(profile.restrictions),
        }
    return data


def analysis(result: Analysis) -> dict[str, Any]:
    return {
        "inputs": result.inputs,
        "outputs": result.outputs,
        "tensors": {name: fact(result.fact(name)) for name in result.tensors},
        "requires": _requirements(result.requirements),
        "value_limits": list(map(_value_limit, result.value_limits)),
        "requires_of_data": _requirements(result.data_requirements),
        "assumes": assumptions(result),
        "data_dependent": [
            {"symbol": size.name, "node": size.node, "op_type": size.op_type, "bounds": list(map(str, size.bounds))}
            for size in result.data_sizes
        ],
        "unknown": [{"cause": gap.cause, "tensors": list(gap.tensors)} for gap in result.gaps],
        "false_declarations": [mismatch._asdict() for mismatch in result.false_declarations],
        "warnings": result.warnings,
    }


def cost(item: Any) -> Any:
    """A cost, or a part of one, as JSON has it."""
    from infer.costing.growth import compact_text
    from infer.dims import Expr

    if is_dataclass(item):
        return {field.name: cost(getattr(item, field.name)) for field in fields(item)}
    if isinstance(item, list):
        return list(map(cost, item))
    return compact_text(item) if isinstance(item, Expr) else item


def outcome(result: Outcome) -> dict[str, Any]:
    data: dict[str, Any] = {"verdict": result.verdict, "given": result.contract, "assumes": result.assumes}
    data |= {"from_contract": result.from_contract, "notes": result.notes}
    data |= {"remedy": result.remedy, "settled_by": result.settled_by}
    if result.grade is not None:
        data |= {"equality": result.grade.name.lower(), "rounding": result.rounding}
    elif found := result.counterexample:
        data["counterexample"] = {
            "sizes": found.sizes,
            "first": _difference(found.first),
            "output": _difference(found.output),
            "failure": found.failure,
            "runtime": found.runtime,
            "loads": found.loads,
        }
    else:
        data |= {"reason": result.reason, "region": result.region}
    return data | {"trials": result.trials}


def _difference(found: Difference | None) -> dict[str, Any] | None:
    if found is None:
        return None
    return {
        "tensor": found.tensor,
        "index": found.index,
        "before": element(found.before),
        "after": element(found.after),
        "made_by": {side: maker and maker._asdict() for side, maker in zip(("before", "after"), found.makers)},
    }


def changes(result: Result) -> dict[str, Any]:
    """The operator counts and the patches of a rewrite."""
    before, after = (dict(sorted(counts.items())) for counts in (result.before, result.after))
    return {"before": before, "after": after, "patches": list(map(_patch, result.records))}


def _patch(record: Record) -> dict[str, Any]:
    fate = "applied" if record.applied else f"rejected: {record.reason}"
    data: dict[str, Any] = {"rule": record.rule, "node": record.node, "outcome": fate, "verdict": None}
    if record.verdict is not None:
        from rewrite.proof import Outcome

        data["verdict"] = record.verdict.label
        # A gate of the user's may give any evidence.
        if isinstance(record.verdict.evidence, Outcome):
            data["proof"] = outcome(record.verdict.evidence)
    return data


def rewrite(result: Result) -> dict[str, Any]:
    data = changes(result) | {"contract": result.contract.as_json()}
    if opsets := changed_opset(result):
        data["opset"] = opsets
    if result.explanations:
        data["explanations"] = [{"node": node, "reason": reason} for node, reason in result.explanations]
    if result.check is not None:
        data["check"] = result.check._asdict()
    if any((counts := patch_counts(result.records)).values()):
        data["proofs"], data["proofs_assume"] = counts, patch_assumptions(result.records)
    if result.outcome is not None:
        data["verification"] = outcome(result.outcome)
    return data


def changed_opset(result: Result) -> dict[str, int] | None:
    before, after = result.solution.opsets.get("", 0), opset_versions(result.model.opset_import).get("", 0)
    return None if before == after else {"before": before, "after": after}


def patch_counts(records: Sequence[Record]) -> dict[str, int]:
    """How many patches have each verdict of the prover, from the best to the worst."""
    labels = [record.verdict.label for record in records if record.verdict is not None]
    return {verdict: labels.count(verdict) for verdict in ("proved", "unknown", "refuted")}


def patch_assumptions(records: Sequence[Record]) -> list[str]:
    """What the proofs of the applied patches rest on, beyond the contract. Each proof lists all so far."""
    verdicts = [record.verdict for record in records if record.applied and record.verdict is not None]
    proofs = [verdict.evidence for verdict in verdicts if verdict.label == "proved"]
    return list(getattr(proofs[-1], "assumes", ())) if proofs else []


def rule_proofs(proofs: RuleProofs) -> dict[str, Any]:
    return _rule_verdict(proofs) | {"proofs": proofs.counts, "rules": list(map(rule_proof, proofs))}


def rule_proof(proof: RuleProof) -> dict[str, Any]:
    covered = proof.coverage
    data = {"name": proof.rule, **_rule_verdict(proof)}
    data |= {"reason": proof.reason} if proof.grade is None else {"equality": proof.grade.name.lower()}
    counts = ("tried", "proved", "undecided", "unrunnable", "only_tested")
    data["instances"] = {name: getattr(proof, name) for name in counts}
    data["covered"] = {name: sorted(getattr(covered, name)) for name in ("ranks", "types", "opsets", "operators")}
    data["covered"]["attributes"] = dict(sorted(covered.attributes.items()))
    if proof.outcome is not None:
        data |= {"instance": proof.instance_text(), "proof": outcome(proof.outcome)}
    return data


def _rule_verdict(proof: RuleProof | RuleProofs) -> dict[str, Any]:
    """The verdict never stands without how far it reaches."""
    return {"verdict": proof.verdict, "summary": proof.summary, "proved_on": proof.proved, "max_rank": proof.max_rank}
