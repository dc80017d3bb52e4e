"""Turning a contradiction into a message that a person can act on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..constraints.cores import unsatisfiable_core
from ..constraints.search import satisfy
from ..constraints.store import Contradiction
from ..dims import Cond, Dim, eq, substitute_in, symbol, text
from ..errors import ConflictError, FactoidError
from ..facts.tensor import parse_fact
from ..queries.optimum import neighbours
from ..solver import Site, Tensor
from ..solving import Solution, Statement, requirements
from ..solving.retries import solve_problem
from .chains import Chain
from .local import is_stored

_MOST_OPERANDS = 6


def explain(solution: Solution, clash: Contradiction) -> ConflictError:
    culprits = _minimal_statements(solution)
    lines = list(_describe(solution, clash))
    nearest = _nearest(solution, culprits)
    if culprits:
        lines.append(f"The model cannot meet {' together with '.join(map(str, culprits))}.")
    for name, sizes in nearest.items():
        lines.append(f"Nearest that works: {' or '.join(f'{name}={size}' for size in sizes)}")
    error = ConflictError("\n".join(lines))
    error.node = clash.source.node.name if isinstance(clash.source, Site) else None
    error.statements, error.nearest = list(map(str, culprits)), nearest
    return error


def _describe(solution: Solution, clash: Contradiction) -> Iterator[str]:
    source, names = clash.source, solution.names
    verdict = f"{source} cannot {'hold' if isinstance(source, str) else 'run'}"
    chain = Chain(solution)
    found = None if clash.problem else chain.relation(source, clash.condition)
    if found:
        condition, places = found
        letters = {
            name: "abcdefghijklmnopqrstuvwxyz"[index % 26] + "'" * (index // 26) for index, name in enumerate(places)
        }
        yield f"{verdict}: it needs {text(substitute_in(condition, {n: symbol(x) for n, x in letters.items()}))}, where"
        for name, place in places.items():
            stated = solution.stated_dims.get(place.tensor) if place.tensor.producer is source else None
            origin = f"stated by {stated[0]}" if stated else _origin(chain, chain.explain(place))
            yield f"  {letters[name]} = {chain.shown(place)} is {place},"
            yield f"      {origin}"
    else:
        need = f"it needs {text(names.condition(clash.condition))}" if clash.condition is not False else None
        problem = (
            clash.problem or need or ("its sizes disagree" if isinstance(source, Site) else "it is never true here")
        )
        yield f"{verdict}: {problem}"
        tensors = [*source.inputs, *source.outputs] if isinstance(source, Site) else []
        tensors += [tensor for name, tensor in solution.scope.tensors.items() if not tensors and f"'{name}'" in problem]
        for tensor in [t for t in dict.fromkeys(tensors) if t.producer is not source or t in solution.stated_dims][
            :_MOST_OPERANDS
        ]:
            fact = solution.shown(tensor.fact)
            yield f"  '{tensor.name}' is {str(fact)[:120]}, {_giver(solution, tensor)}"
    store = source.scope.engine.store if isinstance(source, Site) else solution.store
    earlier = [entry for entry in store.log if not entry.derived and entry.condition is not clash.condition]
    for entry in unsatisfiable_core(earlier, clash.condition) or ():
        yield f"  but {text(names.condition(requirements.readable(entry.condition)))}, by {entry.source}"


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


def _minimal_statements(solution: Solution) -> list[Statement]:
    kept = list(solution.statements)
    for statement in solution.statements:
        fewer = [other for other in kept if other is not statement]
        try:
            kept = kept if _solved(solution, fewer) else fewer
        except FactoidError:
            continue
    return kept


def _nearest(solution: Solution, culprits: list[Statement]) -> dict[str, list[int]]:
    """Frees the numbers that the user stated, then fixes them again one by one, and reports those that do not fit."""
    freed = [s for s in solution.statements if s.kind != "assume" and (s.kind != "set" or s.content.strip().isdigit())]
    if not set(freed) & set(culprits):
        return {}
    wanted: list[tuple[str, int]] = []
    relaxed = [statement for statement in solution.statements if statement not in freed]
    try:
        for statement in sorted(freed, key=lambda statement: statement in culprits):
            if statement.kind == "set":
                wanted.append((statement.subject, int(statement.content)))
                continue
            fact = parse_fact(statement.content)
            dims = fact.shape.dims
            wanted += [(f"{statement.subject}[{axis}]", dim) for axis, dim in enumerate(dims) if isinstance(dim, int)]
            loose = replace(fact.shape, dims=tuple(None if isinstance(dim, int) else dim for dim in dims))
            relaxed.append(replace(statement, content=str(replace(fact, shape=loose))) if dims else statement)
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
