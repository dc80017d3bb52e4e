"""A graph under construction. Each node is run at two sizes as it is added, so factoid has no say in what is valid."""

import itertools
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import defs, helper

from tests.oracle import session

MAX_ELEMENTS = 6000
MAX_RANK = 5


class Rejected(Exception):
    """What was tried does not run. Whatever it added is taken out again."""


@dataclass(eq=False)
class Value:
    name: str
    samples: list
    """What it holds at each of the witness sizes."""

    @property
    def dtype(self):
        return self.samples[0].dtype

    @property
    def rank(self):
        return self.samples[0].ndim

    @property
    def dims(self):
        """For each axis, its size at each witness."""
        return list(zip(*[sample.shape for sample in self.samples]))

    def fixed(self, axis):
        """The size of an axis that is the same at all witnesses."""
        need(-self.rank <= axis < self.rank and len(set(self.dims[axis])) == 1)
        return self.dims[axis][0]

    def info(self, ranked=False):
        if isinstance(self.samples[0], list):
            return helper.make_tensor_sequence_value_info(self.name, type_of(self.samples[0][0].dtype), None)
        return helper.make_tensor_value_info(self.name, type_of(self.dtype), [None] * self.rank if ranked else None)


def need(condition):
    if not condition:
        raise Rejected


def type_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def tensor_proto(name, array):
    """Not as raw bytes, which the text printer leaves out."""
    return helper.make_tensor(name, type_of(array.dtype), array.shape, array.ravel().tolist())


def names_read(node):
    """Those that its bodies take from outside, too."""
    names = [name for name in node.input if name]
    for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {value.name for value in (*body.input, *body.initializer)} | {n for x in body.node for n in x.output}
        names += [name for inner in body.node for name in names_read(inner) if name not in own]
    return list(dict.fromkeys(names))


class Builder:
    def __init__(self, rng, opset, witnesses, oddness=0, parent=None):
        """`oddness` is the chance that an operand or an attribute is bent, to see if the runtime tolerates it."""
        self.oddness = oddness
        self.rng, self.opset, self.witnesses = rng, opset, witnesses
        self.data = parent.data if parent else np.random.default_rng(rng.getrandbits(32))
        self.counter = parent.counter if parent else itertools.count()
        self.values = parent.values if parent else {}
        self.inputs = parent.inputs if parent else []
        self.pool = list(parent.pool) if parent else []
        """The results of whole motifs, from which later ones choose."""
        self.nodes, self.initializers = [], []

    def child(self):
        return Builder(self.rng, self.opset, self.witnesses, self.oddness, self)

    def chance(self, probability):
        return self.rng.random() < probability

    def one_of(self, *options):
        return self.rng.choice(options)

    @contextmanager
    def attempt(self):
        lists = (self.nodes, self.initializers, self.inputs, self.pool)
        lengths = [len(items) for items in lists]
        # A bent node may give a motif a shape that it does not expect.
        rejections = (Rejected, IndexError, TypeError, ValueError) if self.oddness else Rejected
        try:
            yield
        except rejections:
            for items, length in zip(lists, lengths):
                del items[length:]

    def value(self, prefix, samples):
        name = f"{prefix}{next(self.counter)}"
        self.values[name] = Value(name, samples)
        return self.values[name]

    def input(self, shape, dtype="float32"):
        """`shape` holds numbers and names of symbols. Integers are zeros, as the oracle feeds them."""
        shapes = [[sizes.get(dim, dim) for dim in shape] for sizes in self.witnesses]
        need(max(np.prod(dims) for dims in shapes) <= MAX_ELEMENTS)
        scale = np.dtype(dtype).kind != "i"
        value = self.value("x", [np.asarray(self.data.standard_normal(dims) * scale).astype(dtype) for dims in shapes])
        self.inputs.append(helper.make_tensor_value_info(value.name, type_of(dtype), shape))
        return value

    def declarable(self, dim):
        """A number or a symbol that has these sizes at the witnesses."""
        names = [name for name in self.witnesses[0] if tuple(sizes[name] for sizes in self.witnesses) == dim]
        need(names or len(set(dim)) == 1)
        return self.rng.choice(names) if names else dim[0]

    def constant(self, data, dtype=None):
        array = np.asarray(data, dtype)
        if dtype is None and not isinstance(data, np.ndarray):
            array = array.astype("int64" if not array.size else "float32" if array.dtype.kind == "f" else array.dtype)
        value = self.value("c", [array] * len(self.witnesses))
        if self.opset >= 9 and self.chance(0.2):
            self.nodes.append(helper.make_node("Constant", [], [value.name], value=tensor_proto("", array)))
        else:
            self.initializers.append(tensor_proto(value.name, array))
        return value

    def weights(self, *shape, dtype="float32", positive=False):
        need(np.prod(shape) <= MAX_ELEMENTS)
        data = self.data.integers(1 if positive else -8, 9, shape)
        return self.constant(np.asarray(data / 4 if np.dtype(dtype).kind == "f" else data).astype(dtype))

    def pick(self, dtype=None, ranks=range(MAX_RANK + 1), where=lambda value: True):
        """An earlier result, a recent one by preference."""
        options = [v for v in self.pool if (dtype is None or v.dtype == dtype) and v.rank in ranks and where(v)]
        need(options)
        return options[-1] if self.chance(0.5) else self.rng.choice(options)

    def axis(self, rank):
        need(rank)
        return self.rng.randrange(-rank if self.opset >= 11 else 0, rank)

    def axes(self, rank, count=None):
        need(rank >= (count or 1))
        chosen = self.rng.sample(range(rank), count or self.rng.randint(1, min(rank, 3)))
        return [axis - rank if self.opset >= 11 and self.chance(0.3) else axis for axis in chosen]

    def op(self, op_type, *operands, outputs=1, domain="", **named):
        """Adds a node. A keyword becomes an attribute or an input, as the opset has it, or else is dropped."""
        operands, attributes = list(operands), {}
        need(domain or defs.has(op_type, self.opset))
        schema = None if domain else defs.get_schema(op_type, self.opset)
        positions = [formal.name for formal in schema.inputs] if schema else []
        for name, given in named.items():
            if given is not None and name in positions:
                operands += [None] * (positions.index(name) + 1 - len(operands))
                operands[positions.index(name)] = given
            elif given is not None and (schema is None or name in schema.attributes):
                need(not isinstance(given, Value) and given != [])
                attributes[name] = given
        operands = [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]
        if self.oddness and op_type not in ("Shape", "Cast"):
            operands = [self._bent_operand(x) if x and self.chance(self.oddness) else x for x in operands]
            attributes = {key: self._bent(x) if self.chance(self.oddness) else x for key, x in attributes.items()}
        names = [f"t{next(self.counter)}" for _ in range(outputs)]
        node = helper.make_node(op_type, [x.name if x else "" for x in operands], names, domain=domain, **attributes)
        results = [Value(name, list(samples)) for name, samples in zip(names, zip(*self._run(node)))]
        for result in results:
            if isinstance(result.samples[0], list):
                need(all(result.samples))
            else:
                need(all(s.size <= MAX_ELEMENTS and s.ndim == result.rank <= MAX_RANK for s in result.samples))
            self.values[result.name] = result
        self.nodes.append(node)
        return results[0] if outputs == 1 else results

    def _bent_operand(self, value):
        sample = value.samples[0]
        if isinstance(sample, list) or not value.name.startswith("c"):
            return self.rng.choice([other for other in self.pool if self.chance(0.5)] or [value])
        flat = sample.ravel()
        return self.constant(
            np.asarray(self.one_of(sample[None], sample.squeeze(), flat[1:], flat[:1], np.tile(flat, 2)))
        )

    def _bent(self, attribute):
        if isinstance(attribute, int):
            return self.one_of(None, attribute + 1, attribute - 1, -attribute)
        if isinstance(attribute, list) and isinstance(attribute[0], int):
            return self.one_of(None, attribute[1:] or None, attribute * 2, [attribute[0] - 1, *attribute[1:]])
        return attribute

    def _run(self, node):
        read = [self.values[name] for name in names_read(node)]
        results = [onnx.ValueInfoProto(name=name) for name in node.output]
        graph = helper.make_graph([node], "node", [value.info() for value in read], results)
        try:
            runner = session(self.model(graph))
            return [runner.run(None, {x.name: x.samples[at] for x in read}) for at in range(len(self.witnesses))]
        except Exception:
            raise Rejected from None

    def graph(self, inputs, outputs):
        return helper.make_graph(self.nodes, f"g{next(self.counter)}", inputs, outputs, self.initializers)

    def model(self, graph):
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(domain, 1) for domain in sorted({node.domain for node in graph.node} - {""})]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def cast(self, value, dtype):
        return self.op("Cast", value, to=type_of(dtype))
