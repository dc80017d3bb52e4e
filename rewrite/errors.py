"""What can go wrong in a rewrite."""

from __future__ import annotations

from collections.abc import Sequence

from infer import FactoidError


class RuleError(FactoidError):
    """A rule or a pass raised an exception, misused the builder, or never came to an end."""


class Skipped(Exception):
    """A patch does not suit this place: the opset lacks an operator, say. The rule is not at fault."""

    def __init__(self, reason: str, remedy: Sequence[str] = ()) -> None:
        """`remedy` has the words of the options that would let the patch through."""
        super().__init__(reason)
        self.remedy = remedy


class Harmful(Skipped):
    """A patch is right, but the model would be the worse for it."""


class Rejected(Exception):
    """A patch failed its re-check."""
