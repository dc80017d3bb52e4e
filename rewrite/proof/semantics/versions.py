"""When two nodes of an operator that has no semantics are still the same function."""

from __future__ import annotations

_LAST_CHECKED = 25
"""A version after this opset may mean something else."""

_UNCHANGED_SINCE = {
    **dict.fromkeys(("LRN", "MaxRoiPool", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"), 1),
    **dict.fromkeys(("GRU", "LSTM", "Multinomial", "RNN"), 7),
    **dict.fromkeys(("EyeLike", "NonZero"), 9),
    **dict.fromkeys(("NonMaxSuppression", "QLinearMatMul"), 10),
    **dict.fromkeys(("Det", "GatherND", "If", "Loop", "LpPool", "MaxUnpool", "Resize", "Scan"), 11),
    **dict.fromkeys(("ScatterElements", "ScatterND", "SplitToSequence", "TopK"), 11),
    "Bernoulli": 15,
    "RoiAlign": 16,
    "DeformConv": 19,
    "GridSample": 20,
}
"""Later versions only add types, and attributes whose default is the earlier behaviour."""

_RECURRENT = {"RNN": (3, 5), "GRU": (3, 5), "LSTM": (3, 5, 6, 7)}


def first_equal_version(domain: str, op_type: str, version: int) -> int:
    since = version if domain or version > _LAST_CHECKED else _UNCHANGED_SINCE.get(op_type, version)
    return min(since, version)


def zero_by_default(domain: str, op_type: str) -> tuple[int, ...]:
    """The positions of the inputs for which zeros stand in when they are left out."""
    return () if domain else _RECURRENT.get(op_type, ())


def has_independent_outputs(domain: str, op_type: str) -> bool:
    """Whether each output is the same, whichever others are asked for."""
    return not domain and op_type in _RECURRENT
