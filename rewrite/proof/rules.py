"""Proving a rule, by running it on instances with symbolic sizes and proving each patch that it makes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from onnx import ModelProto, shape_inference

from infer import FactoidError, UsageError
from infer.constraints import Contradiction
from infer.facts import type_name
from infer.graph import to_text
from infer.solving import solve

from ..errors import Rejected, RuleError
from ..ir.graph import Model, Node
from ..ir.reading import read_model
from ..patch.definition import Rule
from ..patch.patch import Patch, Verdict
from ..patch.session import Session
from ..patch.sweeps import run_rules
from ..replay import CustomOps, ExtraOperators, libraries
from ..wording import counted
from .instances import InstanceGenerator
from .instances.screening import cannot_run, has_open_parameter
from .kernel import Grade
from .patches import PatchProver, describe
from .verdict import Outcome

__all__ = ["RuleProof", "RuleProofs", "prove_rule"]

INSTANCES = 300
"""On how many instances a rule should fire."""

_DRAWS_PER_INSTANCE = 8
_LEAST_DRAWS = 300
_MOST_UNDECIDED = 25
_TRIALS, _FEW_TRIALS = 200, 12
"""On how many inputs a patch without a proof is run."""
_THOROUGH_SEARCHES = 3
"""After so many instances without a proof, the rest get few trials."""
_PARAMETERS = frozenset({"axes", "pads", "repeats", "steps"})
"""Inputs that say how an operator works, as attributes do."""


@dataclass
class Coverage:
    """The ranks, types, opsets, operators and attributes of the patches that were proved."""

    ranks: set[int] = field(default_factory=set)
    """Those of the tensors that the matched nodes start from and end in."""
    types: set[str] = field(default_factory=set)
    opsets: set[int] = field(default_factory=set)
    operators: set[str] = field(default_factory=set)
    attributes: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    """The values of each `Operator.name`, defaults included."""

    def add(self, patch: Patch) -> None:
        nodes = patch.matched or [patch.root]
        data = [value for node in nodes for value in node.operands[:1] if not value.stored]
        values = [*data, *[old for old, _ in patch.replacements]]
        self.ranks.update(value.rank for value in values if value.rank is not None)
        self.types.update(type_name(value.dtype) for value in values if value.dtype)
        self.opsets.add(patch.graph.model.opset)
        for node in nodes:
            self.operators.add(node.operator)
            for name, item in _plain_parameters(node).items():
                seen = self.attributes[f"{node.operator}.{name}"]
                if item not in seen:
                    seen.append(item)


def _plain_parameters(node: Node) -> dict[str, Any]:
    """The parameters of a node that are numbers, strings or lists of them."""
    names = [*node.schema.attributes, *[attribute.name for attribute in node.attributes]]
    found = {name: node.attr(name) for name in names}
    found |= {name: node.ints(name) for name in _PARAMETERS & node.schema.positions.keys()}
    return {name: item for name, item in found.items() if _is_plain(item)}


def _is_plain(item: object) -> bool:
    return all(map(_is_plain, item)) if isinstance(item, list) else isinstance(item, int | float | str)


def _extent(instances: int, max_rank: int | None) -> str:
    ranks = "" if max_rank is None else f", up to rank {max_rank}"
    return f"proved on {counted(instances, 'instance')}{ranks}"


@dataclass(repr=False)
class RuleProof:
    """A rule is proved on its instances if it fired, and each patch was proved for all sizes and values.

    That says nothing of other ranks, attributes and constants. It is true only if the verdict is `proved`.
    """

    rule: str
    verdict: Literal["proved", "refuted", "unknown"] = "unknown"
    grade: Grade | None = None
    """The weakest among the proofs."""
    reason: str = ""
    instance: ModelProto | None = None
    """The one that refutes the rule, or the smallest that is undecided."""
    outcome: Outcome | None = None
    """The outcome of the patch for that instance."""
    tried: int = 0
    proved: int = 0
    undecided: int = 0
    unrunnable: int = 0
    """Instances without a proof that ONNX Runtime refuses anyway."""
    only_tested: int = 0
    """Generated instances that take a shape or axes from an input. They can refute the rule, and nothing more."""
    coverage: Coverage = field(default_factory=Coverage)

    @property
    def max_rank(self) -> int | None:
        """The highest rank among the instances that were proved."""
        return max(self.coverage.ranks, default=None)

    @property
    def summary(self) -> str:
        """The verdict with its extent or its reason."""
        if self.verdict == "proved":
            return f"{_extent(self.proved, self.max_rank)}; {self.grade}"
        return f"{self.verdict}: {self.reason}"

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __str__(self) -> str:
        return f"{self.rule}: {self.summary}"

    def __repr__(self) -> str:
        return f"<RuleProof {self}>"

    def instance_text(self) -> str:
        """In ONNX text, which can be saved as a `.onnxtxt` file."""
        if self.instance is None:
            return ""
        typed = shape_inference.infer_shapes(self.instance)
        del typed.graph.value_info[:]
        header, _, graph = to_text(typed).partition("\n>\n")
        return "\n".join([" ".join(header.split()).replace("< ", "<") + ">", *map(str.rstrip, graph.splitlines())])


class RuleProofs(tuple[RuleProof, ...]):
    """The proofs of several rules. It is true only if there are some and all are proved."""

    @property
    def counts(self) -> dict[str, int]:
        """How many rules have each verdict, from the best to the worst."""
        verdicts = [proof.verdict for proof in self]
        return {verdict: verdicts.count(verdict) for verdict in ("proved", "unknown", "refuted")}

    @property
    def verdict(self) -> str:
        """The worst among those of the rules."""
        return next((verdict for verdict, count in reversed(self.counts.items()) if count), "unknown")

    @property
    def proved(self) -> int:
        """The number of instances of all the rules that are proved."""
        return sum(proof.proved for proof in self if proof)

    @property
    def max_rank(self) -> int | None:
        """The highest rank among those instances."""
        return max((proof.max_rank for proof in self if proof and proof.max_rank is not None), default=None)

    @property
    def summary(self) -> str:
        counts = self.counts
        proved = counts.pop("proved")
        parts = [f"{proved:,} of {len(self):,} rules {_extent(self.proved, self.max_rank) if proved else 'proved'}"]
        return "; ".join(parts + [f"{count:,} {verdict}" for verdict, count in counts.items() if count])

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __str__(self) -> str:
        return self.summary

    def __repr__(self) -> str:
        return f"<RuleProofs {self}>"


class _Judgement(NamedTuple):
    patch: Patch | None
    """None if the rule raised an exception, or made a patch that the re-check rejected."""
    outcome: Outcome

    @property
    def speaks_against_rule(self) -> bool:
        """Whether there is more wrong than the lack of a proof."""
        return self.patch is None or self.outcome.counterexample is not None


class _JudgingSession(Session):
    """Proves patches and applies none, so each is judged on the instance itself."""

    def __init__(self, model: Model, prover: PatchProver, context: Any) -> None:
        super().__init__(model, context, gate=self._judge, why_unproved=PatchProver(trials=0).why_unproved)
        self._prover = prover
        self._judgements: list[_Judgement] = []

    def _judge(self, patch: Patch) -> Verdict:
        self._judgements.append(_Judgement(patch, self._prover.prove(patch)))
        return Verdict(False, "judged")

    def check(self, patch: Patch) -> None:
        """The re-check would keep a wrong patch out, but the rule is no less wrong for that."""
        try:
            super().check(patch)
        except Rejected:
            if not patch.rule.tentative and (outcome := self._prover.prove(patch)).verdict == "refuted":
                self._judgements.append(_Judgement(patch, outcome))
            raise

    def on_failure(self, step: str, place: str, error: Exception, is_built_in: bool) -> None:
        super().on_failure(step, place, error, is_built_in=False)

    def judge(self, rule: Rule) -> Iterator[_Judgement]:
        self.model.limits.target = rule.target
        try:
            run_rules(self, [rule])
        except RuleError as error:
            yield _Judgement(None, Outcome("unknown", reason=str(error)))
        yield from self._judgements
        for record in self.records:
            if record.verdict is None:
                yield _Judgement(None, Outcome("unknown", reason=f"the re-check rejects a patch: {record.reason}"))


def prove_rule(rule: Rule, instances: int = INSTANCES, *, custom_ops: CustomOps = (), context: Any = None) -> RuleProof:
    """Runs the rule on its examples and on generated models, until it has fired on so many or is refuted.

    With 0 instances only the examples are run, which can refute the rule but do not prove it. `custom_ops` is the path
    of a library of custom operators for ONNX Runtime, or several. The rule gets `context` as `match.context`.
    """
    if instances < 0:
        raise UsageError(f"the number of instances cannot be {instances}")
    extras = ExtraOperators(libraries(custom_ops))
    proof, generator = RuleProof(rule.name), InstanceGenerator(rule)
    draws = max(instances * _DRAWS_PER_INSTANCE, _LEAST_DRAWS) if instances else 0
    for instance in generator.instances(draws):
        _try_instance(proof, generator, instance, extras, context)
        enough = proof.proved + proof.undecided >= instances + len(rule.examples)
        if proof.verdict == "refuted" or enough or proof.undecided >= _MOST_UNDECIDED:
            break
    if proof.instance is None:
        if not instances:
            proof.reason = "it was tried on no generated instance"
        elif not proof.proved:
            proof.reason = f"it fired on none of {proof.tried} instances; give it an example"
        else:
            proof.verdict = "proved"
    if proof.verdict != "proved":
        proof.grade = None
    return proof


def _try_instance(
    proof: RuleProof, generator: InstanceGenerator, instance: ModelProto, extras: ExtraOperators, context: Any
) -> None:
    try:
        model = read_model(solve(instance))
    except (Contradiction, FactoidError):
        return
    proof.tried += 1
    can_only_refute = has_open_parameter(model) and not generator.is_example(instance)
    thorough = not can_only_refute and proof.undecided + proof.unrunnable < _THOROUGH_SEARCHES
    prover = PatchProver(_TRIALS if thorough else _FEW_TRIALS, extras.libraries)
    judgements = list(_JudgingSession(model, prover, context).judge(generator.rule))
    generator.report(instance, fired=bool(judgements) and not can_only_refute)
    if not judgements:
        return
    verdicts = {judgement.outcome.verdict for judgement in judgements}
    if verdicts == {"proved"}:
        _count_proved(proof, judgements)
    elif cannot_run(model, extras, invalid_only="refuted" in verdicts):
        proof.unrunnable += 1
    elif can_only_refute and not any(judgement.speaks_against_rule for judgement in judgements):
        proof.only_tested += 1
    else:
        _count_failure(proof, instance, judgements)


def _count_proved(proof: RuleProof, judgements: list[_Judgement]) -> None:
    proof.proved += 1
    for patch, outcome in judgements:
        assert patch is not None and outcome.grade is not None
        proof.coverage.add(patch)
        proof.grade = max(outcome.grade, proof.grade or Grade.EXACT)


def _count_failure(proof: RuleProof, instance: ModelProto, judgements: list[_Judgement]) -> None:
    """Keeps the instance if it refutes the rule, or is the smallest undecided one so far."""
    failures = [outcome for _, outcome in judgements if outcome.verdict != "proved"]
    worst = max(failures, key=lambda outcome: outcome.verdict == "refuted")
    if worst.verdict == "unknown":
        proof.undecided += 1
    if worst.verdict == "refuted" or proof.instance is None or instance.ByteSize() < proof.instance.ByteSize():
        proof.verdict, proof.reason = worst.verdict, describe(worst)
        proof.instance, proof.outcome = instance, worst
