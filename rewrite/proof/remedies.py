"""What a user can do about a pair that is not proved."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from shlex import quote

from ..replay import ORDINARY_MASKS
from .kernel import AMPLIFIES
from .pair import ModelPair
from .verdict import Outcome

MAX_RETRIES = 3
_MOST_SHOWN = 3
_MEASURE = "`factoid compare` measures how far apart the results are"


def with_remedy(pair: ModelPair, outcome: Outcome, decide: Callable[[ModelPair], Outcome]) -> Outcome:
    """`decide` gives the verdict on the same models under more statements."""
    if outcome.verdict == "unknown":
        return replace(outcome, remedy=_for_unknown(pair, outcome))
    statements: list[str] = []
    latest = outcome
    for retry in range(MAX_RETRIES):
        if not (excluding := _excluding(pair, latest, all_sizes=retry == MAX_RETRIES - 1)):
            break
        statements = list(dict.fromkeys([*statements, *excluding]))
        if (narrowed := pair.assuming(statements)) is None:
            break
        if latest := decide(narrowed):
            return replace(outcome, settled_by=tuple(statements), remedy=_settling(statements))
    return outcome


def _excluding(pair: ModelPair, outcome: Outcome, all_sizes: bool) -> list[str]:
    """The statements that rule out a counterexample which lies in a corner. A cache is only ruled out if it is one."""
    if (found := outcome.counterexample) is None or not found.loads:
        return []
    caches = set(map(pair.solution.names.name, pair.solution.store.symbols.may_be_empty))
    if empty := [name for name, size in found.sizes.items() if not size]:
        others = [name for name in found.sizes if all_sizes and name not in caches]
        return [f"{name} >= 1" for name in ([name for name in empty if name not in caches] or empty) + others]
    return [ORDINARY_MASKS] if found.odd_mask else []


def _settling(statements: list[str]) -> str:
    corners = [f"{text.removesuffix(' >= 1')} is 0" for text in statements if text != ORDINARY_MASKS]
    corners += ["a row is fully masked or a mask holds other values than 0 and 1"] * (ORDINARY_MASKS in statements)
    options = " ".join(f"--assume {quote(text)}" for text in statements)
    return f"they differ only where {' or '.join(corners)}: with {options} the pair is proved"


def _for_unknown(pair: ModelPair, outcome: Outcome) -> str:
    names, dims = pair.solution.names, [tensor.current().dims or () for tensor in pair.solution.inputs]
    sizes = dict.fromkeys(str(names.dim(dim)) for shape in dims for dim in shape if not isinstance(dim, int))
    if AMPLIFIES in outcome.reason:
        return f"leave what leads to that node as it is in the first model; or {_MEASURE}"
    if not (free := [name for name in sizes if name.isidentifier()][:_MOST_SHOWN]):
        return _MEASURE
    options = " ".join(f"--set {name}=N" for name in free)
    return f"fixed sizes may decide it, as with {options}; or {_MEASURE}"
