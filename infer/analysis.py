"""The public face of the solver: analyse a model once, then read facts and ask questions."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from onnx import ModelProto

from .dims import Cond, Dim
from .errors import ConflictError, ModelError, UsageError
from .explain import explained
from .facts import Fact, TypedFact
from .facts.display import shortened
from .graph import ModelLike, files, free_names, model_and_folder
from .queries import gaps, selection
from .queries.gaps import DataSize, Gap
from .solver import Tensor
from .solving import (
    Assumption,
    FactLike,
    FeedSource,
    PausedCollector,
    Requirement,
    Solution,
    Trust,
    collect,
    declared,
    no_such,
    requirements,
    solve,
)
from .solving.declared import DeclarationMismatch
from .writing import annotation, unfinished

if TYPE_CHECKING:
    from .explain import Step
    from .queries.origins import AxisTrace
    from .queries.questions import Proof, Sizes
    from .values import Origins, Ranges, ValueLimit, ValueRange

Item = TypeVar("Item")

_MOST_SHOWN = 4


class Analysis:
    """All that is known of one model. Made by `analyze`."""

    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        self._origins: dict[tuple[str, ...], dict[str, Origins]] = {}

    def __repr__(self) -> str:
        tensors = self._solution.tensors
        known = sum(map(gaps.is_known, tensors.values()))
        lines = [f"<Analysis: {known} of {len(tensors)} tensors fully known"]
        lines += _section("input", self.inputs, lambda name: f"{name}: {self.fact(name)}")
        lines += _section("output", self.outputs, lambda name: f"{name}: {self.fact(name)}")
        try:
            lines += _section("requires", self.requirements, str)
            lines += _section("assumes", self.assumptions, lambda one: one.reason if one.condition is True else one)
        except ConflictError as conflict:
            lines += _section("fails", str(conflict).splitlines()[:1], str)
        return "\n".join(lines) + ">"

    @cached_property
    def solution(self) -> Solution:
        """The solver's state, for the functions of `infer.solving`. It is to be read, not changed.

        It has what ranges require too, which the facts of tensors do without. So it may raise ConflictError.
        """
        return _with_ranges(self._solution)

    @property
    def inputs(self) -> list[str]:
        return [tensor.name for tensor in self._solution.inputs]

    @property
    def outputs(self) -> list[str]:
        return [value.name for value in self._solution.model.graph.output]

    @property
    def tensors(self) -> list[str]:
        """The names of all values, in evaluation order. One inside a body is `NODE/ATTRIBUTE/NAME`."""
        return list(self._solution.tensors)

    def _tensor(self, name: str) -> Tensor:
        if name not in self._solution.tensors:
            raise no_such("tensor", name, self._solution.tensors)
        return self._solution.tensors[name]

    def fact(self, name: str) -> Fact:
        tensor = self._tensor(name)
        return self._solution.shown(tensor.fact, tensor.engine.store)

    def made_by(self, name: str) -> tuple[str, str] | None:
        """The name and the operator of the node that makes a tensor."""
        site = self._tensor(name).producer
        return None if site is None else (site.name, site.op_type)

    def size_in_bytes(self, name: str) -> Dim | None:
        """None for strings, containers and tensors whose type or rank is unknown."""
        dtype, dims = self._tensor(name).current()[:2]
        size = None if dims is None else TypedFact(dtype, dims).size_in_bytes
        store = self._tensor(name).engine.store
        return None if size is None else self._solution.names.dim(store.simplify(size), store)

    def find(
        self, *patterns: str, op_types: Collection[str] = (), symbols: Collection[str] = (), unknown: bool = False
    ) -> list[str]:
        """The tensors that have one of the names or match one of the globs, and that pass each filter given.

        A node's name, also as ONNX Runtime prints it, stands for its outputs. The filters: made by one of `op_types`;
        with one of `symbols` in a dim; not fully known.
        """
        return selection.find(self._solution, patterns, op_types, symbols, unknown)

    def origins(self, name: str, *of: str) -> dict[str, AxisTrace]:
        """Where each input axis is in a tensor, and whether positions along it have been mixed.

        `of` names sizes, or axes such as `x[1]`. Without it, all the sizes that the inputs declare are followed.
        """
        from .queries.origins import trace_of

        self._tensor(name)
        return {label: trace_of(self._solution, origins, name) for label, origins in self._traced(of).items()}

    def _traced(self, axes: tuple[str, ...]) -> dict[str, Origins]:
        from .queries.origins import traced

        if axes not in self._origins:
            self._origins[axes] = traced(self._solution, axes)
        return self._origins[axes]

    def value_range(self, name: str) -> ValueRange:
        """Bounds on all elements of a tensor, in every successful run that meets the assumptions."""
        from .queries.value_claims import shown_range
        from .values.ranges.lattice import ANY

        self._tensor(name)
        tensor = self.solution.tensors.get(name)
        return ANY if tensor is None else shown_range(self.solution, tensor, self._ranges.of(tensor))

    @cached_property
    def _limits(self) -> list[ValueLimit]:
        from .values import value_limits

        return value_limits(self.solution)

    @cached_property
    def _ranges(self) -> Ranges:
        from .values.ranges.limits import limited_ranges

        return limited_ranges(self.solution, self._limits)

    def why(self, subject: str, *, origins: bool | str | Iterable[str] = False, ranges: bool = False) -> list[Step]:
        """The chain behind a dim (`logits[1]`), a tensor's dims, a node, a requirement, or those on a size.

        With `origins`, it is that of the nodes at which input axes moved or were mixed: all axes, or those named.
        With `ranges`, or for a claim about values such as `ids <= 255`, it is that behind the bounds on the elements.
        """
        from .queries.value_claims import split_claim

        if origins and ranges:
            raise UsageError("ask for the origins or for the ranges, not both")
        if origins:
            from .explain.origins import why_origins

            axes = () if origins is True else (origins,) if isinstance(origins, str) else tuple(origins)
            return why_origins(self._solution, self._traced(axes), subject)
        if ranges or (subject not in self._solution.tensors and split_claim(self.solution, subject)[0]):
            from .explain.ranges import why_values

            return why_values(self.solution, self._ranges, self._limits, subject)
        from .explain.why import why

        return why(self.solution, subject)

    def why_all(self) -> tuple[list[Step], dict[str, list[int]]]:
        """The chains of all dims at once: the steps, and for each tensor the number of each dim's last step."""
        from .explain.why import every_dim

        return every_dim(self._solution)

    def prove(self, claim: Cond | str) -> Proof:
        """Whether a claim such as `logits[1] == seq` holds in every successful run that meets the assumptions.

        The name of a tensor stands for each of its elements, as in `0 <= position_ids < seq`.
        """
        from .queries.questions import prove
        from .queries.value_claims import prove_values

        return prove_values(self.solution, self._ranges, str(claim), lambda text: prove(self.solution, text))

    def solve(
        self,
        *conditions: Cond | str,
        nearest: Mapping[str, int] | None = None,
        largest: bool = False,
        profile: bool = False,
    ) -> Sizes:
        """Valid input sizes that meet the conditions: the smallest, the largest, or the nearest to those given.

        With `profile`, the answer has min, opt and max shapes for TensorRT, and `nearest` says where opt should be.
        """
        from .queries.profiles import profiled_sizes
        from .queries.questions import valid_sizes

        texts = list(map(str, conditions))
        if profile and largest:
            raise UsageError("ask for a profile or for the largest sizes, not both")
        if profile:
            return profiled_sizes(self.solution, texts, nearest or {})
        return valid_sizes(self.solution, texts, nearest or {}, largest)

    @cached_property
    def requirements(self) -> list[Requirement]:
        """The conditions on input sizes without which a run fails."""
        return [requirements.show_requirement(self.solution, entry) for entry in requirements.required(self.solution)]

    @cached_property
    def data_requirements(self) -> list[Requirement]:
        """The conditions on sizes that depend on the data without which a run fails."""
        found = requirements.required_of_data(self.solution)
        return [requirements.show_requirement(self.solution, entry) for entry in found]

    @cached_property
    def value_limits(self) -> list[ValueLimit]:
        """The values that inputs may have, by the tables that they are looked up in."""
        from .queries.value_claims import shown_limit

        return [shown_limit(self.solution, limit) for limit in self._limits]

    @cached_property
    def assumptions(self) -> list[Assumption]:
        """Facts hold in the runs that meet these."""
        return [requirements.show_assumption(self.solution, entry) for entry in requirements.assumed(self.solution)]

    @cached_property
    def data_sizes(self) -> list[DataSize]:
        """The symbols that stand for sizes which depend on the values of the inputs."""
        return gaps.data_sizes(self._solution)

    @cached_property
    def gaps(self) -> list[Gap]:
        """The tensors that are not fully known, by first cause."""
        return gaps.gaps(self._solution)

    @cached_property
    def false_declarations(self) -> list[DeclarationMismatch]:
        """The declared outputs and `value_info` that do not hold. An annotated model has them replaced."""
        return list(declared.mismatches(self._solution))

    @cached_property
    def warnings(self) -> list[str]:
        return [*self._solution.warnings, *gaps.unknown_operators(self._solution)]

    @property
    def data_folder(self) -> Path | None:
        """Where the model's external data is, if that is known."""
        return self._solution.folder

    def save(self, path: str | PathLike[str]) -> list[str]:
        """Writes the annotated model whole or not at all, with its external data if need be. Returns warnings."""
        return files.save(self.annotated(), path, self._solution.folder)

    def annotated(self) -> ModelProto:
        """A copy of the model that declares every inferred type and shape."""
        copy, solution = ModelProto(), self._solution
        copy.CopyFrom(solution.model)
        if solution.problem.refine:
            from .values.ranges.needs import with_padding

            # A padded input is an ordinary one, so what is stored must hold of it too.
            solution = with_padding(solution)
        with PausedCollector():
            annotation.annotate(solution, copy)
        return copy


def _section(label: str, items: Sequence[Item], describe: Callable[[Item], object]) -> list[str]:
    """The lines of an analysis's `repr` for the first few items."""
    texts = [shortened(str(describe(item))) for item in items[:_MOST_SHOWN]]
    if len(items) > _MOST_SHOWN:
        texts.append(f"... and {len(items) - _MOST_SHOWN} more")
    return [f"  {label:9}{text}" for text in texts]


def analyze(
    model: ModelLike,
    *,
    inputs: Mapping[str, FactLike] | None = None,
    facts: Mapping[str, FactLike] | Iterable[tuple[str, FactLike]] | None = None,
    sizes: Mapping[str, Dim | str] | None = None,
    assume: Iterable[Cond | str] | Cond | str = (),
    trust: Trust = "inputs",
    data_folder: str | PathLike[str] | None = None,
    feed: FeedSource | None = None,
) -> Analysis:
    """Infers the facts of a model, which is not changed. Raises ConflictError if it cannot run as stated.

    `inputs` replaces declarations of inputs; an array there stands for its type and shape. `facts` adds to what is
    known of any tensor; an array there gives its value too. `sizes` fixes symbols and `assume` restricts them. `trust`
    names the declarations that count as facts. Small constants in external data are read from `data_folder`, by default
    that of the model's file. `feed` states the shapes of one run, as arrays by name or the path of a `.npz` file; if
    the model refuses it, the error's `refusals` has every node that does.
    """
    model, folder = model_and_folder(model, data_folder)
    with explained():
        solution = solve(model, collect(inputs, facts, sizes, assume), trust, folder)
        if feed is not None:
            from .explain.refusals import solve_fed

            solution = solve_fed(solution, feed)
    solution.hold_nodes()
    # A statement that the ranges contradict is refused now, as any other is.
    is_stated = any(statement.by_user for statement in solution.statements)
    return Analysis(_with_ranges(solution) if is_stated else solution)


def _with_ranges(solution: Solution) -> Solution:
    from .values.ranges.needs import with_range_requirements

    with explained():
        return with_range_requirements(solution)


def infer_shapes(
    model: ModelLike, check_type: bool = False, strict_mode: bool = False, data_prop: bool = False
) -> ModelProto:
    """A copy of the model with every inferred type and shape, called as `onnx.shape_inference.infer_shapes` is.

    Values always propagate, whatever `data_prop` says. A model that cannot run raises ConflictError under
    `strict_mode` or `check_type`; otherwise it comes back as it was, with a warning. A tensor that nothing defines
    counts as unknown, and raises ModelError under `strict_mode`.
    """
    model, folder = model_and_folder(model)
    try:
        try:
            return _annotated(model, folder)
        except ModelError:
            if strict_mode or not free_names(model.graph):
                raise
        annotated = _annotated(unfinished.with_missing_as_inputs(model), folder)
        unfinished.remove_added_inputs(annotated, model)
        return annotated
    except ConflictError as conflict:
        if strict_mode or check_type:
            raise
        warnings.warn(f"no shapes were inferred, as the model cannot run: {conflict}", stacklevel=2)
    copy = ModelProto()
    copy.CopyFrom(model)
    return copy


def _annotated(model: ModelProto, folder: Path | None) -> ModelProto:
    with PausedCollector(), explained():
        solution = solve(model, folder=folder)
        annotated = Analysis(solution).annotated()
        solution.release()
        return annotated
