"""The arrays of one run as statements about a model's inputs."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from os import fspath

from ..constraints.store import Contradiction
from ..dims import Dim, Expr
from ..errors import Refusal, UsageError
from ..facts import InferenceFact
from ..graph import element_limit
from ..solving import FeedSource, Solution, Statement, no_such, read_sets
from ..solving.retries import solve_problem
from ..values import array_range
from .trial_run import TrialRun


@dataclass(frozen=True)
class FedShape(Statement):
    source: str = ""

    def __str__(self) -> str:
        return self.source


class Feed:
    """The arrays' facts, beside the model that was solved without them. An input that is left out stays as declared."""

    def __init__(self, free: Solution, source: FeedSource) -> None:
        self.free = free
        names = [tensor.name for tensor in free.inputs]
        sets = list(islice(read_sets([source], names), 2))
        if len(sets) > 1:
            raise UsageError(f"{source} holds the inputs of several runs; name one, such as {sets[0].source}")
        self.source = "the feed" if isinstance(source, Mapping) else f"--inputs {shlex.quote(fspath(source))}"
        arrays, self.facts = sets[0].feeds, dict[str, InferenceFact]()
        declared = [value.name for value in free.model.graph.input]
        if extra := [str(name) for name in arrays if name not in declared]:
            raise UsageError(f"{self.source}: {no_such('input', extra[0], names)}")
        if not arrays:
            raise UsageError(f"{self.source} holds no arrays")
        for name in filter(arrays.__contains__, declared):
            if free.scope[name].state.container:
                raise UsageError(f"the input '{name}' is no tensor, and only tensors can be fed")
            fact = InferenceFact.of(arrays[name].dtype, arrays[name].shape)
            is_small = arrays[name].size <= element_limit(fact.dtype or 0)
            self.facts[name] = InferenceFact.from_array(arrays[name]) if is_small else fact
        self.shapes = {name: arrays[name].shape for name in self.facts}
        self._ranges = {name: array_range(arrays[name]) for name in self.facts}
        if defaults := [name for name in self.facts if name not in names]:
            opened = [Statement("input", name, "?", implied=True) for name in defaults]
            self.free = solve_problem(replace(free.problem, statements=[*free.problem.statements, *opened]))

    def _declared(self, name: str) -> InferenceFact:
        fact = next(fact for other, fact in self.free.stated_facts if other == name)
        assert isinstance(fact, InferenceFact)
        return fact

    def _has_declared_rank(self, name: str) -> bool:
        dims = self._declared(name).dims
        return dims is None or len(dims) == len(self.shapes[name])

    def mismatches(self) -> Iterator[Refusal]:
        """The runtime checks the type, the rank and the fixed dims of each input before it runs a node."""
        for name, fact in self.facts.items():
            declared = self._declared(name)
            pairs = zip(declared.shape.dims, self.shapes[name])
            fits = self._has_declared_rank(name) and all(not isinstance(dim, int) or dim == size for dim, size in pairs)
            if not fits or declared.dtype not in (None, fact.dtype):
                wanted = self.free.shown(declared.without_value())
                yield Refusal(name, "", f"it must be {wanted}, and is given {fact.without_value()}")

    def trial(self, shapes: Mapping[str, tuple[int, ...]]) -> TrialRun:
        """At these shapes. An array of that shape and type counts with its range, and if small with its values."""
        statements, values, ranges = list[Statement](), {}, {}
        for name in filter(self._has_declared_rank, shapes):
            fact = self.facts[name]
            dtype = self._declared(name).dtype or fact.dtype
            statements.append(FedShape("input", name, str(InferenceFact.of(dtype, shapes[name])), source=self.source))
            if shapes[name] == self.shapes[name] and dtype == fact.dtype:
                ranges[name] = self._ranges[name]
                if fact.value.elements:
                    values[name] = fact
        trial = TrialRun(self.free, statements, values, ranges)
        # A dim cannot be traced through a tensor whose elements are listed, so values that change nothing are left out.
        fewer = {name: fact for name, fact in values.items() if self._declared(name).dims == shapes[name]}
        if trial.clashes and len(fewer) < len(values):
            plain = TrialRun(self.free, statements, fewer, ranges)
            if list(map(str, plain.clashes)) == list(map(str, trial.clashes)):
                return plain
        return trial

    def with_switches(self) -> Solution:
        """The model at free sizes, with the values of its inputs of one element, which often choose a branch."""
        switches = [
            Statement("fact", name, str(fact))
            for name, fact in self.facts.items()
            if self.free.scope[name].fixed_shape in ((), (1,)) and fact.value.elements
        ]
        if switches:
            with suppress(Contradiction):
                return solve_problem(replace(self.free.problem, statements=[*self.free.statements, *switches]))
        return self.free

    def solved(self) -> Solution:
        """The model under its statements and the feed's shapes, which fix the sizes that its inputs declare."""
        statements, warnings = list(self.free.problem.statements), []
        replaced = {statement.subject for statement in statements if statement.kind == "input"}
        sizes: dict[Dim | None, tuple[int, str]] = {}
        for name, fact in self.facts.items():
            statement = FedShape("fact", name, str(fact.without_value()), source=self.source)
            for dim, size in zip(self._declared(name).shape.dims, self.shapes[name]):
                earlier, other = sizes.setdefault(dim, (size, name))
                if isinstance(dim, Expr) and earlier != size and name not in replaced:
                    statement = replace(statement, kind="input")
                    shown = self.free.names.dim(dim)
                    warnings.append(f"{shown} is {earlier} in '{other}' and {size} in '{name}', which no node refuses")
            statements.append(statement)
        solution = solve_problem(replace(self.free.problem, statements=statements))
        if missing := [f"'{tensor.name}'" for tensor in self.free.inputs if tensor.name not in self.facts]:
            others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
            warnings.append(f"{self.source} has no array for the input {missing[0]}{others}")
        for warning in warnings:
            solution.engine.warn(warning)
        return solution
