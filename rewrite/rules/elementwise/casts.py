"""Chains of Cast."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from infer.facts import numpy_type
from rewrite import Any, Builder, Call, Match, rule
from rewrite.kit import INTEGER_TYPES, NUMPY_TYPES, Replacement, given_attributes


def _holds_all(wide: int, narrow: int) -> bool:
    """Whether every value of the narrow type is a value of the wide one."""
    wide_type, narrow_type = numpy_type(wide), numpy_type(narrow)
    if wide_type.kind == "f" and narrow_type.kind in "iu":
        # numpy calls int64 to float64 safe, although it rounds.
        return bool(np.finfo(wide_type).nmant + 1 >= 8 * narrow_type.itemsize)
    return bool(np.can_cast(narrow_type, wide_type, "safe"))


@rule(
    Call(("Cast", "CastLike"), Any("x"), ...),
    priority=10,
    exact=True,
    examples="(float[N] x) => (float[N] y) { c = Cast<to=1>(x) y = Relu(c) }",
)
def remove_cast(m: Match, new: Builder) -> Replacement:
    """A Cast to the type that its input has does nothing."""
    x = m["x"]
    is_plain_type = x.dtype in NUMPY_TYPES or x.dtype == TensorProto.BFLOAT16
    return x if is_plain_type and x.dtype == m.output.dtype and x.dims is not None else None


@rule(
    Call("Cast", Call("Cast", Any("x"), name="inner")),
    priority=5,
    shared=True,
    exact=True,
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
    if target == x.dtype:
        return x
    # An integer that does not fit wraps around, which a float that does not fit need not do.
    if numpy_type(middle).kind == "f" and x.dtype in INTEGER_TYPES and target in INTEGER_TYPES:
        return None
    return new.like(m.root, x)


@rule(
    Call("CastLike", Any("x"), Any("like")),
    exact=True,
    examples="(int32[N] x, float[M] z) => (float[N] y) { y = CastLike(x, z) }",
)
def cast_like_to_cast(m: Match, new: Builder) -> Replacement:
    """Where the type is known, CastLike is a Cast, which needs no second input."""
    x, dtype = m["x"], m["like"].dtype
    if not dtype or x.dims is None:
        return None
    return new.Cast(x, to=dtype, **given_attributes(m.root))
