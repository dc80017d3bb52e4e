"""Which nodes and inputs a part of a graph needs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from infer.graph import topological_order
from infer.solving import Scope, Site

from ..operators import may_be_random


@dataclass(frozen=True)
class CutRegion:
    """The nodes that compute the `outputs` from the `inputs` and from stored tensors."""

    inputs: list[str]
    outputs: list[str]
    sites: list[Site]
    """In evaluation order."""
    crossing: list[str] = field(default_factory=list)
    """The tensors from before the cut that it computes again, for its other nodes or as outputs."""


def reads(site: Site) -> list[str]:
    """Its inputs, and the values that its bodies capture."""
    return [*filter(None, site.node.inputs), *site.node.captures]


def back_from(scope: Scope, outputs: Sequence[str], given: Collection[str] = ()) -> CutRegion:
    """All that the outputs need, as far back as the `given` tensors and the model's inputs."""

    def makers(names: Iterable[str]) -> list[Site | None]:
        return [scope[name].producer for name in names if name not in given]

    sites = topological_order(makers(outputs), lambda site: makers(reads(site)))
    read = {*outputs, *[name for site in sites for name in reads(site)]}
    inputs = [name for name, tensor in scope.tensors.items() if name in read and (name in given or tensor.is_input)]
    return CutRegion(inputs, list(outputs), sites)


def made_before(scope: Scope, starts: Collection[str]) -> set[str]:
    """The outputs of the nodes that lead to the `starts`, without those that are computed from stored tensors alone."""
    varying = {name for name, tensor in scope.tensors.items() if tensor.is_input}
    made: set[str] = set()
    for site in back_from(scope, list(starts)).sites:
        if _is_random(site) or any(name in varying or name in made for name in reads(site)):
            made.update(filter(None, site.node.outputs))
    return made.difference(starts)


def between(scope: Scope, starts: Sequence[str], ends: Sequence[str], overlap: bool) -> CutRegion:
    """What else crosses the cut is computed again if `overlap` allows, and is a further input otherwise."""
    before = made_before(scope, starts)
    region = back_from(scope, ends, {*starts, *(_drawn(scope, before) if overlap else before)})
    repeated = {site for site in region.sites if not before.isdisjoint(site.node.outputs)}
    wanted = [*[name for site in region.sites if site not in repeated for name in reads(site)], *ends]
    crossing = [name for name in dict.fromkeys(wanted) if name in before and name not in region.inputs]
    inputs = list(dict.fromkeys([*starts, *region.inputs]))
    return CutRegion(inputs, list(ends), region.sites, crossing)


def _drawn(scope: Scope, names: Collection[str]) -> set[str]:
    """Those that come from random numbers, and so would be different if they were computed again."""
    drawn: set[str] = set()
    for site in scope.sites:
        own = [name for name in site.node.outputs if name in names]
        if own and (_is_random(site) or not drawn.isdisjoint(reads(site))):
            drawn.update(own)
    return drawn


def _is_random(site: Site) -> bool:
    if site.op_type == "Dropout":
        training = site.optional(2)
        return training is not None and training.elements != (False,)
    inner = [inner for body in (site.bodies or {}).values() for inner in body.sites]
    return may_be_random(site.op_type) or any(map(_is_random, inner))
