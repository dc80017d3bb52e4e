"""Operators that make a tensor from attributes or from sizes."""

from __future__ import annotations

import math
from typing import Any

from onnx import AttributeProto

from infer.dims import Dim, ceildiv, maximum, ne, product
from infer.facts.types import FLOAT, INT64, INTEGER_RANGES, STRING
from infer.graph.constants import comparable, element_limit
from infer.kit.common import filled_with, scalar
from infer.kit.registry import op
from infer.ops.standard.values import elements, floats
from infer.ops.standard.values.lineage import counted_dims
from infer.solver.scope import stored_state
from infer.solver.site import Site
from infer.solver.state import Sketch, State

_LITERALS = {"value_int": INT64, "value_float": FLOAT, "value_string": STRING}


@op("Constant")
def constant(node: Site) -> None:
    """The output is the attribute."""
    if len(node.node.attributes) != 1:
        node.malformed("it must have exactly one attribute, its value")
    attribute, folder = node.node.attributes[0], node.scope.engine.context.folder
    if attribute.type in (AttributeProto.TENSOR, AttributeProto.SPARSE_TENSOR):
        state = stored_state(
            attribute.t if attribute.type == AttributeProto.TENSOR else attribute.sparse_tensor, folder
        )
    else:
        value, dtype = node.attr(attribute.name), _LITERALS[attribute.name.removesuffix("s")]
        items = value if isinstance(value, list) else [value]
        known = None if len(items) > element_limit(dtype) else comparable(items) if dtype == FLOAT else tuple(items)
        state = State(dtype, (len(items),) if isinstance(value, list) else (), known)
    node.output.has_state(state)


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
    node.output.has_elements([product(counted_dims(node.input(0)))])


@op("ConstantOfShape")
def constant_of_shape(node: Site) -> None:
    """The input's elements are the output's dims."""
    sizes, output, value = node.input(0), node.output, node.attr("value", None)
    fill = State(FLOAT, (1,), (0.0,)) if value is None else stored_state(value, node.scope.engine.context.folder)
    output.has_type(fill.dtype)
    sizes.has_shape([output.known_rank])
    node.computed_shape(output, node.sizes(sizes))
    if fill.elements:
        filled_with(output, fill.elements[0])


@op("Range")
def range_(node: Site) -> None:
    """The length is `max(ceil((limit - start) / delta), 0)`."""
    output = node.output
    start, limit, delta = (scalar(node.input(index)) for index in range(3))
    if delta == 0:
        node.fail("its delta is 0")
    integers = output.dtype in INTEGER_RANGES
    length = (
        None if None in (start, limit, delta) else (_count if integers else _float_count)(node, start, limit, delta)
    )
    (length,) = node.computed_shape(output, [length])
    if integers and start is not None and delta is not None:
        count = node.known_constant(length)
        if count is not None and count <= element_limit(output.dtype):
            output.has_elements([elements.fit(node, start + index * delta, INT64) for index in range(count)])
        else:
            # Of a range that is not empty, so the length needs no floor at 0.
            steps = length if limit is None or not node.knows(delta >= 1) else ceildiv(limit - start, delta)
            output.has_sketch(Sketch(start, elements.fit(node, start + (steps - 1) * delta, INT64)))


def _count(node: Site, start: Dim, limit: Dim, delta: Dim) -> Dim | None:
    node.require(ne(delta, 0))
    if any(elements.largest_constant(bound) > 2**53 for bound in (start, limit)):
        return None  # the runtime counts in double precision
    return maximum(ceildiv(limit - start, delta), 0)


def _float_count(node: Site, *bounds: Any) -> Dim | None:
    if all(isinstance(bound, float) for bound in bounds):
        start, limit, delta = bounds
        # Runtimes differ in the precision they count in, so a count that depends on it is left open.
        exact = (limit - start) / delta
        difference = elements.fit(node, limit - start, FLOAT)
        narrow = [difference / delta, elements.fit(node, difference / delta, FLOAT)] if difference is not None else []
        counts = {max(math.ceil(count), 0) for count in (exact, *narrow) if count is not None and math.isfinite(count)}
        return counts.pop() if len(counts) == 1 else None
    dtype = node.output.dtype
    near = floats.neighbours(floats.divide(node, floats.add(bounds[1], bounds[0], -1, dtype), bounds[2], dtype))
    if near is None or near.ceiling is None or not floats.assume_exact(node, near.provided):
        return None
    return maximum(near.ceiling, 0)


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
