"""The prover for patches whose rules require a proof."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from ..patch.patch import Patch


def prover_on_demand() -> Callable[[Patch], str | None]:
    """Says why a patch is not proved. Most rewrites never ask, and so do not pay for loading the prover."""

    @cache
    def judge() -> Callable[[Patch], str | None]:
        from ..proof.patches import PatchProver

        return PatchProver(trials=0).why_unproved

    return lambda patch: judge()(patch)
