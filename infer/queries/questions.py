"""Answering `prove` and `solve`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, TypeAlias

from ..constraints.cores import assumptions_against, unsatisfiable_core
from ..constraints.search import satisfy
from ..constraints.store import Assumed, Contradiction, Store
from ..dims import (
    Cond,
    Dim,
    all_of,
    eq,
    negate,
    parse_condition,
    parse_dim,
    symbol,
    symbols_of,
)
from ..dims.conditions import conjuncts
from ..dims.evaluation import substitute, substitute_in
from ..errors import UsageError
from ..solving import Requirement, Solution
from ..solving.requirements import readable
from ..solving.retries import solve_problem
from ..values.ranges.needs import with_padding
from .budgeted import BudgetedRegion
from .gaps import all_sites, data_sizes
from .optimum import Undecided, greatest, is_possible
from .region import UNLIMITED as UNLIMITED
from .region import SizeRegion, closest, free_sizes, named_sizes, not_empty, smallest_sizes
from .tensorrt import ShapeProfile

if TYPE_CHECKING:
    from ..costing.budgets import CostVocabulary


@dataclass(frozen=True)
class Proof:
    """A refutation has `sizes` that meet every known requirement and break the claim. Only a proof is true."""

    verdict: Literal["proved", "refuted", "unknown"]
    reason: str = ""
    sizes: dict[str, int] = field(default_factory=dict)
    values: dict[str, int] = field(default_factory=dict)
    """At those sizes, the dims and the figures of cost that the claim names."""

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
    restrictions: list[Requirement] = field(default_factory=list)
    """What sizes within those ranges must also meet: the holes in a range, and the limits that sizes share."""
    profile: ShapeProfile | None = None
    """If it was asked for. `sizes` and `shapes` are then those of its `opt`."""
    values: dict[str, int] = field(default_factory=dict)
    """At those sizes, the figures of cost that the conditions name, where they are exact."""

    def __bool__(self) -> bool:
        return self.verdict == "solved"

    def __repr__(self) -> str:
        details = _listed(self.sizes) or self.reason
        return f"<Sizes: {self.verdict}{details and ': '}{details}>"


Choice: TypeAlias = Callable[[SizeRegion], Sizes]


def _listed(sizes: Mapping[str, int]) -> str:
    return " ".join(f"{name}={size}" for name, size in sizes.items())


def prove(solution: Solution, claim: str) -> Proof:
    vocabulary = _vocabulary(solution)
    stated = parse_condition(claim, vocabulary)
    sufficient, necessary = vocabulary.sufficient(stated), vocabulary.necessary(stated)
    proof = _prove(solution, vocabulary, sufficient)
    if proof or sufficient is necessary:
        return proof
    proof = _prove(solution, vocabulary, necessary)
    return proof if proof.verdict == "refuted" else Proof("unknown", vocabulary.doubt())


def _prove(solution: Solution, vocabulary: CostVocabulary, stated: Cond) -> Proof:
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
        sizes = smallest_sizes(store, [*known, negate(condition)])
    except Undecided:
        sizes = dict.fromkeys(free_sizes(store), 1) | breaking.sizes
    inputs = {name: size for name, size in sizes.items() if store.symbols.of_inputs(symbol(name))}
    if satisfy([substitute_in(part, inputs) for part in (*known, condition)]).possible is not False:
        open_ = [solution.names.name(name) for name in sorted(symbols_of(condition) - inputs.keys())]
        return Proof("unknown", f"it depends on {', '.join(open_) or 'sizes'}, which the input sizes do not tell")
    opaque = next((site for site in all_sites(solution.scope) if not site.operator.known), None)
    if opaque and satisfy([*known, condition]).possible is not False:
        return Proof("unknown", f"the sizes that break it may be ones that {opaque}, which has no rule, refuses")
    places = {f"{tensor.name}[{axis}]": substitute(tensor.dims[axis], inputs) for tensor, axis in vocabulary.places}
    values = {name: value for name, value in places.items() if isinstance(value, int)}
    return Proof("refuted", sizes=named_sizes(solution, store, inputs), values=values | vocabulary.values(inputs))


def valid_sizes(solution: Solution, conditions: Sequence[str], nearest: Mapping[str, int], largest: bool) -> Sizes:
    if nearest and largest:
        raise UsageError("ask for the nearest sizes or for the largest, not both")
    return chosen_sizes(solution, conditions, nearest, _largest if largest else _smallest)


def chosen_sizes(solution: Solution, conditions: Sequence[str], nearest: Mapping[str, int], choose: Choice) -> Sizes:
    """What `choose` makes of the valid sizes that meet the conditions, or why there are none."""
    try:
        answer = _despite_assumptions(solution, conditions, nearest, choose)
        if any(_shortcomings(answer)) and (padded := with_padding(solution)) is not solution:
            longer = _despite_assumptions(padded, conditions, nearest, choose)
            if _shortcomings(longer) < _shortcomings(answer):
                notes = ["these sizes run only if the inputs are padded" if longer else "", longer.reason]
                return replace(longer, reason="; ".join(filter(None, notes)))
        return answer
    except (Undecided, Contradiction):
        return Sizes("unknown", "the solver reached its resource limit")


def _shortcomings(answer: Sizes) -> tuple[bool, bool, int]:
    """The worst first. The last counts the sizes that can only be 0."""
    return answer.verdict == "impossible", not answer, sum(high == 0 for _, high in answer.ranges.values())


def _despite_assumptions(solution: Solution, texts: Sequence[str], nearest: Mapping[str, int], choose: Choice) -> Sizes:
    """It may be an assumption, not the model, that stands in the way."""
    answer = _solve(solution, texts, nearest, choose)
    if answer.verdict == "impossible":
        vocabulary = _vocabulary(solution)
        stated = all_of(*[parse_condition(text, vocabulary) for text in texts])
        usual = _not_emptied(solution.store, vocabulary, stated)
        wish = all_of(vocabulary.necessary(stated), *usual)
        if kinds := assumptions_against(solution.store.log, wish) - {Assumed.PADDING}:
            exact = solve_problem(solution.problem, solution.refused | kinds)
            if len(data_sizes(exact)) > len(data_sizes(solution)):
                return Sizes("unknown", f"facts are only known where {' and '.join(sorted(kinds))}")
            return _solve(exact, texts, nearest, choose)
    return answer


def _solve(solution: Solution, texts: Sequence[str], nearest: Mapping[str, int], choose: Choice) -> Sizes:
    store, vocabulary = solution.store, _vocabulary(solution)
    stated = {text: parse_condition(text, vocabulary) for text in texts}
    targets = [(store.simplify(parse_dim(name, solution.vocabulary())), size) for name, size in nearest.items()]
    needed = list(map(vocabulary.necessary, stated.values()))
    if not _is_possible(store, needed):
        return Sizes("impossible", _obstacle(solution, needed))
    usual = _not_emptied(store, vocabulary, all_of(*stated.values()))
    if usual and not _is_possible(store, [*needed, *usual]):
        return Sizes("impossible", _nothing_fits(solution, vocabulary, usual))
    asked = {text: store.view.condition(vocabulary.sufficient(part, of_inputs=True)) for text, part in stated.items()}
    used = {name for item in (*asked.values(), *(dim for dim, _ in targets)) for name in symbols_of(item)}
    if open_ := [name for name in sorted(used) if not store.symbols.of_inputs(symbol(name))]:
        return Sizes("unknown", f"it depends on {solution.names.name(open_[0])}, which the input sizes do not tell")
    if not vocabulary.used:
        return choose(SizeRegion(solution, list(asked), list(asked.values()), targets))
    if not _is_possible(store, [*asked.values(), *usual]):
        return Sizes("unknown", vocabulary.doubt())
    budgets = [text for text, part in stated.items() if not symbols_of(part).isdisjoint(vocabulary.used.values())]
    answer = choose(BudgetedRegion(solution, asked, budgets, targets))
    sizes = {name: answer.sizes[solution.names.name(name)] for name in free_sizes(store)}
    doubt = vocabulary.doubt()
    return replace(answer, reason=doubt and f"other sizes may do too, since {doubt}", values=vocabulary.values(sizes))


def _not_emptied(store: Store, vocabulary: CostVocabulary, stated: Cond) -> list[Cond]:
    """The conditions beside a budget, and that sizes are positive where those allow: an empty input fits any budget."""
    if not vocabulary.used:
        return []
    plain = [part for part in conjuncts(stated) if symbols_of(part).isdisjoint(vocabulary.used.values())]
    plain = list(map(store.view.condition, plain))
    return [*plain, *not_empty(store, [*store.conditions(), *plain])]


def _nothing_fits(solution: Solution, vocabulary: CostVocabulary, usual: Sequence[Cond]) -> str:
    sizes = smallest_sizes(solution.store, [*solution.store.conditions(), *usual])
    figures = " and ".join(f"{figure} is {value}" for figure, value in vocabulary.values(sizes).items())
    smallest = _listed(named_sizes(solution, solution.store, sizes))
    return "nothing fits but an empty input" + (figures and f"; at {smallest}, {figures}")


def _is_possible(store: Store, conditions: Sequence[Cond]) -> bool:
    return is_possible([*store.conditions(), *map(store.view.condition, conditions)])


def _smallest(region: SizeRegion) -> Sizes:
    return solved_at(region, region.smallest(closest(region.targets, region.conditions)))


def _largest(region: SizeRegion) -> Sizes:
    held: list[Cond] = []
    for name, (_, high) in region.ranges.items():
        if high is not None:
            size = region.size(name)
            held.append(eq(size, greatest(size, [*region.conditions, *held]) or 0))
    return solved_at(region, region.smallest(held))


def solved_at(region: SizeRegion, sizes: Mapping[str, int]) -> Sizes:
    """`sizes` has each free size of the inputs."""
    solution = region.solution
    shapes: dict[str, list[Dim] | None] = {}
    for name in (*(tensor.name for tensor in solution.inputs), *(value.name for value in solution.model.graph.output)):
        dims = solution.scope[name].current().dims
        shapes[name] = None if dims is None else [solution.names.dim(substitute(dim, sizes)) for dim in dims]
    ranges = {solution.names.name(name): limits for name, limits in region.ranges.items()}
    return Sizes("solved", "", named_sizes(solution, solution.store, sizes), shapes, ranges, region.restrictions())


def _obstacle(solution: Solution, stated: list[Cond]) -> str:
    entries = [entry for entry in solution.store.log if not entry.derived]
    core = unsatisfiable_core(entries, all_of(*stated))
    needs = [f"{solution.names.condition(readable(entry.condition))} ({entry.source})" for entry in core or ()]
    return f"the model needs {' and '.join(needs)}" if needs else "no sizes meet the conditions"


def _vocabulary(solution: Solution) -> CostVocabulary:
    """Loaded here, so that a command which asks no question does not pay for it."""
    from ..costing.budgets import CostVocabulary

    return CostVocabulary(solution)
