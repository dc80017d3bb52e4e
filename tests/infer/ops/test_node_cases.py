"""The operator cases that the onnx package ships, with their expected outputs as the truth."""

import warnings

import numpy as np
import onnx
import pytest

import infer
from infer.dims import holds, symbols_of
from infer.facts import InferenceFact
from infer.graph import from_array, to_array
from tests.infer.ops.signature_table import LAST_OPSET
from tests.oracle import bind_symbols, meets
from tests.versions import skip_without_opset

SIZED_BY_DATA = {
    "Compress",
    "ImageDecoder",
    "NonMaxSuppression",
    "NonZero",
    "StringNormalizer",
    "StringSplit",
    "Unique",
}
OPEN_WITH_SYMBOLS = {
    "GatherND",  # its rank depends on the size of the indices' last axis
}


@pytest.fixture(scope="module")
def cases():
    """Those of older releases have faults of their own, such as a bfloat16 that is stored as an integer."""
    skip_without_opset(LAST_OPSET)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from onnx.backend.test.case.node import collect_testcases

        return [case for case in collect_testcases(None) if case.model is not None]


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def is_setting(position, value):
    """Axes, sizes, scales and the like, which a real model stores."""
    if not isinstance(value, np.ndarray) or value.dtype.kind in "OUS" or value.ndim > 1 or value.size > 16:
        return False
    return position > 0 or value.ndim == 0 or value.dtype == np.int64


def prepared(case, symbolic):
    """The case's model with its settings stored and its outputs undeclared, and the size behind each input symbol."""
    model, sizes, fed = onnx.ModelProto(), {}, []
    model.CopyFrom(case.model)
    graph = model.graph
    for position, (declared, value) in enumerate(zip(graph.input, map(plain, case.data_sets[0][0]))):
        if is_setting(position, value) and declared.type.HasField("tensor_type"):
            graph.initializer.append(from_array(value, declared.name))
            continue
        fed.append(declared)
        for dim, size in zip(declared.type.tensor_type.shape.dim if symbolic else (), getattr(value, "shape", ())):
            dim.dim_param = f"size{len(sizes)}"
            sizes[dim.dim_param] = size
    del graph.input[:], graph.value_info[:]
    graph.input.extend(fed)
    for output in graph.output:
        output.ClearField("type")
    return model, sizes


def is_resolved(fact, sizes):
    if not isinstance(fact, InferenceFact):
        return True
    return (
        bool(fact.dtype)
        and fact.dims is not None
        and all(d is not None and symbols_of(d) <= {*sizes} for d in fact.dims)
    )


def may_stay_open(model, symbolic):
    for node in model.graph.node:
        if node.op_type in SIZED_BY_DATA or (symbolic and node.op_type in OPEN_WITH_SYMBOLS):
            return True
        given = {attribute.name: attribute for attribute in node.attribute}
        if symbolic and "keep_aspect_ratio_policy" in given:  # the sizes hang on how a float ratio rounds
            return True
        if "auto_pad" in given and "dilations" in given:  # the text and the runtime disagree
            return True
    return False


def faults(case, symbolic):
    model, sizes = prepared(case, symbolic)
    try:
        analysis = infer.analyze(model)
    except infer.FactoidError as error:
        yield f"is refused: {error}"
        return
    yield from analysis.warnings
    values = dict(zip(analysis.outputs, map(plain, case.data_sets[0][1])))
    facts = {name: analysis.fact(name) for name in values}
    bound = bind_symbols(facts, values, sizes)
    if "_expanded" not in case.name:  # those repeat the common operators, and their conditions take long to list
        for entry in (*analysis.requirements, *analysis.assumptions):
            if symbols_of(entry.condition) <= bound.keys() and not holds(entry.condition, bound):
                yield f"breaks {entry}"
    for name, fact in facts.items():
        if not meets(fact, values[name], bound):
            yield f"{name} is not {fact}"
        elif not is_resolved(fact, sizes) and not may_stay_open(model, symbolic):
            yield f"{name} stays {fact}"


@pytest.mark.parametrize("symbolic", [False, True], ids=["fixed", "symbolic"])
def test_every_case_is_inferred_and_none_wrongly(cases, symbolic):
    assert len(cases) > 1500
    found = [f"{case.name}: {fault}" for case in cases for fault in faults(case, symbolic)]
    assert not found, "\n".join(found)


def backward_faults(case):
    """With each input's shape erased in turn and the outputs' shapes stated, no fact of any of them is wrong."""
    model, _ = prepared(case, symbolic=False)
    names = [value.name for value in (*case.model.graph.input, *case.model.graph.output)]
    values = dict(zip(names, map(plain, (*case.data_sets[0][0], *case.data_sets[0][1]))))
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    outputs = [output.name for output in model.graph.output if output.name in arrays]
    stated = {name: InferenceFact.of(shape=arrays[name].shape) for name in outputs}
    for erased in (declared for declared in model.graph.input if declared.type.HasField("tensor_type")):
        unranked = {erased.name: InferenceFact.of(dtype=erased.type.tensor_type.elem_type)}
        for facts in ({}, stated):
            try:
                analysis = infer.analyze(model, inputs=unranked, facts=facts)
            except infer.FactoidError as error:
                yield f"is refused without the shape of {erased.name}: {error}"
                continue
            yield from analysis.warnings
            found = {name: analysis.fact(name) for name in (erased.name, *outputs)}
            bound = bind_symbols(found, {name: arrays[name] for name in found}, {})
            yield from (f"{name} is not {fact}" for name, fact in found.items() if not meets(fact, arrays[name], bound))


def test_no_case_goes_wrong_when_a_rank_is_unknown(cases):
    single = [case for case in cases if len(case.model.graph.node) == 1]
    found = [f"{case.name}: {fault}" for case in single for fault in backward_faults(case)]
    assert not found, "\n".join(found)
