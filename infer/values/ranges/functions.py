"""The transfer functions of the operators that take one float to another, of which most kernels are approximations."""

from __future__ import annotations

from dataclasses import replace
from math import inf, sqrt

import numpy as np

from .lattice import FLOATS, ValueRange
from .transfer import RangeSite, bounds

_SLACK = 2.0**-20
"""ONNX Runtime's Sigmoid reaches 1.0000001, and its Tanh 1.0000002."""

_IMAGES = {
    "Cos": (-1 - _SLACK, 1 + _SLACK),
    "Erf": (-1 - _SLACK, 1 + _SLACK),
    "Exp": (0.0, inf),
    "HardSigmoid": (0.0, 1.0),
    "Sigmoid": (-_SLACK, 1 + _SLACK),
    "Sin": (-1 - _SLACK, 1 + _SLACK),
    "Softplus": (0.0, inf),
    "Softsign": (-1 - _SLACK, 1 + _SLACK),
    "Tanh": (-1 - _SLACK, 1 + _SLACK),
}

_ROUNDINGS = {"Ceil": np.ceil, "Floor": np.floor, "Round": np.rint}


@bounds(" ".join(_IMAGES))
def bounded(site: RangeSite) -> ValueRange:
    return ValueRange(*_IMAGES[site.node.op_type], nan=not site.operand(0).is_finite)


@bounds("Softmax")
def softmax(site: RangeSite) -> ValueRange:
    """Finite scores too may give NaN, if they are farther apart than the type can hold."""
    return ValueRange(0.0, 1 + _SLACK, nan=True)


@bounds("Sqrt")
def root(site: RangeSite) -> ValueRange:
    x = site.operand(0)
    # The smallest numbers may count as 0.
    low = sqrt(x.low) * (1 - _SLACK) if x.low > 2.0**-126 else 0.0
    return ValueRange(low, sqrt(max(x.high, 0.0)) * (1 + _SLACK), nan=not x.is_finite or x.low < 0)


@bounds(" ".join(_ROUNDINGS))
def rounded(site: RangeSite) -> ValueRange | None:
    x, function = site.operand(0), _ROUNDINGS[site.node.op_type]
    if site.node.output.dtype not in FLOATS:
        return None
    return replace(x, low=float(function(x.low)), high=float(function(x.high)))


@bounds("Sign")
def sign(site: RangeSite) -> ValueRange:
    x = site.operand(0)
    if x.nan:
        return ValueRange(-1, 1, nan=True)
    return ValueRange(0 if site.at_most(0, x.low) else -1, 0 if site.at_most(x.high, 0) else 1)
