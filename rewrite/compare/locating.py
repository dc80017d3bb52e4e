"""Where along the graph the error arises."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .pairing import TensorPairing, distance
from .precision import is_quantization
from .results import Onset, TensorError
from .tracing import GraphTrace, TensorSample

_FLOAT16_MAX = float(np.finfo(np.float16).max)
_BLIND_TO_VALUES = frozenset({"Shape", "Size"})


def tensor_errors(first: GraphTrace, second: GraphTrace, pairing: TensorPairing) -> Iterator[TensorError]:
    """Of the paired floats, and of other paired tensors that differ. One without a partner passes on what it gets."""
    carried: dict[str, float] = {}
    quantized = {name for name, op_type in second.operators.items() if is_quantization(op_type)}
    quantized -= {name for name, op_type in first.operators.items() if is_quantization(op_type)}
    inputs = [name for name in second.samples if name not in second.makers]
    for name in (*inputs, *second.makers):
        node = second.makers.get(name)
        read = (*node.inputs, *node.captures) if node and node.op_type not in _BLIND_TO_VALUES else ()
        carried[name] = incoming = max((carried.get(operand, 0.0) for operand in read), default=0.0)
        is_quantized = name in quantized or not quantized.isdisjoint(read)
        partner = pairing.partners.get(name)
        error = distance(first.samples[partner.name], pairing.samples[name]) if partner else None
        if partner is None or error is None:
            if is_quantized:
                quantized.add(name)
            continue
        carried[name] = error
        quantized.discard(name)
        ours, theirs = first.samples[partner.name].values.dtype, second.samples[name].values.dtype
        if error or ours.kind == "f":
            places = first.place(partner.name), second.place(name)
            yield TensorError(*places, partner.how, error, incoming, converted=is_quantized or ours != theirs)


def onsets(first: GraphTrace, second: GraphTrace, pairing: TensorPairing) -> list[Onset]:
    """The earliest of each kind in each model."""
    earliest: dict[tuple[str, str], Onset] = {}
    for onset in (*_in_second(first, second, pairing), *_in_first(first)):
        earliest.setdefault((onset.kind, onset.model), onset)
    return list(earliest.values())


def _in_first(first: GraphTrace) -> Iterator[Onset]:
    for name, sample in first.samples.items():
        if sample.has_nan:
            yield Onset("nan", "first", first.place(name))
        if sample.has_infinity:
            yield Onset("infinity", "first", first.place(name))
        if sample.peak > _FLOAT16_MAX:
            yield Onset("float16_range", "first", first.place(name), f"it reaches {sample.peak:.3g}")


def _in_second(first: GraphTrace, second: GraphTrace, pairing: TensorPairing) -> Iterator[Onset]:
    """What the first model has in the same place, such as a mask, would only hide what is new."""
    for name, sample in second.samples.items():
        partner = pairing.partners.get(name)
        ours: TensorSample | None = first.samples[partner.name] if partner else None
        if sample.has_nan and not (ours and ours.has_nan):
            yield Onset("nan", "second", second.place(name))
        if sample.has_infinity and not (ours and (ours.has_infinity or ours.has_mask) and ours.peak <= _FLOAT16_MAX):
            yield Onset("infinity", "second", second.place(name))
        if ours and ours.shape != sample.shape:
            yield Onset("shape", "second", second.place(name), f"it is {list(sample.shape)}, not {list(ours.shape)}")
