"""A mutable model in which each value knows its producer, its users and its facts.

Values, nodes, graphs and the model all refer to each other, which is why they share a module.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from operator import attrgetter
from textwrap import shorten
from typing import Any

from onnx import AttributeProto, GraphProto, NodeProto, SparseTensorProto, TensorProto

from infer.constraints import Store
from infer.dims import Cond, Dim, Expr, product
from infer.facts import Fact, InferenceFact, TypedFact
from infer.graph import BOOL, INTEGER_RANGES, attribute_value, place_of, topological_order
from infer.solving import Engine, Solution, Tensor, no_such

from ..contract import Contract
from ..wording import counted
from . import schemas
from .constants import SMALL, Array, Stored
from .guard import EditGuard, GuardedList, GuardedSet
from .limits import Limits
from .names import UniqueNames, annotated_names, dotted_name, operator_name, operator_set

BEFORE_ALL = -1
"""The position of what exists before any node of a graph runs."""

_LONGEST_FACT = 120


class Value:
    """A tensor. An attribute of its producer can be read from it too: `value.perm`."""

    __slots__ = ("exits", "graph", "index", "name", "node", "stored", "tensor", "users")

    users: dict[Node, None]
    """The nodes that read it, those inside subgraphs too."""
    exits: tuple[Graph, ...]
    """The graphs that return it."""

    def __init__(self, name: str, graph: Graph, tensor: Tensor, node: Node | None = None, index: int = 0) -> None:
        object.__setattr__(self, "users", GuardedSet((), graph.model.guard.note_users))
        object.__setattr__(self, "exits", ())
        self.name, self.graph, self.tensor, self.node, self.index = name, graph, tensor, node, index
        self.stored: Stored | None = None

    def __setattr__(self, name: str, content: Any) -> None:
        # A value that nothing uses yet is still being made.
        if self.users or self.exits:
            self.graph.model.guard.note(f"'{self.name}'")
        if name == "users":
            content = GuardedSet(content, self.graph.model.guard.note_users)
        object.__setattr__(self, name, content)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self.node is None:
            raise AttributeError(f"'{self.name}' has no attribute '{name}'")
        return getattr(self.node, name)

    def __repr__(self) -> str:
        return f"{self.name}: {shorten(self.graph.model.show(self.fact), _LONGEST_FACT, placeholder=' ...]')}"

    @property
    def fact(self) -> Fact:
        return self.tensor.fact

    @property
    def typed_fact(self) -> TypedFact | None:
        """None unless it is a tensor whose type and rank are known. Only a small constant has its elements in it."""
        fact = self.fact
        if not isinstance(fact, InferenceFact) or not self.dtype or self.dims is None:
            return None
        if self.stored and self.stored.count <= SMALL and (array := self.stored.read()) is not None:
            fact = replace(fact, value=InferenceFact.from_array(array).value)
        return fact.to_typed()

    @property
    def dtype(self) -> int:
        """The ONNX number of the element type; 0 if it is unknown."""
        return self.tensor.state.dtype

    @property
    def dims(self) -> tuple[Dim, ...] | None:
        """None if the rank is unknown. A dim that is unknown is a symbol of its own."""
        return self.tensor.current().dims

    @property
    def rank(self) -> int | None:
        return self.tensor.known_rank

    @property
    def size(self) -> Dim | None:
        """The number of elements."""
        dims = self.dims
        if dims is None:
            return None
        return product(dims) if Expr in map(type, dims) else prod(dims)

    @property
    def elements(self) -> tuple[Any, ...] | None:
        """Of a small tensor, in row-major order: numbers, formulas over sizes, or None where unknown."""
        elements = self.tensor.elements
        if not elements or self.dtype in INTEGER_RANGES or self.dtype == BOOL:
            return elements
        return tuple([item if isinstance(item, float) else None for item in elements])

    @property
    def ints(self) -> list[int] | None:
        """The elements, if all are known integers."""
        elements = self.tensor.elements
        return None if elements is None or any(type(item) is not int for item in elements) else list(elements)

    @property
    def uniform(self) -> Any:
        """The number that every element is known to equal, or None."""
        if self.stored:
            return self.stored.uniform()
        sketch = self.tensor.sketch
        return sketch.first if sketch and sketch.uniform and isinstance(sketch.first, int | float) else None

    @property
    def is_constant(self) -> bool:
        return self.stored is not None

    @property
    def array(self) -> Array | None:
        """The data of a constant, read now if it is in a file. None if that file is absent."""
        array = self.stored.read() if self.stored else None
        # Writing to the array must not change the constant. A large one is read anew, or is read-only.
        return array.copy() if array is not None and array.size <= SMALL else array

    @property
    def is_pinned(self) -> bool:
        """Whether a quantization annotation names it."""
        return self.name in self.graph.model.pinned

    @property
    def is_used(self) -> bool:
        return bool(self.users or self.exits) or self.is_pinned

    @property
    def only_user(self) -> Node | None:
        """The node that reads it, if nothing else does."""
        return next(iter(self.users)) if len(self.users) == 1 and not self.exits and not self.is_pinned else None

    def made_by(self, *op_types: str) -> Node | None:
        """Its producer, if that is one of these standard operators."""
        node = self.node
        return node if node is not None and node.op_type in op_types and not node.domain else None

    def position_in(self, graph: Graph) -> int:
        return self.node.position if self.node is not None and self.node.graph is graph else BEFORE_ALL


class Node:
    """An operator's application. Its attributes read as Python attributes, with the schema's defaults."""

    __slots__ = (
        "attributes", "bodies", "domain", "graph", "inputs", "lineage", "live", "name", "op_type", "order", "outputs",
        "position", "sealed", "source",
    )  # fmt: skip

    def __init__(
        self, graph: Graph, op_type: str, domain: str, name: str, attributes: Sequence[AttributeProto]
    ) -> None:
        self.sealed = False
        """True once it is wired. From then on the model's guard hears of each change."""
        self.graph, self.op_type, self.domain, self.name, self.attributes = graph, op_type, domain, name, attributes
        self.inputs: list[Value | None] = []
        self.outputs: list[Value] = []
        """An output that the node leaves out has no name."""
        self.bodies: dict[str, list[Graph]] = {}
        self.source: NodeProto | None = None
        """What it was read from; None for a node that a patch made."""
        self.position = 0
        """Never less than that of a node which it depends on."""
        self.order = 0
        """Where the file had it, or the node that it replaces."""
        self.lineage: tuple[str, ...] = ()
        """The rules that led to it."""
        self.live = False
        """Whether it is part of the graph."""

    def __setattr__(self, name: str, content: Any) -> None:
        if name not in ("position", "order", "sealed"):
            if self.sealed:
                self._before_change()
            if name in ("inputs", "outputs", "attributes"):
                content = GuardedList(content, self._before_change)
        object.__setattr__(self, name, content)

    def _before_change(self) -> None:
        if self.sealed:
            self.graph.model.guard.note(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (name in self.schema.attributes or self.has_attr(name)):
            raise AttributeError(f"{self} has no attribute '{name}'")
        return self.attr(name)

    def __repr__(self) -> str:
        return f"{self.op_type} node '{self.label}'"

    @property
    def label(self) -> str:
        return self.name or next((value.name for value in self.outputs if value.name), self.op_type)

    @property
    def operator(self) -> str:
        """`Relu`, or `com.microsoft::Gelu` outside the standard domain."""
        return operator_name(self.domain, self.op_type)

    def is_one_of(self, operators: frozenset[str]) -> bool:
        """Whether its operator is in the set, under either spelling."""
        if not self.domain:
            return self.op_type in operators
        return self.operator in operators or dotted_name(self.domain, self.op_type) in operators

    @property
    def schema(self) -> schemas.Schema:
        return schemas.schema(self.domain, self.op_type, self.graph.model.opsets.get(self.domain, 0))

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def operands(self) -> list[Value]:
        """The inputs that are present."""
        return [value for value in self.inputs if value is not None]

    def input(self, which: int | str) -> Value | None:
        """By position, or by the name that the schema gives it. None if it is left out."""
        index = which if isinstance(which, int) else self.schema.positions.get(which, len(self.inputs))
        return self.inputs[index] if index < len(self.inputs) else None

    def has_attr(self, name: str) -> bool:
        return any(attribute.name == name for attribute in self.attributes)

    def attr(self, name: str, default: Any = None) -> Any:
        """The attribute's value, else the schema's default, else `default`."""
        for attribute in self.attributes:
            if attribute.name == name:
                return attribute_value(attribute)
        if name == "perm" and self.op_type == "Transpose" and (rank := self.output.rank) is not None:
            return list(reversed(range(rank)))
        return self.schema.defaults.get(name, default)

    def ints(self, name: str, default: Sequence[int] | None = None) -> list[int] | None:
        """A list such as `axes`, whether this opset has it as an attribute or as an input.

        `default` if it is left out, and None if it is not known before the model runs.
        """
        value = self.input(name)
        if value is not None:
            return value.ints
        given = self.attr(name, default)
        return None if given is None else list(given)

    @property
    def subgraphs(self) -> list[Graph]:
        return [graph for graphs in self.bodies.values() for graph in graphs]

    def reads(self) -> list[Value]:
        """Its inputs, and the outer values that its subgraphs capture."""
        values = self.operands
        if not self.bodies:
            return values
        for body in self.subgraphs:
            inner = [*body.outputs, *(value for node in body.nodes for value in node.reads())]
            values += [value for value in inner if value.graph is not body]
        return values

    def seen_from(self, graph: Graph) -> Node:
        """Itself, or the node of `graph` that it is nested in."""
        node = self
        while node.graph is not graph and node.graph.owner is not None:
            node = node.graph.owner
        return node


class Graph:
    """The main graph or a subgraph. Constants all belong to the main graph."""

    def __init__(self, model: Model, source: GraphProto, engine: Engine, owner: Node | None, inferred: bool) -> None:
        self.model, self.source, self.engine, self.owner = model, source, engine, owner
        self.inferred = inferred
        """False for a body that the solver did not enter, which rules leave alone."""
        self.inputs: list[Value] = []
        self.outputs: list[Value] = []
        self.output_names: list[str] = []
        self.nodes: dict[Node, None] = {}
        self.notes: dict[Any, Any] = {}
        """What rules remember about this graph during one round."""

    def __setattr__(self, name: str, content: Any) -> None:
        if name in ("inputs", "outputs", "output_names", "nodes"):
            self._before_change()
            content = (GuardedSet if name == "nodes" else GuardedList)(content, self._before_change)
        object.__setattr__(self, name, content)

    def _before_change(self) -> None:
        self.model.guard.note(f"graph '{self.source.name}'")

    def __repr__(self) -> str:
        return f"<Graph '{self.source.name}': {counted(len(self.nodes), 'node')}>"

    def find(self, *operators: str) -> list[Node]:
        """The nodes of these operators, or with none named all nodes, in evaluation order. Subgraphs come last."""
        wanted = operator_set(operators)
        nodes = [node for graph in self.walk() for node in graph.in_order()]
        return [node for node in nodes if not wanted or node.is_one_of(wanted)]

    def value(self, name: str) -> Value:
        """The value of this name, here or in a subgraph. Raises UsageError."""
        values = dict(self.model.shared_constants)
        for graph in self.walk():
            values.update((value.name, value) for value in graph.inputs)
            for node in graph.nodes:
                values.update((value.name, value) for value in (*node.operands, *node.outputs) if value.name)
        values.update(zip(self.output_names, self.outputs))
        if name not in values:
            raise no_such("tensor", name, values)
        return values[name]

    @property
    def store(self) -> Store:
        """What is known of the sizes whenever this graph runs."""
        return self.engine.store

    def encloses(self, other: Graph) -> bool:
        while other is not self and other.owner is not None:
            other = other.owner.graph
        return other is self

    def walk(self) -> Iterator[Graph]:
        """Itself and all graphs inside it."""
        yield self
        for node in [node for node in self.nodes if node.bodies]:
            # The caller may have removed the node by now.
            if node.live:
                for body in node.subgraphs:
                    yield from body.walk()

    def in_order(self) -> list[Node]:
        """Its nodes in evaluation order, as close to the file's as the wiring allows."""

        def producers(node: Node) -> list[Node | None]:
            return [value.node for value in node.reads() if value.graph is self]

        return topological_order(sorted(self.nodes, key=attrgetter("order")), producers)

    def compact(self) -> list[Node]:
        """Puts the nodes in evaluation order and numbers them anew. Returns them."""
        nodes = self.in_order()
        for position, node in enumerate(nodes):
            node.position = node.order = position
        with self.model.guard.allowing():
            self.nodes, self.notes = dict.fromkeys(nodes), {}
        return nodes


class Model:
    """`read_model` fills it from a solved model, which is never changed. Names are unique across its graphs."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.source = solution, solution.model
        self.opsets = dict(solution.opsets)
        """The version of each domain, those that patches have brought in included."""
        self.opset = self.opsets.get("", 0)
        self.is_converted = False
        """Whether it was given its opset, and so is written with the IR version that goes with that."""
        self.contract = Contract()
        self.defaults: dict[Value, TensorProto] = {}
        """The initializers of the inputs that a caller may leave out."""
        self.sparse: dict[Value, SparseTensorProto] = {}
        self.shared_constants: dict[str, Value] = {}
        """The small constants that were read as another, equal one, by the name that the file gives them."""
        self.pinned = annotated_names(self.source.graph)
        """The names of the tensors that must stay."""
        self.pinned_constants: list[Value] = []
        self.limits = Limits()
        self.guard = EditGuard()
        self._places: dict[Hashable, Stored] = {}
        self._small: dict[tuple[Any, ...], Value] = {}
        self._assumed = {entry.condition for entry in solution.store.log if entry.assumed}
        self._names = UniqueNames()
        self.graph = Graph(self, self.source.graph, solution.engine, None, inferred=True)

    def __repr__(self) -> str:
        return f"<Model of {self.graph}, opset {self.opset}>"

    @contextmanager
    def reading_at(self, opset: int) -> Iterator[None]:
        """Inside, nodes are built, read and inferred as those of another opset."""
        own, imports = self.opset, dict(self.opsets)
        self.opset = self.opsets[""] = opset
        try:
            yield
        finally:
            self.opset = own
            self.opsets.clear()
            self.opsets.update(imports)

    def claim(self, wanted: str) -> str:
        """A name that nothing else has."""
        return self._names.claim(wanted)

    def reserve_node_names(self) -> None:
        """A runtime refuses two nodes of one name, and those of an earlier rewrite are named as new ones will be."""
        self._names.reserve(node.name for graph in self.graph.walk() for node in graph.nodes)

    def constant(self, data: TensorProto | Array, name: str = "constant", shared: bool = True) -> Value:
        """A value that holds the data. If it is small and may be `shared`, that can be one which exists already."""
        stored = Stored(data, self.solution.folder)
        content = stored.content() if shared and stored.count <= SMALL and name not in self.pinned else None
        if content is None:
            return self._new_constant(stored, name)
        key = (stored.dtype, stored.dims, content)
        if key not in self._small:
            self._small[key] = self._new_constant(stored, name)
        return self._small[key]

    def _new_constant(self, stored: Stored, wanted: str) -> Value:
        name = self.claim(wanted)
        value = Value(name, self.graph, Tensor(name, self.graph.engine, None, stored.state()))
        value.stored = stored
        if stored.proto is not None and stored.external:
            first = self._places.setdefault(place_of(stored.proto), stored)
            first.shares_data = stored.shares_data = first is not stored
        if value.is_pinned:
            self.pinned_constants.append(value)
        return value

    def assumes(self, condition: Cond) -> bool:
        """Whether the analysis lists this assumption, which it does for some without drawing on them."""
        store = self.graph.store
        return store.view.condition(condition) in {store.view.condition(entry) for entry in self._assumed}

    def show(self, fact: Fact) -> str:
        return str(self.solution.shown(fact))
