"""The gate that proves each patch before it is committed."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np

from infer import FactoidError, UsageError
from infer.constraints import Contradiction

from ...ir.graph import Value
from ...ir.protos import written
from ...numerics.ranges import is_listed
from ...patch.patch import Gate, Patch, Verdict
from ...replay import MAX_TRIALS, CustomOps, libraries
from ..algebra.casts import PRECISION
from ..kernel import VACUOUS, Stated, digest
from ..semantics import TensorFacts
from ..verdict import Outcome, gist
from ..whole import MAX_UNROLLED_NODES
from .excerpts import SHAPING, Excerpt
from .facts import ModelFacts
from .regions import Tap, prove_region
from .witnesses import search

NEAR, FAR = 6, 16
"""How many nodes beyond those of a patch are looked into, at first and at last."""

_LITERAL = 64
"""A constant with more elements is first taken for any tensor of its shape, as are floats that vary."""


def proving_gate(prove: bool | Literal["strict"], then: Gate | None = None, custom_ops: CustomOps = ()) -> Gate:
    """Keeps out what is refuted and, if `strict`, what is undecided. The gate `then` can still veto the rest."""
    if prove not in (True, "strict"):
        raise UsageError(f"prove is True, False or 'strict', not {prove!r}")
    prover = PatchProver(custom_ops=custom_ops)

    def gate(patch: Patch) -> Verdict:
        outcome = prover.prove(patch)
        tolerated = prove != "strict" and outcome.counterexample is None
        verdict = Verdict(outcome.verdict == "proved" or tolerated, outcome.verdict, describe(outcome), outcome)
        veto = then(patch) if then and verdict.allowed else None
        return verdict if veto is None or veto.allowed else veto

    return gate


def describe(outcome: Outcome) -> str:
    return gist(outcome, "the new nodes fail")


class PatchProver:
    """For the patches of one model. A structure that comes again costs a look-up.

    It reads the nodes of a patch and of the model: nothing of the rule that made it, and none of the solver's facts.
    """

    def __init__(self, trials: int = MAX_TRIALS, custom_ops: CustomOps = ()) -> None:
        """A patch that is not proved is run on at most `trials` inputs."""
        self._trials, self._custom_ops = trials, libraries(custom_ops)
        self._facts: ModelFacts | None = None
        self._cannot_run = False
        self._outcomes: dict[Hashable, Outcome] = {}
        self._searches: dict[Hashable, Outcome | None] = {}

    def prove(self, patch: Patch) -> Outcome:
        """An unknown outcome has a counterexample if the sides differ on values that the model may never reach."""
        if self._facts is None and not self._cannot_run:
            try:
                self._facts = ModelFacts(patch.graph.model)
            except Contradiction:
                self._cannot_run = True
        facts = self._facts
        if facts is None:
            return Outcome("unknown", reason=VACUOUS)
        facts.take_in_assumptions()
        for excerpt, taps in _attempts(patch, facts):
            outcome = self._attempt(facts, excerpt, taps, {})
            if not outcome and (stated := facts.stated(excerpt)):
                outcome = self._attempt(facts, excerpt, taps, stated)
            if outcome:
                facts.note_proved(patch)
                return replace(outcome, assumes=facts.assumes())
        refutation = self._refutation(facts, Excerpt.of(patch)) if self._trials else None
        return outcome if refutation is None else refutation

    def why_unproved(self, patch: Patch) -> str | None:
        outcome = self.prove(patch)
        return None if outcome else describe(outcome)

    def _attempt(
        self, facts: ModelFacts, excerpt: Excerpt, taps: list[Tap], stated: dict[str, list[Stated]]
    ) -> Outcome:
        patch, key = excerpt.patch, _question(facts, excerpt, taps, stated)
        if key not in self._outcomes:
            pairs = [*patch.replacements, *zip(excerpt.kept, excerpt.kept)]
            kept = [node for node in excerpt.new if patch.opset and node not in patch.nodes]
            try:
                self._outcomes[key], basis = prove_region(
                    facts.store_for(patch),
                    replace(facts.side, unrolls=MAX_UNROLLED_NODES if patch.expands else 0),
                    {leaf.name: tap for leaf, tap in zip(excerpt.leaves, taps)},
                    list(written(excerpt.old)),
                    list(written(excerpt.new[len(kept) :])),
                    [(old.name, new.name) for old, new in pairs],
                    stated,
                    patch.opset,
                    list(written(kept)),
                )
            except FactoidError as error:
                self._outcomes[key] = Outcome("unknown", reason=str(error))
            if self._outcomes[key]:
                facts.note_basis(basis)
        return self._outcomes[key]

    def _refutation(self, facts: ModelFacts, excerpt: Excerpt) -> Outcome | None:
        """A difference close to the patch is cheap to find, but only one from the model's inputs refutes it."""
        patch = excerpt.patch
        near = (
            Excerpt(patch, {patch.root}) if patch.opset else excerpt.widened(FAR, shared=True)
        ).with_sizes_computed()
        found = self._search(facts, near)
        computed = [leaf.name for leaf in near.leaves if leaf.node]
        if found is None or not computed:
            return found
        if (from_inputs := self._search(facts, near.whole())) is not None:
            return from_inputs
        reason = f"its sides differ for some '{computed[0]}', though no input of the model was found to show that"
        return replace(found, verdict="unknown", reason=reason)

    def _search(self, facts: ModelFacts, excerpt: Excerpt) -> Outcome | None:
        if excerpt.patch.opset and excerpt.kept:
            return None  # No model holds nodes of two opsets. The whole is run once it is converted.
        key = _question(facts, excerpt, _Taps(facts, excerpt).all(literal=True), facts.stated(excerpt))
        # A counterexample names tensors, so it only serves the same node, which later rounds meet again.
        own = (key, excerpt.patch.root)
        if key not in self._searches and own not in self._searches:
            found = None
            with suppress(FactoidError):
                found = search(excerpt, self._trials, self._custom_ops)
            self._searches[key if found is None else own] = found
        return self._searches.get(own)


def _question(facts: ModelFacts, excerpt: Excerpt, taps: list[Tap], stated: dict[str, list[Stated]]) -> Hashable:
    """Equal for questions that differ only in their names."""
    keys: list[Hashable] = [tap if isinstance(tap, TensorFacts) else digest(tap) for tap in taps]
    if stated:
        keys += [(at, *stated[value.name]) for at, value in enumerate(excerpt.old_values) if value.name in stated]
    patch = excerpt.patch
    opsets = patch.graph.model.opset, patch.opset
    return facts.scope(patch.graph).store.view, patch.assumes, opsets, excerpt.structure, *keys


def _attempts(patch: Patch, facts: ModelFacts) -> Iterator[tuple[Excerpt, list[Tap]]]:
    """The smallest and most general question first, as more patches share it."""
    if patch.proof_inputs is not None:
        excerpt = Excerpt.of(patch).back_to_taps().with_computation_of(patch.proof_inputs)
        yield excerpt, _Taps(facts, excerpt).all(literal=True)
        return
    if not patch.inlined and all(is_listed(old) for old, _ in patch.replacements):
        bare = Excerpt(patch, ())
        yield bare, _Taps(facts, bare).all(literal=True)
    excerpt = Excerpt.of(patch)
    folds = all(leaf.stored for leaf in excerpt.leaves) and not patch.nodes
    for most, shared in ((0, False), (NEAR, False), (FAR, True)):
        excerpt = excerpt.widened(most, shared)
        if not folds:
            yield excerpt, _Taps(facts, excerpt).all(literal=False)
        yield excerpt, _Taps(facts, excerpt).all(literal=True)
    if not folds:
        # The prover computes what it can of constants, which may hide that both sides do the same with them.
        excerpt = Excerpt.of(patch)
        yield excerpt, _Taps(facts, excerpt).only_shapes_literal()
    if not patch.nodes and not folds:
        # A node that just goes may do nothing for a reason that lies far back.
        excerpt = Excerpt.of(patch).with_ranges_computed()
        yield excerpt, _Taps(facts, excerpt).all(literal=True)


class _Taps:
    """What the kernel is told of the leaves of an excerpt."""

    def __init__(self, facts: ModelFacts, excerpt: Excerpt) -> None:
        self._facts, self._excerpt = facts, excerpt

    def all(self, literal: bool) -> list[Tap]:
        """Unless `literal`, a weight stands for any tensor of its shape."""
        return [self._tap(leaf, literal) for leaf in self._excerpt.leaves]

    def only_shapes_literal(self) -> list[Tap]:
        excerpt = self._excerpt
        shaping = {node.input(name) for node in (*excerpt.old, *excerpt.new) for name in SHAPING}
        return [self._tap(leaf, literal=True) if leaf in shaping else self._general(leaf) for leaf in excerpt.leaves]

    def _tap(self, value: Value, literal: bool) -> Tap:
        stored = value.stored
        if stored is not None:
            is_weight = stored.count > (1 if stored.dtype in PRECISION else _LITERAL)
            if (literal or not is_weight or stored.uniform() is not None) and (array := stored.read()) is not None:
                return array
        return self._general(value)

    def _general(self, value: Value) -> Tap:
        """An unknown tensor holds reals, so it cannot stand for a constant with an infinity or a NaN."""
        stored = value.stored
        if stored is None:
            return self._facts.of(value, self._excerpt.patch.graph)
        array = stored.read() if stored.dtype in PRECISION else None
        return TensorFacts(stored.dtype, tuple(stored.dims)) if array is None or np.isfinite(array).all() else array
