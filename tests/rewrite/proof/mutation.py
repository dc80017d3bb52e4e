"""Small random changes to a model, of the kinds that a faulty optimizer makes."""

import numpy as np
import onnx
from onnx import AttributeProto, numpy_helper

from infer.graph import graphs_in

RELATIVES = [
    ["Add", "Sub", "Mul", "Div", "Max", "Min"],
    ["Relu", "Abs", "Neg", "Tanh", "Sigmoid", "Floor", "Identity"],
    ["Less", "Greater", "LessOrEqual", "Equal"],
    ["ReduceMean", "ReduceMax", "ReduceMin"],
    ["Softmax", "LogSoftmax"],
    ["MaxPool", "AveragePool"],
]


def change_operator(rng, graph):
    node = rng.choice(graph.node)
    node.op_type = rng.choice(
        [op for group in RELATIVES if node.op_type in group for op in group if op != node.op_type]
    )


def change_attribute(rng, graph):
    node = rng.choice(graph.node)
    attribute = rng.choice(node.attribute)
    if rng.random() < 0.3 and attribute.type != AttributeProto.GRAPH:
        node.attribute.remove(attribute)
    elif attribute.type == AttributeProto.INT:
        attribute.i += rng.choice([-1, 1])
    elif attribute.type == AttributeProto.FLOAT:
        attribute.f = attribute.f * 2 + 0.1
    elif rng.random() < 0.5:
        attribute.ints[rng.randrange(len(attribute.ints))] += rng.choice([-1, 1])
    else:
        attribute.ints[:] = rng.sample(attribute.ints[:], len(attribute.ints))


def change_constant(rng, graph):
    tensor = rng.choice([*graph.initializer, *[a.t for node in graph.node for a in node.attribute if a.HasField("t")]])
    array = numpy_helper.to_array(tensor).copy()
    at = rng.randrange(array.size)
    array.flat[at] = np.array(array.flat[at].item() + rng.choice([-1, 1])).astype(array.dtype)
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def drop_node(rng, graph):
    node = rng.choice([node for node in graph.node if len(node.output) == 1])
    node.CopyFrom(onnx.helper.make_node("Identity", [rng.choice(node.input[:2])], node.output))


def swap_inputs(rng, graph):
    node = rng.choice([node for node in graph.node if len(node.input) > 1])
    node.input[:2] = node.input[1::-1]


def mutated(rng, model):
    for _ in range(100):
        copy = onnx.ModelProto()
        copy.CopyFrom(model)
        change = rng.choice([change_operator, change_attribute, change_constant, drop_node, drop_node, swap_inputs])
        try:
            change(rng, rng.choice(list(graphs_in(copy.graph))))
        except (IndexError, ValueError, OverflowError):
            continue
        if copy != model:
            break
    return copy
