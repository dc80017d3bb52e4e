"""A model that is being rewritten: its graphs with their facts, its constants, and the names in use."""

from __future__ import annotations

from collections import Counter
from typing import Any

from onnx import SparseTensorProto, TensorProto

from infer.dims import Cond, Expr
from infer.facts import BOOL, INTEGER_RANGES, Fact, map_symbolic
from infer.graph import comparable, element_limit
from infer.solver.scope import stored_state
from infer.solver.state import State
from infer.solver.tensor import Tensor
from infer.solving import Solution

from .constants import SMALL, Array, Stored
from .graph import Graph, Value


class Model:
    """`read_model` fills it from a solved model, which is never changed. Names are unique across its graphs."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.source = solution, solution.model
        self.opsets = solution.scope.opsets
        self.opset = self.opsets.get("", 0)
        self.defaults: dict[Value, TensorProto] = {}
        """Of the inputs that a caller may leave out."""
        self.sparse: dict[Value, SparseTensorProto] = {}
        self.weight_count = 0
        """The elements of all the constants that the model came with."""
        self._small: dict[tuple[Any, ...], Value] = {}
        self._assumed = {entry.condition for entry in solution.store.log if entry.assumed}
        self._names: set[str] = {""}
        self._numbers: Counter[str] = Counter()
        self.graph = Graph(self, self.source.graph, solution.engine, None, inferred=True)

    def claim(self, wanted: str) -> str:
        """A name that nothing else has."""
        name = wanted
        while name in self._names:
            self._numbers[wanted] += 1
            name = f"{wanted}_{self._numbers[wanted]}"
        self._names.add(name)
        return name

    def constant(self, data: TensorProto | Array, name: str = "constant", shared: bool = True) -> Value:
        """A small one that is `shared` may be a value that exists already."""
        stored, key = Stored(data, self.solution.folder), None
        if shared and stored.count <= SMALL and (content := stored.content()) is not None:
            key = (stored.dtype, stored.dims, content)
            if key in self._small:
                return self._small[key]
        name = self.claim(name)
        state = stored_state(data, stored.folder) if isinstance(data, TensorProto) else _state_of(data, stored.dtype)
        value = Value(name, self.graph, Tensor(name, self.graph.engine, None, state))
        value.stored = stored
        self.weight_count += stored.count if stored.proto is not None else 0
        if key:
            self._small[key] = value
        return value

    def assumes(self, condition: Cond) -> bool:
        """Whether the analysis lists this assumption, which it does for some without drawing on them."""
        store = self.graph.store
        return store.view.condition(condition) in {store.view.condition(entry) for entry in self._assumed}

    def show(self, fact: Fact) -> str:
        names = self.solution.names
        return str(
            map_symbolic(fact, lambda item: names.dim(item) if isinstance(item, Expr) else names.condition(item))
        )


def _state_of(array: Array, dtype: int) -> State:
    if array.size > element_limit(dtype):
        return State(dtype, array.shape)
    elements = array.ravel().tolist()
    return State(
        dtype, array.shape, tuple(elements) if dtype in (BOOL, *INTEGER_RANGES) else comparable(map(float, elements))
    )
