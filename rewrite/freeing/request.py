"""Which axes of the inputs are to be freed, and the sizes at which the model is taken to be right."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from onnx import ModelProto

from infer import ConflictError, UsageError
from infer.constraints import Role, satisfy
from infer.dims import Dim, Expr, evaluate, symbols_of
from infer.facts import type_name
from infer.solving import Axis, FactLike, Solution, Statement, Tensor, overridable
from infer.values import batch_axes, is_batch_name

from .classes import AxisClasses, Use

Solver = Callable[[Sequence[Statement]], Solution]
"""Solves the model under the user's statements and some more."""

_FAR_OUT = 2**20


@dataclass
class SizeRequest:
    """`old` is the model solved at the old sizes."""

    old: Solution
    axes: dict[Axis, Dim] = field(default_factory=dict)
    """The new dim of each axis that is freed."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The old value of each freed size."""

    @property
    def batches(self) -> list[str]:
        """The sizes whose samples must stay apart. A size of 1 shows nothing of what else it might be."""
        return [name for name, size in self.sizes.items() if size == 1 or is_batch_name(name)]

    def axes_of(self, name: str) -> dict[str, int]:
        return {tensor: axis for (tensor, axis), dim in self.axes.items() if str(dim) == name}


def only_inputs(model: ModelProto) -> ModelProto:
    """A model with the inputs of this one and nothing else, on which statements about them can be read."""
    stub = ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
    stored = {tensor.name for tensor in model.graph.initializer}
    stub.graph.input.extend(value for value in model.graph.input if value.name not in stored)
    return stub


def with_size_names(model: ModelProto, named: Solution, inputs: Mapping[str, FactLike]) -> dict[str, FactLike]:
    """The user's facts, with a name for each `?`. Those of the same axis and the same old value get the same."""
    old = {value.name: value.type.tensor_type.shape.dim for value in model.graph.input}
    found, shared = dict(inputs), dict[tuple[int, int], Dim]()
    for name in inputs:
        tensor = named.scope[name]
        dims = list(tensor.current().dims or ())
        for axis, (dim, entry) in enumerate(zip(dims, old[name])):
            if isinstance(dim, Expr) and "?" in dim.key and entry.dim_value > 0:
                dims[axis] = shared.setdefault((axis, entry.dim_value), dim)
                found[name] = f"{type_name(tensor.dtype)}[{', '.join(str(named.names.dim(own)) for own in dims)}]"
    return found


def batch_request(solve: Solver) -> SizeRequest:
    declared = solve([])
    axes = batch_axes(declared)
    name = "batch"
    if axes:
        size = declared.declared_dim(*next(iter(axes.items())))
        name = str(declared.names.dim(size or 0))
        old = _at_old_sizes(solve, declared, dict.fromkeys(axes.items(), name))
    else:
        old = declared
        while old.names.lookup(name) is not None:
            name += "_size"
        axes = _first_batch_axis(old)
    first, axis = next(iter(axes.items()))
    value = _number(old, (first, axis), name)
    classes = AxisClasses(old)
    for tensor in _required_inputs(old):
        if tensor.name not in axes and (found := _batch_axis(old, classes, tensor.name, value, first)) is not None:
            axes[tensor.name] = found
    symbol = old.store.symbols.declare(name, Role.NAMED)
    return SizeRequest(old, dict.fromkeys(axes.items(), symbol), {name: value})


def _required_inputs(old: Solution) -> list[Tensor]:
    """An input with a default cannot take the batch, as its default would not."""
    defaults = set(overridable(old.model))
    return [tensor for tensor in old.inputs if tensor.name not in defaults]


def _first_batch_axis(old: Solution) -> dict[str, int]:
    """A leading 1 is a batch before any other number is, and the first axis of a matrix before that of a vector."""
    leading = [tensor for tensor in _required_inputs(old) if tensor.known_rank and isinstance(tensor.dims[0], int)]
    leading = [tensor for tensor in leading if tensor.dims[0] != 0]
    if not leading:
        raise UsageError(
            "no input has a batch that is fixed; name the sizes to free, as in --input 'x=[batch,3,224,224]'"
        )
    return {min(leading, key=lambda tensor: (tensor.rank == 1, tensor.dims[0] != 1)).name: 0}


def _batch_axis(old: Solution, classes: AxisClasses, name: str, size: int, first: str) -> int | None:
    """Of another input. A number for all samples, such as a temperature, is broadcast or read as a setting."""
    tensor = old.scope[name]
    for axis, dim in enumerate(tensor.current().dims or ()):
        use = classes.use(tensor, axis)
        if dim != size or use & (Use.MIXED | Use.SETTING) or (tensor.rank == 1 and Use.STRETCHED in use):
            continue
        if (axis == 0 and tensor.rank > 1 and (size == 1 or Use.PINNED not in use)) or classes.meets(
            tensor, axis, first
        ):
            return axis
    return None


def named_request(solve: Solver, named: Solution, inputs: Sequence[str]) -> SizeRequest:
    """`named` has the user's facts of the `inputs`."""
    declared = solve([])
    wanted: dict[Axis, Dim] = {}
    for name in inputs:
        new, own = named.scope[name], declared.scope[name]
        if new.known_rank is None or new.rank != own.known_rank or new.dtype != own.dtype:
            raise UsageError(f"--input makes '{name}' {new.fact}, but it is {own.fact}")
        wanted |= {(name, axis): named.names.dim(dim) for axis, dim in enumerate(new.dims)}
    batches = {axis: str(dim) for axis, dim in wanted.items() if is_batch_name(str(dim))}
    old = _at_old_sizes(solve, declared, batches)
    request = SizeRequest(old)
    for axis, dim in wanted.items():
        before = old.scope[axis[0]].dims[axis[1]]
        if isinstance(dim, Expr) and isinstance(before, int):
            request.axes[axis] = dim
            if dim.atom and dim.atom.name:
                request.sizes.setdefault(dim.atom.name, before)
        elif isinstance(dim, Expr):
            _check_not_tied(old, before)
        elif before != dim:
            raise UsageError(
                f"axis {axis[1]} of '{axis[0]}' is {old.names.dim(before)}, and free does not make it {dim}"
            )
    _check_consistent(request)
    _add_namesakes(request, declared)
    for name in request.sizes:
        old.store.symbols.declare(name, Role.NAMED)
    return request


def _check_consistent(request: SizeRequest) -> None:
    if not request.axes:
        raise UsageError("--input names no size that is fixed, so there is nothing to free")
    for (name, axis), dim in request.axes.items():
        before = request.old.scope[name].dims[axis]
        if unknown := symbols_of(dim) - request.sizes.keys():
            raise UsageError(f"'{min(unknown)}' must stand alone on some fixed axis, so that its old value is known")
        if (value := evaluate(dim, request.sizes)) != before:
            raise UsageError(f"axis {axis} of '{name}' is {before}, but by the other axes {dim} is {value}")
    still_free = {name for tensor in request.old.inputs for dim in tensor.state.dims or () for name in symbols_of(dim)}
    for name, size in request.sizes.items():
        if size == 0:
            raise UsageError(f"'{name}' was exported as 0, which leaves no trace of where it goes")
        if name in still_free - request.old.store.known.solved.keys():
            raise UsageError(f"'{name}' is the name of another size of the model")


def _add_namesakes(request: SizeRequest, declared: Solution) -> None:
    """An axis that is declared under the same name as a freed one is freed with it."""
    freed = {declared.declared_dim(*axis): dim for axis, dim in request.axes.items()}
    for tensor in declared.inputs:
        for axis in range(tensor.known_rank or 0):
            if isinstance(own := declared.declared_dim(tensor.name, axis), Expr) and own in freed:
                request.axes.setdefault((tensor.name, axis), freed[own])


def _check_not_tied(old: Solution, dim: Dim) -> None:
    """A size that an equation bounds is frozen, though at no one value."""
    equations = [
        c for c in old.store.known.residual if getattr(c, "relation", "") == "==" and c.symbols & symbols_of(dim)
    ]
    if equations and satisfy([*equations, dim >= _FAR_OUT]).possible is False:
        tie = old.names.condition(equations[0], old.store)
        options = ",".join(f"{size}=SIZE" for size in sorted(symbols_of(tie)))
        raise UsageError(f"the model needs {tie}; say at which sizes it was exported, with --set {options}")


def _at_old_sizes(solve: Solver, declared: Solution, batches: Mapping[Axis, str]) -> Solution:
    """A batch that is declared free was traced as 1, unless the model or the user says otherwise."""
    open_axes = [(name, axis) for name, axis in batches if not isinstance(declared.scope[name].dims[axis], int)]
    if not open_axes:
        return declared
    try:
        return solve([Statement("assume", "", f"{name}[{axis}] == 1") for name, axis in open_axes])
    except ConflictError:
        name = batches[open_axes[0]]
        raise UsageError(
            f"the model does not run with {name}=1; say at which size it is right, as in --set {name}=8"
        ) from None


def _number(old: Solution, axis: Axis, name: str) -> int:
    value = old.scope[axis[0]].dims[axis[1]]
    if not isinstance(value, int):
        raise UsageError(f"say at which size the model is right, as in --set {name}=1")
    return value
