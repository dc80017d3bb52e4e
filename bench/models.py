"""Generated models of any depth, with the shape arithmetic that exporters write."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH, HEADS = 16, 2


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self._rng = np.random.default_rng(0)

    def op(self, op_type: str, *inputs: str, **attributes: object) -> str:
        name = f"{op_type}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def constant(self, value: object, dtype: type = np.int64) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def weight(self, *shape: int) -> str:
        name = f"weight_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(self._rng.standard_normal(shape, np.float32) / 4, name))
        return name

    def linear(self, x: str) -> str:
        return self.op("Add", self.op("MatMul", x, self.weight(WIDTH, WIDTH)), self.weight(WIDTH))

    def norm(self, x: str) -> str:
        return self.op("LayerNormalization", x, self.weight(WIDTH), self.weight(WIDTH))

    def dim(self, x: str, axis: int) -> str:
        return self.op("Unsqueeze", self.op("Gather", self.op("Shape", x), self.constant(axis)), self.constant([0]))

    def reshape(self, x: str, leading: list[str], rest: list[int]) -> str:
        return self.op("Reshape", x, self.op("Concat", *leading, self.constant(rest), axis=0))

    def layer(self, x: str, cache: str) -> tuple[str, str]:
        normed = self.norm(x)
        leading = [self.dim(normed, 0), self.dim(normed, 1)]
        query, key = (
            self.op("Transpose", self.reshape(self.linear(normed), leading, [HEADS, -1]), perm=[0, 2, 1, 3])
            for _ in range(2)
        )
        present = self.op("Concat", cache, key, axis=2)
        scores = self.op("MatMul", query, self.op("Transpose", present, perm=[0, 1, 3, 2]))
        weights = self.op("Softmax", self.op("Mul", scores, self.constant(0.25, np.float32)))
        mixed = self.op("Transpose", self.op("MatMul", self.op("Cast", weights, to=1), present), perm=[0, 2, 1, 3])
        x = self.op("Add", x, self.linear(self.reshape(mixed, [self.dim(x, 0), self.dim(x, 1)], [-1])))
        hidden = self.linear(self.norm(x))
        gate = self.op("Erf", self.op("Div", hidden, self.constant(np.sqrt(2), np.float32)))
        gate = self.op("Add", gate, self.constant(1, np.float32))
        hidden = self.op("Mul", self.op("Mul", hidden, gate), self.constant(0.5, np.float32))
        return self.op("Add", x, self.linear(hidden)), present


def transformer(nodes: int) -> onnx.ModelProto:
    """A decoder with a KV cache, and as many whole layers as reach that number of nodes."""
    graph, x = _Graph(), "x"
    inputs, outputs = [helper.make_tensor_value_info(x, TensorProto.FLOAT, ["batch", "seq", WIDTH])], []
    while len(graph.nodes) < nodes:
        cache = f"past.{len(outputs)}"
        inputs.append(helper.make_tensor_value_info(cache, TensorProto.FLOAT, ["batch", HEADS, "past", WIDTH // HEADS]))
        x, present = graph.layer(x, cache)
        outputs.append(helper.make_tensor_value_info(present, TensorProto.FLOAT, [None] * 4))
    outputs.insert(0, helper.make_tensor_value_info(x, TensorProto.FLOAT, [None] * 3))
    body = helper.make_graph(graph.nodes, "decoder", inputs, outputs, graph.weights)
    return helper.make_model(body, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])


def chain_of_layers(nodes: int) -> onnx.ModelProto:
    """Each layer splits its input into heads by the input's own shape, takes a Softmax, and joins the heads again."""
    graph, x = _Graph(), "x"
    while len(graph.nodes) < nodes:
        leading = [graph.op("Shape", x, end=2)]
        heads = graph.op("Transpose", graph.reshape(x, leading, [HEADS, -1]), perm=[0, 2, 1, 3])
        x = graph.reshape(graph.op("Transpose", graph.op("Softmax", heads), perm=[0, 2, 1, 3]), leading, [WIDTH])
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", "seq", WIDTH])]
    outputs = [helper.make_tensor_value_info(x, TensorProto.FLOAT, [None] * 3)]
    body = helper.make_graph(graph.nodes, "chain", inputs, outputs)
    return helper.make_model(body, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])


def save_wide_layers(path: Path, side: int, count: int, external: bool) -> None:
    """Layers with a square matrix each, which a rewrite fuses with its bias. No two matrices are equal."""
    graph, x, random = _Graph(), "x", np.random.default_rng(0)
    matrix = random.standard_normal((side, side), np.float32) / np.float32(np.sqrt(side))
    with path.with_suffix(".data").open("wb") as file:
        for layer in range(count):
            stored = TensorProto(name=f"matrix_{layer}", data_type=TensorProto.FLOAT, dims=[side, side])
            data = np.roll(matrix, layer + 1).tobytes()
            if external:
                stored.data_location = TensorProto.EXTERNAL
                for key, value in (("location", Path(file.name).name), ("offset", file.tell()), ("length", len(data))):
                    stored.external_data.add(key=key, value=str(value))
                file.write(data)
            else:
                stored.raw_data = data
            graph.weights.append(stored)
            x = graph.op("Tanh", graph.op("Add", graph.op("MatMul", x, stored.name), graph.weight(side)))
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", side])] for name in ("x", x)]
    body = helper.make_graph(graph.nodes, "wide", *ends, graph.weights)
    onnx.save(helper.make_model(body, ir_version=10, opset_imports=[helper.make_opsetid("", 20)]), path)


def joined_inputs(count: int) -> onnx.ModelProto:
    """Each input has a dim without a name, and one Concat joins them all."""
    graph, names = _Graph(), [f"x{at}" for at in range(count)]
    joined = graph.op("Concat", *names, axis=0)
    *inputs, output = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 4]) for name in (*names, joined))
    body = helper.make_graph(graph.nodes, "joined", inputs, [output])
    return helper.make_model(body, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])
