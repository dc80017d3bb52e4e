"""Judging models with subgraphs: their facts, and the annotated model as well."""

import numpy as np
import onnx
import onnxruntime as ort

from infer.dims import holds, symbols_of
from tests.oracle import SIZES, check, feeds, input_symbols, parse, session, size_grid

CONSTANTS = (
    "int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 endless = {9223372036854775807}, bool yes = {1}, "
    "int64[1] at0 = {0}, int64[1] at1 = {1}"
)


def graph(inputs, outputs, nodes, constants=""):
    """The text of a graph that has some common constants."""
    return f"g ({inputs}) => ({outputs}) <{CONSTANTS}{constants and ', ' + constants}> {{ {nodes} }}"


def same(left, right, values):
    if isinstance(left, list):
        return len(left) == len(right) and all(same(a, b, values) for a, b in zip(left, right))
    if not values:
        return left.shape == right.shape
    return left is right or (
        left.shape == right.shape and np.array_equal(left, right, equal_nan=left.dtype.kind == "f")
    )


def check_annotated(model, analysis, points, given=None, full_check=True, values=True):
    """The annotated model is valid, and gives the same results when the runtime plans its memory by the shapes."""
    annotated = analysis.annotated()
    ranked = onnx.ModelProto()
    ranked.CopyFrom(annotated)
    # The checker wants a rank on each of the main graph's outputs, and these models declare none.
    outputs = [
        v for v in annotated.graph.output if v.type.tensor_type.HasField("shape") or v.type.sequence_type.ByteSize()
    ]
    del ranked.graph.output[:]
    ranked.graph.output.extend(outputs)
    onnx.checker.check_model(ranked, full_check=full_check)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    before, after = session(model), ort.InferenceSession(annotated.SerializeToString(), options)
    for sizes in points:
        if any(str(a.condition) == "True" or not _may_hold(a.condition, sizes) for a in analysis.assumptions):
            continue
        inputs = feeds(model, sizes, given)
        try:
            expected = before.run(None, inputs)
        except Exception:
            continue
        assert same(after.run(None, inputs), expected, values), sizes


def _may_hold(condition, sizes):
    return symbols_of(condition) <= sizes.keys() and holds(condition, sizes)


def sound(text, *, opset=21, sizes=SIZES, given=None, full_check=True, **options):
    """As `check`, and the annotated model is run too."""
    model = parse(text, opset)
    analysis = check(model, sizes=sizes, given=given, **options)
    points = sizes if isinstance(sizes[0], dict) else size_grid(input_symbols(model), sizes, most=20)
    check_annotated(model, analysis, points, given, full_check)
    return analysis


def dims(analysis, name):
    return [str(dim) for dim in analysis.fact(name).dims]


def texts(conditions):
    return [str(condition) for condition in conditions]
