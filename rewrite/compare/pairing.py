"""Finding for the tensors of the second model those of the first that they stand for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from ..ir.constants import Array
from .outputs import Norms
from .tracing import GraphTrace, TensorSample

_CONVERSIONS = frozenset({"Cast", "CastLike", "DequantizeLinear", "Identity", "QuantizeLinear"})
_CLAMPS = frozenset({"Clip", "Relu"})
"""A quantizer drops these where the range of the integers does their work."""
_QUANTIZED_SUFFIX = "_quantized"
_MASK = -9000
"""Exporters and converters write an additive mask as anything from -10,000 down."""

_LEAST_TO_RECOGNISE = 8
_MOST_TO_RECOGNISE = 2**10
_FURTHEST_ALIKE = 0.3


class Partner(NamedTuple):
    name: str
    how: Literal["name", "conversion", "values"]


def distance(first: TensorSample, second: TensorSample) -> float | None:
    """The norm of the difference over the larger norm, without masks and what is not finite. None if that is all."""
    if first.shape != second.shape:
        return None
    a, b = first.values.astype(np.float64), second.values.astype(np.float64)
    counts = np.isfinite(a) & np.isfinite(b) & (np.maximum(a, b) > _MASK)
    norms = Norms()
    norms.add(a[counts], b[counts])
    if not counts.any():
        return None
    return norms.difference and norms.difference / max(norms.first, norms.second)


class TensorPairing:
    """`partners` has, by the name of a tensor of the second model, the tensor of the first."""

    def __init__(
        self, first: GraphTrace, second: GraphTrace, dequantized: Mapping[str, TensorSample], ends: Mapping[str, str]
    ) -> None:
        """`ends` has the first model's names for the inputs and outputs of the second."""
        self._first, self._second, self._ends, self._dequantized = first, second, ends, dequantized
        self.samples = {**second.samples, **dequantized}
        """Those of the second model, with the quantized ones as real numbers."""
        self.partners = {b: Partner(a, "name") for b, a in ends.items() if a in first.samples and b in self.samples}
        if self._names_are_shared():
            self._pair_by_name()
        self._pair_through_conversions()
        self._pair_by_values()
        self._pair_through_conversions()
        if dequantized:
            self._allow_for_dropped_clamps()

    def _names_are_shared(self) -> bool:
        """Two exporters may both count their tensors up, and a name then says nothing."""
        ours, theirs = self._first.makers, self._second.makers
        shared = [name for name in theirs if name in ours and name not in self._ends]
        # A quantizer keeps a name on the node that scales the integers back.
        differing = [name for name in shared if theirs[name].op_type not in (ours[name].op_type, "Mul", *_CONVERSIONS)]
        return 2 * len(differing) <= len(shared)

    def _pair_by_name(self) -> None:
        for name in self.samples:
            original = name.removesuffix(_QUANTIZED_SUFFIX) if name in self._dequantized else name
            if self._are_of_a_kind(original, name):
                self.partners.setdefault(name, Partner(original, "name"))

    def _are_of_a_kind(self, ours: str, theirs: str) -> bool:
        """Integers whose scale is not known cannot be held against floats."""
        a, b = self._first.samples.get(ours), self.samples.get(theirs)
        return a is not None and b is not None and _is_float(a) == _is_float(b)

    def _pair_through_conversions(self) -> None:
        """Both sides of a conversion stand for one tensor, whatever the converter has called them."""
        steps = [(node.inputs[0], node.outputs[0]) for node in self._second.nodes if node.op_type in _CONVERSIONS]
        found = {name: partner.name for name, partner in self.partners.items()}
        for known, other in [*steps, *[step[::-1] for step in reversed(steps)]]:
            if known in found and other not in found:
                found[other] = found[known]
                if self._are_of_a_kind(found[other], other):
                    self.partners[other] = Partner(found[other], "conversion")

    def _pair_by_values(self) -> None:
        """Two tensors that are left over are paired if they are close, and neither has a closer one."""
        taken = {partner.name for partner in self.partners.values()}
        ours = _by_shape(self._first.samples, taken)
        for shape, theirs in _by_shape(self.samples, self.partners).items():
            if shape not in ours:
                continue
            names = list(ours[shape])
            distances = _distances(np.array(list(theirs.values())), np.array(list(ours[shape].values())))
            nearest = distances.min(axis=0)
            for name, row in zip(theirs, distances):
                at = int(row.argmin())
                if row[at] <= min(nearest[at], _FURTHEST_ALIKE):
                    self.partners[name] = Partner(names[at], "values")

    def _allow_for_dropped_clamps(self) -> None:
        """The name from either side of a dropped clamp may be left on the value from its other side."""
        kept = {node.name for node in self._second.nodes if node.op_type in _CLAMPS}
        across: dict[str, list[str]] = defaultdict(list)
        for node in self._first.nodes:
            if node.op_type in _CLAMPS and node.name not in kept:
                across[node.inputs[0]].append(node.outputs[0])
                across[node.outputs[0]].append(node.inputs[0])
        for name, partner in self.partners.items():
            if partner.name in across and name not in self._ends:
                choices = [other for other in (partner.name, *across[partner.name]) if other in self._first.samples]
                errors = [distance(self._first.samples[other], self.samples[name]) or 0 for other in choices]
                self.partners[name] = partner._replace(name=choices[errors.index(min(errors))])


def _is_float(sample: TensorSample) -> bool:
    return sample.values.dtype.kind == "f"


def _by_shape(samples: Mapping[str, TensorSample], taken: Iterable[str]) -> dict[tuple[int, ...], dict[str, Array]]:
    """A few elements of each tensor that is not taken, and that has enough different ones to be recognised by."""
    groups: dict[tuple[int, ...], dict[str, Array]] = defaultdict(dict)
    taken = set(taken)
    for name, sample in samples.items():
        if name not in taken and _is_float(sample):
            values = sample.values[:: sample.values.size // _MOST_TO_RECOGNISE + 1].astype(np.float64)
            values[~np.isfinite(values) | (values <= _MASK)] = 0
            if np.unique(values).size >= _LEAST_TO_RECOGNISE:
                groups[sample.shape][name] = values
    return groups


def _distances(rows: Array, columns: Array) -> Array:
    """From each vector to each other, over the larger norm. They are rounded, so that equal vectors tie."""
    with np.errstate(all="ignore"):
        a, b = (rows**2).sum(axis=1)[:, None], (columns**2).sum(axis=1)[None, :]
        return np.asarray(np.sqrt(np.abs(a + b - 2 * rows @ columns.T) / np.maximum(a, b)).round(6))
