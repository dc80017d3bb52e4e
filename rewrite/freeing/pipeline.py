"""Freeing sizes from start to end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from os import PathLike
from pathlib import Path

from onnx import ModelProto

from infer import Analysis, ConflictError, UsageError
from infer.dims import MAX_SIZE, Cond, Dim
from infer.graph import ModelLike, model_and_folder
from infer.solving import FactLike, Solution, Statement, Tensor, Trust, collect, overridable, store_contract
from infer.values import Absent, AxisFactor, Carried, Origins
from infer.writing import correct_interface, keep_loadable

from ..contract import contract_of
from ..driver.solving import solve
from ..ir.reading import read_model
from ..ir.writing import write_model
from ..patch.patch import Gate, Patch, Verdict
from ..patch.session import Session
from ..proof.models import verify_rewrite
from ..proof.patches import proving_gate
from ..replay import CustomOps
from .contracts import loosened_contract
from .request import SizeRequest, batch_request, named_request, only_inputs, with_size_names
from .result import Blocked, Blocker, FreedModel, FrozenError
from .testing import NotTested, run_at_other_sizes
from .walk import PASS, Walk


def free(
    model: ModelLike,
    *,
    inputs: Mapping[str, FactLike] | None = None,
    facts: Mapping[str, FactLike] | Iterable[tuple[str, FactLike]] | None = None,
    sizes: Mapping[str, Dim | str] | None = None,
    assume: Iterable[Cond | str] | Cond | str = (),
    freeze_defaults: bool = False,
    trust: Trust = "inputs",
    data_folder: str | PathLike[str] | None = None,
    custom_ops: CustomOps = (),
    progress: Callable[[str, int, int], None] | None = None,
) -> FreedModel:
    """A copy of a model that takes any batch, or any of the sizes that `inputs` names. Raises FrozenError.

    `sizes` are those at which the model is right, where it declares a frozen size as free. `assume` restricts the
    sizes of the result. `freeze_defaults` makes constants of the inputs that have an initializer. The rest
    is as in `infer.analyze`.
    """
    model, folder = model_and_folder(model, data_folder)
    if model.functions:
        from onnx.inliner import inline_local_functions

        model = inline_local_functions(model)
    if freeze_defaults:
        model = _without_defaults(model)
    if defaults := set(overridable(model)).intersection(inputs or ()):
        raise UsageError(f"'{min(defaults)}' has a default, which would not fit other sizes")
    declared, known = collect(inputs, None, None, ()), collect(None, facts, sizes, ())

    def solve_old(more: Sequence[Statement]) -> Solution:
        return solve(model, [*known, *more], trust, folder, freeze_defaults=False)

    def solve_inputs(statements: Sequence[Statement]) -> Solution:
        return solve(only_inputs(model), statements, "inputs", None, freeze_defaults=False)

    if inputs:
        declared = collect(with_size_names(model, solve_inputs(declared), inputs), None, None, ())
        request = named_request(solve_old, solve_inputs(declared), list(inputs))
    else:
        request = batch_request(solve_old)
    gate = _unless_refuted(proving_gate(True, custom_ops=custom_ops))
    session = Session(read_model(request.old), gate=gate, explain=PASS, progress=progress, max_growth=MAX_SIZE)
    walk = Walk(session, request)
    walk.run()
    if walk.blockers:
        raise FrozenError(request.sizes, walk.blockers)
    mended = write_model(session.model)
    unproved = _unproved(session, mended, request, custom_ops)
    lasting = [entry for entry in known if not _sets_freed_size(entry, request)]
    solution = _redeclared(mended, request, [*declared, *lasting, *collect(None, None, None, assume)], folder)
    origins = {name: Origins(solution, request.axes_of(name)) for name in request.batches}
    if blockers := _blockers_of_result(solution, request, origins):
        raise FrozenError(request.sizes, blockers)
    warnings, tested_at = [*solution.warnings, *session.warnings], {}
    try:
        tested_at = run_at_other_sizes(solution, request, origins, custom_ops)
    except NotTested as reason:
        warnings.append(f"the freed model was not run: {reason}")
    except Blocked as blocked:
        raise FrozenError(request.sizes, [Blocker("", "", str(blocked))]) from None
    analysis = Analysis(solution)
    return FreedModel(
        model=solution.model,
        sizes=request.sizes,
        mends=walk.mends,
        requirements=analysis.requirements,
        unproved=unproved,
        independent=list(origins),
        tested_at=tested_at,
        warnings=warnings,
        analysis=analysis,
        _original=request.old,
    )


def _without_defaults(model: ModelProto) -> ModelProto:
    copy, defaults = deepcopy(model), set(overridable(model))
    del copy.graph.input[:]
    copy.graph.input.extend(value for value in model.graph.input if value.name not in defaults)
    return copy


def _unless_refuted(gate: Gate) -> Gate:
    """A mend may rest on what nodes far ahead of it compute, so one that is undecided is left to `_unproved`."""

    def lenient(patch: Patch) -> Verdict | None:
        verdict = gate(patch)
        return verdict and verdict._replace(allowed=verdict.label != "refuted")

    return lenient


def _unproved(session: Session, mended: ModelProto, request: SizeRequest, custom_ops: CustomOps) -> list[str]:
    """The nodes whose mends were proved neither alone nor as part of the whole model. Raises FrozenError."""
    nodes = [r.node for r in session.records if r.applied and not (r.verdict and r.verdict.label == "proved")]
    if not nodes:
        return []
    outcome = verify_rewrite(request.old, mended, custom_ops)
    if outcome.verdict == "refuted":
        raise FrozenError(request.sizes, [Blocker("", "", f"at the old sizes the mended model is {outcome}")])
    return [] if outcome else nodes


def _sets_freed_size(statement: Statement, request: SizeRequest) -> bool:
    """Such a statement tells the old size, and holds no longer."""
    if statement.kind != "set":
        return False
    size = request.old.names.lookup(statement.subject)
    return any(
        request.old.declared_dim(*axis) == size or statement.subject == f"{axis[0]}[{axis[1]}]" for axis in request.axes
    )


def _redeclared(freed: ModelProto, request: SizeRequest, statements: list[Statement], folder: Path | None) -> Solution:
    """Declares the new inputs, and the outputs and the contract that follow from them. Returns the model solved."""
    original = {value.name: value for value in request.old.model.graph.input}
    for value in freed.graph.input:
        value.CopyFrom(original[value.name])
        for axis, entry in enumerate(value.type.tensor_type.shape.dim):
            if (value.name, axis) in request.axes and not entry.dim_param:
                entry.dim_param = str(request.axes[value.name, axis])
    for value in freed.graph.output:
        for entry in value.type.tensor_type.shape.dim:
            entry.ClearField("value")
    store_contract(freed, loosened_contract(freed, request))
    try:
        solution = solve(freed, statements, "inputs", folder, freeze_defaults=False)
    except ConflictError as conflict:
        raise FrozenError(request.sizes, [Blocker("", "", str(conflict))]) from None
    tensors = {name: tensor for name, tensor in solution.scope.tensors.items() if tensor.producer or tensor.is_input}
    tensors |= {value.name: solution.scope[value.name] for value in freed.graph.output}
    is_restricted = any(statement.kind != "input" for statement in statements)
    contract = contract_of(solution) if is_restricted else None
    correct_interface(freed.graph, solution, tensors)
    if contract:
        store_contract(freed, contract)
    keep_loadable(freed, folder)
    return solve(freed, [], "inputs", folder, freeze_defaults=False)


def _blockers_of_result(solution: Solution, request: SizeRequest, origins: Mapping[str, Origins]) -> list[Blocker]:
    """The mends are not taken on trust: the sizes must be free, and the origins of each batch must bear them out."""
    found = []
    for (name, axis), dim in request.axes.items():
        if isinstance(length := solution.scope[name].dims[axis], int):
            found.append(Blocker("", "", f"{dim} is still {length}, by what is stated of the model or stored in it"))
    for size, own in origins.items():
        for value in solution.model.graph.output:
            origin = own.of(value.name)
            if not isinstance(origin, Absent | Carried):
                reason = f"{origin.reason.replace(' along it', f' along {size}')}, so the samples may not stay apart"
                found.append(Blocker(origin.node.name, origin.node.op_type, reason))
            elif origin.place and _is_misplaced(origin.place, solution.scope[value.name]):
                found.append(Blocker("", "", f"output '{value.name}' would be {solution.scope[value.name].fact}"))
            elif node := origin.counted_by:
                found.append(Blocker(node.name, node.op_type, f"makes '{value.name}' depend on the size of {size}"))
    return list(dict.fromkeys(found))


def _is_misplaced(batch: AxisFactor, output: Tensor) -> bool:
    """Whether the batch is part of a later axis, while the first has length 1 and so looks like the batch."""
    return output.dims[0] == 1 and (batch.outer, batch.inner) != (1, 1)
