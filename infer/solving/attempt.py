"""One run of the solver over a model, from its inputs to a fixed point."""

from __future__ import annotations

from ..constraints.search import satisfy
from ..constraints.simplifier import MAX_COMPARED
from ..constraints.store import Contradiction, Store
from ..graph.calls import check_expansion
from ..ops.signatures import last_known_opset
from ..solver import add_initializers, add_nodes
from . import declared
from .inputs import add_inputs, protect_caches
from .solution import Solution
from .stating import state_early, state_late


def attempt(solution: Solution) -> None:
    """Fills an empty solution. Raises Contradiction or FalseDeclaration, and leaves the state as it was then."""
    graph, scope = solution.model.graph, solution.scope
    _warn_of_newer_opsets(solution)
    check_expansion(solution.model)
    add_inputs(solution)
    add_initializers(scope, graph)
    add_nodes(scope, graph.node, [value.name for value in graph.output])
    protect_caches(solution)
    later = state_early(solution)
    if solution.trust != "inputs":
        declared.trust(solution, graph.output)
    if solution.trust == "all":
        declared.trust(solution, graph.value_info)
    solution.engine.run()
    if solution.problem.fill_gaps:
        solution.filled = declared.fill(solution)
    state_late(solution, later)
    if solution.problem.refine:
        solution.problem.refine(solution)
        solution.engine.run()
    declared.name_sizes(solution)
    _check_satisfiable(solution.store)


def _warn_of_newer_opsets(solution: Solution) -> None:
    for domain, version in solution.opsets.items():
        newest = last_known_opset(domain)
        if newest and version > newest:
            name = domain or "ai.onnx"
            solution.engine.warn(f"opset {version} of {name} is newer than {newest}, whose rules are used")


def _check_satisfiable(store: Store) -> None:
    """Conditions on several symbols can clash in ways that the store does not see as it adds them."""
    residual = store.known.residual
    if 0 < len(residual) <= MAX_COMPARED and satisfy(store.conditions()).possible is False:
        last = next(entry for entry in reversed(store.log) if entry.condition in residual)
        raise Contradiction(last.source, condition=last.condition)
