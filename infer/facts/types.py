"""Element types, named as numpy names them and numbered as ONNX numbers them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from onnx import TensorProto, helper

from ..errors import ConflictError, UsageError
from .display import ShownAsText

DTypeLike: TypeAlias = "int | str | np.dtype[np.generic] | type"

FLOAT, DOUBLE, INT32, INT64 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT32, TensorProto.INT64
BOOL, STRING, UINT8 = TensorProto.BOOL, TensorProto.STRING, TensorProto.UINT8

ONNX_NAMES: dict[int, str] = {number: name.lower() for name, number in TensorProto.DataType.items() if number}
_NAMES = ONNX_NAMES | {FLOAT: "float32", DOUBLE: "float64"}
_NUMBERS = {name: number for names in (ONNX_NAMES, _NAMES) for number, name in names.items()}
_ALIASES = {"half": "float16", "bf16": "bfloat16", "long": "int64", "boolean": "bool", "str": "string"}
_PREFIXES = {"f": "float", "fp": "float", "i": "int", "u": "uint", "ui": "uint", "c": "complex"}

ML_DTYPES: dict[int, str] = {
    TensorProto.BFLOAT16: "bfloat16",
    TensorProto.FLOAT8E4M3FN: "float8_e4m3fn",
    TensorProto.FLOAT8E4M3FNUZ: "float8_e4m3fnuz",
    TensorProto.FLOAT8E5M2: "float8_e5m2",
    TensorProto.FLOAT8E5M2FNUZ: "float8_e5m2fnuz",
    TensorProto.FLOAT4E2M1: "float4_e2m1fn",
    TensorProto.INT4: "int4",
    TensorProto.UINT4: "uint4",
}
"""Their names in the package ml_dtypes. For these types onnx 1.18 gives a wider one of numpy's, such as float32."""

INTEGER_RANGES: dict[int, tuple[int, int]] = {
    _NUMBERS[f"{sign}int{bits}"]: (0, 2**bits - 1) if sign else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    for sign in ("", "u")
    for bits in (2, 4, 8, 16, 32, 64)
    # Older releases of onnx lack the 2-bit types.
    if f"int{bits}" in _NUMBERS
}


def type_name(dtype: int) -> str:
    return _NAMES.get(dtype, f"type{dtype}" if dtype else "?")


def type_bits(dtype: int) -> int | None:
    """The stored width of an element; None for strings and unknown types."""
    name = _NAMES.get(dtype, "").split("e", 1)[0] if "float" in _NAMES.get(dtype, "") else _NAMES.get(dtype, "")
    digits = "".join(filter(str.isdigit, name))
    return 8 if dtype == BOOL else int(digits) if digits else None


def type_number(dtype: DTypeLike) -> int:
    """The ONNX number of a type that is given by number, by numpy dtype or by any usual name."""
    if isinstance(dtype, int | np.integer) and not isinstance(dtype, bool):
        return int(dtype)
    if not isinstance(dtype, str):
        return _of_numpy(dtype)
    name = dtype.strip().lower().removeprefix("tensor(").removesuffix(")").rpartition(".")[2].replace("_", "")
    letters = name.rstrip("0123456789")
    name = _ALIASES.get(name) or (_PREFIXES[letters] + name[len(letters) :] if letters in _PREFIXES else name)
    if name not in _NUMBERS:
        from difflib import get_close_matches

        near = ["int32", "int64"] if name == "int" else get_close_matches(name, _NAMES.values(), 2)
        raise UsageError(f"{dtype!r} is not an element type" + (f"; did you mean {' or '.join(near)}?" if near else ""))
    return _NUMBERS[name]


def numpy_type(dtype: int) -> np.dtype[Any]:
    """The dtype of an array with this element type. Raises KeyError for a number that is no type's."""
    if dtype not in ML_DTYPES:
        return helper.tensor_dtype_to_np_dtype(dtype)
    import ml_dtypes

    found: np.dtype[Any] = np.dtype(getattr(ml_dtypes, ML_DTYPES[dtype]))
    return found


def _of_numpy(dtype: Any) -> int:
    if isinstance(dtype, np.dtype | type):
        given = np.dtype(dtype)
        # numpy takes any class that it does not know for `object`.
        if given.kind in "US" or dtype in (object, np.object_):
            return STRING
        if given.kind != "O":
            with suppress(KeyError, ValueError):
                return helper.np_dtype_to_tensor_dtype(given)
            for number, name in ML_DTYPES.items():
                if name == given.name:
                    return number
    if str(dtype).startswith("torch."):
        return type_number(str(dtype))
    raise UsageError(f"{dtype!r} is not an element type; give a name such as 'int64', a numpy dtype or an ONNX number")


@dataclass(frozen=True, repr=False)
class TypeFactoid(ShownAsText):
    """One element type, or any (0)."""

    dtype: int = 0

    def unify(self, other: TypeFactoid) -> TypeFactoid:
        if self.dtype and other.dtype and self != other:
            raise ConflictError(f"{self} is not {other}")
        return self if self.dtype else other

    def concretize(self) -> int | None:
        return self.dtype or None

    def __str__(self) -> str:
        return type_name(self.dtype)
