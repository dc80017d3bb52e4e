"""Earlier versions of operators that have no semantics, as their later ones. Both are then one unknown function."""

from __future__ import annotations

from typing import Any

from infer.graph import FLOAT, INT64

from ..application import Application
from .body import Composition, common_type, composite


def _stated(node: Application, *names: str) -> dict[str, Any]:
    return {name: node.attr(name) for name in names}


@composite("", "TopK", rounds=False, before=11)
def top_k(node: Application, body: Composition) -> list[str]:
    common_type(node, [FLOAT], [0])
    if node.opset < 10:
        node.only_if(node.attr("k", 0) >= 1, "it is malformed")
    k = body.input(1) or body.sizes(node.attr("k"))
    return body.add_with_outputs(2, "TopK", body.input(0), k, **_stated(node, "axis"))


@composite("", "Scatter", rounds=False, since=9, before=11)
def scatter(node: Application, body: Composition) -> str:
    return body.add("ScatterElements", *map(body.input, range(3)), **_stated(node, "axis"))


@composite("", "RoiAlign", rounds=False, since=10, before=16)
def roi_align(node: Application, body: Composition) -> str:
    common_type(node, [FLOAT], (0, 1))
    stated = _stated(node, "mode", "output_height", "output_width", "sampling_ratio", "spatial_scale")
    corners = {"coordinate_transformation_mode": "output_half_pixel"}
    return body.add("RoiAlign", *map(body.input, range(3)), **stated, **corners)


@composite("", "GridSample", rounds=False, since=16, before=20)
def grid_sample(node: Application, body: Composition) -> str:
    common_type(node, [FLOAT])
    mode = node.attr("mode", "bilinear")
    node.only_if(node.input(0).rank == 4 and mode in ("bilinear", "bicubic", "nearest"), "it is malformed")
    stated = _stated(node, "align_corners", "padding_mode")
    return body.add("GridSample", body.input(0), body.input(1), mode=mode.removeprefix("bi"), **stated)


@composite("", "DFT", rounds=False, since=17, before=20)
def dft(node: Application, body: Composition) -> str:
    """The later operator takes the last axis but one if it is given none."""
    common_type(node, [FLOAT], [0])
    axis = node.attr("axis", 1)
    given = "" if axis == -2 else body.constant(axis, INT64)
    return body.add("DFT", body.input(0), body.input(1), given, **_stated(node, "inverse", "onesided"))


@composite("", "Upsample", rounds=False, since=9, before=10)
def upsample(node: Application, body: Composition) -> str:
    """For scales that are computed. It refuses one below 1, so it is never sure to run."""
    node.needs(False)
    mode = node.attr("mode", "nearest")
    method = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor" if mode == "nearest" else None}
    return body.add("Resize", body.input(0), "", body.input(1), mode=mode, **method)
