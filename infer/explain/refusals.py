"""The account of a feed that a model refuses: each node, its reason, and the nearest sizes that run."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from ..constraints.store import Contradiction
from ..dims import Dim, Expr, eq, evaluate, symbols_of
from ..errors import ConflictError, Refusal
from ..queries.optimum import Undecided, neighbours
from ..queries.region import nearest_sizes
from ..solver import Site
from ..solving import FeedSource, Solution, nodes_named
from ..values.ranges.needs import with_range_requirements
from .chains import STORED, Chain
from .conflicts import describe, nearest_lines, reason, relation_of
from .feeding import Feed
from .local import Place, is_stored
from .step import Step
from .trial_run import TrialRun
from .why import constants_behind, why

_MOST_SHAPES = 6


def solve_fed(free: Solution, source: FeedSource) -> Solution:
    """The model of `free` at the shapes of a feed. Raises RefusedFeed."""
    feed = Feed(with_range_requirements(free), source)
    trial = feed.trial(feed.shapes)
    if trial.clashes or any(feed.mismatches()):
        raise _account(feed, trial)
    return feed.solved()


class RefusedFeed(ConflictError):
    """A conflict that can still be asked how far the run gets."""

    trial: TrialRun
    free: Solution

    def why(self, subject: str) -> list[Step]:
        """Of a node that refuses, what it needs. Of other nodes and tensors, their dims in this run."""
        trial = self.trial
        sites = _sites_meant(trial, subject) or self._around(subject)
        if refusing := [site for site in trial.clashes if site in sites]:
            chain = Chain(trial, with_constants=True)
            for site in refusing:
                _add_refusal(chain, site, trial.clashes[site], self._constants(chain, site))
            return chain.steps
        is_of_sizes = self.free.names.lookup(subject) is not None or any(sign in subject for sign in "<>=")
        return why(self.free if is_of_sizes and not sites else trial, subject)

    def _around(self, subject: str) -> list[Site]:
        """A loop that fails keeps no body, so it answers for the nodes in it."""
        owners = set()
        for site in _sites_meant(self.free, subject):
            while site := site and site.scope.owner:
                owners.add(str(site))
        return [site for site in self.trial.clashes if str(site) in owners]

    def _constants(self, chain: Chain, site: Site) -> list[int]:
        """Adds a step for each constant behind what the node requires of free sizes."""
        own = [entry for entry in self.free.store.log if str(entry.source) == str(site) and not entry.derived]
        found = [constant for entry in own for constant in constants_behind(self.free, entry)]
        return [chain.add(Step(str(constant), f"{STORED}, and read by {constant.reader}")) for constant in found]


def _sites_meant(solution: Solution, subject: str) -> Collection[Site | None]:
    if subject in solution.tensors:
        return [solution.tensors[subject].producer]
    return nodes_named(solution, subject)


def _add_refusal(chain: Chain, site: Site, clash: Contradiction, constants: Collection[int] = ()) -> int:
    """Adds the steps behind a refusal, and returns the number of the last."""
    if relation_of(chain, clash) is None:
        computed = [tensor for tensor in site.inputs if not is_stored(tensor)]
        uses = [chain.explain(Place(tensor, axis)) for tensor in computed for axis in range(tensor.known_rank or 0)]
        number = chain.add(Step("", str(site), reason(chain, clash), tuple(uses)))
    else:
        number = chain.require(site, clash.condition)
    step = chain.steps[number - 1]
    uses = sorted({*step.uses, *constants})
    chain.steps[number - 1] = replace(step, claim=f"'{site.name}' cannot run", uses=tuple(uses))
    return number


@dataclass
class _Remedy:
    """The nearest feed that runs; empty if none is known."""

    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    sizes: dict[str, list[int]] = field(default_factory=dict)
    """For each size that changes, the valid ones on either side, with the other sizes as they are in `shapes`."""
    axes: dict[str, str] = field(default_factory=dict)
    """By each axis that changes, such as `image[2]`, the name of its size."""

    def of(self, axes: Collection[str]) -> dict[str, list[int]]:
        """The part that concerns these axes. If they all stay, it is the others that must come to meet them."""
        names = {name for axis, name in self.axes.items() if axis in axes}
        return {name: sizes for name, sizes in self.sizes.items() if name in names or not names}


def _remedy(feed: Feed) -> _Remedy:
    solution = feed.with_switches()
    axes: dict[tuple[str, int], tuple[Dim, int]] = {}
    for name, shape in feed.shapes.items():
        dims = solution.scope[name].current().dims
        if dims is not None and len(dims) != len(shape):
            return _Remedy()
        axes |= {(name, axis): pair for axis, pair in enumerate(zip(dims or (), shape))}
    try:
        sizes = nearest_sizes(solution.store, list(dict.fromkeys(axes.values())))
    except Undecided:
        return _Remedy()
    if not all(symbols_of(dim) <= sizes.keys() for dim, _ in axes.values()):
        return _Remedy()
    found = {place: evaluate(dim, sizes) for place, (dim, _) in axes.items()}
    remedy = _Remedy(
        {
            name: tuple(found.get((name, axis), size) for axis, size in enumerate(shape))
            for name, shape in feed.shapes.items()
        }
    )
    # The requirements say nothing of values, and hold only within the assumptions.
    if remedy.shapes == feed.shapes or feed.trial(remedy.shapes).clashes:
        return _Remedy()
    for (name, axis), (dim, size) in axes.items():
        if found[name, axis] != size:
            label = remedy.axes[f"{name}[{axis}]"] = _size_name(solution, name, axis, axes)
            if label not in remedy.sizes:
                held = [
                    eq(other, found[place]) for place, (other, given) in axes.items() if (other, given) != (dim, size)
                ]
                sides = neighbours(dim, size, [*solution.store.conditions(), *held]) if isinstance(dim, Expr) else []
                remedy.sizes[label] = sorted({*sides, found[name, axis]})
    return remedy


def _size_name(solution: Solution, name: str, axis: int, axes: Mapping[tuple[str, int], tuple[Dim, int]]) -> str:
    """The declared name, unless the feed gives two sizes for it."""
    declared = solution.declared_dim(name, axis)
    given = {size for place, (_, size) in axes.items() if solution.declared_dim(*place) == declared}
    is_named = isinstance(declared, Expr) and len(given) == 1
    return str(solution.names.dim(declared or 0)) if is_named else f"{name}[{axis}]"


def _account(feed: Feed, trial: TrialRun) -> RefusedFeed:
    remedy, chain = _remedy(feed), Chain(trial)
    refusals = [
        replace(found, nearest=remedy.of([f"{found.node}[{axis}]" for axis in range(len(feed.shapes[found.node]))]))
        for found in feed.mismatches()
    ]
    for site, clash in trial.clashes.items():
        roots = chain.roots(_add_refusal(chain, site, clash))
        nearest = remedy.of([step.claim.rpartition(" = ")[0] for step in roots])
        refusals.append(Refusal(site.name, site.op_type, reason(chain, clash), nearest))
    error = RefusedFeed("\n".join(_lines(feed, trial, refusals, remedy)))
    error.trial, error.free, error.refusals = trial, feed.free, refusals
    error.node = refusals[0].node if refusals[0].op_type else None
    error.statements, error.nearest = [feed.source], remedy.sizes
    return error


def _lines(feed: Feed, trial: TrialRun, refusals: list[Refusal], remedy: _Remedy) -> Iterator[str]:
    first, *others = refusals
    if first.op_type:
        yield from describe(trial, next(iter(trial.clashes.values())))
    else:
        yield str(first)
    if others:
        yield f"Past that, {len(others)} more would refuse the feed:"
    for refusal in others:
        yield f"  {refusal}"
        if refusal.nearest != remedy.sizes:
            yield from (f"      {line}" for line in nearest_lines(refusal.nearest))
    yield from nearest_lines(remedy.sizes)
    changed = [f"{name}{list(shape)}" for name, shape in remedy.shapes.items() if shape != feed.shapes[name]]
    if changed:
        more = f" and {len(changed) - _MOST_SHAPES} more" if len(changed) > _MOST_SHAPES else ""
        yield f"The nearest feed that runs has {', '.join(changed[:_MOST_SHAPES])}{more}."
