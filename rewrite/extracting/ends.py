"""The tensors that the user means by the names and globs at one end of a part."""

from __future__ import annotations

from collections.abc import Iterable

from infer import UsageError
from infer.solving import Site, Solution, Tensor, tensors_named


def chosen_tensors(solution: Solution, patterns: Iterable[str] | str) -> dict[str, list[str]]:
    """For each pattern, tensors of the main graph. Of several, those that are stored are passed over."""
    chosen, texts = {}, [patterns] if isinstance(patterns, str) else patterns
    for pattern in texts:
        matched = _matched(solution, pattern)
        names = [name for name in matched if solution.tensors[name] is solution.scope.tensors.get(name)]
        if not names:
            raise _inside_a_body(solution, pattern, solution.tensors[matched[0]])
        chosen[pattern] = [name for name in names if not is_stored(solution.tensors[name])] or names
    return chosen


def is_stored(tensor: Tensor) -> bool:
    """Whether it is an initializer or the output of a Constant node."""
    return tensor.producer.op_type == "Constant" if tensor.producer else not tensor.is_input


def _matched(solution: Solution, pattern: str) -> list[str]:
    """A name may hold a comma, so that is read as a separator only if nothing has the whole name."""
    try:
        return tensors_named(solution, pattern)
    except UsageError:
        if "," not in pattern.strip(", "):
            raise
    return [name for part in pattern.split(",") if part.strip() for name in tensors_named(solution, part.strip())]


def _inside_a_body(solution: Solution, pattern: str, tensor: Tensor) -> UsageError:
    def holds(site: Site) -> bool:
        bodies = (site.bodies or {}).values()
        return any(body.tensors.get(tensor.name) is tensor or any(map(holds, body.sites)) for body in bodies)

    owner = next(filter(holds, solution.scope.sites))
    return UsageError(
        f"'{pattern}' is inside the body of {owner}, and only the main graph can be cut; "
        f"cut at that node's inputs or at its outputs, such as '{owner.results[0].name}'"
    )
