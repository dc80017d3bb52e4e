"""Answering `prove` and `solve`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..constraints.cores import assumptions_against, unsatisfiable_core
from ..constraints.search import related, satisfy
from ..constraints.store import Contradiction, Store
from ..constraints.symbols import Role
from ..dims import (
    Cond,
    Dim,
    Expr,
    all_of,
    eq,
    evaluate,
    maximum,
    negate,
    parse_condition,
    parse_dim,
    symbol,
    symbols_of,
)
from ..dims.evaluation import substitute, substitute_in
from ..errors import UsageError
from ..solving import Solution
from ..solving.requirements import readable
from ..solving.retries import solve_problem
from .gaps import all_sites, data_sizes
from .optimum import Undecided, greatest, least

UNLIMITED = 2**24
"""A size that can pass this is limited by memory, not by the model."""


@dataclass(frozen=True)
class Proof:
    """A refutation has `sizes` that meet every known requirement and break the claim. Only a proof is true."""

    verdict: Literal["proved", "refuted", "unknown"]
    reason: str = ""
    sizes: dict[str, int] = field(default_factory=dict)
    values: dict[str, int] = field(default_factory=dict)
    """At those sizes, the dims that the claim names."""

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __repr__(self) -> str:
        where = f" at {_listed(self.sizes)}" if self.sizes else ""
        values = f", where {_listed(self.values)}" if self.values else ""
        return f"<Proof: {self.verdict}{where}{values}{self.reason and ': '}{self.reason}>"


@dataclass(frozen=True)
class Sizes:
    """Input sizes that meet the model's requirements and the conditions asked for. It is true only if solved."""

    verdict: Literal["solved", "impossible", "unknown"]
    reason: str = ""
    sizes: dict[str, int] = field(default_factory=dict)
    shapes: dict[str, list[Dim] | None] = field(default_factory=dict)
    """Of the inputs and outputs, at those sizes."""
    ranges: dict[str, tuple[int, int | None]] = field(default_factory=dict)
    """For each size, the least and the greatest that it can be; None if the model sets no limit."""

    def __bool__(self) -> bool:
        return self.verdict == "solved"

    def __repr__(self) -> str:
        details = self.reason or _listed(self.sizes)
        return f"<Sizes: {self.verdict}{details and ': '}{details}>"


def _listed(sizes: Mapping[str, int]) -> str:
    return " ".join(f"{name}={size}" for name, size in sizes.items())


def prove(solution: Solution, claim: str) -> Proof:
    vocabulary = solution.vocabulary()
    stated = parse_condition(claim, vocabulary)
    # A claim about a tensor inside a branch is a claim about the runs that take it.
    stores = {tensor.engine.store for tensor, _ in vocabulary.places} - {solution.store}
    if len(stores) > 1:
        return Proof("unknown", "the claim relates tensors of different subgraphs")
    store = stores.pop() if stores else solution.store
    condition, known = store.view.condition(stated), store.conditions()
    if store.implies(condition):
        return Proof("proved")
    breaking = satisfy([*known, negate(condition)])
    if breaking.possible is False:
        # No run reaches these tensors at all, which the conditions that bear on the claim did not show.
        return Proof("proved")
    if breaking.possible is None:
        return Proof("unknown", "the solver reached its resource limit")
    try:
        sizes = _pick(store, [*known, negate(condition)])
    except Undecided:
        sizes = dict.fromkeys(_free_inputs(store), 1) | breaking.sizes
    inputs = {name: size for name, size in sizes.items() if store.symbols.of_inputs(symbol(name))}
    if satisfy([substitute_in(part, inputs) for part in (*known, condition)]).possible is not False:
        open_ = [solution.names.name(name) for name in sorted(symbols_of(condition) - inputs.keys())]
        return Proof("unknown", f"it depends on {', '.join(open_) or 'sizes'}, which the input sizes do not tell")
    opaque = next((site for site in all_sites(solution.scope) if not site.operator.known), None)
    if opaque and satisfy([*known, condition]).possible is not False:
        return Proof("unknown", f"the sizes that break it may be ones that {opaque}, which has no rule, refuses")
    places = {f"{tensor.name}[{axis}]": substitute(tensor.dims[axis], inputs) for tensor, axis in vocabulary.places}
    values = {name: value for name, value in places.items() if isinstance(value, int)}
    return Proof("refuted", sizes=_named(solution, store, inputs), values=values)


def valid_sizes(solution: Solution, conditions: Sequence[str], nearest: Mapping[str, int], largest: bool) -> Sizes:
    if nearest and largest:
        raise UsageError("ask for the nearest sizes or for the largest, not both")
    try:
        answer = _solve(solution, conditions, nearest, largest)
        if answer.verdict == "impossible":
            vocabulary = solution.vocabulary()
            wish = all_of(*[parse_condition(text, vocabulary) for text in conditions])
            # It may be an assumption, not the model, that stands in the way.
            if kinds := assumptions_against(solution.store.log, wish):
                exact = solve_problem(solution.problem, solution.refused | kinds)
                if len(data_sizes(exact)) > len(data_sizes(solution)):
                    return Sizes("unknown", f"facts are only known where {' and '.join(sorted(kinds))}")
                return _solve(exact, conditions, nearest, largest)
        return answer
    except (Undecided, Contradiction):
        return Sizes("unknown", "the solver reached its resource limit")


def _solve(solution: Solution, texts: Sequence[str], nearest: Mapping[str, int], largest: bool) -> Sizes:
    store, vocabulary = solution.store, solution.vocabulary()
    stated = [parse_condition(text, vocabulary) for text in texts]
    targets = [(store.simplify(parse_dim(name, vocabulary)), size) for name, size in nearest.items()]
    asked = [store.view.condition(condition) for condition in stated]
    conditions = [*store.conditions(), *asked]
    possible = satisfy(conditions).possible
    if possible is None:
        raise Undecided
    if not possible:
        return Sizes("impossible", _obstacle(solution, stated))
    used = {name for item in (*asked, *(dim for dim, _ in targets)) for name in symbols_of(item)}
    if open_ := [name for name in sorted(used) if not store.symbols.of_inputs(symbol(name))]:
        return Sizes("unknown", f"it depends on {solution.names.name(open_[0])}, which the input sizes do not tell")
    usual = _without_empty_tensors(store, conditions)
    ranges = {}
    for name in _input_symbols(store):
        size = store.simplify(symbol(name))
        bearing = related(usual, symbols_of(size))
        unlimited = satisfy([*bearing, size >= UNLIMITED]).possible is not False
        ranges[name] = (least(size, bearing) or 0, None if unlimited else greatest(size, bearing))
    usual += _closest(targets, usual)
    for name in (name for name, (_, high) in ranges.items() if largest and high is not None):
        size = store.simplify(symbol(name))
        usual.append(eq(size, greatest(size, usual) or 0))
    sizes = _pick(store, usual)
    shapes: dict[str, list[Dim] | None] = {}
    for name in (*(tensor.name for tensor in solution.inputs), *(value.name for value in solution.model.graph.output)):
        dims = solution.scope[name].current().dims
        shapes[name] = None if dims is None else [solution.names.dim(substitute(dim, sizes)) for dim in dims]
    limits = {solution.names.name(name): limit for name, limit in ranges.items()}
    return Sizes("solved", sizes=_named(solution, store, sizes), shapes=shapes, ranges=limits)


def nearest_sizes(store: Store, targets: Sequence[tuple[Dim, int]]) -> dict[str, int]:
    """The free input sizes at which these dims are nearest to these numbers. Raises Undecided."""
    usual = _without_empty_tensors(store, store.conditions())
    return _pick(store, [*usual, *_closest(targets, usual)])


def _closest(targets: Sequence[tuple[Dim, int]], conditions: Sequence[Cond]) -> list[Cond]:
    """The condition that the total distance is the least that it can be."""
    distance = sum([maximum(dim - size, size - dim) for dim, size in targets])
    return [distance <= (least(distance, conditions) or 0)]


def _obstacle(solution: Solution, stated: list[Cond]) -> str:
    entries = [entry for entry in solution.store.log if not entry.derived]
    core = unsatisfiable_core(entries, all_of(*stated))
    needs = [f"{solution.names.condition(readable(entry.condition))} ({entry.source})" for entry in core or ()]
    return f"the model needs {' and '.join(needs)}" if needs else "no sizes meet the conditions"


def _input_symbols(store: Store) -> list[str]:
    """The named ones, and those without a name that the graph leaves free."""
    origins, solved = store.symbols.origins, store.known.solved
    return [n for n, o in origins.items() if o.role is Role.NAMED or (o.role is Role.UNNAMED and n not in solved)]


def _free_inputs(store: Store) -> list[str]:
    return [name for name in _input_symbols(store) if name not in store.known.solved]


def _without_empty_tensors(store: Store, conditions: Sequence[Cond]) -> list[Cond]:
    """Nobody means a batch of 0 by "the smallest input". Only a cache starts out empty."""
    usual = list(conditions)
    names = [name for name in _input_symbols(store) if name not in store.symbols.may_be_empty]
    wishes = [store.simplify(symbol(name)) >= 1 for name in names]
    if satisfy([*usual, *wishes], effort=0).possible:
        return [*usual, *wishes]
    for filled in wishes:
        if satisfy([*usual, filled]).possible:
            usual.append(filled)
    return usual


def _pick(store: Store, conditions: Sequence[Cond]) -> dict[str, int]:
    """The smallest sizes, taken in the order of the inputs."""
    remaining, sizes = _without_empty_tensors(store, conditions), {}
    for name in _free_inputs(store):
        sizes[name] = least(symbol(name), remaining) or 0
        remaining = [substitute_in(condition, sizes) for condition in remaining]
    return sizes


def _named(solution: Solution, store: Store, sizes: Mapping[str, int]) -> dict[str, int]:
    values = {name: store.simplify(symbol(name)) for name in _input_symbols(store)}
    known = {
        name: value for name, value in values.items() if not isinstance(value, Expr) or value.symbols <= sizes.keys()
    }
    return {solution.names.name(name): evaluate(value, sizes) for name, value in known.items()}
