"""Writing a region of a graph as a model of its own."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import count, permutations
from math import prod

from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto

from infer.graph import called_functions, copy_fields, element_limit, graphs_in, topological_order
from infer.solving import Site

from .regions import CutRegion, reads

_OF_TENSORS = frozenset(
    {"node", "initializer", "sparse_initializer", "input", "output", "value_info", "quantization_annotation"}
)


def build_model(
    source: ModelProto,
    region: CutRegion,
    inputs: Iterable[ValueInfoProto],
    outputs: Iterable[ValueInfoProto],
    fed: Collection[str],
    weights: bool = True,
) -> ModelProto:
    """The `fed` inputs lose the node or the initializer that gave them. Without `weights`, it is only for inference."""
    model = ModelProto()
    copy_fields(source, model, {"graph", "functions", "opset_import", "training_info"})
    graph, old = model.graph, source.graph
    copy_fields(old, graph, _OF_TENSORS)
    graph.input.extend(inputs)
    graph.output.extend(outputs)
    needed = {*region.inputs, *region.outputs, *[name for site in region.sites for name in reads(site)]}
    present = needed | {name for site in region.sites for name in site.node.outputs}
    notes = [note for note in old.quantization_annotation if note.tensor_name in present]
    graph.quantization_annotation.extend(notes)
    needed.update(entry.value for note in notes for entry in note.quant_parameter_tensor_names)
    _add_nodes(graph, old, region, fed)
    _add_stored(graph, old, needed.difference(fed), weights)
    model.functions.extend(called_functions(source, graph))
    domains = {"", "ai.onnx", *[node.domain for body in graphs_in(model) for node in body.node]}
    model.opset_import.extend(entry for entry in source.opset_import if entry.domain in domains)
    return model


def _add_nodes(graph: GraphProto, old: GraphProto, region: CutRegion, fed: Collection[str]) -> None:
    """A node that stays for one of its outputs makes another, which is fed, under a new name."""
    for site in _in_loadable_order(region.sites, fed):
        node = graph.node.add()
        node.CopyFrom(site.node.proto)
        for position, name in enumerate(site.node.outputs):
            if name in fed:
                taken = {name for body in graphs_in(old) for name in _defined_in(body)}
                node.output[position] = next(new for n in count() if (new := f"{name}_unused_{n}") not in taken)


def _in_loadable_order(sites: Sequence[Site], fed: Collection[str]) -> list[Site]:
    """ONNX Runtime fuses `x * (1 / y)`, and then refuses the model if it drops an idle node that makes `x`.

    It drops that node first if the file has it after the Div. A cut through a normalization leaves this very pattern.
    """
    inside, waits_for = set(sites), dict[Site, list[Site]]()

    def makers(site: Site) -> list[Site]:
        found = [site.scope[name].producer for name in reads(site) if name not in fed]
        return [maker for maker in found if maker and maker in inside]

    def needs(site: Site) -> list[Site]:
        return [*makers(site), *waits_for.get(site, ())]

    for site in [site for site in sites if site.op_type == "Mul"]:
        for maker, divider in permutations(makers(site), 2):
            is_reciprocal = divider.op_type == "Div" and divider.input(0).elements == (1,)
            if is_reciprocal and maker not in topological_order([divider], needs):
                waits_for.setdefault(maker, []).append(divider)
    return topological_order(sites, needs) if waits_for else list(sites)


def _defined_in(graph: GraphProto) -> list[str]:
    values = (*graph.input, *graph.initializer, *[sparse.values for sparse in graph.sparse_initializer])
    return [*[value.name for value in values], *[name for node in graph.node for name in node.output]]


def _add_stored(graph: GraphProto, old: GraphProto, names: Collection[str], weights: bool) -> None:
    """An initializer that is listed as an input stays listed: old models need that, and in new ones it can be fed."""
    for tensor in old.initializer:
        if tensor.name in names:
            is_read = weights or prod(tensor.dims) <= element_limit(tensor.data_type)
            graph.initializer.add().CopyFrom(tensor if is_read else _without_data(tensor))
    graph.sparse_initializer.extend(sparse for sparse in old.sparse_initializer if sparse.values.name in names)
    listed = {value.name for value in graph.input}
    graph.input.extend(value for value in old.input if value.name in names and value.name not in listed)


def _without_data(tensor: TensorProto) -> TensorProto:
    return TensorProto(
        name=tensor.name, data_type=tensor.data_type, dims=tensor.dims, data_location=TensorProto.EXTERNAL
    )
