"""Declared outputs and inner shapes that an ordinary run contradicts."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..constraints import related
from ..dims import Cond, Dim, any_of, eq, ne, symbols_of
from ..facts import InferenceFact
from ..graph.declarations import read_type
from ..solving import Solution, declared
from .findings import Diagnosis, blame
from .remedies import Remedies
from .sizes import witness


def false_declarations(solution: Solution, frozen: Collection[str], remedies: Remedies) -> Iterator[Diagnosis]:
    """Outputs come first. Inference also lists declarations that it only fails to confirm, so each needs a witness."""
    graph, remedy = solution.model.graph, remedies.declare()
    values = {value.name: value for value in (*graph.value_info, *graph.output)}
    outputs = {value.name for value in graph.output}
    witnesses: dict[Cond, dict[str, int] | None] = {}
    for name, claimed, inferred in sorted(declared.mismatches(solution), key=lambda found: found.tensor not in outputs):
        tensor, claim = solution.scope[name], read_type(values[name].type, solution.names.declared)
        assert isinstance(claim, InferenceFact)
        dims = tensor.current().dims
        differs: Cond = True
        if name not in solution.distrusted and claim.dtype in (None, tensor.dtype) and dims and claim.rank == len(dims):
            differs = any_of(*[_differs(solution, *pair) for pair in zip(claim.dims or (), dims)])
        if symbols_of(differs) and symbols_of(differs).issubset(frozen):
            # It holds at the values for which the model was exported, and the others are reported.
            continue
        if differs not in witnesses:
            # Where a size of 1 is broadcast, a formula may give the other size, and nobody declares that.
            witnesses[differs] = witness(solution, differs, least=2)
        if (sizes := witnesses[differs]) is not None:
            message = f"{'output' if name in outputs else 'tensor'} '{name}' is declared {claimed}, but is {inferred}"
            yield Diagnosis("false-declaration", name, message, **blame(tensor.producer), sizes=sizes, remedy=remedy)


def _differs(solution: Solution, claimed: Dim | None, dim: Dim) -> Cond:
    """A mask's length may stand for `past + seq`: callers keep them equal, though the model takes a longer mask."""
    store = solution.store
    if claimed is None or not store.symbols.of_inputs(dim):
        return False
    claimed = store.simplify(claimed)
    own, others = symbols_of(claimed), symbols_of(dim)
    is_tied = own.isdisjoint(others) and any(
        own & c.symbols and others & c.symbols for c in related(store.conditions(), own)
    )
    return False if is_tied and witness(solution, eq(claimed, dim), least=2) else ne(claimed, dim)
