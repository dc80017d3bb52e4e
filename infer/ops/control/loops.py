"""Loop.

What holds of the carried values at the start of iteration `i` is guessed, and then proved by induction: the guess
holds for `i = 0` by construction, and the body must turn it into the guess for `i + 1`. A part that fails is weakened.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

from onnx import GraphProto, ValueInfoProto

from infer.constraints.store import Assumed, Constraint, Contradiction, Store
from infer.constraints.symbols import Role
from infer.dims import Cond, Condition, Dim, Expr, all_of, eq, implies, maximum, minimum, negate, select, symbol
from infer.dims.conditions import Comparison, conjuncts
from infer.facts import Fact, InferenceFact, OptionalFact, ShapeFactoid, ValueFactoid
from infer.facts.containers import element_type, join, kind_of, map_symbolic
from infer.facts.lattice import equality
from infer.facts.types import BOOL, INT64
from infer.graph.declarations import read_type
from infer.graph.nesting import counter_outputs
from infer.kit import computed_fact, fill_value, op
from infer.ops.control.bodies import Body, is_defined, subgraph
from infer.ops.standard.values.elements import choose
from infer.solver import Site, Tensor, tensor_of

ENDLESS = 2**62
"""Exporters write a limit this large for a loop that has none."""

MAX_PASSES = 10


class Induction(NamedTuple):
    body: Body
    counter: Expr
    carried: list[Fact]
    """The condition and then each carried value, at the start of iteration `counter`."""


@op(
    "Loop",
    differs="The body's condition ends the loop even if the node has no condition input. A stacked output has the "
    "shape of the first iteration. With no iteration, its dims are 0 except where the body declares a number; "
    "where the declaration does not settle them, that there is an iteration is a listed assumption.",
)
def loop(node: Site) -> None:
    """A carried size or integer that changes by a fixed step gets a closed form; any other change leaves it open."""
    count = max(len(node.operands) - 2, 0)
    graph = subgraph(node, "body", count + 2, max(len(node.outputs), count) + 1)
    if Body.reusable(node, "body"):
        return
    given_limit, given_flag = node.optional(0), node.optional(1)
    limit: Dim | None = fill_value(given_limit) if given_limit else ENDLESS
    starts: Cond | None = fill_value(given_flag) if given_flag else True
    initial = [
        _one_element_input(graph.input[1], BOOL, given_flag),
        *[node.input(2 + index).fact for index in range(count)],
    ]
    may_run = all_of(limit is None or limit >= 1, starts is None or starts)
    if node.knows(negate(may_run)):
        # The body is inferred only for the types of its outputs. The carried values stay as they came.
        found = _induce(node, graph, initial, True, 1)
        _state_outputs(node, graph, found._replace(carried=initial), 0, False)
        return
    _run_loop(node, graph, initial, limit, starts, may_run)


def _run_loop(
    node: Site, graph: GraphProto, initial: Sequence[Fact], limit: Dim | None, starts: Cond | None, may_run: Cond
) -> None:
    """Finds the number of iterations, and from it the outputs. `limit` and `starts` are None if they depend on data."""
    bound = None if limit is None or node.knows(limit >= ENDLESS) else node.simplify(maximum(limit, 0))
    # Without a bound, the counter stays below a symbol for the number of iterations.
    unbounded = _trip_symbol(node) if bound is None else None
    found = _induce(node, graph, initial, may_run, unbounded or bound or 0)
    stop, is_exact = _stop(found, bound)
    if stop is not None and stop != bound:
        found.body.list_assumptions(may_run)
        bound = node.simplify(stop if bound is None else minimum(bound, stop))
        # Under the tighter bound the body may be simpler, as a slice that no longer clamps is.
        if not found.body.is_out_of_visits:
            found = _induce(node, graph, initial, may_run, bound)
    is_decided = limit is not None and starts is not None
    if is_exact and is_decided and bound is not None:
        trips = node.simplify(_if_it_starts(node, True if starts is None else starts, bound))
        node.equal(unbounded or trips, trips)
    else:
        trips = unbounded or _trip_symbol(node)
        node.require(bound is None or trips <= bound, implies(trips >= 1, may_run))
        node.require(not is_decided or implies(may_run, trips >= 1))
    runs = may_run if is_decided else trips >= 1
    found.body.require_outside(runs, trips - 1, may_run)
    _state_outputs(node, graph, found, trips, runs)


def _if_it_starts(node: Site, starts: Cond, bound: Dim) -> Dim:
    """`bound if starts else 0`, which for `while i < n` is plainly `n`."""
    started, skipped = _supposing(node, starts), _supposing(node, negate(starts))
    trips = started.simplify(bound) if started else 0
    for candidate in (trips, maximum(trips, 0)):
        if skipped is None or skipped.decide(eq(candidate, 0)):
            return candidate
    return select(starts, trips, 0)


def _supposing(node: Site, condition: Cond) -> Store | None:
    """What is known if a condition holds too; None if it cannot."""
    store = node.scope.engine.store.fork()
    try:
        store.add(Constraint(condition, node))
    except Contradiction:
        return None
    return store


def _trip_symbol(node: Site) -> Expr:
    """The same one however often the rule runs."""
    engine, label = node.scope.engine, f"the iterations of {node.node.name}"
    for name, origin in reversed(engine.store.symbols.origins.items()):
        if (tensor := tensor_of(origin)) and tensor.producer is node and tensor.name == label:
            return symbol(name)
    return engine.fresh(Role.DATA, Tensor(label, engine, node))


def _one_element_input(declared: ValueInfoProto, dtype: int, given: Tensor | None = None) -> InferenceFact:
    """The runtime passes the counter and the first condition as a scalar or as a vector, as the body declares."""
    shape = declared.type.tensor_type.shape
    is_vector = len(shape.dim) > 0 if declared.type.tensor_type.HasField("shape") else bool(given and given.known_rank)
    return InferenceFact.of(dtype, [1] if is_vector else [])


def _induce(node: Site, graph: GraphProto, initial: Sequence[Fact], runs: Cond, bound: Dim) -> Induction:
    """Infers the body again and again, weakening the guesses, until it preserves them all."""
    counter = node.scope.engine.fresh(Role.DATA)
    origin = node.scope.engine.store.symbols.origins[min(counter.symbols)]
    origin.declared_as = "iteration"
    numbered = _one_element_input(graph.input[0], INT64)
    if not counter_outputs(graph):
        numbered = replace(numbered, value=ValueFactoid((counter,)))
    bound = (_supposing(node, runs) or node).simplify(bound)
    carried, passes = list(initial), 0
    while True:
        body = Body(node, "body", counter, bound)
        passes += 1
        is_last = passes == MAX_PASSES or body.is_out_of_visits
        if is_last:
            # Kinds alone are preserved by any valid body.
            carried = list(map(kind_of, carried))
        flag = replace(cast("InferenceFact", carried[0]), value=ValueFactoid((True,)))
        body = body.infer(all_of(runs, counter < bound), [numbered, flag, *carried[1:]])
        weaker = carried if body.failure else [_weaken(body, counter, *entry) for entry in enumerate(carried)]
        if is_last or weaker == carried:
            origin.tensor = None if body.failure else body.scope[graph.input[0].name]
            return Induction(body, counter, carried)
        carried = weaker


def _weaken(body: Body, counter: Expr, index: int, guess: Fact) -> Fact:
    """The guess itself if the body preserves it."""
    result = body.result(index, counter)
    if len({element_type(guess), element_type(result)} - {None}) > 1:
        body.node.fail(f"its body changes the element type of '{body.outputs[index].name}'")

    def of_all_items(guessed: Any, found: Any) -> Any:
        return guessed if body.knows(equality(guessed, found)) else None

    def without_own_sizes(fact: Fact) -> Fact:
        """What one iteration says of all the items of a sequence is no formula for the next."""
        if isinstance(fact, InferenceFact):
            return fact
        if isinstance(fact, OptionalFact):
            return replace(fact, element=without_own_sizes(fact.element))
        return replace(fact, element=map_symbolic(fact.element, lambda item: None if body.own_symbols(item) else item))

    return join(guess, without_own_sizes(result), partial(_next_guess, body, counter), of_all_items)


def _next_guess(body: Body, counter: Expr, guess: Any, found: Any) -> Any:
    """A size is taken to stay, then to change by a fixed step, then to change only once."""
    expected = body.at_iteration(guess, counter + 1)
    if _always(body, counter, equality(expected, found)):
        return guess
    if isinstance(guess, bool) or not isinstance(guess, int | Expr) or not isinstance(found, int | Expr):
        return None
    start, second = body.at_iteration(guess, 0), body.at_iteration(guess, 1)
    if guess != start:
        # A fixed step was tried and failed.
        settled = select(counter >= 1, second, start)
        return settled if guess == start + counter * (second - start) and guess != settled else None
    if not body.own_symbols(found):
        return start + counter * (found - body.store.simplify(start))
    previous = body.at_iteration(found, counter - 1)
    return previous if body.at_iteration(previous, 0) == start else select(counter >= 1, previous, start)


def _always(body: Body, counter: Expr, condition: Cond) -> bool:
    """Whether a condition holds in every iteration: outright, or in the first and in all later ones."""
    if body.knows(condition):
        return True
    cases = [body.at_iteration(condition, iteration) for iteration in (0, counter + 1)]
    return all(body.node.knows(case) for case in cases)


def _stop(found: Induction, bound: Dim | None) -> tuple[Dim | None, bool]:
    """The most iterations that the body's condition allows, if it sets a limit; and whether it allows all of them."""
    body, counter = found.body, found.counter
    goes_on = None if body.failure else fill_value(body.outputs[0])
    if not isinstance(goes_on, bool | Condition):
        return None, False
    parts = [part for part in conjuncts(goes_on) if part is not True]
    # A condition that does not change either ends the first iteration or none.
    steady = all_of(*[part for part in parts if not body.own_symbols(part)])
    changing = [_first_failure(body, counter, part) for part in parts if body.own_symbols(part)]
    stops = [failure + 1 for failure in changing if failure is not None]
    is_exact = len(stops) == len(changing)
    most = minimum(*stops) if stops else bound
    if most is None:
        return (1, True) if steady is False else (None, False)
    return select(steady, most, 1), is_exact


def _first_failure(body: Body, counter: Expr, condition: Cond) -> Dim | None:
    """The first iteration that breaks a comparison which is linear in the counter."""
    if not isinstance(condition, Comparison) or body.own_symbols(condition) != counter.symbols:
        return None
    start = body.at_iteration(condition.expr, 0)
    fall = start - body.at_iteration(condition.expr, 1)
    if condition.expr != start - counter * fall:
        return None
    if condition.relation == ">=" and body.knows(fall >= 1):
        return maximum(start // body.node.simplify(maximum(fall, 1)) + 1, 0)
    if condition.relation == "!=" and fall in (1, -1) and body.knows(start * fall >= 0):
        return maximum(start * fall, 0)
    return None


def _state_outputs(node: Site, graph: GraphProto, found: Induction, trips: Dim, runs: Cond) -> None:
    body = found.body

    def at_the_end(item: Any) -> Any:
        final = body.at_iteration(item, trips)
        # Without an iteration nothing has kept the body's divisors from being 0.
        return final if is_defined(final, body.outer.store) else choose(runs, final, body.at_iteration(item, 0))

    for index, output in enumerate(node.outputs, 1):
        if index >= len(found.carried):
            computed_fact(node, output, _stacked(node, graph.output[index], body.result(index), trips, runs))
            continue
        fact = map_symbolic(found.carried[index], at_the_end)
        result = body.result(index)
        if isinstance(fact, OptionalFact) and result != InferenceFact() and not isinstance(result, OptionalFact):
            # The node's output has the type of the body's.
            fact = fact.element if node.knows(runs) or fact.present is True else kind_of(fact.element)
        computed_fact(node, output, fact)


def _stacked(node: Site, declared: ValueInfoProto, first: Fact, trips: Dim, runs: Cond) -> Fact:
    """Without an iteration the runtime takes the shape from the declaration, or from an inference of its own."""
    if not isinstance(first, InferenceFact):
        node.fail(f"it cannot stack '{declared.name}', which is not a tensor")
    dims, claim = first.shape.dims, read_type(declared.type, lambda name: None)
    if not node.knows(runs):
        claimed = claim.dims if isinstance(claim, InferenceFact) else None
        if first.dims is not None and claimed is not None and _settles(claimed, dims):
            dims = tuple(dim if dim is None or type(dim) is int else select(runs, dim, 0) for dim in dims)
        elif node.knows(negate(runs)):
            return InferenceFact(first.type, ShapeFactoid((0, *[None] * len(claimed or ())), claimed is None))
        elif dims or first.dims is not None:
            node.rely_on(runs, Assumed.EMPTY)
    return InferenceFact(first.type, ShapeFactoid((trips, *dims), first.shape.open))


def _settles(claimed: Sequence[Dim | None], dims: Sequence[Dim | None]) -> bool:
    """Whether a declaration has every number of a shape, and no other."""
    return list(claimed) == [dim if type(dim) is int else None for dim in dims]
