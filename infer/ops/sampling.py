"""Operators that read an image at computed coordinates."""

from __future__ import annotations

from ..dims import implies, product
from ..solver.site import Site
from .common import at_least_rank, nonempty, positive_ints
from .operands import positive_int
from .registry import op
from .windows import convolve


@op("GridSample")
def grid_sample(node: Site) -> None:
    """The output has the input's batch and channels and the grid's spatial dims; a point has a coordinate per axis."""
    x, grid = node.input(0), node.input(1)
    node.rank_of(x, grid, node.output)
    batch, channels, *sizes = at_least_rank(node, x, 3)
    grid.has_shape([batch, *[None] * len(sizes), len(sizes)])
    node.output.has_shape([batch, channels, *grid.dims[1:-1]])
    node.require(implies(nonempty(node.output.dims), nonempty(sizes)))


@op("AffineGrid")
def affine_grid(node: Site) -> None:
    """For a size `[N, C, *spatial]` of `d` spatial dims, theta is `[N, d, d + 1]` and the grid `[N, *spatial, d]`."""
    size = node.input(1)
    batch, axes, columns = node.input(0).has_rank(3)
    size.has_shape([axes + 2])
    node.equal(columns, axes + 1)
    if node.output.known_rank is not None:
        node.equal(axes + 2, node.output.rank)
    node.require(axes >= 2, axes <= 3)
    given, _, *spatial = node.sizes(size)
    node.equal(batch, batch if given is None else given)
    node.computed_shape(node.output, [batch, *spatial, axes])


@op("RoiAlign")
def roi_align(node: Site) -> None:
    """Each region, four coordinates and an image's index, gives a patch with the input's channels."""
    regions = node.input(1)
    regions.has_shape([None, 4])
    node.input(2).has_shape([regions.dim(0)])
    patch = [positive_int(node, name, 1) for name in ("output_height", "output_width")]
    node.output.has_shape([regions.dim(0), node.input(0).has_rank(4)[1], *patch])


@op("MaxRoiPool")
def max_roi_pool(node: Site) -> None:
    """Each region, an image's index and four coordinates, gives a patch with the input's channels."""
    regions = node.input(1)
    regions.has_shape([None, 5])
    patch = positive_ints(node, "pooled_shape", 2, None)
    node.output.has_shape([regions.dim(0), node.input(0).has_rank(4)[1], *patch])


@op("DeformConv")
def deformable_conv(node: Site) -> None:
    """As Conv; at each output position, every cell of the kernel has an offset per axis and a weight in the mask."""
    x, weights, groups = node.input(0), node.input(1), positive_int(node, "offset_group", 1)
    convolve(node, x, weights, node.optional(3))
    batch, _, *sizes = node.output.dims
    cells = groups * product(weights.dims[2:])
    node.equal(x.dim(1) % groups, 0)
    node.input(2).has_shape([batch, cells * len(sizes), *sizes])
    if mask := node.optional(4):
        mask.has_shape([batch, cells, *sizes])
