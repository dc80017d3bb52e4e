"""The kernel is never sure that a node runs which ONNX Runtime refuses for an operand's rank or for an attribute."""

from contextlib import ExitStack
from copy import deepcopy

import pytest
from onnx import TensorShapeProto, defs, helper

from infer.constraints import Contradiction
from infer.dims import holds, symbols_of
from tests.oracle import feeds, input_symbols, parse, session
from tests.rewrite.proof.audit import pooled, real_run, unaided
from tests.rewrite.proof.faulty_inference import rule_replaced
from tests.rewrite.proof.test_semantics import CASES
from tests.versions import skip_on_older_runtime, skip_without_opset

ODD_VALUES = {"INT": (-1, 0, 2, 7), "FLOAT": (0.0, -1.0), "STRING": ("odd",), "INTS": ([0], [-1, -1], [3, 3], [1] * 3)}


def with_other_ranks(model):
    """Copies in which one input or constant has an axis of 1 more, or its first axis less."""
    for position, stored in enumerate(model.graph.initializer):
        dims = list(stored.dims)
        for changed in ([1, *dims], [*dims, 1], *([dims[1:]] if dims[:1] == [1] else [])):
            variant = deepcopy(model)
            variant.graph.initializer[position].dims[:] = changed
            yield f"'{stored.name}' has the dims {changed}", variant
    for position, given in enumerate(model.graph.input):
        dims, one = list(given.type.tensor_type.shape.dim), TensorShapeProto.Dimension(dim_value=1)
        for changed in ([one, *dims], dims[1:]):
            variant = deepcopy(model)
            variant.graph.input[position].type.tensor_type.shape.CopyFrom(TensorShapeProto(dim=changed))
            yield f"'{given.name}' has rank {len(changed)}", variant


def with_other_attributes(model):
    last = model.graph.node[-1]
    for name, declared in defs.get_schema(last.op_type, model.opset_import[0].version).attributes.items():
        for value in ODD_VALUES.get(declared.type.name, ()):
            variant = deepcopy(model)
            attributes = variant.graph.node[-1].attribute
            del attributes[:]
            attributes.extend([*(x for x in last.attribute if x.name != name), helper.make_attribute(name, value)])
            yield f"{name} is {value}", variant


def sizes_sure_to_run(model):
    """Without the shape rules, which would refuse most of these models before the kernel sees them."""
    with ExitStack() as stack:
        for op_type in {node.op_type for node in model.graph.node}:
            stack.enter_context(rule_replaced(op_type, lambda node, true: None))
        try:
            scope, _, conditions = pooled(model)
        except Contradiction:
            return []
    points = [dict.fromkeys(input_symbols(model), size) for size in (1, 4, 6)]
    if scope.opaque or scope.risks or not all(symbols_of(each) <= points[0].keys() for each in conditions):
        return []
    return [sizes for sizes in points if all(holds(condition, sizes) for condition in conditions)]


def runs(model, points):
    try:
        runner = session(model)
    except Exception:
        return False
    return all(real_run(runner, feeds(model, sizes)) is not None for sizes in points)


@pytest.mark.parametrize("variants", [with_other_ranks, with_other_attributes])
def test_a_node_that_is_sure_to_run_runs(variants):
    skip_on_older_runtime("it may crash on a malformed node")
    skip_without_opset(max(entry.values[1] for entry in CASES))
    sure = [
        (f"{entry.id}: {change}", variant, points)
        for entry in CASES
        for change, variant in variants(parse(*entry.values))
        if (points := sizes_sure_to_run(variant))
    ]
    assert len(sure) > len(CASES)
    assert [change for change, variant, points in sure if not runs(variant, points)] == []


@pytest.mark.parametrize("dims, verdict", [("[1]", "proved"), ("[1,1]", "unknown"), ("", "unknown")])
def test_a_slice_takes_its_starts_as_a_vector_only(dims, verdict):
    text = "g (float[N] x) => (y) <int64{} s = {{1}}, int64[1] e = {{3}}> {{ y = Slice(x, s, e) }}"
    before, after = parse(text.format("[1]")), parse(text.format(dims))
    assert runs(after, [{"N": 4}]) == (verdict == "proved")
    with rule_replaced("Slice", lambda node, true: None):
        assert unaided(before, after).verdict == verdict


@pytest.mark.parametrize("op_type, dtype", [("Conv", "float"), ("ConvInteger", "uint8")])
@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
def test_a_convolution_that_pads_itself_takes_no_dilation_even_of_one_tap(op_type, dtype, mode):
    head = f'g ({dtype}[1,1,N] x, {dtype}[1,1,1] w) => (y) {{ y = {op_type}<auto_pad="{mode}"'
    before, after = (parse(f"{head}, dilations=[{dilation}]>(x, w) }}") for dilation in (1, 2))
    assert runs(before, [{"N": 4}]) and not runs(after, [{"N": 4}])
    assert unaided(before, after).verdict == "unknown"
