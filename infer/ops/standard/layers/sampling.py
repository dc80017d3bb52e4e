"""Operators that read an image at computed coordinates."""

from __future__ import annotations

from infer.dims import eq, implies, product
from infer.kit import Site, at_least_rank, like_conv, nonempty, op, positive_int, positive_ints


@op("GridSample", differs="No spatial dim of the input may be 0.")
def grid_sample(node: Site) -> None:
    """The output has the input's batch and channels and the grid's spatial dims; a point has a coordinate per axis."""
    x, grid = node.input(0), node.input(1)
    node.rank_of(x, grid, node.output)
    batch, channels, *sizes = at_least_rank(node, x, 3)
    grid.has_shape([batch, *[None] * len(sizes), len(sizes)])
    node.output.has_shape([batch, channels, *grid.dims[1:-1]])
    node.require(nonempty(sizes))


@op("AffineGrid", differs="No spatial dim may be 0.")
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
    node.require(given is None or eq(batch, given))
    grid = node.computed_shape(node.output, [batch, *spatial, axes])
    node.require(nonempty(grid[1:-1]))


def _patches(node: Site, width: int, patch: list[int]) -> None:
    """Each region, a row of `width` numbers, lies in one of the images."""
    images, channels, _, _ = node.input(0).has_rank(4)
    regions = node.input(1)
    regions.has_shape([None, width])
    node.require(implies(regions.dim(0) >= 1, images >= 1))
    node.output.has_shape([regions.dim(0), channels, *patch])


@op("RoiAlign")
def roi_align(node: Site) -> None:
    """Each region, four coordinates and an image's index, gives a patch with the input's channels."""
    _patches(node, 4, [positive_int(node, name, 1) for name in ("output_height", "output_width")])
    node.input(2).has_shape([node.output.dim(0)])


@op("MaxRoiPool")
def max_roi_pool(node: Site) -> None:
    """Each region, an image's index and four coordinates, gives a patch with the input's channels."""
    _patches(node, 5, positive_ints(node, "pooled_shape", 2))


@op("DeformConv", differs="No dim of the weights may be 0.")
def deformable_conv(node: Site) -> None:
    """As Conv; at each output position, every cell of the kernel has an offset per axis and a weight in the mask."""
    x, weights, groups = node.input(0), node.input(1), positive_int(node, "offset_group", 1)
    like_conv(node, x, weights, node.optional(3), node.output)
    batch, _, *sizes = node.output.dims
    cells = groups * product(weights.dims[2:])
    node.equal(x.dim(1) % groups, 0)
    node.require(nonempty(weights.dims))
    node.input(2).has_shape([batch, cells * len(sizes), *sizes])
    if mask := node.optional(4):
        mask.has_shape([batch, cells, *sizes])
