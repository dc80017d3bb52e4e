"""When two nodes of different opsets are the same function."""

from __future__ import annotations

from infer.graph import find_schema

_LAST_CHECKED = 28
"""A version after this opset may mean something else."""

_FIRST_CHECKED = 7

_CHANGED_IN = {
    8: "Max Mean Min Sum",
    9: "BatchNormalization Scan Upsample",
    10: "Dropout Slice TopK Upsample",
    11: "Clip Pad Resize Scatter TopK",
    12: "Dropout",
    13: "Hardmax LogSoftmax ReduceSum Softmax Split Squeeze Unsqueeze",
    14: "BatchNormalization",
    16: "RoiAlign",
    18: """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare
        Split""",
    19: "AveragePool",
    20: "DFT GridSample",
    21: "GroupNormalization",
    24: "Attention",
    25: "Attention",
}
"""Every other version only adds types, inputs, and attributes whose default is the earlier behaviour."""

_RECURRENT = {"RNN": (3, 5), "GRU": (3, 5), "LSTM": (3, 5, 6, 7)}


def first_equal_version(domain: str, op_type: str, version: int) -> int:
    if domain or not _FIRST_CHECKED < version <= _LAST_CHECKED:
        return version
    changes = [opset for opset, op_types in _CHANGED_IN.items() if opset <= version and op_type in op_types.split()]
    schemas = (find_schema("", op_type, opset) for opset in range(max(changes, default=_FIRST_CHECKED), version + 1))
    return next((int(schema.since_version) for schema in schemas if schema is not None), version)


def zero_by_default(domain: str, op_type: str) -> tuple[int, ...]:
    """The positions of the inputs for which zeros stand in when they are left out."""
    return () if domain else _RECURRENT.get(op_type, ())


def is_empty_by_default(domain: str, op_type: str, position: int) -> bool:
    """Whether an empty vector stands for leaving an input out, which opset 11 does not allow."""
    return (domain, op_type) == ("", "Resize") and position in (1, 2)


def has_independent_outputs(domain: str, op_type: str) -> bool:
    """Whether each output is the same, whichever others are asked for."""
    return not domain and op_type in _RECURRENT
