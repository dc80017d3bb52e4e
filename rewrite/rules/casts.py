"""Chains of Cast."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from infer.graph import INTEGER_RANGES

from ..driver.registry import rule
from ..ir.schemas import NUMPY_TYPES
from ..match.matching import Match
from ..match.patterns import Any, Call, numpy_type
from ..patch.builder import Builder
from ..patch.definition import Replacement


def _holds_all(wide: int, narrow: int) -> bool:
    """Whether every value of one type is a value of the other."""
    a, b = numpy_type(wide), numpy_type(narrow)
    if a.kind == "f" and b.kind in "iu":
        return bool(np.finfo(a).nmant + 1 >= 8 * b.itemsize)
    return bool(np.can_cast(b, a, "safe"))


@rule(
    Call(("Cast", "CastLike"), Any("x"), ...),
    priority=10,
    examples="(float[N] x) => (float[N] y) { c = Cast<to=1>(x) y = Relu(c) }",
)
def remove_cast(m: Match, new: Builder) -> Replacement:
    """A Cast to the type that its input has does nothing."""
    x = m["x"]
    return (
        x
        if x.dtype == m.output.dtype and x.dtype in {*NUMPY_TYPES, TensorProto.BFLOAT16} and x.dims is not None
        else None
    )


@rule(
    Call("Cast", Call("Cast", Any("x"), name="inner")),
    priority=5,
    shared=True,
    examples=[
        "(int32[N] x) => (float[N] y) { w = Cast<to=7>(x) y = Cast<to=1>(w) }",
        "(float[N] x) => (float[N] y) { w = Cast<to=11>(x) c = Cast<to=1>(w) y = Relu(c) }",
    ],
)
def merge_casts(m: Match, new: Builder) -> Replacement:
    """A Cast that loses nothing need not come before another."""
    x, middle, target = m["x"], m["inner"].dtype, m.output.dtype
    if not {x.dtype, middle, target} <= NUMPY_TYPES or not _holds_all(middle, x.dtype) or x.dims is None:
        return None
    # An integer that does not fit wraps around, which a float that does not fit need not do.
    if numpy_type(middle).kind == "f" and x.dtype in INTEGER_RANGES and target in INTEGER_RANGES:
        return x if target == x.dtype else None
    return x if target == x.dtype else new.like(m.root, x)


@rule(
    Call("CastLike", Any("x"), Any("like")),
    examples="(int32[N] x, float[M] z) => (float[N] y) { y = CastLike(x, z) }",
)
def cast_like_to_cast(m: Match, new: Builder) -> Replacement:
    """Where the type is known, CastLike is a Cast, which needs no second input."""
    x, dtype = m["x"], m["like"].dtype
    kept = {attribute.name: attribute for attribute in m.root.attributes}
    return new.Cast(x, to=dtype, **kept) if dtype and x.dims is not None else None
