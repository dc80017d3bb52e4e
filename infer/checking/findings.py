"""What a check reports, as plain data."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

from ..explain.constants import StoredSize
from ..solver import Site
from ..solving import no_such

FAULTS = ("frozen-size", "mixed-samples", "false-declaration", "refused-size", "forbidden-operator")
OPEN_QUESTIONS = ("unknown-operator", "undecided")
"""These and the faults are the codes that decide the verdict. Any other code is that of a note."""


@dataclass(frozen=True)
class Diagnosis:
    """A fault, an open question or a note. `code` is stable. `subject` is a size, a tensor, a node or an operator."""

    code: str
    subject: str
    message: str
    node: str | None = None
    op_type: str | None = None
    constant: str | None = None
    """The name of the constant to blame."""
    sizes: dict[str, int] = field(default_factory=dict)
    """Input sizes at which a run shows it."""
    remedy: str | None = None
    """A command, quoted for a shell."""

    def __str__(self) -> str:
        return f"{self.code}:{self.subject}: {self.message}"


def blame(node: Site | None, constant: StoredSize | None = None) -> dict[str, Any]:
    """The fields of a finding that name its node and its constant."""
    return {"node": node and node.name, "op_type": node and node.op_type, "constant": constant and constant.tensor.name}


@dataclass(frozen=True)
class CheckResult:
    """It is true only if the model passed."""

    findings: list[Diagnosis]
    undecided: list[Diagnosis]
    notes: list[Diagnosis]
    """Information that fails no model."""
    accepted: list[Diagnosis]
    passed: list[str]
    """What was found to be in order, in words."""
    warnings: list[str]

    @property
    def verdict(self) -> Literal["passed", "failed", "unknown"]:
        return "failed" if self.findings else "unknown" if self.undecided else "passed"

    def __bool__(self) -> bool:
        return self.verdict == "passed"

    def __repr__(self) -> str:
        return "\n  ".join([f"<CheckResult: {self.verdict}", *map(str, self.findings + self.undecided)]) + ">"

    def as_json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, **asdict(self)}


def acceptances(texts: Iterable[str]) -> list[tuple[str, str]]:
    """Each code with a glob of subjects. A text is `CODE:SUBJECT`, or codes that commas separate."""
    pairs = []
    for text in texts:
        codes, _, subject = text.partition(":")
        for code in map(str.strip, codes.split(",")):
            if code not in (*FAULTS, *OPEN_QUESTIONS):
                raise no_such("kind of finding", code, (*FAULTS, *OPEN_QUESTIONS))
            pairs.append((code, subject.strip() or "*"))
    return pairs


def is_accepted(finding: Diagnosis, accepted: Collection[tuple[str, str]]) -> bool:
    subjects = [subject for code, subject in accepted if code == finding.code]
    return any(finding.subject == subject or fnmatchcase(finding.subject, subject) for subject in subjects)
