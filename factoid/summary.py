"""An analysis on one screen."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from infer import Analysis, InferenceFact
from infer.facts import Fact
from infer.solving import Assumption, Requirement

from . import output

if TYPE_CHECKING:
    from infer.values import ValueLimit

_MOST_TENSORS = 8
_MOST_ROWS = 12
_MOST_NOTES = 3
_LINE = 60


def print_analysis(analysis: Analysis) -> None:
    for title, names in (("Inputs", analysis.inputs), ("Outputs", analysis.outputs)):
        output.heading(title)
        output.table(family_rows({name: _without_value(analysis.fact(name)) for name in names}), _MOST_TENSORS)
    print_requirements("Requires", analysis.requirements)
    _section("Limits on values", list(_limit_rows(analysis)), _MOST_ROWS)
    print_assumptions(analysis)
    sizes = [(s.name, f"made by {s.op_type} '{s.node}'", " and ".join(map(str, s.bounds))) for s in analysis.data_sizes]
    _section("Sizes that depend on the data", sizes, _MOST_NOTES)
    print_requirements("Requires of those sizes", analysis.data_requirements)
    false = [(m.tensor, f"declared {m.declared}, is {m.inferred}") for m in analysis.false_declarations]
    _section("Declarations that do not hold", false, _MOST_NOTES)
    total, unknown = len(analysis.tensors), sum(len(gap.tensors) for gap in analysis.gaps)
    output.say(f"{total - unknown:,} of {output.count(total, 'tensor')} fully known", "yellow" if unknown else "green")
    gaps = [(f"{output.count(len(gap.tensors), 'tensor')}:", gap.cause) for gap in analysis.gaps]
    output.table(gaps, _MOST_NOTES)


def print_requirements(title: str, requirements: Sequence[Requirement]) -> None:
    _section(title, [(requirement, _at(requirement)) for requirement in requirements], _MOST_ROWS)


def print_assumptions(analysis: Analysis) -> None:
    _section("Assumes", list(_assumption_rows(analysis.assumptions)), _MOST_ROWS)


def _section(title: str, rows: Sequence[Sequence[object]], most: int) -> None:
    if rows:
        output.heading(title)
        output.table(rows, most)


def _without_value(fact: Fact) -> str:
    return str(fact.without_value() if isinstance(fact, InferenceFact) else fact)


def family_rows(texts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Among many tensors, those that differ only in a number of their name, such as a cache's layers, share a row."""
    families: dict[tuple[str, str], list[str]] = {}
    for name, text in texts.items():
        families.setdefault((re.sub(r"\d+", "0", name) if len(texts) > _MOST_TENSORS else name, text), []).append(name)
    for (_, text), members in families.items():
        yield members[0] + (f" and {len(members) - 1} like it" if len(members) > 1 else ""), text


def _limit_rows(analysis: Analysis) -> Iterator[tuple[str, str]]:
    for name, value in analysis.solution.stated_values.items():
        if value.between:
            yield f"{value.between[0]} <= {name} <= {value.between[1]}", "stated"
    for limit in analysis.value_limits:
        yield str(limit), "; ".join(filter(None, [_at(limit), limit.remark]))


def _at(entry: Requirement | Assumption | ValueLimit) -> str:
    return f"{entry.op_type} '{entry.node}'" if entry.op_type else entry.node


def _assumption_rows(assumptions: list[Assumption]) -> Iterator[tuple[str, str]]:
    for reason in dict.fromkeys(assumption.reason for assumption in assumptions):
        texts = [_at(a) if a.condition is True else str(a) for a in assumptions if a.reason == reason]
        shown = [text for index, text in enumerate(texts) if len(", ".join(texts[: index + 1])) <= _LINE]
        rest = len(texts) - len(shown)
        more = [f"{rest} more" if shown else f"{output.count(rest, 'condition')}, listed by --json"] if rest else []
        yield f"{reason}:", ", ".join(shown + more)
