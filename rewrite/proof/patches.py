"""Proving each patch on the model that it is made for."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np

from infer import FactoidError, UsageError
from infer.solving import State

from ..ir.graph import Value
from ..patch.patch import Gate, Patch, Verdict
from ..replay import MAX_TRIALS, CustomOps, libraries
from .algebra.casts import PRECISION
from .excerpts import SHAPING, Excerpt, is_listed, written
from .kernel.regions import RegionProver, Tap
from .kernel.stored import digest
from .strategy.witnesses import search
from .verdict import Outcome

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
    found = outcome.counterexample
    if outcome.verdict != "refuted" or found is None:
        return str(outcome.grade) if outcome.verdict == "proved" else outcome.reason
    sizes = ", ".join(f"{name}={size}" for name, size in found.sizes.items())
    return f"{found.output or f'the new nodes fail ({found.failure})'}{f', at {sizes}' if sizes else ''}"


class PatchProver:
    """For the patches of one model. A structure that comes again costs a look-up.

    It reads the nodes of a patch and the solver's facts, and nothing of the rule that made it.
    """

    def __init__(self, trials: int = MAX_TRIALS, custom_ops: CustomOps = ()) -> None:
        """A patch that is not proved is run on at most `trials` inputs."""
        self._trials = trials
        self._custom_ops = libraries(custom_ops)
        self._regions: RegionProver | None = None
        self._outcomes: dict[Hashable, Outcome] = {}
        self._searches: dict[Hashable, Outcome | None] = {}

    def prove(self, patch: Patch) -> Outcome:
        """An unknown outcome has a counterexample if the sides differ on values that the model may never reach."""
        failed = []
        for excerpt, taps in _attempts(patch):
            outcome = self._attempt(excerpt, taps)
            if outcome.verdict == "proved":
                return outcome
            failed.append(outcome)
        return self._refutation(Excerpt.of(patch)) or failed[-1]

    def _attempt(self, excerpt: Excerpt, taps: list[Tap]) -> Outcome:
        patch, model = excerpt.patch, excerpt.patch.graph.model
        key = (patch.store.view, excerpt.structure, *map(_tap_key, taps))
        if key not in self._outcomes:
            self._regions = self._regions or RegionProver(model.source, model.solution.folder)
            pairs = [*patch.replacements, *zip(excerpt.kept, excerpt.kept)]
            try:
                self._outcomes[key] = self._regions.prove(
                    patch.store,
                    {leaf.name: tap for leaf, tap in zip(excerpt.leaves, taps)},
                    list(written(excerpt.old)),
                    list(written(excerpt.new)),
                    [(old.name, new.name) for old, new in pairs],
                )
            except FactoidError as error:
                self._outcomes[key] = Outcome("unknown", reason=str(error))
        return self._outcomes[key]

    def _refutation(self, excerpt: Excerpt) -> Outcome | None:
        """A difference close to the patch is cheap to find, but only one from the model's inputs refutes it."""
        near = excerpt.widened(FAR, shared=True).with_sizes_computed()
        found = self._search(near)
        computed = [leaf.name for leaf in near.leaves if leaf.node]
        if found is None or not computed:
            return found
        reason = f"its sides differ for some '{computed[0]}', though no input of the model was found to show that"
        return self._search(near.whole()) or replace(found, verdict="unknown", reason=reason)

    def _search(self, excerpt: Excerpt) -> Outcome | None:
        taps = [_tap(leaf, literal=True) for leaf in excerpt.leaves]
        key = (excerpt.patch.store.view, excerpt.structure, *map(_tap_key, taps))
        # A counterexample names tensors, so it only serves the same node, which later rounds meet again.
        own = (key, excerpt.patch.root)
        if key not in self._searches and own not in self._searches:
            found = None
            with suppress(FactoidError):
                found = search(excerpt, self._trials, self._custom_ops)
            self._searches[own if found else key] = found
        return self._searches.get(own)


def _attempts(patch: Patch) -> Iterator[tuple[Excerpt, list[Tap]]]:
    """The smallest and most general question first, as more patches share it."""
    if not patch.inlined and all(is_listed(old) for old, _ in patch.replacements):
        bare = Excerpt(patch, ())
        yield bare, [_tap(leaf, literal=True) for leaf in bare.leaves]
    excerpt = Excerpt.of(patch)
    folds = all(leaf.stored for leaf in excerpt.leaves) and not patch.nodes
    for most, shared in ((0, False), (NEAR, False), (FAR, True)):
        excerpt = excerpt.widened(most, shared)
        for literal in (True,) if folds else (False, True):
            yield excerpt, [_tap(leaf, literal) for leaf in excerpt.leaves]
    if not folds:
        # The prover computes what it can of constants, which may hide that both sides do the same with them.
        excerpt = Excerpt.of(patch)
        shaping = {node.input(name) for node in (*excerpt.old, *excerpt.new) for name in SHAPING}
        yield excerpt, [_tap(leaf, literal=True) if leaf in shaping else _general(leaf) for leaf in excerpt.leaves]


def _tap(value: Value, literal: bool) -> Tap:
    """Unless `literal`, a weight stands for any tensor of its shape."""
    stored = value.stored
    if stored is not None:
        is_weight = stored.count > (1 if value.dtype in PRECISION else _LITERAL)
        if (literal or not is_weight or value.uniform is not None) and (array := stored.read()) is not None:
            return array
    return _general(value)


def _general(value: Value) -> Tap:
    """An unknown tensor holds reals, so it cannot stand for a constant with an infinity or a NaN."""
    if value.stored is None:
        return value.tensor.current()
    array = value.array if value.dtype in PRECISION else None
    return State(value.dtype, value.dims) if array is None or np.isfinite(array).all() else array


def _tap_key(tap: Tap) -> Hashable:
    return tap if isinstance(tap, State) else digest(tap)
