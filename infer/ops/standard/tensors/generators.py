"""Operators that make a tensor from attributes or from sizes."""

from __future__ import annotations

import math
from typing import Any

from infer.dims import Dim, ceildiv, maximum, ne, product
from infer.kit import (
    FLOAT,
    INT64,
    INTEGER_RANGES,
    Site,
    Sketch,
    constant_tensor,
    element_limit,
    filled_with,
    holds_stored,
    only_element,
    op,
    stored_elements,
)
from infer.ops.standard.values import elements, floats
from infer.ops.standard.values.lineage import counted_dims

_VALUE_ATTRIBUTES = frozenset(
    ["value", "sparse_value", "value_int", "value_ints", "value_float", "value_floats", "value_string", "value_strings"]
)


@op("Constant")
def constant(node: Site) -> None:
    """The output is the attribute."""
    given = [attribute for name, attribute in node.attributes.items() if name in _VALUE_ATTRIBUTES]
    stored = None
    if len(given) == 1:
        stored = given[0].sparse_tensor if given[0].HasField("sparse_tensor") else constant_tensor(given[0])
    if stored is None:
        node.malformed("it must have exactly one attribute, its value")
    holds_stored(node.output, stored)


@op("Shape")
def shape(node: Site) -> None:
    """The output lists the input's dims from `start` to `end`."""
    x, output = node.input(0), node.output
    window = slice(node.attr("start", 0), node.attr("end", None))
    if x.known_rank is None:
        (length,) = output.has_rank(1)
        if window == slice(0, None) and node.constant(length) <= 64:
            x.has_rank(node.constant(length))
    dims = x.dims[window]
    output.has_shape([len(dims)])
    output.has_elements(dims)


@op("Size")
def size(node: Site) -> None:
    """The output is the product of the input's dims."""
    node.output.has_rank(0)
    node.output.has_elements([product(counted_dims(node, node.input(0)))])


@op("ConstantOfShape")
def constant_of_shape(node: Site) -> None:
    """The input's elements are the output's dims."""
    sizes, output, value = node.input(0), node.output, node.attr("value", None)
    fill = (0.0,) if value is None else stored_elements(node, value)
    output.has_type(FLOAT if value is None else value.data_type)
    sizes.has_shape([output.known_rank])
    node.computed_shape(output, node.sizes(sizes))
    if fill:
        filled_with(output, fill[0])


@op("Range")
def range_(node: Site) -> None:
    """The length is `max(ceil((limit - start) / delta), 0)`."""
    output = node.output
    start, limit, delta = (only_element(node.input(index)) for index in range(3))
    if delta == 0:
        node.fail("its delta is 0")
    of_integers = output.dtype in INTEGER_RANGES
    if None in (start, limit, delta):
        length = None
    elif of_integers:
        length = _integer_count(node, start, limit, delta)
    else:
        length = _float_count(node, start, limit, delta)
    node.computed_shape(output, [length])
    if of_integers and start is not None and delta is not None:
        _range_elements(node, start, limit, delta)


def _range_elements(node: Site, start: Dim, limit: Dim | None, delta: Dim) -> None:
    output = node.output
    length = output.dim(0)
    count = node.known_constant(length)
    if count is not None and count <= element_limit(output.dtype):
        output.has_elements([elements.fit(node, start + index * delta, INT64) for index in range(count)])
        return
    if limit is not None and node.knows(delta >= 1):
        # A sketch speaks of a range that is not empty, so the length needs no floor at 0.
        length = ceildiv(limit - start, delta)
    output.has_sketch(Sketch(start, elements.fit(node, start + (length - 1) * delta, INT64)))


def _integer_count(node: Site, start: Dim, limit: Dim, delta: Dim) -> Dim | None:
    node.require(ne(delta, 0))
    if not all(elements.stays_within(node, bound, 2**53) for bound in (start, limit)):
        return None  # the runtime counts in double precision
    return maximum(ceildiv(limit - start, delta), 0)


def _float_count(node: Site, start: Any, limit: Any, delta: Any) -> Dim | None:
    if all(isinstance(bound, float) for bound in (start, limit, delta)):
        return _count_in_any_precision(node, limit - start, delta)
    dtype = node.output.dtype
    near = floats.neighbours(floats.divide(node, floats.add(limit, start, -1, dtype), delta, dtype))
    if near is None or near.ceiling is None or not floats.assume_exact(node, near.provided):
        return None
    return maximum(near.ceiling, 0)


def _count_in_any_precision(node: Site, span: float, delta: float) -> int | None:
    """Runtimes differ in the precision they count in, so a count that depends on it is left open."""
    quotients = [span / delta]
    if (narrow_span := elements.fit(node, span, FLOAT)) is not None:
        quotients += [narrow_span / delta, elements.fit(node, narrow_span / delta, FLOAT)]
    counts = {max(math.ceil(value), 0) for value in quotients if value is not None and math.isfinite(value)}
    return counts.pop() if len(counts) == 1 else None


@op("RandomNormal", "RandomUniform")
def random(node: Site) -> None:
    """The attributes give the type and the shape."""
    node.output.has_type(node.attr("dtype", FLOAT))
    node.output.has_shape(node.attr("shape"))


@op("Bernoulli", "EyeLike", "RandomNormalLike", "RandomUniformLike")
def random_like(node: Site) -> None:
    """The output has the input's shape, and its type unless `dtype` names another."""
    x = node.input(0)
    node.output.has_type(node.attr("dtype", x.dtype))
    if node.op_type == "EyeLike":
        x.has_rank(2)
    node.same_shape(x, node.output)
