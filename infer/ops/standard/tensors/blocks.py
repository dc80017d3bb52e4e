"""Operators that cut an image into blocks, or put one together from them."""

from __future__ import annotations

from infer.dims import Dim, product
from infer.kit import Site, at_least_rank, divide_evenly, nonempty, op, positive_int, read_windows


@op("DepthToSpace")
def depth_to_space(node: Site) -> None:
    """Height and width grow by the block size, and the channels shrink by its square, which must divide them."""
    block = positive_int(node, "blocksize")
    batch, channels, height, width = node.input(0).has_rank(4)
    node.output.has_shape([batch, divide_evenly(node, channels, block * block), height * block, width * block])


@op("SpaceToDepth")
def space_to_depth(node: Site) -> None:
    """Height and width shrink by the block size, which must divide them, and the channels grow by its square."""
    block = positive_int(node, "blocksize")
    batch, channels, *sizes = node.input(0).has_rank(4)
    node.output.has_shape([batch, channels * block * block, *[divide_evenly(node, size, block) for size in sizes]])


@op("Col2Im")
def columns_to_image(node: Site) -> None:
    """The image has the given size; the input has a row per channel and cell of a block, and a column per block."""
    batch, rows, columns = node.input(0).has_rank(3)
    node.input(1).has_shape([None if node.output.known_rank is None else node.output.rank - 2])
    node.same_shape(node.input(1), node.input(2))
    image, given = node.sizes(node.input(1)), node.sizes(node.input(2))
    block = [size for size in given if size is not None]
    node.require(rows >= 1, nonempty(block))
    if len(block) < len(given):
        node.computed_shape(node.output, [batch, None, *image])
        return
    dims = node.computed_shape(node.output, [batch, divide_evenly(node, rows, product(block)), *image])
    counts = []
    for size, window in zip(dims[2:], read_windows(node, block)):
        slack = size + window.before + window.after - window.extent
        node.require(slack >= 0)
        counts.append(slack // window.stride + 1)
    node.equal(columns, product(counts))


@op("MaxUnpool", differs="`output_shape` must hold at least as many elements as the shape computed without it.")
def max_unpool(node: Site) -> None:
    """The indices have the input's shape; each spatial dim is given, or is the smallest that pools to the input's."""
    x, kernel = node.input(0), node.attr("kernel_shape")
    x.has_rank(len(kernel) + 2)
    node.same_shape(x, node.input(1))
    batch, channels, *sizes = at_least_rank(node, x, 3)
    least = [
        (size - 1) * window.stride + window.kernel - window.before - window.after
        for size, window in zip(sizes, read_windows(node, kernel))
    ]
    node.require(nonempty(least))
    if given := node.optional(2):
        given.has_shape([x.rank])
        node.output.has_shape([batch, channels, *node.sizes(given)[2:]])
        dims = node.computed_shape(node.output, node.sizes(given))
        node.require(product([batch, channels, *least]) <= product(dims))
    else:
        node.output.has_shape([batch, channels, *least])


@op("CenterCropPad")
def center_crop_pad(node: Site) -> None:
    """The listed axes, or all, get the given sizes."""
    x, target, chosen = node.input(0), node.input(1), node.attr("axes", None)
    if x.known_rank is None and not chosen and node.output.known_rank is None:
        x.has_rank(len(node.sizes(target)))
    rank = node.rank_of(x, node.output)
    axes = [node.axis(axis, rank) for axis in chosen or range(rank)]
    target.has_shape([len(axes)])
    dims: list[Dim | None] = list(x.dims)
    for axis, size in zip(axes, node.sizes(target)):
        dims[axis] = size
    node.computed_shape(node.output, dims)
