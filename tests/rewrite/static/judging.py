"""Judging a static model from its protobuf and from runs, without factoid's word."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import rewrite
from infer.graph import graphs_in
from rewrite.driver.result import NotStaticError
from tests.oracle import exposed, feeds, session
from tests.rewrite.harness import parse


def operators(model):
    return [node.op_type for graph in graphs_in(model) for node in graph.node]


def declared_shapes(graph):
    entries = [*graph.input, *graph.output, *graph.value_info]
    types = {entry.name: entry.type.tensor_type for entry in entries if entry.type.tensor_type.HasField("shape")}
    return {
        name: tuple(dim.dim_value for dim in kind.shape.dim)
        for name, kind in types.items()
        if kind.elem_type and all(dim.HasField("dim_value") for dim in kind.shape.dim)
    }


def assert_static(model, keeps=()):
    dynamic = {op for op in operators(model) if op in ("Shape", "Size", "Range", "If", "Loop", "Scan") or "Seq" in op}
    assert dynamic == set(keeps)
    assert not model.functions
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for graph in graphs_in(model.graph):
        shapes = declared_shapes(graph)
        made = {name for node in graph.node for name in node.output if name}
        assert shapes.keys() >= made | {value.name for value in (*graph.input, *graph.output)}
        for node in [node for node in graph.node if node.op_type == "Reshape"]:
            assert tuple(constants[node.input[1]]) == shapes[node.output[0]]
    onnx.checker.check_model(model, full_check=True)


def made_static(model, sizes, *, keeps=(), given=(None,), **options):
    """The result, which is static, declares what a run gives, and agrees with the original on each of `given`."""
    model = parse(model) if isinstance(model, str) else model
    result = rewrite.run(model, static=True, sizes=sizes, **options)
    assert not result.rejected
    assert not result.warnings
    assert_static(result.model, keeps)
    original, inner, shapes = session(model), session(exposed(result.model)), declared_shapes(result.model.graph)
    for values in given:
        inputs = feeds(model, sizes, values)
        for optimized in (False, True):
            for old, new in zip(original.run(None, inputs), session(result.model, optimized).run(None, inputs)):
                np.testing.assert_allclose(new, old, rtol=1e-5, atol=1e-6, strict=True)
        for output, array in zip(inner.get_outputs(), inner.run(None, inputs)):
            assert shapes[output.name] == array.shape
    return result


def left_open(model, sizes=None, **options):
    with pytest.raises(NotStaticError) as raised:
        rewrite.run(parse(model) if isinstance(model, str) else model, static=True, sizes=sizes, **options)
    return raised.value.result.open_parts
