"""ONNX Runtime as the judge of inferred facts."""

import itertools
import random
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper

import infer
from infer.dims import holds, symbols_of
from infer.facts import InferenceFact, SequenceFact
from infer.graph import parse_text
from tests.versions import OLDER_RUNTIME, Session, can_run, skip_on_older_runtime

SIZES = (0, 1, 2, 3, 5, 8)

ort.set_default_logger_severity(4)


def parse(text, opset=21):
    """A model from ONNX text syntax; the header may be left out."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1, "ai.onnx.ml" : 3]>'
    return parse_text(text if text.lstrip().startswith("<") else header + text)


def session(model, optimized=False):
    options = ort.SessionOptions()
    if not optimized:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.enable_mem_reuse = optimized
    return Session(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def exposed(model):
    """A copy that returns every node's outputs and declares nothing about them."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.output[:], copy.graph.value_info[:]
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for node in copy.graph.node for name in node.output if name)
    return copy


def input_symbols(model):
    return list(
        dict.fromkeys(d.dim_param for v in model.graph.input for d in v.type.tensor_type.shape.dim if d.dim_param)
    )


def size_grid(names, sizes=SIZES, most=60):
    """All combinations, or a seeded sample of them that has the equal ones."""
    grid = list(itertools.islice(itertools.product(sizes, repeat=len(names)), most + 1))
    if len(grid) > most:
        rng = random.Random(0)
        grid = [(size,) * len(names) for size in sizes] + [tuple(rng.choices(sizes, k=len(names))) for _ in range(most)]
    return [dict(zip(names, point)) for point in grid]


def feeds(model, sizes, given=None, seed=0):
    """Random floats and bools, and zeros for integers. `given` maps an input to a value or to `f(shape, sizes)`."""
    rng, result = np.random.default_rng(seed), {}
    stored = {tensor.name for tensor in model.graph.initializer}
    for value in (value for value in model.graph.input if value.name not in stored):
        declared = value.type.tensor_type
        shape = [sizes[dim.dim_param] if dim.dim_param else dim.dim_value for dim in declared.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type)
        if value.name in (given or {}):
            data = given[value.name]
            data = data(shape, sizes) if callable(data) else np.broadcast_to(data, shape)
        elif dtype.kind in "iuO":
            data = np.full(shape, "a" if dtype.kind == "O" else 0)
        else:
            data = rng.standard_normal(shape) if dtype.kind == "f" else rng.random(shape) < 0.5
        result[value.name] = np.array(data, dtype)
    return result


def meets(fact, actual, sizes):
    if isinstance(fact, InferenceFact):
        return fact == InferenceFact() or (isinstance(actual, np.ndarray) and fact.matches(actual, sizes))
    if isinstance(fact, SequenceFact):
        counted = InferenceFact.of(shape=[fact.length]).matches(np.empty(len(actual)), sizes)
        items = fact.items is None or (
            len(fact.items) == len(actual) and all(map(meets, fact.items, actual, [sizes] * len(actual)))
        )
        return counted and items and all(meets(fact.element, item, sizes) for item in actual)
    return actual is None or isinstance(actual, dict) or meets(fact.element, actual, sizes)


def bind_symbols(facts, values, sizes):
    """`sizes`, and for each made-up symbol the size it had where it first stands alone."""
    bound = dict(sizes)
    for name, actual in values.items():
        fact = facts[name]
        dims = fact.dims if isinstance(fact, InferenceFact) else [getattr(fact, "length", None)]
        shape = [len(actual)] if isinstance(actual, list) else np.shape(actual)
        for dim, size in zip(dims or (), shape):
            if dim is not None and symbols_of(dim) == {str(dim)}:
                bound.setdefault(str(dim), size)
    return bound


def _broken(conditions, sizes):
    return [str(c) for c in conditions if symbols_of(c.condition) <= sizes.keys() and not holds(c.condition, sizes)]


@dataclass
class Verdict:
    analysis: infer.Analysis
    ran: int = 0
    wrong: list = field(default_factory=list)
    """Claims that a successful run within the assumptions contradicts."""
    uncaught: list = field(default_factory=list)
    """Sizes that meet all requirements and assumptions, yet fail."""


def judge(model, points, given=None):
    analysis, runner = infer.analyze(model), session(exposed(model))
    verdict, names = Verdict(analysis), [output.name for output in runner.get_outputs()]
    facts = {name: analysis.fact(name) for name in (*analysis.inputs, *names)}
    for sizes in points:
        inputs = feeds(model, sizes, given)
        # An older runtime checks less, and reads outside a tensor where the recent one fails.
        if not can_run(inputs) or (OLDER_RUNTIME and _broken(analysis.requirements, sizes)):
            continue
        try:
            values = {**inputs, **dict(zip(names, runner.run(None, inputs)))}
        except Exception as error:
            if not _broken([*analysis.requirements, *analysis.assumptions], sizes):
                verdict.uncaught.append(f"{sizes}: {str(error)[-160:]}")
            continue
        bound = bind_symbols(facts, values, sizes)
        if _broken(analysis.assumptions, bound):
            continue
        verdict.ran += 1
        verdict.wrong += [
            f"ran at {sizes}, but {broken} is required" for broken in _broken(analysis.requirements, bound)
        ]
        for name, actual in values.items():
            if not meets(facts[name], actual, bound):
                real = (
                    f"{actual.dtype}{list(actual.shape)} {actual.ravel()[:8]}"
                    if isinstance(actual, np.ndarray)
                    else actual
                )
                verdict.wrong.append(f"{name} is {real} at {bound}, not {facts[name]}")
    return verdict


def check(model, *, opset=21, sizes=SIZES, given=None, resolved=True, exact=False):
    """Holds every fact and requirement of a model against real runs, and returns the analysis.

    `sizes` is the values that each symbol takes, or a list of dicts. If `resolved`, every tensor must have a type and
    dims over the input symbols. If `exact`, every failing run must break a requirement.
    """
    model = parse(model, opset) if isinstance(model, str) else model
    names = input_symbols(model)
    verdict = judge(model, sizes if isinstance(sizes[0], dict) else size_grid(names, sizes), given)
    assert not verdict.analysis.warnings
    assert not verdict.wrong, verdict.wrong[:3]
    if not verdict.ran:
        skip_on_older_runtime("it runs none of the inputs")
    assert verdict.ran, f"no run succeeded: {verdict.uncaught[:1]}"
    assert not (exact and verdict.uncaught), verdict.uncaught[:3]
    for name in (name for node in model.graph.node for name in node.output if name and resolved):
        if isinstance(fact := verdict.analysis.fact(name), InferenceFact):
            assert all(symbols_of(dim) <= set(names) for dim in fact.to_typed().dims), f"{name}: {fact}"
    return verdict.analysis
