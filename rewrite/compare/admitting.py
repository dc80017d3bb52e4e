"""Holding inputs against what the first model declares and what is stated."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from infer import UsageError
from infer.dims import Dim, Expr
from infer.solving import InputSet, Solution, Tensor, no_such, solve

from ..ir.constants import Array
from ..replay import Program, Restrictions, free_inputs
from ..replay.programs import Runner
from ..replay.runtimes import Feeds
from ..wording import listed
from .interface import converted


class Admission:
    """Decides which inputs the two models are run on. `program` runs the model that was solved."""

    def __init__(self, solution: Solution, program: Program) -> None:
        self._solution, self._program = solution, program
        self.restrictions = Restrictions(solution)

    def allows(self, feeds: Feeds) -> bool:
        """Raises Failure or Unavailable if a statement speaks of an inner tensor and the model does not run."""
        return self.restrictions.allow(self._observed(feeds))

    def admitted(self, given: InputSet) -> InputSet:
        """The user's inputs in the model's types. Raises UsageError with the cause if they do not suit it."""
        try:
            feeds = self._fitted(given.feeds)
            if not self.restrictions.allow(observed := self._observed(feeds)):
                shapes = listed([f"{name}{list(array.shape)}" for name, array in feeds.items()])
                raise UsageError(f"the inputs ({shapes}) break {self._first_broken(observed)}")
        except UsageError as error:
            raise UsageError(f"{given.source}: {error}") from None
        return InputSet(given.source, feeds)

    @cached_property
    def _inner(self) -> Runner:
        return self._program.runner_of(self.restrictions.inner)

    def _observed(self, feeds: Feeds) -> dict[str, Any]:
        return {**feeds, **(self._inner(feeds) if self.restrictions.inner else {})}

    def _fitted(self, feeds: Feeds) -> dict[str, Array]:
        solution = self._solution
        names = [value.name for value in solution.model.graph.input]
        if extra := [name for name in feeds if name not in names]:
            raise no_such("input of the first model", str(extra[0]), free_inputs(solution.model))
        if missing := [name for name in needed_inputs(solution) if name not in feeds]:
            raise UsageError(f"there is no array for {listed([f'the input {name!r}' for name in missing])}")
        sizes: dict[Dim, tuple[int, str]] = {}
        for tensor in solution.inputs:
            if tensor.state.container:
                raise UsageError(f"the input '{tensor.name}' is no tensor, and only tensors can be fed")
            if tensor.name in feeds:
                self._check_shape(tensor, feeds[tensor.name].shape, sizes)
        types = {name: solution.scope.tensors[name].dtype for name in feeds}
        return {name: converted(array, types[name], f"'{name}'", "the first model") for name, array in feeds.items()}

    def _check_shape(self, tensor: Tensor, shape: tuple[int, ...], sizes: dict[Dim, tuple[int, str]]) -> None:
        """`sizes` has each named size that was seen so far, with the input that gave it."""
        source, dims = self._solution.stated_dims[tensor]
        problem = f"'{tensor.name}' has the shape {list(shape)}"
        if tensor.known_rank not in (None, len(shape)):
            raise UsageError(f"{problem}, of rank {len(shape)}, and the first model takes rank {tensor.known_rank}")
        for axis, (dim, size) in enumerate(zip(dims, shape)):
            if isinstance(dim, int) and dim != size:
                raise UsageError(f"{problem}, and axis {axis} is {dim} by {source}")
            if isinstance(dim, Expr) and sizes.setdefault(dim, (size, tensor.name))[0] != size:
                (earlier, other), name = sizes[dim], self._solution.names.dim(dim)
                raise UsageError(f"{problem}, so {name} is {size}, but in '{other}' it is {earlier}")

    def _first_broken(self, observed: Mapping[str, Any]) -> str:
        """A statement may use the names that earlier ones bring in, so each is tried along with those."""
        solution = self._solution
        statements = solution.statements
        for count in range(len(statements)):
            earlier = solve(solution.model, statements[:count], solution.trust, solution.folder)
            if not Restrictions(earlier).allow(observed):
                return str(statements[count - 1]) if count else "what the first model's file states"
        return str(statements[-1])


def needed_inputs(solution: Solution) -> list[str]:
    """An input with a default is left to it, unless the user states something of it."""
    stated = {statement.subject for statement in solution.statements if not statement.implied}
    needed = {*free_inputs(solution.model), *stated}
    return [tensor.name for tensor in solution.inputs if tensor.name in needed]
