"""The exceptions that factoid raises on purpose."""

from __future__ import annotations

from dataclasses import dataclass, field


class FactoidError(Exception):
    """The base of them all; its text is meant for the user."""


class ModelError(FactoidError):
    """A file cannot be read or written, or is not a well-formed ONNX model."""


class UsageError(FactoidError, ValueError):
    """A statement or a question cannot be used: it names something that the model lacks, say."""


class ParseError(UsageError):
    """The text of a dim, a condition or a fact is malformed."""

    def __init__(self, problem: str, text: str, position: int) -> None:
        super().__init__(problem, text, position)
        self.problem, self.text, self.position = problem, text, position

    def __str__(self) -> str:
        start = max(0, self.position - 60)
        excerpt = "".join(c if c.isprintable() else " " for c in self.text[start : start + 100])
        return f"{self.problem}\n  {excerpt}\n  {' ' * (self.position - start)}^"


@dataclass(frozen=True)
class Refusal:
    """A node that cannot run on a feed. Without an `op_type` it is an input, whose declaration the feed breaks."""

    node: str
    op_type: str
    reason: str
    nearest: dict[str, list[int]] = field(default_factory=dict)
    """For each size at fault here, the nearest with which the whole model runs once the others are mended too."""

    def __str__(self) -> str:
        subject = f"{self.op_type} node '{self.node}' cannot run" if self.op_type else f"input '{self.node}' is refused"
        return f"{subject}: {self.reason}"


class ConflictError(FactoidError):
    """Facts contradict each other: the model cannot run, or not as it was stated to."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.node: str | None = None
        """Where the clash came to light."""
        self.statements: list[str] = []
        """A minimal set of the user's statements that the model cannot meet."""
        self.nearest: dict[str, list[int]] = {}
        """For each stated size that is at fault, the valid ones on either side."""
        self.refusals: list[Refusal] = []
        """If a feed was given, all that refuses it, in the order in which ONNX Runtime comes to them."""


class NotTypedError(FactoidError, ValueError):
    """A fact lacks the element type, the rank or a dim that a `TypedFact` needs."""
