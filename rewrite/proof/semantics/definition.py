"""Applying an operator's semantics to a node: its output tensors, and what it takes for it to run."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from infer.dims import Cond
from infer.graph import SourceNode

from ..algebra.casts import NUMERIC, PRECISION
from ..algebra.terms import Unsupported
from .application import MAX_LISTED, SEMANTICS, Application, Conditions, Risk, Semantics
from .exact import exact_element
from .formulas import Formulas
from .reader import Element
from .signatures import typing
from .tensors import SymbolicTensor, TensorFacts

COMMUTATIVE = frozenset({"Add", "Mul", "And", "Or", "Xor", "Equal", "BitwiseAnd", "BitwiseOr", "BitwiseXor"})


class Definition(NamedTuple):
    results: list[SymbolicTensor] | None
    """None if the semantics could not state their types and dims."""
    gap: str | None = None
    """Why the elements are not defined, if they are not."""
    needed: Sequence[Cond] = ()
    risks: Sequence[Risk] = ()


def define(
    source: SourceNode,
    opset: int,
    operands: Sequence[SymbolicTensor | None],
    conditions: Conditions,
    operation: Hashable,
) -> Definition:
    """`operation` is equal for pointwise nodes that compute the same function."""
    found = None if source.domain else SEMANTICS.get(source.op_type)
    if found is None or opset < found.since:
        return Definition(None, "the prover has no semantics for it")
    if not all(tensor.is_typed for tensor in operands if tensor):
        return Definition(None, "its shapes are not known")
    node = Application(source, opset, operands, conditions, [TensorFacts()] * len(source.outputs), found.rounds)
    try:
        elements = _elements(node, found)
    except Unsupported as gap:
        return Definition(_opaque_results(node), str(gap))
    if _opaque_results(node) is None:
        return Definition(None, "one of its outputs is not covered")
    results = []
    for name, facts, element in zip(source.outputs, node.results, elements):
        exact = element
        if node.rounds and any(dtype in PRECISION for dtype in node.types):
            exact = exact_element(node, operation) if found.pointwise else None
        tensor = SymbolicTensor(name, facts.simplified(node.space), node.inputs, source.op_type, element, exact)
        results.append(_with_listed_elements(tensor, node))
    return Definition(results, None, node.needed, node.risks)


def _elements(node: Application, found: Semantics) -> list[Element | None]:
    given_types = tuple(tensor.dtype if tensor else 0 for tensor in node.operands)
    types = typing(node.op_type, node.opset, given_types, len(node.results))
    node.results = [TensorFacts(dtype) for dtype in types.outputs]
    node.needs(types.allowed)
    try:
        given = found.define(node)
    except (IndexError, ValueError, TypeError, ZeroDivisionError) as error:
        node.results = [TensorFacts()] * len(node.results)
        raise Unsupported("it is malformed") from error
    node.only_if(not node.has_unknown_sizes, "its shapes depend on data")
    elements: list[Element | None] = [given] if callable(given) else list(given)
    return elements + [None] * (len(node.results) - len(elements))


def _opaque_results(node: Application) -> list[SymbolicTensor] | None:
    results = [
        SymbolicTensor(name, facts.simplified(node.space), node.inputs, node.op_type)
        for name, facts in zip(node.source.outputs, node.results)
    ]
    return results if all(tensor.is_typed for tensor in results if tensor.name) else None


def _with_listed_elements(tensor: SymbolicTensor, node: Application) -> SymbolicTensor:
    """A small integer or bool tensor gets a formula for each element that depends on sizes alone."""
    if tensor.element is None or tensor.dtype in PRECISION or tensor.dtype not in NUMERIC:
        return tensor
    shape = [dim for dim in tensor.dims if isinstance(dim, int)]
    if len(shape) < tensor.rank or prod(shape) > MAX_LISTED:
        return tensor
    if not any(source.of_sizes or source.facts.elements for source in tensor.inputs):
        return tensor
    formulas = Formulas(tensor, node.space, node.holds)
    find = formulas.truth if tensor.is_bool else formulas.integer
    elements = tuple(map(find, np.ndindex(*shape)))
    if elements and all(item is None for item in elements):
        return tensor
    return replace(tensor, facts=tensor.facts._replace(elements=elements).simplified(node.space))
