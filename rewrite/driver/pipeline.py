"""Rewriting a model from start to end."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from inspect import signature
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from onnx import ModelProto

from infer import UsageError
from infer.dims import Cond, Dim
from infer.graph import ModelLike, graphs_in
from infer.solving import FactLike, Solution, Trust, no_such, overridable

from ..ir.graph import Graph
from ..ir.limits import MAX_UNROLL
from ..ir.names import dotted_name
from ..operators import may_be_random
from ..opsets.conversion import ConversionError, check_opset, convert
from ..patch.definition import Rule
from ..patch.patch import Gate
from ..patch.session import Session, Stop
from ..static.obstacles import open_parts
from ..wording import listed
from . import registry
from .dropping import drop_stated_inputs, drop_unused_inputs, ignored_inputs, inputs_to_drop
from .loading import load_graph, to_model
from .proving import prover_on_demand
from .registry import PassManager, Step
from .result import NotStaticError, RefutedError, Result
from .solving import solve
from .static import branch_taking, made_static, required_rules
from .targets import check_target, opset_for

if TYPE_CHECKING:
    from ..replay import CustomOps


def run(
    model: ModelLike | Graph,
    *,
    passes: Iterable[str | Step] | None = None,
    skip: Iterable[str] = (),
    context: Any = None,
    gate: Gate | None = None,
    exact: bool = False,
    max_growth: int | None = None,
    opset: int | None = None,
    target: str | None = None,
    static: bool = False,
    max_unroll: int | None = None,
    prove: bool | Literal["strict"] = False,
    check: bool = False,
    custom_ops: CustomOps = (),
    stop_after: int | None = None,
    explain: str | None = None,
    progress: Callable[[str, int, int], None] | None = None,
    drop_inputs: Iterable[str] | str = (),
    freeze_defaults: bool = False,
    inputs: Mapping[str, FactLike] | None = None,
    facts: Mapping[str, FactLike] | Iterable[tuple[str, FactLike]] | None = None,
    sizes: Mapping[str, Dim | str] | None = None,
    assume: Iterable[Cond | str] | Cond | str = (),
    trust: Trust = "inputs",
    data_folder: str | PathLike[str] | None = None,
) -> Result:
    """Rewrites a copy of a model, or a loaded graph in place, by the default pipeline or by `passes`, less `skip`.

    Rules get `context` as `match.context`. `gate` can veto each patch, and `stop_after` ends the run after so many.
    If `exact`, only patches that leave every bit of the results as it was are applied. The model may grow by
    `max_growth` bytes; by default it does so by a few kilobytes at most.
    With `opset`, the model is first converted to that opset, or ConversionError is raised.
    With `target="onnxruntime"`, layers are fused into the operators that this runtime has the fastest kernels for.
    If `static`, the result computes no shape and declares every tensor with numbers, or NotStaticError is raised.
    Loops of up to `max_unroll` iterations, 1,024 by default, are then unrolled, and the model grows as it must.
    With `prove`, each patch is proved first and a refuted one is left out. With `"strict"` an undecided one is too,
    and the whole result is verified. `check` runs both models. If either finds them different, RefutedError is
    raised. `custom_ops` are libraries of operators for those runs. The inputs named in `drop_inputs` are removed; each
    must have its whole value stated, or be read by nothing in the end. The rest is as in `load_graph`.
    """
    manager = registry.pipeline(passes, skip, made_static if static else None)
    _check_options(manager, explain, stop_after)
    check_target(target)
    if opset is not None:
        check_opset(opset)
    if max_unroll is not None and (not static or max_unroll < 0):
        raise UsageError("the limit on unrolling only goes with a static rewrite, and cannot be negative")
    has_foreign_code = gate is not None or not all(map(registry.is_built_in, manager.walk()))
    if prove or check:
        custom_ops = _prepare_runs(custom_ops, check)
    if prove:
        from ..proof.patches import proving_gate

        gate = proving_gate(prove, gate, custom_ops)
    graph = _graph_of(
        model, freeze_defaults=freeze_defaults, inputs=inputs, facts=facts, sizes=sizes, assume=assume, trust=trust,
        data_folder=data_folder,
    )  # fmt: skip
    solution, notes = graph.model.solution, _warnings(graph)
    # Nodes lead back to the protobuf that they were read from, so a rule or a pass can change the original too.
    as_read = deepcopy(solution.model) if has_foreign_code and (prove or check) else None

    dropped = inputs_to_drop(graph, drop_inputs)
    # An earlier run on a loaded graph may have dropped some too.
    kept = {value.name for value in graph.inputs if value not in dropped}
    gone = [tensor.name for tensor in solution.inputs if tensor.name not in kept]
    drop_stated_inputs(graph, dropped)
    session = Session(graph.model, context, gate, None, explain, progress, exact=exact, max_growth=max_growth)
    session.why_unproved = prover_on_demand()
    limits = graph.model.limits
    limits.target = target
    limits.static, limits.max_unroll = static, MAX_UNROLL if max_unroll is None else max_unroll
    notes += _convert(session, opset, target)
    # A model cannot be left between two opsets, so the patches that convert it do not count.
    session.stop_after = None if stop_after is None else session.applied + stop_after
    with suppress(Stop):
        manager.run(session)
    drop_unused_inputs(graph, dropped)
    notes += [*session.warnings, *ignored_inputs(graph)]

    edited = graph.model.guard.direct_edits > 0
    if as_read is not None and as_read != solution.model:
        # The statements already say which defaults stay inputs.
        solution = solve(as_read, solution.statements, solution.trust, solution.folder, freeze_defaults=True)
        edited = True
    if prove and edited:
        notes.append("the model was changed without a patch, which only the verification of the whole covers")
    result = _result(session, solution, notes)
    verify = prove == "strict" or bool(prove and (edited or graph.model.is_converted))
    if static:
        result = replace(result, open_parts=open_parts(session, required_rules(), result.model))
    result = _judged(result, graph, gone, verify, check, custom_ops)
    if result.open_parts:
        reasons = [f"{part} (add {part.remedy})" if part.remedy else str(part) for part in result.open_parts]
        raise NotStaticError(f"the model is not static: {listed(reasons)}", result)
    return result


def optimize(model: ModelLike | Graph, **options: Any) -> ModelProto:
    """A smaller model that gives the same results. Takes the options of `run`, which also tells what was done."""
    result = run(model, **options)
    if result.outcome is not None and result.outcome.verdict == "unknown":
        warnings.warn(f"the rewritten model could not be verified: {result.outcome.reason}", stacklevel=2)
    if result.check is not None and result.check.verdict == "undecided":
        warnings.warn(f"the rewritten model could not be checked: {result.check.detail}", stacklevel=2)
    return result.model


def _check_options(manager: PassManager, explain: str | None, stop_after: int | None) -> None:
    rules = [step.name for step in manager.walk() if isinstance(step, Rule)]
    if explain is not None and explain not in rules:
        raise no_such("rule to be run", explain, rules)
    if stop_after is not None and stop_after < 0:
        raise UsageError(f"the number of patches to stop after cannot be {stop_after}")


def _convert(session: Session, opset: int | None, target: str | None) -> list[str]:
    """Returns warnings. An opset that only the target wishes for can be done without."""
    if opset is not None:
        convert(session, int(opset), branch_taking())
    elif target is not None and (wished := opset_for(target, session.graph)) is not None:
        try:
            convert(session, wished, branch_taking())
        except ConversionError as error:
            return [f"the model keeps opset {session.model.opset}, so some fusions for {target} are left out: {error}"]
    return []


def _prepare_runs(custom_ops: CustomOps, needs_runtime: bool) -> CustomOps:
    """What is missing is reported now, and not after the whole rewrite."""
    from ..replay import libraries, require_runtime

    if needs_runtime:
        require_runtime()
    return libraries(custom_ops)


def _graph_of(model: ModelLike | Graph, **options: Any) -> Graph:
    if not isinstance(model, Graph):
        return load_graph(model, **options)
    parameters = signature(load_graph).parameters
    for name, given in options.items():
        default = parameters[name].default
        if type(given) is not type(default) or given != default:
            raise UsageError(f"a loaded graph has its facts already, so `{name}` goes to load_graph")
    return model.model.graph


def _warnings(graph: Graph) -> list[str]:
    model = graph.model
    notes = model.solution.warnings
    stated = {entry.subject for entry in model.solution.statements if entry.kind == "input"}
    if names := [name for name in overridable(model.source) if name in stated]:
        notes.append(
            f"inputs with a default value, such as '{names[0]}', stay inputs ({len(names)} in all); "
            "freezing the defaults makes constants of them, which allows more rewrites"
        )
    return notes


def _result(session: Session, solution: Solution, notes: list[str]) -> Result:
    after = to_model(session.graph)
    return Result(
        model=after,
        before=count_operators(solution.model),
        after=count_operators(after),
        records=session.records,
        contract=session.model.contract,
        explanations=[(str(node), reason) for node, reason in session.explanations.items() if node.live],
        warnings=notes,
        solution=solution,
    )


def _judged(
    result: Result, graph: Graph, dropped: list[str], verify: bool, check: bool, custom_ops: CustomOps
) -> Result:
    """The result with the verdicts that were asked for. Raises RefutedError."""
    fault, renamed = None, _renamed_random_outputs(graph) if verify or check else {}
    if check:
        from ..replay import check_rewrite

        compared = check_rewrite(result.solution, result.model, custom_ops, renamed)
        result = replace(result, check=compared)
        if compared.verdict == "different":
            fault = compared.detail
    if verify:
        from .verification import describe_result, verify_result

        outcome = verify_result(result.solution, result.model, custom_ops, dropped, renamed)
        result = replace(result, outcome=outcome)
        if outcome.verdict == "refuted":
            fault = describe_result(outcome)
    if fault is not None:
        raise RefutedError(f"the rewritten model differs from the original: {fault}", result)
    return result


def _renamed_random_outputs(graph: Graph) -> dict[str, str]:
    """By each name under which the output of a random node may be written, the name that it was read with."""
    renamed = {}
    for node in [node for inner in graph.walk() for node in inner.nodes]:
        if may_be_random(node.op_type) and node.source is not None and node.outputs:
            as_output = [
                name for value, name in zip(node.graph.outputs, node.graph.output_names) if value is node.output
            ]
            renamed.update(dict.fromkeys([node.output.name, *as_output], node.source.output[0]))
    return renamed


def count_operators(model: ModelProto) -> Counter[str]:
    counts: Counter[str] = Counter()
    for body in graphs_in(model):
        for node in body.node:
            counts[dotted_name("" if node.domain == "ai.onnx" else node.domain, node.op_type)] += 1
    del counts["Constant"]
    return counts
