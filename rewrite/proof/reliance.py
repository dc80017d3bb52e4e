"""What a proof rests on beyond the semantics, in words: the lines of its `assumes`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from infer import FactoidError
from infer.constraints import Constraint, Contradiction, Store
from infer.dims import Cond, Condition, Dim
from infer.facts import type_name
from infer.solving import Solution

from ..rounding import LEAST_MASK
from .kernel import Basis, Borrowed
from .semantics import TensorFacts
from .statements import inferred_inputs

MAX_SHOWN = 3
"""The most tensors, and the most requirements, that are written out for one operator."""

ABSENT_WEIGHTS = "tensors that name the same place in an absent file are equal"
PAIRED_RANDOM = "random nodes that are the same in both models draw the same numbers"
MASKS = f"a mask of -{LEAST_MASK} or less hides its element from a softmax, whose scores are finite and far smaller"
FLAGS = "an input that is scaled into a mask holds only 0 and 1"


def caveats(basis: Basis) -> list[str]:
    """What a proof took for granted of values."""
    return [ABSENT_WEIGHTS] * basis.has_absent_weights + [PAIRED_RANDOM] * basis.pairs_random + mask_caveats(basis)


def mask_caveats(basis: Basis) -> list[str]:
    return [MASKS] * basis.reads_masks + [FLAGS] * basis.reads_flags


def unlisted_assumptions(premises: Store, listed: Iterable[Constraint], basis: Basis) -> list[Constraint]:
    """Those that the semantics took, unless the listed ones imply them.

    One about sizes that the prover made up is given by its kind alone, since nobody could read it.
    """
    if not basis.assumptions:
        return []
    store = premises.fork()
    try:
        for entry in listed:
            store.add(entry)
    except Contradiction:
        store = premises
    own = [entry for entry in basis.assumptions if not store.implies(entry.condition)]
    return [entry if _is_legible(store, entry.condition) else replace(entry, condition=True) for entry in own]


def assumption_line(solution: Solution, entry: Constraint) -> str:
    if entry.condition is not True:
        with suppress(KeyError, FactoidError):
            return f"{solution.names.condition(entry.condition)} ({entry.assumed})"
    return str(entry.assumed)


def inference_lines(solution: Solution, borrowed: Mapping[str, Borrowed]) -> Iterator[str]:
    """All that was taken from inference."""
    for name, (dtype, rank) in inferred_inputs(solution).items():
        parts = [f"type {type_name(dtype)}" if dtype else "", "" if rank is None else f"rank {rank}"]
        yield f"input '{name}' has {' and '.join(filter(None, parts))} (inferred from the nodes that read it)"
    for operator, taken in borrowed.items():
        claims = _abridged([f"'{name}' is {_fact(solution, facts)}" for name, facts in taken.facts.items()], "tensors")
        claims += _abridged([_requirement(solution, condition) for condition in taken.requirements], "requirements")
        yield f"{', '.join(claims)} (by the shape rule of {operator}, which the prover does not check)"


def _abridged(claims: Sequence[str], noun: str) -> list[str]:
    claims = list(dict.fromkeys(claims))
    left_out = len(claims) - MAX_SHOWN
    return claims if left_out < 2 else [*claims[:MAX_SHOWN], f"{left_out} more {noun}"]


def _is_legible(store: Store, item: Dim | Cond) -> bool:
    """Only the sizes of the inputs mean the same to the prover and to the solver, which names them."""
    return store.symbols.of_inputs(item)


def _item(solution: Solution, item: Dim | Cond | None) -> str:
    if item is None or not _is_legible(solution.store, item):
        return "?"
    return str(solution.names.condition(item) if isinstance(item, bool | Condition) else solution.names.dim(item))


def _fact(solution: Solution, facts: TensorFacts) -> str:
    if facts.container:
        return "the container that was inferred"
    dims = ["..."] if facts.dims is None else [_item(solution, dim) for dim in facts.dims]
    text = f"{type_name(facts.dtype) if facts.dtype else '?'}[{','.join(dims)}]"
    if facts.elements:
        text += f" = [{', '.join(_item(solution, item) for item in facts.elements)}]"
    return text


def _requirement(solution: Solution, condition: Cond) -> str:
    if condition is False:
        return "a node cannot run"
    legible = _is_legible(solution.store, condition)
    return f"it needs {_item(solution, condition) if legible else 'a condition on sizes that depend on data'}"
