"""Short ways to ask what an analysis claims. Whether a claim is true is for the oracle to say."""

import infer
from infer.dims import evaluate, holds
from infer.facts import InferenceFact
from tests.oracle import parse


def has_value(analysis, name):
    value = analysis.fact(name).value
    return value.fill is not None or (value.elements is not None and None not in value.elements)


def shape_at(analysis, name, **sizes):
    return [evaluate(dim, sizes) for dim in analysis.fact(name).dims]


def accepts(analysis, **sizes):
    return all(holds(requirement.condition, sizes) for requirement in analysis.requirements)


def analyzed(text, opset=21, **facts):
    """With facts on tensors, given by their names."""
    analysis = infer.analyze(parse(text, opset), facts=facts)
    assert not analysis.warnings
    return analysis


def inferred_back(text, opset=21, **facts):
    """The dims of input `x`, with None for each that is not a number."""
    fact = analyzed(text, opset, **facts).fact("x")
    assert isinstance(fact, InferenceFact)
    return None if fact.dims is None else [dim if isinstance(dim, int) else None for dim in fact.dims]
