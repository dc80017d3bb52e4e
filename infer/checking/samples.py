"""Samples of a batch that influence each other, or end up in each other's rows."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from ..dims import symbol
from ..solver import Site
from ..solving import Solution
from ..values import Absent, Carried, Mixed, Origins, Untraced
from .findings import Diagnosis, blame
from .outputs import folded_batch, frozen_finding
from .remedies import Remedies
from .sizes import in_words, witness

_MOST_NAMED = 3


def mixed_samples(
    solution: Solution, axes: Mapping[str, int], batch: Collection[str], remedies: Remedies
) -> Iterator[Diagnosis]:
    """One finding for each node that mixes samples on their way to an output, and notes on what is less certain."""
    names = [value.name for value in solution.model.graph.output]
    strict = origins = Origins(solution, axes)
    if any(isinstance(strict.of(name), Mixed) for name in names):
        origins = Origins(solution, axes, shared_scales=True)
    reached: dict[tuple[str, Site, str], list[str]] = {}
    for name in names:
        match origins.of(name), strict.of(name):
            case Mixed(node, reason), _:
                key = "mixed-samples", node, reason
            case Untraced(node, reason) as lost, _ if not lost.by_unknown_operator:
                key = "untraced-samples", node, reason
            case Absent() | Carried(), Mixed(node, reason):
                key = "shared-scale", node, reason
            case Absent(counted_by=Site() as node) | Carried(counted_by=Site() as node), _:
                key = "counted-samples", node, ""
            case _:
                continue
        reached.setdefault(key, []).append(f"'{name}'")
    size = solution.names.name(next(iter(batch)))
    for (code, node, reason), outputs in reached.items():
        more = [f"{len(outputs) - _MOST_NAMED} more"] if len(outputs) > _MOST_NAMED else []
        affected = in_words([*outputs[:_MOST_NAMED], *more])
        if code == "mixed-samples":
            yield _mixing(solution, batch, node, f"{node} {reason}", affected, remedies)
            continue
        message = {
            "untraced-samples": f"whether samples mix in {affected} is not known: {node} {reason}",
            "shared-scale": f"{node} takes one scale from all samples, so each is rounded as the others make it",
            "counted-samples": f"from {node} on, {affected} may depend on {size} or on a sample's position",
        }[code]
        yield Diagnosis(code, node.name, message, **blame(node))


def _mixing(
    solution: Solution, batch: Collection[str], node: Site, cause: str, outputs: str, remedies: Remedies
) -> Diagnosis:
    size = next(iter(batch))
    name = solution.names.name(size)
    message = f"the samples along {name} are mixed in {outputs}: {cause}"
    for tensor in (*node.inputs, *node.results):
        if frozen := folded_batch(solution, tensor, batch):
            return frozen_finding(solution, frozen, message, remedies)
    sizes = witness(solution, solution.store.simplify(symbol(size)) >= 2, least=2) or {}
    alone = dict.fromkeys(map(solution.names.name, batch), 1)
    return Diagnosis("mixed-samples", node.name, message, **blame(node), sizes=sizes, remedy=remedies.declare(alone))
