"""The steps that all attention operators share. They are covered in single precision only."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from infer.dims import Dim, any_of, eq
from infer.graph import FLOAT

from ...algebra.terms import Unsupported
from .body import Composition, requires_dims

LOWEST = float(np.finfo(np.float32).min)
"""What the kernels add to the score of a key that lies in the future."""


class HeadTensor(NamedTuple):
    """A tensor of rank 4, and its dims."""

    name: str
    batch: Dim
    heads: Dim
    length: Dim
    size: Dim

    @property
    def dims(self) -> tuple[Dim, ...]:
        return self.batch, self.heads, self.length, self.size


def split_heads(body: Composition, x: str, dims: tuple[Dim, ...], heads: int) -> HeadTensor:
    """In `x` the heads lie side by side along the last of three axes."""
    batch, length, width = dims
    body.node.only_if(heads >= 1, "it has no heads")
    body.node.requires(eq(width % heads, 0))
    size = body.node.space.dim(width // heads)
    apart = body.reshape(x, batch, length, heads, size)
    return HeadTensor(body.add("Transpose", apart, perm=[0, 2, 1, 3]), batch, heads, length, size)


def input_heads(body: Composition, position: int, heads: int) -> HeadTensor:
    """An operand of rank 4 is split already, and `heads` may then be 0."""
    dims = body.node.dims(position)
    if len(dims) != 4:
        return split_heads(body, body.input(position), dims, heads)
    body.node.only_if(heads in (0, dims[1]), "it states another number of heads")
    return HeadTensor(body.input(position), *dims)


def joined_heads(body: Composition, x: HeadTensor) -> str:
    return body.reshape(body.add("Transpose", x.name, perm=[0, 2, 1, 3]), x.batch, x.length, x.heads * x.size)


def appended(body: Composition, past: str, length: Dim, new: HeadTensor) -> HeadTensor:
    return new._replace(name=body.add("Concat", past, new.name, axis=2), length=length + new.length)


def with_caches(
    body: Composition, position: int, keys: HeadTensor, values: HeadTensor
) -> tuple[HeadTensor, HeadTensor]:
    """The past keys are the operand at `position`, and the past values the next. Both may be left out."""
    node = body.node
    if not node.optional(position):
        return keys, values
    past = node.dims(position)[2]
    node.only_if(node.optional(position + 1), "it has past keys without past values")
    for at, new in enumerate((keys, values), position):
        requires_dims(node, at, *new._replace(length=past).dims)
    all_keys = appended(body, body.input(position), past, keys)
    return all_keys, appended(body, body.input(position + 1), past, values)


def requires_matching(body: Composition, queries: HeadTensor, keys: HeadTensor, values: HeadTensor) -> None:
    """The kernels broadcast nothing."""
    body.node.requires(eq(keys.batch, queries.batch), eq(keys.size, queries.size), *map(eq, values.dims[:3], keys.dims))


def is_in_future(body: Composition, queries: HeadTensor, past: Dim, total: Dim) -> str:
    """For each query and key. The first query stands right behind the past."""
    own = body.reshape(body.positions(past, past + queries.length), queries.length, 1)
    return body.add("Greater", body.positions(0, total), own)


def causal(body: Composition, bias: str, queries: HeadTensor, past: Dim, total: Dim) -> str:
    """The bias of a future key is replaced, and not added to."""
    is_plain = body.node.holds(any_of(queries.length >= 2, total - past <= 1))
    body.node.only_if(is_plain, "some kernels let a single query see all new keys")
    is_ahead = is_in_future(body, queries, past, total)
    return body.add("Where", is_ahead, body.constant(LOWEST, FLOAT), bias or body.constant(0, FLOAT))


def _for_each_query_head(body: Composition, x: HeadTensor, queries: HeadTensor) -> str:
    """Neighbouring heads of the queries share one of the keys and the values."""
    if body.node.holds(eq(x.heads, queries.heads)):
        return x.name
    if not isinstance(x.heads, int) or not isinstance(queries.heads, int):
        raise Unsupported("its numbers of heads are not fixed")
    body.node.only_if(queries.heads % x.heads == 0, "its heads do not form groups")
    return body.repeated(x.name, x.dims, 1, queries.heads // x.heads)


def scores(body: Composition, queries: HeadTensor, keys: HeadTensor, softcap: float = 0.0) -> str:
    scale = body.node.attr("scale", 0.0)
    columns = body.add("Transpose", _for_each_query_head(body, keys, queries), perm=[0, 1, 3, 2])
    products = body.add("MatMul", queries.name, columns)
    if scale:
        scaled = body.times(products, scale, FLOAT)
    else:
        scaled = body.add("Div", products, body.add("Sqrt", body.cast(body.sizes(queries.size), FLOAT)))
    body.node.only_if(softcap >= 0, "its softcap is negative")
    if softcap:
        cap = body.constant(softcap, FLOAT)
        scaled = body.add("Mul", body.add("Tanh", body.add("Div", scaled, cap)), cap)
    return scaled


def probabilities(body: Composition, scaled: str, *biases: str) -> str:
    for bias in filter(None, biases):
        scaled = body.add("Add", scaled, bias)
    return body.add("Softmax", scaled, axis=-1)


def context(body: Composition, weights: str, queries: HeadTensor, values: HeadTensor) -> HeadTensor:
    mixed = body.add("MatMul", weights, _for_each_query_head(body, values, queries))
    return queries._replace(name=mixed, size=values.size)
