"""A graph as the solver holds it: tensors, the sites that read and make them, and the scopes that name them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, overload

from onnx import AttributeProto, NodeProto

from ..constraints.store import Contradiction
from ..constraints.symbols import Origin
from ..dims.expr import TooManyTerms
from ..errors import FactoidError, ModelError
from ..graph.nesting import MAX_NESTING
from ..graph.node import SourceNode, attribute_value
from .engine import Engine, Operator, Pending, Results
from .relations import Relations
from .state import BLANK
from .tensor_facts import RefinableFacts

_REQUIRED: Any = object()


class Tensor(RefinableFacts):
    """A value of the graph with its facts. Reading one that is not known yet suspends the rule; `has_…` states one."""

    __slots__ = ()
    producer: Site | None


def tensor_of(origin: Origin) -> Tensor | None:
    """The tensor that a symbol was made up for."""
    return origin.tensor if isinstance(origin.tensor, Tensor) else None


class Form:
    """What nodes of one operator with the same attributes share. Most nodes of a model repeat an earlier one's."""

    __slots__ = ("attributes", "captures", "op_type", "operator", "results")

    def __init__(self, node: SourceNode, operator: Operator, engine: Engine) -> None:
        self.op_type, self.captures, self.operator = node.op_type, node.captures, operator
        self.attributes = {attribute.name: attribute for attribute in reversed(node.attributes)}
        self.results: Results | None = None
        if node.signature is not None:
            self.results = engine.results.setdefault((operator, node.signature), {})


class Site(Relations):
    """A node as its rule sees it. A rule states relations, and may be run any number of times."""

    __slots__ = ("_source", "_started", "bodies", "form", "operands", "operator", "results", "scope")

    def __init__(self, source: SourceNode | int, scope: Scope, form: Form, operands: tuple[Tensor, ...]) -> None:
        """`source` is the node, or its position in the scope's `protos`."""
        self._source = source
        self.scope = scope
        self.engine = scope.engine
        self.form = form
        self.op_type = form.op_type
        self.operator = form.operator
        self.operands = operands
        """One for each input position; an input that is left out has no name."""
        self.results: tuple[Tensor, ...] = ()
        self.bodies: dict[str, Scope] | None = None
        """By attribute, the facts inside each subgraph."""
        self.queued = True
        self._started = False

    def run(self) -> None:
        """A node of an earlier one's form, on the same facts, costs a look-up."""
        self.queued = False
        if self._started:
            self._apply_rule()
            return
        self._started = True
        outputs, earlier = self.results, self.form.results
        given: list[object] = [len(outputs)]
        for tensor in self.operands:
            tensor.readers = self, tensor.readers
            given.append(tensor.state)
        for tensor in outputs:
            if tensor.state is not BLANK or tensor.readers:
                earlier = None
        if earlier is None:
            self._apply_rule()
            return
        key = tuple(given)
        states = earlier.get(key)
        if states is None:
            self._apply_rule()
            if self.engine.repeatable:
                earlier[key] = [tensor.state for tensor in outputs]
        elif len(states) == 1:
            outputs[0].state = states[0]
        else:
            for tensor, state in zip(outputs, states):
                tensor.state = state

    def _apply_rule(self) -> None:
        engine = self.engine
        engine.source, engine.repeatable = self, self.operator.repeatable
        try:
            self.operator.rule(self)
        except (Pending, TooManyTerms):
            engine.repeatable = False
        except (FactoidError, Contradiction):
            raise
        except Exception as error:
            engine.repeatable = False
            if fault := engine.context.catalog.fault(self.node, self.scope.opsets):
                raise ModelError(f"{self}: {fault}") from error
            engine.warn(f"the rule for {self} failed, so its outputs may stay unknown: {type(error).__name__}: {error}")

    def has_no_rule(self) -> None:
        """This node counts as one of an unknown operator, though others of its operator may not."""
        self.operator = self.operator._replace(known=False)
        self.engine.repeatable = False

    @property
    def node(self) -> SourceNode:
        """Read on demand, since nothing asks for it of most nodes."""
        if isinstance(self._source, int):
            self._source = SourceNode(self.scope.protos[self._source], self.scope.bindings)
        return self._source

    @property
    def name(self) -> str:
        return self.node.name

    def __str__(self) -> str:
        return str(self.node)

    def __repr__(self) -> str:
        return f"<{self}>"

    @property
    def opset(self) -> int:
        return self.operator.version

    @property
    def inputs(self) -> list[Tensor]:
        """Those that are present."""
        return [tensor for tensor in self.operands if tensor.name]

    def input(self, index: int) -> Tensor:
        if index >= len(self.operands) or not self.operands[index].name:
            self.malformed(f"input {index} is missing")
        return self.operands[index]

    def optional(self, index: int) -> Tensor | None:
        return self.operands[index] if index < len(self.operands) and self.operands[index].name else None

    @property
    def outputs(self) -> list[Tensor]:
        return list(self.results)

    @property
    def output(self) -> Tensor:
        return self.results[0]

    def out(self, index: int) -> Tensor:
        """An output that the node may leave out; what is stated of a missing one is dropped."""
        return self.results[index] if index < len(self.results) else Tensor("", self.engine, self)

    @property
    def attributes(self) -> Mapping[str, AttributeProto]:
        return self.form.attributes

    def attribute(self, name: str) -> AttributeProto | None:
        return self.form.attributes.get(name)

    def attr(self, name: str, default: Any = _REQUIRED) -> Any:
        """An attribute's value, with strings decoded. Without a default it must be there."""
        attribute = self.form.attributes.get(name)
        if attribute is None:
            if default is _REQUIRED:
                self.malformed(f"the attribute '{name}' is missing")
            return default
        return attribute_value(attribute)

    @overload
    def axis(self, axis: int, rank: int) -> int: ...
    @overload
    def axis(self, axis: str, rank: int, default: int = ...) -> int: ...
    def axis(self, axis: int | str, rank: int, default: int = _REQUIRED) -> int:
        """An axis, or the attribute that holds one, counted from the front."""
        value: int = self.attr(axis, default) if isinstance(axis, str) else axis
        if not -rank <= value < rank:
            self.fail(f"axis {value} is out of range for rank {rank}")
        return value % rank


class Scope:
    """The named values and the nodes of one graph or function body.

    A scope on another engine than its `parent` sees copies of the outer tensors: what it learns stays inside.
    """

    def __init__(
        self,
        engine: Engine,
        opsets: Mapping[str, int],
        parent: Scope | None = None,
        owner: Site | None = None,
        bindings: Mapping[str, AttributeProto] | None = None,
    ) -> None:
        """`owner` is the node whose body this is. `bindings` are the attributes of the enclosing function call."""
        self.engine, self.opsets, self.parent, self.owner, self.bindings = engine, opsets, parent, owner, bindings
        self.depth: int = owner.scope.depth + 1 if owner else 0
        if self.depth > MAX_NESTING:
            raise ModelError(f"{owner}: subgraphs and function calls are nested more than {MAX_NESTING} deep")
        self.tensors: dict[str, Tensor] = {}
        """The values defined here."""
        self.captured: dict[str, Tensor] = {"": Tensor("", engine)}
        """The outer values that were read, and the nameless tensor that stands for an input that is left out."""
        self.protos: Sequence[NodeProto] = ()
        """The graph's own field. Holding a Python object for each of its nodes would cost a tenth of inference."""
        self.listed: list[Site] = []
        """As the file lists them."""
        self.is_sorted = True
        """No node is listed before one whose output it reads."""
        self.sites: list[Site] = []
        """In evaluation order."""

    @property
    def nodes(self) -> list[SourceNode]:
        """As the file lists them."""
        return [site.node for site in self.listed]

    def child(self, engine: Engine, owner: Site | None = None) -> Scope:
        return Scope(engine, self.opsets, self, owner, self.bindings)

    def __contains__(self, name: object) -> bool:
        return name in self.tensors or (self.parent is not None and name in self.parent)

    def __getitem__(self, name: str) -> Tensor:
        tensor = self.tensors.get(name) or self.captured.get(name)
        if tensor is None:
            if self.parent is None:
                raise KeyError(name)
            tensor = outer = self.parent[name]
            if outer.engine is not self.engine:
                tensor = Tensor(name, self.engine, None, outer.state)
                if self.owner and self.owner not in outer.all_readers():
                    outer.add_reader(self.owner)
            self.captured[name] = tensor
        return tensor

    def define(self, name: str) -> Tensor:
        if name in self.tensors:
            raise ModelError(f"'{name}' is defined twice")
        tensor = self.tensors[name] = Tensor(name, self.engine)
        return tensor
