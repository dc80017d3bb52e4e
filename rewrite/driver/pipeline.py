"""Rewriting a model from start to end."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from onnx import GraphProto, ModelProto

from infer import InferenceFact, UsageError
from infer.dims import Cond, Dim
from infer.graph import files, subgraphs
from infer.solving import PausedCollector, Trust, collect, no_such

from ..contract import CONTRACT_KEY, contract_of
from ..ir.reading import read_model
from ..ir.writing import write_model
from ..patch.definition import Rule
from ..patch.patch import Gate
from . import registry
from .registry import Step
from .result import Result
from .session import Session, Stop
from .solving import overridable, solve


def run(
    model: ModelProto | str | PathLike[str],
    *,
    passes: Iterable[str | Step] | None = None,
    skip: Iterable[str] = (),
    context: Any = None,
    gate: Gate | None = None,
    prove: bool | Literal["strict"] = False,
    stop_after: int | None = None,
    explain: str | None = None,
    progress: Callable[[str, int, int], None] | None = None,
    freeze_defaults: bool = False,
    inputs: Mapping[str, InferenceFact | str] | None = None,
    facts: Mapping[str, InferenceFact | str] | Iterable[tuple[str, InferenceFact | str]] | None = None,
    sizes: Mapping[str, Dim | str] | None = None,
    assume: Iterable[Cond | str] | Cond | str = (),
    trust: Trust = "inputs",
    data_folder: str | PathLike[str] | None = None,
) -> Result:
    """Rewrites a copy of the model by the default pipeline, or by `passes`, less those to `skip`.

    Rules get `context` as `match.context`. `gate` can veto each patch, and `stop_after` ends the run after so many.
    With `prove`, each patch is proved first and a refuted one is left out; with `"strict"`, an undecided one too.
    `freeze_defaults` makes constants of the inputs that have an initializer. The rest is as in `infer.analyze`.
    """
    manager = registry.pipeline(
        [passes] if isinstance(passes, str) else passes, [skip] if isinstance(skip, str) else skip
    )
    if explain is not None and explain not in (rules := [s.name for s in manager.walk() if isinstance(s, Rule)]):
        raise no_such("rule to be run", explain, rules)
    if stop_after is not None and stop_after < 0:
        raise UsageError(f"the number of patches to stop after cannot be {stop_after}")
    if prove:
        from ..proof.patches import proving_gate

        gate = proving_gate(prove, gate)
    folder = None if data_folder is None else Path(data_folder)
    if isinstance(model, str | PathLike):
        model, folder = files.load(model), folder or Path(model).parent
    if not isinstance(model, ModelProto):
        raise TypeError(f"a model is a ModelProto or a path, not {type(model).__name__}")
    solution = solve(model, collect(inputs, facts, sizes, assume), trust, folder, freeze_defaults)
    contract, warnings = contract_of(solution), list(solution.engine.context.warnings)
    if not freeze_defaults and (names := overridable(model)):
        warnings.append(
            f"inputs with a default value, such as '{names[0]}', stay inputs ({len(names)} in all); "
            "freezing the defaults makes constants of them, which allows more rewrites"
        )
    with PausedCollector():
        session = Session(read_model(solution), context, gate, stop_after, explain, progress)
    with suppress(Stop):
        manager.run(session)
    result = write_model(session.model)
    if contract:
        files.set_metadata(result, CONTRACT_KEY, json.dumps(contract.as_json()))
    explanations = [(str(node), reason) for node, reason in session.explanations.items() if node.live]
    counts = count_operators(model), count_operators(result)
    return Result(result, *counts, session.records, contract, explanations, warnings, solution)


def optimize(model: ModelProto | str | PathLike[str], **options: Any) -> ModelProto:
    """A smaller model that gives the same results. Takes the options of `run`, which also tells what was done."""
    return run(model, **options).model


def count_operators(model: ModelProto) -> Counter[str]:
    counts: Counter[str] = Counter()
    bodies: list[GraphProto | Any] = [model.graph, *model.functions]
    while bodies:
        for node in bodies.pop().node:
            op_type, domain = node.op_type, node.domain
            counts[op_type if domain in ("", "ai.onnx") else f"{domain}.{op_type}"] += 1
            if domain or op_type in ("If", "Loop", "Scan", "SequenceMap"):
                bodies += subgraphs(node.attribute)
    del counts["Constant"]
    return counts
