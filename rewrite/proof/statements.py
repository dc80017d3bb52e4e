"""The premises of a proof about a model: what is declared of its inputs, what is stated, and what is assumed.

A solution supplies the parsed statements and the list of assumptions. Nothing that its rules derived is taken.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy

from infer.constraints import Assumed, Constraint, Role, Symbols
from infer.dims import Dim, symbol, symbols_of
from infer.facts import Fact, InferenceFact
from infer.solving import Solution, Vocabulary, stated_condition

from .kernel import Premises, Stated


class _AxesAsSymbols(Vocabulary):
    """`y[0]` is a symbol of its own that is bound to that axis, and not the formula that inference found for it."""

    def __init__(self, solution: Solution, symbols: Symbols, stated: dict[str, list[Stated]]) -> None:
        super().__init__(solution.names, solution.tensors)
        self._symbols, self._stated = symbols, stated

    def axis(self, tensor: str, axis: int) -> Dim:
        size = self._symbols.fresh(Role.DATA)
        self._stated[tensor].append(Stated(axes={axis: size}))
        return size


def premises_of(solution: Solution, assumptions: Sequence[Constraint]) -> Premises:
    """`assumptions` must be listed with the proof, as must `inferred_inputs`."""
    symbols = copy(solution.store.symbols)
    symbols.origins = dict(symbols.origins)
    stated: dict[str, list[Stated]] = defaultdict(list)
    for name, fact in solution.stated_facts:
        stated[name].append(stated_by(fact))
    for name, (dtype, rank) in inferred_inputs(solution).items():
        stated[name].append(Stated(dtype, rank))
    for name, value in solution.stated_values.items():
        stated[name].append(Stated(value=value))
    names = _AxesAsSymbols(solution, symbols, stated)
    conditions = [stated_condition(solution, entry, names) for entry in solution.statements if entry.is_condition]
    # The semantics take what they assume of empty tensors at the node that needs it.
    conditions += [entry.condition for entry in assumptions if entry.assumed is not Assumed.EMPTY]
    unnamed = [name for name, origin in solution.store.symbols.origins.items() if origin.role is Role.UNNAMED]
    for tensor, binding in _bindings(solution, sorted(set(unnamed).union(*map(symbols_of, conditions)))):
        stated[tensor].append(binding)
    return Premises(symbols, conditions, dict(stated))


def stated_by(fact: Fact) -> Stated:
    if not isinstance(fact, InferenceFact):
        return Stated(container=fact)
    dtype, axes = fact.type.dtype, {axis: dim for axis, dim in enumerate(fact.shape.dims) if dim is not None}
    return Stated(dtype, fact.rank, axes)


def inferred_inputs(solution: Solution) -> dict[str, tuple[int, int | None]]:
    """The type and the rank of each input of which nobody stated one, where inference found it from the readers."""
    found = {}
    for tensor in solution.inputs:
        facts = [stated_by(fact) for name, fact in solution.stated_facts if name == tensor.name]
        dtype = 0 if any(fact.dtype for fact in facts) else tensor.dtype
        rank = None if any(fact.rank is not None for fact in facts) else tensor.known_rank
        if dtype or rank is not None:
            found[tensor.name] = dtype, rank
    return found


def _bindings(solution: Solution, names: Iterable[str]) -> Iterable[tuple[str, Stated]]:
    """A size that the solver made up means the axis that it was made up for."""
    main_graph = solution.scope.tensors
    for name in names:
        origin = solution.store.symbols.origins.get(name)
        if origin is None or origin.tensor is None:
            continue
        tensor_name = origin.tensor.name
        if origin.tensor is main_graph.get(tensor_name):
            yield tensor_name, Stated(axes={origin.axis: symbol(name)})
