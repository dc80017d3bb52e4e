"""Defining the rules of a static rewrite, which are no part of the default pipeline."""

from __future__ import annotations

from collections.abc import Callable

from ..match.patterns import Pattern
from ..patch.definition import STATIC, Action, Rule


def required(pattern: Pattern) -> Callable[[Action], Rule]:
    """Such a rule moves or copies the work that the model does, and changes no arithmetic.

    It returns None where a node may stay or is not ready, and raises Skipped where one must go and cannot.
    It is tried once the library has nothing left to do.
    """

    def define(action: Action) -> Rule:
        name, summary = action.__name__, (action.__doc__ or "").partition("\n")[0]
        return Rule(
            name, (pattern,), action, summary, STATIC, shared=True, tentative=True, priority=-1, since=1, required=True
        )

    return define
