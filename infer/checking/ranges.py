"""What the model requires of sizes: information, unless the range that the user has stated breaks it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from ..constraints import Constraint
from ..constraints.store import Assumed
from ..dims import symbol, symbols_of
from ..explain.why import constants_behind
from ..queries.holes import judge_range
from ..solver import Site
from ..solving import Requirement, Solution, Statement, requirements
from .findings import Diagnosis, blame
from .frozen import guiltiest
from .remedies import Remedies
from .sizes import assigned, conjunction, in_words


def refused_sizes(
    solution: Solution, stated: Sequence[Statement], frozen: Mapping[str, int], remedies: Remedies
) -> Iterator[Diagnosis]:
    found = judge_range(solution, [statement.text for statement in stated])
    if found.verdict == "unknown":
        yield Diagnosis("undecided", "range", f"whether every size in the range runs is not known: {found.reason}")
    if found.refusal is None:
        return
    entry = _logged(solution, found.refusal)
    constant = guiltiest(constants_behind(solution, entry), frozen) if entry else None
    site = entry.source if entry and isinstance(entry.source, Site) else None
    because = f", because of the constant '{constant.tensor.name}' ({constant.content})" if constant else ""
    if any(logged.assumed is Assumed.PADDING and logged.source is site for logged in solution.store.log):
        because = f" unless the inputs are padded{because}"
    pattern = conjunction(part.condition for part in found.pattern)
    message = f"{assigned(found.sizes)} is in the range, but {site or found.refusal.node} refuses it{because}"
    message += f"; the sizes that run have {pattern}" if pattern else ""
    broken = {solution.names.name(name) for name in symbols_of(entry.condition)} if entry else set()
    subject = next((name for name in found.sizes if name in broken), next(iter(found.sizes), "range"))
    sizes, remedy = found.sizes | found.others, remedies.nearest(found.sizes)
    yield Diagnosis("refused-size", subject, message, **blame(site, constant), sizes=sizes, remedy=remedy)


def _logged(solution: Solution, requirement: Requirement) -> Constraint | None:
    for entry in solution.store.log:
        is_its_node = isinstance(entry.source, Site) and entry.source.name == requirement.node
        if is_its_node and solution.names.condition(requirements.readable(entry.condition)) is requirement.condition:
            return entry
    return None


def limits(solution: Solution, required: Sequence[Constraint], frozen: Collection[str]) -> Iterator[Diagnosis]:
    """A note for each requirement, but for those that only keep a tensor from being empty or that freeze a size."""
    for entry in required:
        names = sorted(symbols_of(entry.condition), key=solution.store.symbols.precedence)
        if set(names).isdisjoint(frozen) and all(entry.condition is not (symbol(name) >= 1) for name in names):
            message = f"{entry.source} needs {solution.names.condition(entry.condition)}"
            site = entry.source if isinstance(entry.source, Site) else None
            yield Diagnosis("requirement", in_words(map(solution.names.name, names)), message, **blame(site))
