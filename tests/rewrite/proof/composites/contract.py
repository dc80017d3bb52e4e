"""Holding a composite's graph, built once for symbolic sizes, against runs of the operator in ONNX Runtime."""

from itertools import product

import numpy as np
import onnx
import pytest
from onnx import NodeProto, TensorProto, helper, numpy_helper

from infer.dims import evaluate, holds
from infer.graph import SourceNode, opset_versions
from rewrite.proof.algebra.terms import Unsupported
from rewrite.proof.kernel import ProofScope, add_graph, input_tensor
from rewrite.proof.kernel.obligations import NodeConditions
from rewrite.proof.semantics import OPSET, body_of
from rewrite.proof.shape_rules import side_of
from rewrite.proof.strategy import Search
from tests.oracle import feeds, input_symbols, parse, session
from tests.rewrite.proof.audit import filled, real_run, unaided
from tests.versions import OLDER_RUNTIME, can_run, skip_without_opset


def model(inputs, nodes, opset=21, outputs=None, stored=""):
    """`ms.` stands for ONNX Runtime's domain. The outputs are those of the last node, unless they are named."""
    skip_without_opset(opset)
    text = f"g ({inputs}) => (y) {f'<{stored}>' if stored else ''} {{ {nodes.replace('ms.', 'com.microsoft.')} }}"
    result = parse(text, opset)
    del result.graph.output[:]
    names = outputs or filter(None, result.graph.node[-1].output)
    result.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return result


def integers(low, high):
    return lambda shape, sizes: np.random.default_rng(sum(shape)).integers(low, high, shape)


class Recorder(NodeConditions):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.required, self.set_aside = [], []

    def require(self, condition):
        self.required.append(condition)
        super().require(condition)

    def require_unless_empty(self, condition, filled):
        self.set_aside.append((condition, filled))
        super().require_unless_empty(condition, filled)


def _arguments(fused):
    """Those of `body_of`, for the model's only node."""
    bare = helper.make_model(helper.make_graph([], "g", fused.graph.input, [], fused.graph.initializer))
    first, tensors, _ = filled(bare, exact=True)
    scope, side, [node] = ProofScope.start(first.store, Search()), side_of(fused, None), fused.graph.node
    names = {x.name: input_tensor(scope, tensors[x.name]) for x in fused.graph.input}
    add_graph(scope, bare.graph, side, names)
    source = SourceNode(node, None)
    conditions = Recorder(scope, source, side)
    opset = opset_versions(fused.opset_import)[node.domain]
    return source, opset, [names.get(name) for name in node.input], conditions


def _unnamed(node):
    return NodeProto(op_type=node.op_type, input=node.input, output=node.output, attribute=node.attribute)


def _size_inputs(body):
    return {name: dims for name, dims in body.size_lists.items() if not all(isinstance(dim, int) for dim in dims)}


def _as_model(fused, body):
    """It has the inputs and outputs of the fused model, and the lists of sizes as further inputs."""
    [node] = fused.graph.node
    nodes = [helper.make_node("Identity", [name], [body.input(at)]) for at, name in enumerate(node.input) if name]
    nodes += map(_unnamed, body.nodes)
    nodes += [helper.make_node("Identity", [own], [name]) for own, name in zip(body.outputs, node.output) if name]
    lists = [helper.make_tensor_value_info(name, TensorProto.INT64, [None]) for name in _size_inputs(body)]
    fixed = {name: dims for name, dims in body.size_lists.items() if name not in _size_inputs(body)}
    stored = [numpy_helper.from_array(np.array(dims, np.int64), name) for name, dims in fixed.items()]
    inputs, stored = [*fused.graph.input, *lists], [*fused.graph.initializer, *stored]
    graph = helper.make_graph(nodes, "g", inputs, fused.graph.output, stored)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", OPSET)])


def points(names, sizes, base):
    """All sizes alike, and `base` with any one or two sizes changed: most of a full grid would only fail."""
    usual = {name: base.get(name, 2) for name in names}
    found = [dict.fromkeys(names, size) for size in sizes]
    for first, second in product(names, repeat=2):
        if first <= second:
            found += [usual | {first: a, second: b} for a, b in product(sizes, repeat=2)]
    return list({tuple(point.values()): point for point in [usual, *found]}.values())


def _same(a, b, noise):
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if not noise or a.dtype.kind != "f":
        return np.array_equal(a, b, equal_nan=a.dtype.kind == "f")
    noise = 2e-2 if a.dtype == np.float16 else noise
    return np.allclose(a, b, rtol=noise, atol=noise, equal_nan=True)


def check(fused, given=None, sizes=(0, 1, 3), noise=1e-4, **base):
    """Both halves of the contract. `base` gives the sizes at which the operator runs, where those are not 2."""
    *arguments, conditions = _arguments(fused)
    body = body_of(*arguments, conditions)
    operator, graph, faults, compared = session(fused), session(_as_model(fused, body)), [], 0
    for point in points(input_symbols(fused), sizes, base):
        inputs = feeds(fused, point, given)
        if not can_run(inputs) or any(not holds(c, point) and not holds(f, point) for c, f in conditions.set_aside):
            continue
        required = all(holds(condition, point) for condition in conditions.required)
        lists = {name: np.array([evaluate(dim, point) for dim in dims]) for name, dims in _size_inputs(body).items()}
        spelled = real_run(graph, inputs | lists) if required else None
        sure = spelled is not None and all(holds(condition, point) for condition in body.node.needed)
        # An older runtime checks less, and reads outside a tensor where the recent one fails.
        if OLDER_RUNTIME and not sure:
            continue
        if (run := real_run(operator, inputs)) is None:
            faults += [f"only the graph runs at {point}"] * sure
        elif spelled is None:
            faults.append(f"only the operator runs at {point}")
        else:
            compared += 1
            wrong = [x.name for x in fused.graph.output if not _same(run[x.name], spelled[x.name], noise * body.rounds)]
            faults += [f"{name} differs at {point}" for name in wrong]
    assert not faults, (len(faults), faults[:4])
    assert compared


def check_uncovered(fused, reason):
    """Such a use may run at other sizes than the covered ones, so nothing may have been required of it."""
    *arguments, conditions = _arguments(fused)
    with pytest.raises(Unsupported, match=reason):
        body_of(*arguments, conditions)
    assert not conditions.required


def check_proof(inputs, spelled, fused, slips, both_ways=True, **options):
    """The two are proved equal, and no longer are once any slip replaces its text in the fused one."""
    options.setdefault("outputs", ["y"])
    before, after = model(inputs, spelled, **options), model(inputs, fused, **options)
    session(after)
    for pair in [(before, after), (after, before)][: 1 + both_ways]:
        verdict = unaided(*pair)
        assert verdict.verdict == "proved", verdict
    for right, wrong in slips.items():
        assert right in fused
        assert unaided(before, model(inputs, fused.replace(right, wrong), **options)).verdict != "proved", wrong
