"""Resize and Upsample.

Along each axis an output element is a weighted sum of the inputs. The weights stay an unknown function of the two
positions and of all that decides them, so two nodes are equal if they interpolate alike, however that is written.
"""

from __future__ import annotations

from collections.abc import Hashable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from infer.constraints import Assumed
from infer.dims import Dim, eq, implies
from infer.dims.forms import exact_quotient

from ...algebra.space import Index
from ...algebra.terms import Term, Unsupported, atom
from ..application import Application, nonempty, semantics
from ..formulas import Ratio, keeps_neighbours
from ..reader import Element, Reader

_COORDINATES = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
_REPEATING = {
    ("asymmetric", "floor"),
    ("half_pixel", "round_prefer_floor"),
    ("half_pixel", "round_prefer_ceil"),
    ("pytorch_half_pixel", "round_prefer_floor"),
    ("pytorch_half_pixel", "round_prefer_ceil"),
}
"""With these coordinates and this rounding, `nearest` by a whole factor repeats each element."""

_LONGEST_REPEATED, _LARGEST_FACTOR = 2**22, 2**12
"""Beyond these, a position in single precision may fall to the neighbour."""


class _Resized(NamedTuple):
    before: Dim
    after: Dim
    scale: Fraction | None = None
    """None where it is the ratio of the two sizes."""


def _scales(node: Application, position: int) -> list[float] | None:
    """None if there are none. An empty vector stands for an input that is left out."""
    tensor = node.optional(position)
    if tensor is None or tensor.dims == (0,):
        return node.attr("scales")  # type: ignore[no-any-return]
    if tensor.array is None or tensor.magnitude is not None or tensor.rank != 1:
        raise Unsupported("its scales are not stored")
    return [float(scale) for scale in tensor.array]


def _scaled(node: Application, size: Dim, scale: float) -> _Resized:
    """The runtime multiplies in single precision, and rounds down."""
    node.only_if(0 < scale < np.inf, "a scale is not positive")
    ratio = Fraction(scale)
    exact = Ratio(size * ratio.numerator, ratio.denominator)
    if isinstance(size, int):
        after: Dim = int(np.float32(size) * np.float32(scale))
    else:
        node.only_if(node.holds(keeps_neighbours(exact, TensorProto.FLOAT), Assumed.FLOAT), "its sizes are rounded")
        after = exact.numerator // exact.denominator
    return _Resized(size, after, None if node.knows(eq(after * exact.denominator, exact.numerator)) else ratio)


def _resized_axes(node: Application, is_old: bool) -> list[_Resized]:
    dims = node.dims(0)
    axes = node.axes(node.attr("axes") or range(len(dims)), len(dims))
    node.only_if(min(node.attr("axes") or [0]) >= 0, "an axis counts from the end")
    scales, sizes = _scales(node, 1 if is_old else 2), node.formulas(3, "sizes")
    node.only_if(bool(scales) != bool(sizes) and len(scales or sizes or ()) == len(axes), "it is malformed")
    node.only_if(node.attr("keep_aspect_ratio_policy", "stretch") == "stretch", "it keeps the aspect ratio")
    resized = [_Resized(dim, dim) for dim in dims]
    for axis, scale in zip(axes, scales or ()):
        resized[axis] = _scaled(node, dims[axis], scale)
    for axis, size in zip(axes, sizes or ()):
        node.requires(size >= 0, implies(dims[axis] >= 1, size >= 1), implies(size >= 1, dims[axis] >= 1))
        resized[axis] = _Resized(dims[axis], size)
    node.gives([axis.after for axis in resized])
    node.only_if(node.op_type != "Upsample" or min(scales or [1]) >= 1, "it shrinks")
    return resized


def _method(node: Application, is_old: bool) -> tuple[str, str, Hashable]:
    """The mode, the coordinates, and whatever else that mode reads."""
    mode = node.attr("mode", "nearest")
    coordinates = "asymmetric" if is_old else node.attr("coordinate_transformation_mode", "half_pixel")
    node.only_if(coordinates in _COORDINATES, "its coordinates are not covered")
    node.only_if(not node.attr("antialias", 0), "it filters against aliasing")
    node.needs(mode == "cubic" or not node.attr("exclude_outside", 0))
    if mode == "cubic" and not is_old:
        return mode, coordinates, (node.attr("cubic_coeff_a", -0.75), node.choice("exclude_outside", 0, 1))
    node.only_if(mode in ("nearest", "linear"), "its mode is unknown")
    if mode == "linear" or is_old:
        return mode, coordinates, None
    return mode, coordinates, node.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")


@semantics("Resize", "Upsample", rounds=True, since=7)
def resize(node: Application) -> Element:
    x, is_old = node.input(0), node.op_type == "Upsample" or node.opset < 11
    axes = _resized_axes(node, is_old)
    mode, coordinates, detail = _method(node, is_old)
    node.only_if(mode == "nearest" or node.dtype == TensorProto.FLOAT, "its type is not covered")
    node.only_numbers()
    moved = [at for at, axis in enumerate(axes) if axis.scale or not node.knows(eq(axis.before, axis.after))]
    # ONNX Runtime interpolates only the last two axes of an image, or the last three of a volume.
    spatial = {"nearest": x.rank, "linear": {2: 2, 3: 3, 4: 2, 5: 3}.get(x.rank), "cubic": {2: 2, 4: 2}.get(x.rank)}
    node.only_if(min(moved, default=x.rank) >= x.rank - (spatial[mode] or 0), "its axes are not covered")
    node.needs(bool(spatial[mode]), nonempty(x.dims[1:]))
    if not moved:
        return lambda at, point: at.read(x, point)
    # Where no size changes ONNX Runtime copies the input, whatever the scales are.
    changes = any(node.knows(axes[at].before < axes[at].after) or not axes[at].scale for at in moved)
    node.only_if(changes or all(node.knows(axes[at].after < axes[at].before) for at in moved), "it may only copy")
    factors = {at: _whole_factor(node, axes[at]) for at in moved}
    if mode == "nearest" and all(factors.values()) and (is_old or (coordinates, detail) in _REPEATING):
        node.rounds = False
        return lambda at, point: at.read(x, [at.space.divide(i, factors.get(axis, 1)) for axis, i in enumerate(point)])
    if mode == "nearest" and is_old:
        detail = _old_rounding(node, [axes[at] for at in moved])
    method = mode, coordinates, detail, tuple(moved), tuple(axes[at].scale for at in moved)
    sizes = [size for at in moved for size in axes[at][:2]]

    def element(at: Reader, point: Index) -> Term:
        def weighted(at: Reader, sources: Index) -> Term:
            places = dict(zip(moved, sources))
            arguments = (*sizes, *[point[axis] for axis in moved], *sources)
            weight = atom("interpolation", method, args=map(at.index, arguments))
            return weight * at.read(x, [places.get(axis, place) for axis, place in enumerate(point)])

        return at.sum([axes[axis].before for axis in moved], weighted)

    return element


def _old_rounding(node: Application, axes: list[_Resized]) -> str | None:
    """Before opset 11, positions are rounded down on an axis that grows, and up on one that shrinks."""
    if all(axis.scale > 1 if axis.scale else node.knows(axis.after >= axis.before) for axis in axes):
        return "floor"
    if all(axis.scale < 1 if axis.scale else node.knows(axis.after <= axis.before) for axis in axes):
        return "ceil"
    return None


def _whole_factor(node: Application, axis: _Resized) -> int:
    """0 unless the axis is known to grow by one."""
    factor = node.space.dim(exact_quotient(axis.after, axis.before) or 0) if axis.before != 0 else 0
    if axis.scale or not isinstance(factor, int) or not node.knows(eq(axis.after, factor * axis.before)):
        return 0
    return factor if factor <= _LARGEST_FACTOR and node.holds(axis.after <= _LONGEST_REPEATED, Assumed.FLOAT) else 0
