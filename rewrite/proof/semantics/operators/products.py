"""Matrix products."""

from __future__ import annotations

import operator
from functools import reduce

from infer.dims import Dim, eq

from ...algebra.casts import PRECISION, wrapped
from ...algebra.space import Index
from ...algebra.terms import ZERO, Term
from ..application import Application, semantics
from ..reader import Element, Reader
from .pointwise import only_floats, real_attribute


@semantics("MatMul", rounds=True)
def matmul(node: Application) -> Element:
    """A vector on the left is a row and one on the right a column, and the axis that they gain is dropped again."""
    a, b = node.input(0), node.input(1)
    node.only_if(a.rank and b.rank, "an operand is a scalar")
    node.requires(eq(a.dims[-1], b.dims[-min(b.rank, 2)]))
    leading, columns = node.broadcast(a.dims[:-2], b.dims[:-2]), b.dims[-1:] if b.rank > 1 else ()
    shape, batch = node.gives([*leading, *a.dims[-2:-1], *columns]), len(leading)
    node.only_numbers()

    def element(at: Reader, point: Index) -> Term:
        left, right = (at.before_broadcast(x.dims[:-2], point[:batch], shape[:batch]) for x in (a, b))
        row, column = point[batch : batch + (a.rank > 1)], point[len(point) - (b.rank > 1) :]
        result = at.sum(a.dims[-1:], lambda at, k: at.read(a, (*left, *row, *k)) * at.read(b, (*right, *k, *column)))
        return wrapped(result, node.dtype)

    return element


@semantics("Gemm", rounds=True, since=7)
def gemm(node: Application) -> Element:
    a, b, c = node.input(0), node.input(1), node.optional(2)
    node.only_if(a.rank == b.rank == 2, "an operand is not a matrix")
    left, right = (-1 if node.attr(name, 0) else 1 for name in ("transA", "transB"))
    (rows, depth), (inner, columns) = a.dims[::left], b.dims[::right]
    node.requires(eq(depth, inner), *node.stretching(c.dims if c else (), (rows, columns)))
    shape = node.gives([rows, columns])
    node.only_numbers()
    node.only_if(node.dtype in PRECISION or node.attr("alpha", 1) == node.attr("beta", 1) == 1, "it scales integers")
    alpha, beta = real_attribute(node, "alpha", 1), real_attribute(node, "beta", 1)

    def element(at: Reader, point: Index) -> Term:
        row, column = point
        dot = at.sum([depth], lambda at, k: at.read(a, (row, *k)[::left]) * at.read(b, (*k, column)[::right]))
        return wrapped(alpha * dot + (beta * at.broadcast(c, point, shape) if c else ZERO), node.dtype)

    return element


def _einsum_labels(node: Application) -> tuple[list[str], str]:
    """One label for each axis of each input, and of the output. An ellipsis is given labels of its own."""
    left, arrow, kept = node.attr("equation", "").replace(" ", "").partition("->")
    terms = left.split(",")
    letters = left.replace("...", "").replace(",", "")
    node.only_if(len(terms) == len(node.inputs) and all(map(str.isalpha, letters)), "its equation is malformed")
    if not arrow:
        once = sorted(letter for letter in letters if letters.count(letter) == 1)
        kept = "..." * ("..." in left) + "".join(once)
    spans = [x.rank - len(term) + 3 if "..." in term else 0 for term, x in zip(terms, node.inputs)]
    batch = "".join(chr(0x100 + axis) for axis in range(max(spans)))
    labels = [term.replace("...", batch[len(batch) - span :]) for term, span in zip(terms, spans)]
    kept = kept.replace("...", batch)
    node.only_if([len(term) for term in labels] == [x.rank for x in node.inputs], "its equation is malformed")
    node.only_if(len(set(kept) & set("".join(labels))) == len(kept), "its equation is malformed")
    return labels, kept


@semantics("Einsum", rounds=True)
def einsum(node: Application) -> Element:
    """ONNX Runtime broadcasts a label between two operands, but not within one."""
    inputs, equation, (labels, kept) = node.inputs, node.attr("equation"), _einsum_labels(node)
    sizes: dict[str, Dim] = {}
    for term, x in zip(labels, inputs):
        for label, dim in zip(term, x.dims):
            node.requires(eq(dim, x.dims[term.index(label)]))
            [sizes[label]] = node.broadcast([sizes.get(label, 1)], [dim])
    node.gives([sizes[label] for label in kept])
    only_floats(node)
    contracted = [label for label in sizes if label not in kept]
    written = equation.partition("->")[0].split(",")
    spans = {sum(not label.isascii() for label in term) for term, given in zip(labels, written) if "..." in given}
    node.only_if("->" in equation or equation.islower(), "the order of its letters is implied")
    node.only_if(len(spans) <= 1 and all(map(str.isascii, contracted)), "its ellipses broadcast or are summed")
    same_sizes = [eq(sizes[label], dim) for term, x in zip(labels, inputs) for label, dim in zip(term, x.dims)]
    node.only_if(all(map(node.knows, same_sizes)), "it may broadcast")

    def element(at: Reader, point: Index) -> Term:
        def body(at: Reader, moving: Index) -> Term:
            places = dict(zip([*kept, *contracted], [*point, *moving]))
            factors = [at.read(x, [places[label] for label in term]) for term, x in zip(labels, inputs)]
            return reduce(operator.mul, factors)

        return at.sum([sizes[label] for label in contracted], body)

    return element
