"""Answering `solve --profile`: the least, a usual and the greatest sizes, each of which runs."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..constraints.search import satisfy
from ..dims import Cond, Dim, Expr, all_of, eq, evaluate, negate, symbol
from ..errors import UsageError
from ..facts import InferenceFact, ValueFactoid
from ..graph.declarations import read_type
from ..solving import Scope, Solution, Statement, stated_condition
from ..solving.retries import solve_problem
from ..solving.symbol_names import identifier
from .holes import RangeVerdict, judge_range
from .optimum import Undecided, greatest, least
from .questions import Sizes, chosen_sizes, solved_at
from .region import ENDLESS, SizeRegion, closest, named_sizes
from .tensorrt import MinOptMax, ShapeProfile, provider_options, shape_inputs, trtexec_arguments

_IMPRACTICAL = 2**20
"""A limit past this is one of number formats. Nobody wants an engine that is built for it."""


_SHARES = 1024
"""Sizes that limit each other are each given the same share of their range, in steps of one in so many."""


def profiled_sizes(solution: Solution, conditions: Sequence[str], nearest: Mapping[str, int]) -> Sizes:
    """Raises UsageError if a size has no upper limit, or if what TensorRT needs of an input is not known."""
    return chosen_sizes(solution, conditions, nearest, _profile)


def _profile(region: SizeRegion) -> Sizes:
    solution = region.solution
    entries = _entries(solution)
    unassumed = _without_assumed(solution)
    needs, notes = list(_needs_of_branches(solution, solution.scope)), list[str]()
    if needs and not region.narrow(needs):
        notes.append("No sizes suit every branch that the inputs' values can choose; state those values with --fact.")
    stated = _stated_limits(region)
    _check_limited(region, stated)
    low = region.smallest()
    high = _largest_together(region, low, stated)
    points = MinOptMax(low, _middle(region, low, high), high)
    named = [named_sizes(solution, solution.store, point) for point in points]
    sizes = {name: MinOptMax(*[point[name] for point in named]) for name in named[0]}
    shapes = {
        name: MinOptMax(*[[evaluate(dim, point) for dim in dims] for point in points]) for name, dims in entries.items()
    }
    between = judge_range(unassumed, _box(unassumed, solution, points))
    if between.verdict == "runs" and not _hold_between(needs, points):
        between = RangeVerdict("unknown", "it depends on the branch that the inputs' values choose")
    arguments, options = trtexec_arguments(shapes), provider_options(shapes)
    notes += [*_shortfall(region, stated, high), *_holes(between)]
    if arguments is None:
        notes.append("trtexec cannot name an input with a comma or a single quote in its name; rename it.")
    if options is None:
        notes.append("ONNX Runtime's options cannot name an input with a comma or a colon in its name; rename it.")
    refused = between.sizes | between.others
    profile = ShapeProfile(sizes, shapes, arguments, options, between.verdict, refused, list(between.pattern), notes)
    return replace(solved_at(region, points.opt), profile=profile)


def _entries(solution: Solution) -> dict[str, Sequence[Dim]]:
    """What a profile says of each input that it covers. TensorRT reads the file, whatever has been stated since."""
    declared = {value.name: read_type(value.type, lambda name: None) for value in solution.model.graph.input}
    readers, entries = shape_inputs(solution), dict[str, Sequence[Dim]]()
    for tensor in solution.inputs:
        name, state, in_file = tensor.name, tensor.current(), declared[tensor.name]
        if state.container or not isinstance(in_file, InferenceFact):
            raise UsageError(f"the input '{name}' is no tensor, and a profile covers only tensors")
        if state.dims is None:
            stated = shlex.quote(f"{name}=[batch,3,height,width]")
            raise UsageError(f"the rank of the input '{name}' is unknown; state its shape, as in --input {stated}")
        is_fixed = in_file.dims is not None and in_file.dims == state.dims
        if name in readers and is_fixed:
            values = [value for value in tensor.elements or () if isinstance(value, int | Expr)]
            if len(values) != tensor.size:
                raise _values_needed(name, evaluate(tensor.size, {}), str(readers[name]), tensor.fact)
            entries[name] = values
        elif not is_fixed and state.dims:
            entries[name] = state.dims
    return entries


def _values_needed(name: str, count: int, reader: str, fact: object) -> UsageError:
    names = [identifier(f"{name}_{at}") for at in range(count)]
    stated = shlex.quote(f"{name}={str(fact).partition(' = ')[0]} = [{', '.join(names)}]")
    return UsageError(
        f"{reader} takes a shape from the values of the input '{name}', so the profile must hold those; "
        f"give them as numbers or as names of sizes, as in --fact {stated}"
    )


def _needs_of_branches(solution: Solution, scope: Scope) -> Iterator[Cond]:
    """A model requires only that one branch of an If on data can run, but an engine is built for both."""
    for site in scope.sites:
        is_on_data = site.op_type == "If" and all(item is None for item in site.input(0).elements or ())
        for body in (site.bodies or {}).values():
            if is_on_data and body.engine is not scope.engine:
                stated = [entry.condition for entry in body.engine.store.log if not entry.assumed]
                yield from map(solution.store.view.condition, filter(solution.store.symbols.of_inputs, stated))
            if is_on_data or body.engine is scope.engine:
                yield from _needs_of_branches(solution, body)


def _hold_between(needs: Sequence[Cond], points: MinOptMax[dict[str, int]]) -> bool:
    box = [all_of(symbol(name) >= low, symbol(name) <= points.max[name]) for name, low in points.min.items()]
    return all(satisfy([*box, negate(need)]).possible is False for need in needs)


def _stated_limits(region: SizeRegion) -> dict[str, int]:
    """The greatest that the user allows of each size, whatever the model does."""
    solution = region.solution
    statements = [statement for statement in solution.statements if statement.by_user and statement.is_condition]
    statements += [Statement("assume", "", text) for text in region.texts]
    stated = [stated_condition(solution, statement, solution.vocabulary()) for statement in statements]
    limited = [name for name in region.ranges if satisfy([*stated, symbol(name) >= ENDLESS]).possible is False]
    return {name: greatest(symbol(name), stated) or 0 for name in limited}


def _check_limited(region: SizeRegion, stated: Mapping[str, int]) -> None:
    conditions, offered = list(region.conditions), dict[str, int]()
    for name, (low, _) in region.ranges.items():
        # A size that is a formula of others needs no limit of its own.
        if name in stated or (size := region.size(name)) != symbol(name):
            continue
        if satisfy([*conditions, size >= _IMPRACTICAL]).possible is not False:
            offered[region.solution.names.name(name)] = limit = max(2 * low, 1024 if offered or low != 1 else 8)
            conditions.append(size <= limit)
    if offered:
        option = shlex.quote(" and ".join(f"{name} <= {limit}" for name, limit in offered.items()))
        raise UsageError(
            f"a profile needs an upper limit for {', '.join(offered)}; give your own numbers in --assume {option}"
        )


def _largest_together(region: SizeRegion, low: Mapping[str, int], stated: Mapping[str, int]) -> dict[str, int]:
    """Sizes of which none can grow. Those for which the user has stated a limit come first."""
    starts = {size: evaluate(size, low) for size in map(region.size, region.ranges)}
    held = [*region.conditions, *[size >= start for size, start in starts.items()]]
    held += _evenly_raised({size: starts[size] for size in map(region.size, stated)}, held)
    held += _evenly_raised(starts, held)
    for size in starts:
        held.append(eq(size, greatest(size, held) or 0))
    return region.smallest(held)


def _evenly_raised(starts: Mapping[Dim, int], conditions: Sequence[Cond]) -> list[Cond]:
    """Each size gets the same share of its range. The greatest of each in turn would leave no `past` after `seq`."""
    ends = {size: greatest(size, conditions) or 0 for size in starts}

    def at_share(share: int) -> list[Cond]:
        return [size >= start + (ends[size] - start) * share // _SHARES for size, start in starts.items()]

    possible, impossible, share = 0, _SHARES + 1, _SHARES
    while impossible - possible > 1:
        if satisfy([*conditions, *at_share(share)]).possible:
            possible = share
        else:
            impossible = share
        share = (possible + impossible) // 2
    return at_share(possible)


def _middle(region: SizeRegion, low: Mapping[str, int], high: Mapping[str, int]) -> dict[str, int]:
    """Near to the user's targets, and then each size in turn as near as it can be to the middle of its range."""
    ends = {size: (evaluate(size, low), evaluate(size, high)) for size in map(region.size, region.ranges)}
    held = [*region.conditions]
    for size, (start, end) in ends.items():
        held += [size >= start, size <= end]
    held += closest(region.targets, held)
    for size, (start, end) in ends.items():
        middle = (start + end) // 2
        sides = greatest(size, [*held, size <= middle]), least(size, [*held, size >= middle])
        found = [side for side in sides if side is not None]
        if not found:
            raise Undecided
        held.append(eq(size, min(found, key=lambda side: abs(side - middle))))
    return region.smallest(held)


def _without_assumed(solution: Solution) -> Solution:
    """An engine takes every size between min and max, also those that the user's conditions leave out."""
    kept = [entry for entry in solution.problem.statements if not (entry.by_user and entry.kind == "assume")]
    if len(kept) == len(solution.problem.statements):
        return solution
    return solve_problem(replace(solution.problem, statements=kept), solution.refused)


def _box(unassumed: Solution, solution: Solution, points: MinOptMax[dict[str, int]]) -> list[str]:
    """From min to max, for each size. Axes mean the same in both solutions, and names that were made up may not."""
    bounds: dict[object, str] = {}
    for tensor in solution.inputs:
        for axis, dim in enumerate(tensor.dims):
            declared, place = unassumed.declared_dim(tensor.name, axis), f"{tensor.name}[{axis}]"
            if not isinstance(declared, int):
                bound = f"{evaluate(dim, points.min)} <= {place} <= {evaluate(dim, points.max)}"
                bounds.setdefault(declared or place, bound)
        for value in solution.stated_values.get(tensor.name, ValueFactoid()).elements or ():
            if isinstance(value, Expr):
                size = solution.store.simplify(value)
                bounds.setdefault(value, f"{evaluate(size, points.min)} <= {value} <= {evaluate(size, points.max)}")
    return list(bounds.values())


def _shortfall(region: SizeRegion, stated: Mapping[str, int], high: Mapping[str, int]) -> Iterator[str]:
    shared = []
    for name, (_, limit) in region.ranges.items():
        shown, reached = region.solution.names.name(name), evaluate(region.size(name), high)
        if limit is not None and reached < limit:
            shared.append(f"{shown}={limit}")
        elif reached < stated.get(name, 0):
            yield f"{shown} stops at {reached}, short of the {stated[name]} that you allow."
    if shared:
        yield f"Max is short of {', '.join(shared)}, which other sizes must make room for; lower those with --assume."


def _holes(between: RangeVerdict) -> Iterator[str]:
    if between.verdict == "unknown":
        yield f"It is not known whether every size between min and max runs: {between.reason}."
    elif refusal := between.refusal:
        sizes = " ".join(f"{name}={size}" for name, size in between.sizes.items())
        where = f"{refusal.op_type} '{refusal.node}'" if refusal.op_type else refusal.node
        yield f"Not every size between min and max runs: {where} refuses {sizes}."
