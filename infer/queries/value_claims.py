"""Ranges as people read them, and claims about the values of tensors, such as `0 <= position_ids < seq`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from math import inf, isnan, nextafter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..dims import Cond, Expr, implies
from ..errors import UsageError
from ..facts import numpy_type, type_name
from ..facts.values import is_between
from ..kit.shapes import nonempty
from ..solver import Tensor
from ..solving import Solution
from ..values import Ranges, ValueLimit, ValueRange
from ..values.ranges.lattice import FLOATS, Bound, has_ranges

if TYPE_CHECKING:
    from .questions import Proof

_RELATION = re.compile(r"(<=|>=|==|<|>)")
_MIRRORED = {"<=": ">=", ">=": "<=", "<": ">", ">": "<", "==": "=="}


class ValueClaim(NamedTuple):
    """Each element of a tensor is in `low..high`, and so is not NaN."""

    name: str
    tensor: Tensor
    low: Bound
    high: Bound


def shown_range(solution: Solution, tensor: Tensor, found: ValueRange) -> ValueRange:
    store = tensor.engine.store
    low, high = (solution.names.dim(b, store) if isinstance(b, Expr) else b for b in (found.low, found.high))
    return replace(found, low=low, high=high)


def shown_limit(solution: Solution, limit: ValueLimit) -> ValueLimit:
    low, high, lowest = (solution.names.dim(b, solution.store) for b in (limit.low, limit.high, limit.lowest))
    return replace(limit, low=low, high=high, lowest=lowest)


def split_claim(solution: Solution, text: str) -> tuple[list[ValueClaim], str]:
    """The parts of a conjunction that compare a tensor, and the rest. A name that a size has too means the size."""
    claims, rest = [], []
    for part in re.split(r"\s+and\s+", text.strip()):
        found = list(_claims_in(solution, part))
        claims += found
        rest += [] if found else [part]
    if claims and re.search(r"\b(or|not|if)\s", text):
        raise UsageError("a claim about values is a comparison, or several that `and` joins")
    return claims, " and ".join(rest)


def _claims_in(solution: Solution, comparison: str) -> Iterator[ValueClaim]:
    words = [word.strip() for word in _RELATION.split(comparison)]
    sides = [_tensor_named(solution, word) for word in words[::2]]
    if not any(sides) or len(sides) == 1:
        return
    for at, relation in enumerate(words[1::2]):
        left, right = sides[at : at + 2]
        if left and not right:
            yield _claim(solution, left, relation, words[2 * at + 2])
        elif right and not left:
            yield _claim(solution, right, _MIRRORED[relation], words[2 * at])
        else:
            raise UsageError(
                f"in '{comparison}', each comparison must have a tensor on one side and a bound on the other"
            )


def _tensor_named(solution: Solution, word: str) -> str | None:
    """Exporters number their tensors, so such a name counts only in quotes."""
    is_quoted = len(word) > 2 and word[0] == word[-1] and word[0] in "'\""
    name = word[1:-1] if is_quoted else word
    is_other = not is_quoted and (_number(name) is not None or solution.names.lookup(name) is not None)
    return name if name in solution.tensors and not is_other else None


def _number(word: str) -> float | None:
    with suppress(ValueError):
        return int(word)
    with suppress(ValueError):
        return None if isnan(float(word)) else float(word)
    return None


def _claim(solution: Solution, name: str, relation: str, word: str) -> ValueClaim:
    tensor, number = solution.tensors[name], _number(word)
    if tensor.dtype and not has_ranges(tensor.dtype):
        raise UsageError(f"'{name}' is {type_name(tensor.dtype)}, which has no range")
    bound: Bound = solution.parse_dim(word) if number is None else number
    if tensor.dtype in FLOATS and isinstance(bound, float):
        # As in a fact, a float means the nearest that the tensor can hold.
        with np.errstate(all="ignore"):
            nearest = float(np.array(bound, numpy_type(tensor.dtype)))
        bound = bound if abs(nearest) == inf else nearest
    below, above = bound, bound
    if relation in "<>":
        is_whole = isinstance(bound, Expr) or (isinstance(bound, int) and tensor.dtype not in FLOATS)
        below, above = (bound - 1, bound + 1) if is_whole else (_beside(bound, -inf), _beside(bound, inf))
    return ValueClaim(name, tensor, -inf if "<" in relation else above, inf if ">" in relation else below)


def _beside(number: float, direction: float) -> float:
    """Nothing is past an infinity, and nothing is within a bound of NaN."""
    return float("nan") if number == direction else nextafter(number, direction)


def holds(claim: ValueClaim, found: ValueRange) -> bool:
    """Whether a range is inside the claimed one, where the tensor is not empty."""
    inside = is_between(found.low, claim.low, inf), is_between(found.high, -inf, claim.high)
    return not found.nan and all(claim.tensor.engine.store.implies(_if_any(claim.tensor, part)) for part in inside)


def _if_any(tensor: Tensor, condition: Cond) -> Cond:
    return condition if tensor.known_rank is None else implies(nonempty(tensor.dims), condition)


def prove_values(solution: Solution, ranges: Ranges, text: str, of_sizes: Callable[[str], Proof]) -> Proof:
    """`of_sizes` proves what is no claim about values. Only a bound that is attained can refute one."""
    from .questions import Proof

    claims, rest = split_claim(solution, text)
    proofs = [of_sizes(rest)] if rest or not claims else []
    for claim in claims:
        found = ranges.of(claim.tensor)
        if not holds(claim, found):
            shown = shown_range(solution, claim.tensor, found).describe(claim.name, claim.tensor.dtype)
            proofs += [proof for proof in _refutations(solution, claim, found, of_sizes) if proof.verdict == "refuted"]
            proofs.append(Proof("unknown", f"all that is known is {shown}"))
    return min(proofs, key=lambda proof: ("refuted", "unknown", "proved").index(proof.verdict), default=Proof("proved"))


def _refutations(
    solution: Solution, claim: ValueClaim, found: ValueRange, of_sizes: Callable[[str], Proof]
) -> Iterator[Proof]:
    tensor = claim.tensor
    if tensor.engine is not solution.engine or tensor.known_rank is None:
        return
    bottom, top = found.sure_ends
    for fits in (is_between(top, -inf, claim.high), is_between(bottom, claim.low, inf)):
        if (condition := _if_any(tensor, fits)) is not True:
            yield of_sizes("0 == 1" if condition is False else str(solution.names.condition(condition)))
