"""Reading a graph's initializers and nodes into a scope, and queueing the nodes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

from onnx import GraphProto, NodeProto, SparseTensorProto, TensorProto

from ..errors import ModelError
from ..graph.node import SourceNode, form_key
from ..graph.order import Cycle, cycle_error, topological_order, undefined_error
from .network import Form, Scope, Site, Tensor
from .state import stored_state

_producer = attrgetter("producer")


def add_initializers(scope: Scope, graph: GraphProto) -> None:
    """All but those whose name is already defined, as that of an input."""
    engine, tensors, folder = scope.engine, scope.tensors, scope.engine.context.folder
    inputs = set(tensors)

    def add(name: str, tensor: TensorProto | SparseTensorProto) -> None:
        if name not in tensors:
            tensors[name] = Tensor(name, engine, None, stored_state(tensor, folder))
        elif name not in inputs:
            raise ModelError(f"'{name}' is defined twice, by two initializers")

    for dense in graph.initializer:
        add(dense.name, dense)
    for sparse in graph.sparse_initializer:
        add(sparse.values.name, sparse)


def add_nodes(scope: Scope, protos: Sequence[NodeProto], outputs: Sequence[str]) -> None:
    """Queues a graph's nodes ahead of all else. `outputs` are the values that the graph is there to make."""
    given = list(scope.tensors.values())
    scope.protos = protos
    sites, incomplete = _read_nodes(scope)
    for site, inputs, missing in incomplete:
        site.operands = _find(scope, inputs, site)
        if site.form.captures:
            _check_defined(scope, site.form.captures, site)
        if not scope.tensors.keys().isdisjoint(missing):
            scope.is_sorted = False
    _check_defined(scope, outputs, None)
    outside = {tensor.producer for tensor in (*given, *scope.captured.values())}
    ordered = _in_evaluation_order(scope, sites, outputs, outside)
    scope.listed += sites
    scope.sites += ordered
    scope.engine.queue.extendleft(reversed(ordered))


def add_node(scope: Scope, node: SourceNode) -> Site:
    """Queues one node, whose inputs exist."""
    site = Site(node, scope, _form_of(scope, node), ())
    site.operands = _find(scope, node.inputs, site)
    for name in node.outputs:
        tensor = Tensor(name, scope.engine, site)
        site.results += (tensor,)
        if name and scope.tensors.setdefault(name, tensor) is not tensor:
            raise _defined_twice(site, name)
    scope.listed.append(site)
    scope.sites.append(site)
    scope.engine.queue.appendleft(site)
    return site


def _form_of(scope: Scope, node: SourceNode) -> Form:
    return Form(node, scope.engine.context.catalog.operator(node, scope.opsets.get(node.domain)), scope.engine)


def _read_nodes(scope: Scope) -> tuple[list[Site], list[tuple[Site, list[str], list[str]]]]:
    """The sites, and those that read names which the scope lacked so far: each with its inputs and those names.

    This loop is a third of the time of inference, so it makes as few objects for a node as it can.
    """
    engine, tensors, bindings = scope.engine, scope.tensors, scope.bindings
    find: Any = tensors.get
    forms: dict[object, Form] = {}
    sites, incomplete = [], []
    for position, proto in enumerate(scope.protos):
        key = form_key(proto) if bindings is None else None
        form = forms.get(key)
        source: SourceNode | int = position
        if form is None:
            source = SourceNode(proto, bindings)
            form = _form_of(scope, source)
            if key is not None:
                forms[key] = form
        inputs = proto.input[:]
        operands = (*map(find, inputs),)
        site = Site(source, scope, form, operands)
        if form.captures or not all(operands):
            incomplete.append((site, inputs, [name for name in (*inputs, *form.captures) if name not in tensors]))
        for name in proto.output[:]:
            tensor = Tensor(name, engine, site)
            site.results += (tensor,)
            if name and tensors.setdefault(name, tensor) is not tensor:
                raise _defined_twice(site, name)
        sites.append(site)
    return sites, incomplete


def _defined_twice(site: Site, name: str) -> ModelError:
    earlier = site.scope.tensors[name].producer
    if earlier is not None and earlier.scope is site.scope:
        return ModelError(f"'{name}' is defined twice: by {earlier} and by {site}")
    return ModelError(f"'{name}' is defined twice: by {site}, and as an input or initializer")


def _find(scope: Scope, names: Sequence[str], reader: Site) -> tuple[Tensor, ...]:
    _check_defined(scope, names, reader)
    return tuple([scope[name] for name in names])


def _check_defined(scope: Scope, names: Iterable[str], reader: Site | None) -> None:
    for name in names:
        if name and name not in scope:
            raise undefined_error(name, None if reader is None else reader.node)


def _in_evaluation_order(
    scope: Scope, sites: list[Site], outputs: Sequence[str], outside: set[Site | None]
) -> list[Site]:
    """The order of `graph.evaluation_order`, which depends on the wiring alone. `outside` made the given values."""
    tensors = scope.tensors

    def makers(names: Iterable[str]) -> Iterator[Site | None]:
        return (tensors[name].producer for name in names if name in tensors)

    def needs(site: Site) -> Iterable[Site | None]:
        if site.form.captures:
            return [*map(_producer, site.operands), *makers(reversed(site.form.captures))]
        return map(_producer, site.operands) if site.operands else ()

    placed = set(outside)
    try:
        order = topological_order(makers(outputs), needs, placed)
        if len(order) < len(sites):
            unused = [tensor.name for site in sites if site not in placed for tensor in site.results]
            order += topological_order(makers(sorted(unused)), needs, placed)
    except Cycle as cycle:
        raise cycle_error([site.node for site in cycle.items]) from None
    return order
