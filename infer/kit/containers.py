"""Whole facts, for the rules of sequences and optionals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, cast

from onnx import TypeProto

from ..constraints.symbols import Role
from ..dims import Dim
from ..facts import Fact, InferenceFact, SequenceFact
from ..facts.containers import element_type, join, kind_of
from ..facts.lattice import equality
from ..graph.declarations import read_type
from ..solver import Site, Tensor


def computed_fact(node: Site, output: Tensor, fact: Fact) -> None:
    """As `has_fact`, where each dim that the fact leaves open is a size that depends on data."""
    output.has_fact(fact)
    if isinstance(fact, InferenceFact) and fact.dims is not None:
        node.computed_shape(output, fact.dims)


def common_fact(node: Site, items: Sequence[Fact]) -> Fact:
    """What holds of each of one or more items of a sequence, which must have one element type."""
    if len({element_type(item) for item in items} - {None}) > 1:
        node.fail("the items of a sequence must have one element type")

    def if_equal(a: Any, b: Any) -> Any:
        return a if node.decide(equality(a, b)) else None

    return reduce(lambda left, right: join(left, right, if_equal), items)


def declared_kind(declared: TypeProto) -> Fact:
    """The container and the element type that an ONNX type names, without its shape."""
    return kind_of(read_type(declared, lambda name: None))


def as_sequence(node: Site, tensor: Tensor) -> tuple[SequenceFact, Dim]:
    """States that a value is a sequence, and returns its fact and its length.

    A length that is not known gets a symbol here, for all readers of the sequence to share.
    """
    tensor.has_fact(SequenceFact())
    fact = cast("SequenceFact", tensor.container)
    if fact.length is not None:
        return fact, fact.length
    length = node.scope.engine.fresh(Role.DATA, tensor)
    tensor.has_fact(SequenceFact(length=length))
    return replace(fact, length=length), length
