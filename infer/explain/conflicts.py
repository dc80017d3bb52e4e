"""Turning a contradiction into a message that a person can act on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from string import ascii_lowercase

from ..constraints.cores import unsatisfiable_core
from ..constraints.search import satisfy
from ..constraints.store import Contradiction, Source
from ..dims import Cond, Dim, eq, substitute_in, symbol, text
from ..errors import ConflictError, FactoidError
from ..facts.tensor import parse_fact
from ..queries.optimum import neighbours
from ..solver import Site, Tensor
from ..solving import Solution, Statement, requirements
from ..solving.retries import solve_problem
from .chains import Chain
from .local import Place, is_stored

_MOST_OPERANDS = 6


def explain(solution: Solution, clash: Contradiction) -> ConflictError:
    culprits = _minimal_statements(solution, clash)
    stated = list(dict.fromkeys(map(str, culprits)))
    lines = list(describe(solution, clash))
    nearest = _nearest(solution, culprits)
    if culprits:
        lines.append(f"The model cannot meet {' together with '.join(stated)}.")
    lines += nearest_lines(nearest)
    error = ConflictError("\n".join(lines))
    error.node = clash.source.name if isinstance(clash.source, Site) else None
    error.statements, error.nearest = stated, nearest
    return error


def nearest_lines(nearest: Mapping[str, Sequence[int]]) -> Iterator[str]:
    for name, sizes in nearest.items():
        yield f"Nearest that works: {' or '.join(f'{name}={size}' for size in sizes)}"


def relation_of(chain: Chain, clash: Contradiction) -> tuple[Cond, dict[str, Place]] | None:
    """What the node needs of its operands' dims. A dim of 0 gets no letter, so the formula would hide an empty one."""
    operands = clash.source.inputs if isinstance(clash.source, Site) else []
    if clash.problem or any(0 in (tensor.current().dims or ()) and not is_stored(tensor) for tensor in operands):
        return None
    return chain.relation(clash.source, clash.condition)


def reason(chain: Chain, clash: Contradiction) -> str:
    """On one line, and without where the sizes come from."""
    relation, solution = relation_of(chain, clash), chain.solution
    if relation is None:
        problem = _problem(solution, clash)
        given = [_with_fact(solution, tensor) for tensor in _involved(solution, clash.source, problem)]
        return f"{problem}, where {', '.join(given)}" if given else problem
    need, places = _lettered(*relation)
    meanings = [f"{letter} = {chain.shown(place)} is {place}" for letter, place in places.items()]
    return f"it needs {need}, where {', '.join(meanings)}"


def describe(solution: Solution, clash: Contradiction) -> Iterator[str]:
    source, chain = clash.source, Chain(solution)
    verdict = f"{source} cannot {'run' if isinstance(source, Site) else 'hold'}"
    relation = relation_of(chain, clash)
    if relation:
        yield from _describe_relation(chain, source, verdict, *relation)
    else:
        problem = _problem(solution, clash)
        yield f"{verdict}: {problem}"
        for tensor in _involved(solution, source, problem):
            yield f"  {_with_fact(solution, tensor)}, {_giver(solution, tensor)}"
    store = source.engine.store if isinstance(source, Site) else solution.store
    earlier = [entry for entry in store.log if not entry.derived and entry.condition is not clash.condition]
    for entry in unsatisfiable_core(earlier, clash.condition) or ():
        yield f"  but {text(solution.names.condition(requirements.readable(entry.condition)))}, by {entry.source}"


def _describe_relation(
    chain: Chain, source: Source, verdict: str, condition: Cond, places: dict[str, Place]
) -> Iterator[str]:
    """The condition over the letters a, b, c, and then what each letter is and where it comes from."""
    need, lettered = _lettered(condition, places)
    yield f"{verdict}: it needs {need}, where"
    for letter, place in lettered.items():
        stated = chain.solution.stated_dims.get(place.tensor) if place.tensor.producer is source else None
        origin = f"stated by {stated[0]}" if stated else _origin(chain, chain.explain(place))
        yield f"  {letter} = {chain.shown(place)} is {place},"
        yield f"      {origin}"


def _lettered(condition: Cond, places: dict[str, Place]) -> tuple[str, dict[str, Place]]:
    letters = {name: ascii_lowercase[index % 26] + "'" * (index // 26) for index, name in enumerate(places)}
    need = substitute_in(condition, {name: symbol(letter) for name, letter in letters.items()})
    return text(need), {letters[name]: place for name, place in places.items()}


def _problem(solution: Solution, clash: Contradiction) -> str:
    if clash.problem:
        return clash.problem
    if clash.condition is not False:
        return f"it needs {text(solution.names.condition(clash.condition))}"
    return "its sizes disagree" if isinstance(clash.source, Site) else "it is never true here"


def _involved(solution: Solution, source: Source, problem: str) -> list[Tensor]:
    """A node's inputs and those of its outputs that the user spoke of, or else the tensors that the problem names."""
    if isinstance(source, Site):
        stated = [tensor for tensor in source.outputs if tensor in solution.stated_dims]
        return list(dict.fromkeys([*source.inputs, *stated]))[:_MOST_OPERANDS]
    return [tensor for name, tensor in solution.scope.tensors.items() if f"'{name}'" in problem][:_MOST_OPERANDS]


def _with_fact(solution: Solution, tensor: Tensor) -> str:
    return f"'{tensor.name}' is {str(solution.shown(tensor.fact))[:120]}"


def _origin(chain: Chain, number: int) -> str:
    step = chain.steps[number - 1]
    roots = " and ".join(f"{root.claim} ({root.source})" for root in chain.roots(number)[:2])
    return f"made by {step.source} from {roots}" if step.uses else f"from {roots}"


def _giver(solution: Solution, tensor: Tensor) -> str:
    if tensor in solution.stated_dims:
        return f"by {solution.stated_dims[tensor][0]}"
    return "stored in the model" if is_stored(tensor) else f"made by {tensor.producer or 'the graph around it'}"


def _solved(solution: Solution, statements: Sequence[Statement]) -> Solution | None:
    """None if they clash. Raises FactoidError if one uses a name that another brought in."""
    try:
        return solve_problem(replace(solution.problem, statements=statements))
    except Contradiction:
        return None


def _minimal_statements(solution: Solution, clash: Contradiction) -> list[Statement]:
    """A contract may be long, so its entries are first left out all at once."""
    kept = list(solution.statements)
    stored = [statement for statement in kept if statement.contract and str(statement) != clash.source]
    for group in (stored, *[[statement] for statement in kept if not statement.implied]):
        fewer = [other for other in kept if other not in group]
        if len(fewer) == len(kept):
            continue
        try:
            kept = kept if _solved(solution, fewer) else fewer
        except FactoidError:
            continue
    return [statement for statement in kept if not statement.implied]


def _without_numbers(statement: Statement) -> tuple[list[Statement], list[tuple[str, int]]]:
    """What is left of a statement once its sizes are freed, and each of those with the number that it had."""
    if statement.kind == "set":
        return [], [(statement.subject, int(statement.content))]
    fact = parse_fact(statement.content)
    dims = fact.shape.dims
    if not dims:
        return [statement], []
    numbers = [(f"{statement.subject}[{axis}]", dim) for axis, dim in enumerate(dims) if isinstance(dim, int)]
    loose = replace(fact.shape, dims=tuple(None if isinstance(dim, int) else dim for dim in dims))
    return [replace(statement, content=str(replace(fact, shape=loose)))], numbers


def _may_fix_sizes(statement: Statement) -> bool:
    if not statement.by_user:
        return False
    return statement.content.strip().isdigit() if statement.kind == "set" else statement.kind != "assume"


def _nearest(solution: Solution, culprits: list[Statement]) -> dict[str, list[int]]:
    """Frees the numbers that the user stated, then fixes them again one by one, and reports those that do not fit."""
    freed = list(filter(_may_fix_sizes, solution.statements))
    if set(freed).isdisjoint(culprits):
        return {}
    wanted: list[tuple[str, int]] = []
    relaxed = [statement for statement in solution.statements if statement not in freed]
    try:
        # The culprits come last, so that it is their sizes which are found not to fit.
        for statement in sorted(freed, key=lambda statement: statement in culprits):
            rest, numbers = _without_numbers(statement)
            relaxed += rest
            wanted += numbers
        free = _solved(solution, relaxed)
        if free is None:
            return {}
        targets = [(name, free.store.simplify(free.parse_dim(name)), size) for name, size in wanted]
    except (FactoidError, ValueError):
        return {}
    conditions: list[Cond] = free.store.conditions()
    misfits: list[tuple[str, Dim, int]] = []
    for name, dim, size in targets:
        if satisfy([*conditions, eq(dim, size)]).possible is False:
            misfits.append((name, dim, size))
        else:
            conditions.append(eq(dim, size))
    return {name: sizes for name, dim, size in misfits if (sizes := neighbours(dim, size, conditions))}
