"""Drawing up the input contract: the runs for which a rewritten model gives what the original gave."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

from infer.constraints import Assumed, Constraint, Role, related, satisfy
from infer.dims import Cond, Dim, negate, symbols_of
from infer.solving import CONTRACT_KEY, Axis, Contract, Solution, assumed, recorded_contract, required, stated_condition

__all__ = ["CONTRACT_KEY", "Contract", "axes_with", "contract_of", "recorded_contract"]

_NAME = r"(?<![\w./])({})(?![\w./]|\s*\[)"
"""A name in a text, unless it is that of a tensor or a type, which a bracket follows."""

_IMPLICATION_EFFORT = 20_000


def contract_of(solution: Solution) -> Contract:
    """That of an earlier rewrite, and what this one adds to it."""
    statements = [statement for statement in solution.statements if statement.by_user]
    assumptions = [entry for entry in assumed(solution) if entry.assumed is not Assumed.DEFAULT]
    requires = _new_conditions(solution, [*required(solution), *_consequences_for_inputs(solution)])
    assumes = _new_conditions(solution, assumptions) + [entry.text for entry in statements if entry.is_condition]
    facts = [entry for entry in statements if not entry.is_condition]
    sizes = _axes_of_names(solution, [*requires, *assumes, *[entry.content for entry in facts]])
    stated = [entry.text for entry in facts] + [f"trust={solution.trust}"] * (solution.trust != "inputs")
    earlier = _without_clashes(recorded_contract(solution.model), sizes, solution)
    return Contract(
        _joined(earlier.requires, requires),
        _joined(earlier.assumes, assumes),
        _joined(earlier.stated, stated),
        {**sizes, **earlier.sizes},
    )


def with_assumptions(contract: Contract, solution: Solution, conditions: Iterable[Cond]) -> Contract:
    texts = [str(solution.names.condition(condition)) for condition in conditions]
    sizes = _axes_of_names(solution, texts)
    earlier = _without_clashes(contract, sizes, solution)
    return replace(earlier, assumes=_joined(earlier.assumes, texts), sizes={**sizes, **earlier.sizes})


def _joined(earlier: Sequence[str], new: Sequence[str]) -> tuple[str, ...]:
    texts: dict[str, str] = {}
    for text in (*earlier, *new):
        texts.setdefault("".join(text.split()), text)
    return tuple(texts.values())


def _consequences_for_inputs(solution: Solution) -> list[Constraint]:
    """What the user's conditions on axes mean for the inputs, as the tensors that they name may be removed."""
    sources = {
        str(entry) for entry in solution.statements if entry.by_user and "[" in entry.text and entry.is_condition
    }
    entries = [entry for entry in solution.store.log if entry.source in sources and not entry.derived]
    return [entry for entry in entries if solution.store.symbols.of_inputs(entry.condition)]


def _new_conditions(solution: Solution, entries: Iterable[Constraint]) -> list[str]:
    """Those that the earlier contract does not imply, whatever words it has for them."""
    known = _conditions_of_earlier_contract(solution)
    return [str(solution.names.condition(entry.condition)) for entry in entries if not _follows(entry.condition, known)]


def _conditions_of_earlier_contract(solution: Solution) -> list[Cond]:
    stored = [statement for statement in solution.statements if statement.contract]
    conditions = [stated_condition(solution, entry, solution.vocabulary()) for entry in stored if entry.is_condition]
    sources = set(map(str, stored))
    return conditions + [entry.condition for entry in solution.store.log if entry.source in sources]


def _follows(condition: Cond, known: Sequence[Cond]) -> bool:
    bearing = related(known, symbols_of(condition))
    if not bearing:
        return False
    return condition in bearing or satisfy([*bearing, negate(condition)], _IMPLICATION_EFFORT).possible is False


def _axes_of_names(solution: Solution, texts: Sequence[str]) -> dict[str, tuple[Axis, ...]]:
    text = "\n".join(texts)
    names = re.findall(_NAME.format(r"[^\W\d]\w*"), text)
    names += [name for name in solution.vocabulary().spellings if name in text]
    sizes = {name: solution.names.lookup(name) for name in dict.fromkeys(names)}
    return {name: axes for name, size in sizes.items() if size is not None and (axes := axes_with(solution, size))}


def axes_with(solution: Solution, size: Dim) -> tuple[Axis, ...]:
    """The axes of the inputs that are declared to have a size, or else the one that it was made up for."""
    declared = [(tensor.name, axis) for tensor in solution.inputs for axis in range(tensor.known_rank or 0)]
    if axes := tuple(place for place in declared if solution.declared_dim(*place) == size):
        return axes
    origin = solution.store.symbols.origin(size)
    if origin is None or origin.tensor is None or origin.role in (Role.NAMED, Role.ALIAS):
        return ()
    tensor = solution.scope.tensors.get(origin.tensor.name)
    dims = (tensor.current().dims or ()) if tensor is not None and tensor is origin.tensor else ()
    has_size = origin.axis < len(dims) and dims[origin.axis] == solution.store.simplify(size)
    return ((origin.tensor.name, origin.axis),) if has_size else ()


def _without_clashes(earlier: Contract, sizes: dict[str, tuple[Axis, ...]], solution: Solution) -> Contract:
    """A name that the model now has for other axes is changed in the earlier contract."""
    for name in sorted(earlier.sizes.keys() & sizes.keys()):
        if set(earlier.sizes[name]).isdisjoint(sizes[name]):
            taken = {*earlier.sizes, *sizes, *solution.names.all_names()}
            earlier = _renamed(earlier, name, next(new for n in count(2) if (new := f"{name}_{n}") not in taken))
    return earlier


def _renamed(contract: Contract, old: str, new: str) -> Contract:
    def change(text: str) -> str:
        return re.sub(_NAME.format(re.escape(old)), lambda _: new, text)

    return replace(
        contract,
        requires=tuple(map(change, contract.requires)),
        assumes=tuple(map(change, contract.assumes)),
        stated=tuple(name + sign + change(fact) for name, sign, fact in (s.partition("=") for s in contract.stated)),
        sizes={new if name == old else name: axes for name, axes in contract.sizes.items()},
    )
