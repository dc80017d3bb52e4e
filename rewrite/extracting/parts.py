"""`extract`: from the names of two ends to a model that stands alone."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike

from onnx import ModelProto

from infer import Analysis, UsageError
from infer.constraints import Role
from infer.dims import Cond, Dim
from infer.explain import explained
from infer.facts import Fact, InferenceFact
from infer.graph import ModelLike, model_and_folder, write_type
from infer.solving import Contract, FactLike, Solution, Trust, collect, solve, store_contract
from infer.writing import Shields, forget_annotation

from ..wording import counted, listed
from .building import build_model
from .ends import chosen_tensors
from .interface import PartInterface
from .regions import CutRegion, back_from, between, made_before
from .result import Extraction
from .sources import SourceFacts


def extract(
    model: ModelLike,
    from_: Iterable[str] | str = (),
    to: Iterable[str] | str = (),
    *,
    overlap: bool = True,
    inputs: Mapping[str, FactLike] | None = None,
    facts: Mapping[str, FactLike] | Iterable[tuple[str, FactLike]] | None = None,
    sizes: Mapping[str, Dim | str] | None = None,
    assume: Iterable[Cond | str] | Cond | str = (),
    trust: Trust = "inputs",
    data_folder: str | PathLike[str] | None = None,
) -> Extraction:
    """The part of a model that computes the tensors `to` from the tensors `from_`. The model is not changed.

    Each end takes names and globs of tensors or nodes, and is the model's own if it is left out. What else the part
    needs from before the cut it computes again from the model's inputs, or without `overlap` takes as further inputs.
    The rest is as in `infer.analyze`.
    """
    model, folder = model_and_folder(model, data_folder)
    source = SourceFacts(model, collect(inputs, facts, sizes, assume), trust, folder)
    whole = source.whole
    starts, region, warnings = _choose(whole, chosen_tensors(whole, from_), chosen_tensors(whole, to), overlap)
    solution = source.up_to(region)
    if source.has_conflict:
        warnings.append("the model has a conflict outside this part, which `factoid infer` explains")
    interface = PartInterface(solution, region)
    warnings += [*solution.warnings, *_check_ends(region, interface.facts)]
    part, contract = _write(whole, solution, region, interface)
    return Extraction(
        part,
        {name: interface.facts[name] for name in region.inputs},
        {name: interface.facts[name] for name in region.outputs},
        [name for name in region.inputs if starts and name not in starts],
        region.crossing,
        interface.formulas,
        contract,
        warnings,
        whole,
    )


def _choose(
    whole: Solution, from_: Mapping[str, list[str]], to: Mapping[str, list[str]], overlap: bool
) -> tuple[list[str], CutRegion, list[str]]:
    """The inputs that were asked for, the part, and warnings."""
    if not from_ and not to:
        raise UsageError("name the tensors at which to cut, with --from, --to or both")
    scope, warnings = whole.scope, []
    ends = _joined(to.values() if to else [[value.name for value in whole.model.graph.output]])
    asked = _joined(from_.values())
    needed = set(back_from(scope, ends, set(asked)).inputs).intersection(asked)
    if asked and not needed:
        is_swapped = not set(back_from(scope, asked, set(ends)).inputs).isdisjoint(ends)
        hint = "; are --from and --to the wrong way round?" * is_swapped
        raise UsageError(f"{_quoted(ends)} can be computed without {_quoted(asked)}{hint}")
    starts = [name for name in asked if name in needed]
    if not overlap and not to:
        before = made_before(scope, starts)
        if early := [name for name in ends if name in before]:
            warnings.append(f"{counted(len(early), 'output')} from before the cut left out: {_quoted(early)}")
        ends = [name for name in ends if name not in before]
    region = between(scope, starts, ends, overlap)
    if unused := [pattern for pattern, names in from_.items() if needed.isdisjoint(names)]:
        warnings.append(f"the part does not need {_quoted(unused)}, and has no such input")
    return starts, region, warnings


def _joined(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))


def _quoted(names: Sequence[str]) -> str:
    return listed([f"'{name}'" for name in names])


def _check_ends(region: CutRegion, facts: Mapping[str, Fact]) -> Iterator[str]:
    """A runtime loads a model without the rank of an input, but not without its type."""

    def remedy(name: str) -> str:
        return f"state it, as in --fact {shlex.quote(f'{name}=float32[n,8]')}"

    for name in region.inputs:
        if write_type(facts[name], str) is None:
            raise UsageError(f"the element type of '{name}' is unknown, and an input needs one; {remedy(name)}")
    for name in dict.fromkeys([*region.inputs, *region.outputs]):
        fact = facts[name]
        if isinstance(fact, InferenceFact) and (fact.rank is None or not fact.dtype):
            yield f"the {'rank' if fact.dtype else 'type'} of '{name}' is unknown; {remedy(name)}"


def _write(
    whole: Solution, solution: Solution, region: CutRegion, interface: PartInterface
) -> tuple[ModelProto, Contract]:
    graph = whole.model.graph
    inputs = {name: interface.declaration(name, graph.input) for name in region.inputs}
    outputs = [inputs.get(name) or interface.declaration(name, graph.output) for name in region.outputs]
    part = build_model(whole.model, region, inputs.values(), outputs, fed=inputs)
    part.graph.value_info.extend(interface.inner)
    forget_annotation(part)
    store_contract(part, interface.contract())
    with explained():
        alone = solve(part, folder=whole.folder)
    lost = [name for name in region.outputs if _is_known(solution, name) and not _is_known(alone, name)]
    lost += [entry.tensor for entry in Analysis(alone).false_declarations if entry.tensor in region.outputs]
    alone.hold_nodes()
    Shields(part).add(part.graph, alone.scope)
    contract = interface.contract(lost)
    store_contract(part, contract)
    return part, contract


def _is_known(solution: Solution, name: str) -> bool:
    dims = solution.scope[name].current().dims
    return dims is not None and all(solution.store.symbols.role(dim) < Role.UNKNOWN for dim in dims)
