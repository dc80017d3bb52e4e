"""Attention and RotaryEmbedding, as the operators that they stand for.

The schemas' bodies compute every size and every case when the model runs. These leave out what the facts settle.
"""

from __future__ import annotations

from math import inf

import numpy as np

from infer.dims import eq
from infer.graph import BOOL, numpy_type

from ...errors import Skipped
from ...ir.graph import Value
from ..builder import ConvertingBuilder
from ..forms import NodeForm, dims_of, dtype_of
from ..history import downward, upward

_SWAP_HEADS = [0, 2, 1, 3]


def _fixed(x: Value, axis: int, what: str) -> int:
    dim = dims_of(x)[axis]
    if not isinstance(dim, int):
        raise Skipped(f"its definition needs the {what} of '{x.name}', which is not fixed")
    return dim


def _split_heads(new: ConvertingBuilder, x: Value, heads: int) -> Value:
    """[batch, heads, length, size], which an operand of rank 4 is already."""
    dims = dims_of(x)
    if len(dims) == 4:
        return x
    size = dims[2] // heads if isinstance(dims[2], int) else -1
    return new.Transpose(new.Reshape(x, [0, 0, heads, size]), perm=_SWAP_HEADS)


def _merged_axes(new: ConvertingBuilder, x: Value, first: int) -> Value:
    """With this axis and the next as one. They are the last two, or the rest is not empty."""
    dims = dims_of(x)
    merged = dims[first] * dims[first + 1]
    return new.Reshape(x, [*[0] * first, merged if isinstance(merged, int) else -1])


def _like_input(form: NodeForm, new: ConvertingBuilder, y: Value) -> Value:
    return y if len(form.dims) == 4 else _merged_axes(new, new.Transpose(y, perm=_SWAP_HEADS), 2)


@downward(23, "RotaryEmbedding")
def rotate_pairs(form: NodeForm, new: ConvertingBuilder) -> Value:
    new.rounds = True
    x, places = _split_heads(new, form.x, form.attr("num_heads")), form.input(3)
    size = _fixed(x, 3, "head size")
    width = form.attr("rotary_embedding_dim") or size
    tables = [form.operand(at) if places is None else new.Gather(form.operand(at), places) for at in (1, 2)]
    cos, sin = (new.Unsqueeze(table, axes=[1]) for table in tables)
    if form.attr("interleaved"):
        real, imaginary = (new.part(x, 3, start, width, 2) for start in (0, 1))
    else:
        real, imaginary = new.part(x, 3, 0, width // 2), new.part(x, 3, width // 2, width)
    parts = [new.Sub(new.Mul(real, cos), new.Mul(imaginary, sin)), new.Add(new.Mul(real, sin), new.Mul(imaginary, cos))]
    if form.attr("interleaved"):
        parts = [_merged_axes(new, new.Concat(*[new.Unsqueeze(part, axes=[4]) for part in parts], axis=4), 3)]
    if width < size:
        parts.append(new.part(x, 3, width))
    return _like_input(form, new, new.Concat(*parts, axis=3))


@upward(25, "Attention")
def check_returned_scores(form: NodeForm, new: ConvertingBuilder) -> None:
    if any(form.outputs[3:]) and form.attr("qk_matmul_output_mode") in (1, 2):
        raise Skipped("it returns masked scores, which ONNX Runtime computes otherwise from opset 25 on")


@downward(24, "Attention")
def check_mask_length(form: NodeForm, new: ConvertingBuilder) -> None:
    if (mask := form.input(3)) is not None:
        past = form.input(4)
        total = dims_of(form.operand(1))[-2] + (dims_of(past)[2] if past else 0)
        if not new.knows(eq(dims_of(mask)[-1], total)):
            raise Skipped("its mask may be shorter than its keys, which it cannot be before opset 24")


@downward(23, "Attention")
def attend_by_products(form: NodeForm, new: ConvertingBuilder) -> list[Value | None]:
    new.rounds = True
    queries = _split_heads(new, form.x, form.attr("q_num_heads"))
    keys, values = (_with_past(form, new, at) for at in (1, 2))
    columns = new.Transpose(_for_each_query_head(new, keys, queries), perm=[0, 1, 3, 2])
    stages = [_scaled(form, new, new.MatMul(queries, columns), queries)]
    cap = form.attr("softcap")
    stages.append(new.Mul(new.Tanh(new.Div(stages[-1], cap)), cap) if cap > 0 else stages[-1])
    bias = _bias(form, new, queries, keys)
    stages.append(stages[-1] if bias is None else new.Add(stages[-1], bias))
    precise = new.cast(stages[-1], form.attr("softmax_precision", dtype_of(queries)))
    weights = new.cast(new.Softmax(precise, axis=-1), queries.dtype)
    if bias is not None and form.input(3) is not None:
        weights = _zero_without_keys(new, weights, bias)
    y = new.MatMul(weights, _for_each_query_head(new, values, queries))
    mode = form.attr("qk_matmul_output_mode")
    if any(form.outputs[3:]) and mode in (1, 2) and (cap > 0 or bias is not None):
        raise Skipped("it returns scores between the cap and the mask, on which releases of the runtime disagree")
    return [_like_input(form, new, y), keys, values, [*stages, weights][mode]]


def _with_past(form: NodeForm, new: ConvertingBuilder, position: int) -> Value:
    """The keys or the values."""
    fresh, past = _split_heads(new, form.operand(position), form.attr("kv_num_heads")), form.input(position + 3)
    return fresh if past is None else new.Concat(past, fresh, axis=2)


def _for_each_query_head(new: ConvertingBuilder, x: Value, queries: Value) -> Value:
    """Neighbouring heads of the queries share one of the keys and the values."""
    if new.knows(eq(dims_of(x)[1], dims_of(queries)[1])):
        return x
    own, heads = _fixed(x, 1, "number of heads"), _fixed(queries, 1, "number of heads")
    return new.Gather(x, [head // (heads // own) for head in range(heads)], axis=1)


def _scaled(form: NodeForm, new: ConvertingBuilder, products: Value, queries: Value) -> Value:
    if scale := form.attr("scale"):
        return new.Mul(products, scale)
    return new.Div(products, new.Sqrt(new.cast(new.size(queries, 3), dtype_of(queries))))


def _lowest(new: ConvertingBuilder, like: Value) -> Value:
    return new.scalar(float(np.finfo(numpy_type(dtype_of(like))).min), like)


def _bias(form: NodeForm, new: ConvertingBuilder, queries: Value, keys: Value) -> Value | None:
    """What is added to the scores. The first query stands right behind the past."""
    bias, past, zero = form.input(3), form.input(4), new.scalar(0, queries)
    if bias is not None:
        is_truth = dtype_of(bias) == BOOL
        bias = new.Where(bias, zero, _lowest(new, queries)) if is_truth else new.cast(bias, queries.dtype)
    if not form.attr("is_causal"):
        return bias
    own = new.Range(0, new.size(queries, 2), 1)
    own = new.Unsqueeze(own if past is None else new.Add(own, new.size(past, 2)), axes=[1])
    return new.Where(new.Greater(new.Range(0, new.size(keys, 2), 1), own), _lowest(new, queries), bias or zero)


def _zero_without_keys(new: ConvertingBuilder, weights: Value, bias: Value) -> Value:
    """A query that may see no key gives zeros. This is the guard as exporters write it."""
    zero = new.scalar(0, weights)
    infinite = new.Where(new.Greater(bias, _lowest(new, bias)), zero, new.scalar(-inf, bias))
    return new.Where(new.IsNaN(new.Softmax(infinite, axis=-1)), zero, weights)
