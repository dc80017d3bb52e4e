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
    store = solution.store
    if claimed is None or not store.symbols.of_inputs(dim):
        return False
    claimed = store.simplify(claimed)
    is_label = _may_label(solution, symbols_of(claimed), symbols_of(dim))
    return False if is_label and witness(solution, eq(claimed, dim), least=2) else ne(claimed, dim)


def _may_label(solution: Solution, claimed: frozenset[str], actual: frozenset[str]) -> bool:
    """Callers keep a mask as long as `past + seq`, though the model takes a longer one, and so may name that sum by it.

    The same goes for a size that the model never uses.
    """
    if not claimed or not actual or claimed & actual:
        return False
    if any(claimed & part.symbols and actual & part.symbols for part in related(solution.store.conditions(), claimed)):
        return True
    # A branch that is not taken is inferred on an engine of its own.
    computed = [tensor for tensor in solution.tensors.values() if tensor.producer and tensor.engine is solution.engine]
    return all(claimed.isdisjoint(symbols_of(dim)) for tensor in computed for dim in tensor.current().dims or ())
