"""Weights that a model stores twice."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod

import numpy as np

from rewrite import Builder, Node, Session, Value, model_pass
from rewrite.kit import constant_bytes, fixed_shape, is_output

_LEAST_TABLE, _LARGEST_TABLE = 1 << 12, 1 << 27
"""In elements. A smaller table is not worth a node, and a runtime may not fold a larger one when it loads the model."""

_SAMPLED_ROWS = 8


def _weights(session: Session) -> dict[object, list[Value]]:
    """By type and dims."""
    alike: dict[object, dict[Value, None]] = {}
    for node in session.graph.find():
        for value in node.operands:
            if value.is_constant and not is_output(value):
                alike.setdefault((value.dtype, value.dims), {})[value] = None
    return {key: list(values) for key, values in alike.items()}


@model_pass
def share_weights(session: Session) -> None:
    """Stores equal weights once. Those in external files are not read for this."""
    for values in _weights(session).values():
        if len(values) > 1:
            _share(session, values)


def _share(session: Session, weights: Iterable[Value]) -> None:
    """Only hashes are kept, as the contents of all weights together may not fit in memory twice."""
    by_hash: dict[int, Value] = {}
    for weight in weights:
        if content := constant_bytes(weight):
            first = by_hash.setdefault(hash(content), weight)
            if first is not weight and constant_bytes(first) == content:
                session.replace(weight, first)


@model_pass
def share_tables(session: Session) -> None:
    """Stores a table once if Gather reads it and MatMul its transpose. Runtimes transpose it as they load the model."""
    weights = _weights(session)
    for table in {node.operands[0]: None for node in session.graph.find("Gather")}:
        shape, lookups = fixed_shape(table) or (), list(table.users)
        if not table.is_constant or len(shape) != 2 or not _LEAST_TABLE <= prod(shape) <= _LARGEST_TABLE:
            continue
        if is_output(table) or not all(map(_is_lookup, lookups)):
            continue
        # The product's matrix is the one to keep: quantizers pass over a product whose weights are computed.
        for matrix in weights.get((table.dtype, shape[::-1]), ()):
            if any(map(_is_projection, matrix.users)) and _is_transpose(matrix, table):
                for node in lookups:
                    _read_transposed(session, node, matrix)
                break


def _is_lookup(node: Node) -> bool:
    return node.operator == "Gather" and not node.operands[1].is_constant and node.output.dims is not None


def _is_projection(node: Node) -> bool:
    return node.operator == "MatMul" and not node.operands[0].is_constant


def _is_transpose(a: Value, b: Value) -> bool:
    first, second = a.array, b.array
    if first is None or second is None or first.dtype.kind not in "fiu":
        return False
    first, second = (array.view(f"u{array.itemsize}") for array in (first, second.T))
    return np.array_equal(first[:_SAMPLED_ROWS], second[:_SAMPLED_ROWS]) and np.array_equal(first, second)


def _read_transposed(session: Session, lookup: Node, matrix: Value) -> None:
    def build(new: Builder) -> Value:
        return new.like(lookup, new.Transpose(matrix), lookup.input(1))

    session.replace(lookup, build)
