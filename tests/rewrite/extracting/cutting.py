"""Running the parts of a model one after the other in ONNX Runtime, and holding what is said of them to those runs."""

import random

import numpy as np

import infer
from infer.dims import holds, parse_condition, symbols_of
from rewrite.extracting import extract
from tests.fuzz.faults import real_runs
from tests.fuzz.generator import random_case
from tests.oracle import bind_symbols, meets, session


def run(model, values):
    """The outputs by name. It is fed those of the values that it takes."""
    runner = session(model)
    results = runner.run(None, {entry.name: values[entry.name] for entry in runner.get_inputs()})
    return {entry.name: result for entry, result in zip(runner.get_outputs(), results)}


def assert_same(actual, expected):
    if isinstance(expected, np.ndarray):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if isinstance(expected, np.ndarray) and expected.dtype.kind == "f":
        # Within one model, the runtime carries half precision from node to node as single.
        np.testing.assert_allclose(actual, expected, rtol=2e-2, atol=2e-2)
    else:
        np.testing.assert_equal(actual, expected)


def broken(conditions, sizes):
    return [str(c) for c in conditions if symbols_of(c) <= sizes.keys() and not holds(c, sizes)]


def false_claims(part, values):
    """Of its declarations, its contract and its analysis. `values` has every tensor of a run of the whole model."""
    ends = part.inputs | part.outputs
    sizes = bind_symbols(ends, {name: values[name] for name in ends}, {})
    for name, fact in part.inputs.items():
        if isinstance(fact, infer.InferenceFact) and fact.value.elements:
            named = zip(fact.value.elements, values[name].ravel().tolist())
            sizes = {str(size): value for size, value in named if size is not None and symbols_of(size)} | sizes
    found = [f"declared {name}: {fact}" for name, fact in ends.items() if not meets(fact, values[name], sizes)]
    found += broken(map(parse_condition, (*part.contract.requires, *part.contract.assumes)), sizes)
    analysis = infer.analyze(part.model)
    facts = {name: analysis.fact(name) for name in analysis.tensors if name in values}
    own = {name: size for name, size in sizes.items() if name in symbols_in(part.inputs.values())}
    own = bind_symbols(facts, {name: values[name] for name in facts}, own)
    if not broken([entry.condition for entry in analysis.assumptions], own):
        found += broken([entry.condition for entry in analysis.requirements], own)
        found += [f"inferred {name}: {fact}" for name, fact in facts.items() if not meets(fact, values[name], own)]
    return found + list(map(str, analysis.false_declarations))


def symbols_in(facts):
    items = [item for fact in map(content, facts) for item in (*fact.shape.dims, *(fact.value.elements or ()))]
    return {name for item in items if item is not None for name in symbols_of(item)}


def content(fact):
    return fact if isinstance(fact, infer.InferenceFact) else content(fact.element)


def check_random_cut(seed):
    """Cuts a generated model in two, and returns the number of runs that were compared."""
    model, points = random_case(seed)
    rng, analysis = random.Random(seed), infer.analyze(model)
    read = {name for node in model.graph.node for name in node.input} | set(analysis.outputs)
    live = extract(model, to=analysis.outputs).model
    names = [name for node in live.graph.node for name in node.output if name and name in read]
    cut = rng.sample(names, min(len(names), rng.randint(1, 3)))
    tail = extract(model, cut, analysis.outputs, overlap=rng.random() < 0.5)
    head = extract(model, to=[*cut, *[name for name in tail.inputs if name not in analysis.inputs]])
    compared = 0
    for sizes, values in real_runs(model, points[:8]):
        known = bind_symbols({name: analysis.fact(name) for name in values}, values, sizes)
        if broken([entry.condition for entry in analysis.assumptions], known):
            continue
        fed = {name: values[name] for name in analysis.inputs}
        fed |= run(head.model, fed)
        for name, result in run(tail.model, fed).items():
            assert_same(result, values[name])
        claims = false_claims(head, values) + false_claims(tail, values)
        assert not claims, (sizes, claims)
        compared += 1
    return compared
