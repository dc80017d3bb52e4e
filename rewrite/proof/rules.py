"""Proving a rule, by running it on instances with symbolic sizes and proving each patch that it makes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from onnx import ModelProto, printer, shape_inference

from infer import FactoidError
from infer.constraints import Contradiction
from infer.facts import type_name
from infer.solving import solve

from ..driver.session import Session
from ..driver.sweeps import run_rules
from ..errors import Rejected, RuleError
from ..ir.graph import Model
from ..ir.reading import read_model
from ..match.patterns import operator_name
from ..patch.definition import Rule
from ..patch.patch import Patch, Verdict
from .instances import Source
from .instances.screening import cannot_run, has_open_parameter
from .patches import PatchProver, describe
from .verdict import Grade, Outcome

INSTANCES = 300
"""On how many instances a rule should fire."""

_DRAWS_PER_INSTANCE = 8
_LEAST_DRAWS = 300
_MOST_UNDECIDED = 25
_TRIALS, _FEW_TRIALS, _THOROUGH = 200, 12, 3
"""On how many inputs a patch without a proof is run, and for how many instances the larger number holds."""
_PARAMETERS = frozenset({"axes", "pads", "repeats", "steps"})
"""Inputs that say how an operator works, as attributes do."""


@dataclass
class Coverage:
    """What the patches that were proved had."""

    ranks: set[int] = field(default_factory=set)
    """Of the tensors that the matched nodes start from and end in."""
    types: set[str] = field(default_factory=set)
    opsets: set[int] = field(default_factory=set)
    operators: set[str] = field(default_factory=set)
    attributes: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    """By `Operator.name`, defaults included."""

    def add(self, patch: Patch) -> None:
        nodes = patch.matched or [patch.root]
        data = [value for node in nodes for value in node.operands[:1] if not value.stored]
        for value in (*data, *[old for old, _ in patch.replacements]):
            self.ranks |= {value.rank} if value.rank is not None else set()
            self.types |= {type_name(value.dtype)} if value.dtype else set()
        self.opsets.add(patch.graph.model.opset)
        for node in nodes:
            self.operators.add(operator_name(node))
            found = {name: node.attr(name) for name in (*node.schema.attributes, *[a.name for a in node.attributes])}
            found |= {name: node.ints(name) for name in _PARAMETERS & node.schema.positions.keys()}
            for name, item in found.items():
                plain = all(
                    isinstance(part, int | float | str) for part in (item if isinstance(item, list) else [item])
                )
                if plain and item not in self.attributes[key := f"{operator_name(node)}.{name}"]:
                    self.attributes[key].append(item)


@dataclass
class RuleProof:
    """A rule is proved if it fired, and each of its patches was proved for all sizes and values."""

    rule: str
    verdict: Literal["proved", "refuted", "unknown"] = "unknown"
    grade: Grade | None = None
    """The weakest among the proofs."""
    reason: str = ""
    instance: ModelProto | None = field(default=None, repr=False)
    """The one that refutes the rule, or the smallest that is undecided."""
    outcome: Outcome | None = field(default=None, repr=False)
    """Of the patch for that instance."""
    tried: int = 0
    proved: int = 0
    undecided: int = 0
    unrunnable: int = 0
    """Instances without a proof that ONNX Runtime refuses anyway."""
    only_tested: int = 0
    """Generated instances that take a shape or axes from an input. They can refute the rule, and nothing more."""
    coverage: Coverage = field(default_factory=Coverage, repr=False)

    def instance_text(self) -> str:
        """In ONNX text, which can be saved as a `.onnxtxt` file."""
        if self.instance is None:
            return ""
        typed = shape_inference.infer_shapes(self.instance)
        del typed.graph.value_info[:]
        header, _, graph = printer.to_text(typed).partition("\n>\n")
        return "\n".join([" ".join(header.split()).replace("< ", "<") + ">", *map(str.rstrip, graph.splitlines())])


class _Audit(Session):
    """Proves patches and applies none, so each is judged on the instance itself."""

    def __init__(self, model: Model, trials: int) -> None:
        super().__init__(model, gate=self._judge)
        self.prover = PatchProver(trials)
        self.findings: list[tuple[Patch | None, Outcome]] = []

    def _judge(self, patch: Patch) -> Verdict:
        self.findings.append((patch, self.prover.prove(patch)))
        return Verdict(False, "judged")

    def check(self, patch: Patch) -> None:
        """The re-check would keep a wrong patch out, but the rule is no less wrong for that."""
        try:
            super().check(patch)
        except Rejected:
            if not patch.rule.tentative and (outcome := self.prover.prove(patch)).verdict == "refuted":
                self.findings.append((patch, outcome))
            raise

    def run(self, rule: Rule) -> Iterator[tuple[Patch | None, Outcome]]:
        try:
            run_rules(self, [rule])
        except RuleError as error:
            yield None, Outcome("unknown", reason=str(error))
        yield from self.findings
        for record in self.records:
            if record.verdict is None:
                yield None, Outcome("unknown", reason=f"the re-check rejects a patch: {record.reason}")


def prove_rule(rule: Rule, instances: int = INSTANCES) -> RuleProof:
    """Runs the rule on its examples and on generated models, until it has fired on so many or is refuted."""
    proof, source = RuleProof(rule.name), Source(rule)
    for instance in source.instances(max(instances * _DRAWS_PER_INSTANCE, _LEAST_DRAWS)):
        try:
            model = read_model(solve(instance))
        except (Contradiction, FactoidError):
            continue
        proof.tried += 1
        is_probe = has_open_parameter(model) and not source.is_example(instance)
        trials = _FEW_TRIALS if is_probe or proof.undecided + proof.unrunnable >= _THOROUGH else _TRIALS
        findings = list(_Audit(model, trials).run(rule))
        source.report(instance, fired=bool(findings) and not is_probe)
        verdicts = {outcome.verdict for _, outcome in findings}
        if verdicts - {"proved"} and cannot_run(model, lacking_kernels="refuted" not in verdicts):
            proof.unrunnable += 1
        elif is_probe and "unknown" in verdicts and all(_is_silent(*finding) for finding in findings):
            proof.only_tested += 1
        elif findings:
            _record(proof, instance, findings)
        enough = proof.proved + proof.undecided >= instances + len(rule.examples)
        if proof.verdict == "refuted" or enough or proof.undecided >= _MOST_UNDECIDED:
            break
    if proof.instance is None and proof.proved:
        proof.verdict = "proved"
    elif proof.instance is None:
        proof.reason = f"it fired on none of {proof.tried} instances; give it an example"
    if proof.verdict != "proved":
        proof.grade = None
    return proof


def _is_silent(patch: Patch | None, outcome: Outcome) -> bool:
    """Whether nothing speaks against the rule but the lack of a proof."""
    return patch is not None and outcome.counterexample is None


def _record(proof: RuleProof, instance: ModelProto, findings: list[tuple[Patch | None, Outcome]]) -> None:
    failures = [outcome for _, outcome in findings if outcome.verdict != "proved"]
    if not failures:
        proof.proved += 1
        for patch, outcome in findings:
            assert patch is not None and outcome.grade is not None
            proof.coverage.add(patch)
            proof.grade = max(outcome.grade, proof.grade or Grade.EXACT)
        return
    worst = max(failures, key=lambda outcome: outcome.verdict == "refuted")
    proof.undecided += worst.verdict == "unknown"
    if worst.verdict == "refuted" or proof.instance is None or instance.ByteSize() < proof.instance.ByteSize():
        proof.verdict, proof.reason, proof.instance, proof.outcome = worst.verdict, describe(worst), instance, worst
