"""The exceptions that factoid raises on purpose."""

from __future__ import annotations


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


class NotTypedError(FactoidError, ValueError):
    """A fact lacks the element type, the rank or a dim that a `TypedFact` needs."""
