"""Einsum, and operators on stacks of matrices."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from infer.dims import Dim
from infer.kit import Site, at_least_rank, op, require_one_element, source_rank

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class Subscripts(NamedTuple):
    """The labels of one operand's axes, before and after an ellipsis."""

    head: str
    ellipsis: bool
    tail: str

    @property
    def labels(self) -> str:
        return self.head + self.tail


def _term(node: Site, text: str) -> Subscripts:
    match = _TERM.fullmatch(text)
    if not match:
        node.malformed(f"'{text}' in its equation is not made of letters and at most one '...'")
    return Subscripts(match[1], bool(match[2]), match[3])


def _terms(node: Site) -> tuple[list[Subscripts], Subscripts]:
    """Those of the inputs, and that of the output, which the equation may leave implicit."""
    left, arrow, right = node.attr("equation").replace(" ", "").partition("->")
    terms = [_term(node, text) for text in left.split(",")]
    if len(terms) != len(node.inputs):
        node.malformed(f"its equation has {len(terms)} terms for {len(node.inputs)} inputs")
    uses = Counter(label for term in terms for label in term.labels)
    once = "".join(sorted(label for label, count in uses.items() if count == 1))
    result = _term(node, right) if arrow else Subscripts("", True, once)
    if len(uses.keys() & set(result.labels)) != len(result.labels):
        node.malformed(f"the labels of '{right}' in its equation must differ, and each must be an input's")
    return terms, result._replace(ellipsis=result.ellipsis and any(term.ellipsis for term in terms))


@op("Einsum", differs="Between two operands, a labelled dim of 1 broadcasts, as those of an ellipsis do.")
def einsum(node: Site) -> None:
    """Dims with one label are equal within an operand and broadcast between operands; the output picks from them."""
    terms, result = _terms(node)
    for tensor, term in zip(node.inputs, terms):
        if not term.ellipsis:
            tensor.has_rank(len(term.labels))
    if not result.ellipsis and any(tensor.known_rank is None for tensor in node.inputs):
        node.output.has_rank(len(result.labels))
    sizes: dict[str, Dim] = {}
    batch: list[Dim] = []
    for tensor, term in zip(node.inputs, terms):
        dims = at_least_rank(node, tensor, len(term.labels))
        start, end = len(term.head), len(dims) - len(term.tail)
        batch = node.broadcast(batch, dims[start:end])
        # A label that one operand repeats takes a diagonal, which does not broadcast.
        own: dict[str, Dim] = {}
        for label, dim in zip(term.labels, dims[:start] + dims[end:]):
            node.equal(own.setdefault(label, dim), dim)
        for label, dim in own.items():
            (sizes[label],) = node.broadcast([sizes.get(label, 1)], [dim])
    head, tail = ([sizes[label] for label in labels] for labels in (result.head, result.tail))
    node.output.has_shape([*head, *(batch if result.ellipsis else ()), *tail])


@op("Det")
def determinant(node: Site) -> None:
    """The last two dims are equal, and go."""
    source_rank(node, node.input(0), node.output, -2)
    *batch, rows, columns = at_least_rank(node, node.input(0), 2)
    node.equal(rows, columns)
    node.output.has_shape(batch)


@op("Trilu")
def triangle(node: Site) -> None:
    """Keeps the shape, of rank 2 or more."""
    require_one_element(node, node.optional(1))
    node.same_shape(node.input(0), node.output)
    at_least_rank(node, node.output, 2)


@op("GroupedMatMul")
def grouped_matmul(node: Site) -> None:
    """`[M, K]` times the `[K, N]` matrices that `[M, S]` indices pick gives `[M, S, N]`."""
    rows, depth = node.input(0).has_rank(2)
    groups, inner, columns = node.input(1).has_rank(3)
    if node.attr("transB", 0):
        inner, columns = columns, inner
    node.equal(depth, inner)
    node.input(2).has_shape([rows, None])
    if bias := node.optional(3):
        bias.has_shape([groups, columns])
    node.output.has_shape([*node.input(2).dims, columns])
