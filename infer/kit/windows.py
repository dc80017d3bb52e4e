"""The shapes of convolutions and pooling, for the operators that slide a window over spatial axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..constraints.store import Assumed
from ..dims import Dim, Expr, ceildiv, eq, implies, minimum, select
from ..solver import Site, Tensor
from .settings import positive_int, positive_ints
from .shapes import at_least_rank, nonempty

_AXIS_NAMES = {3: "ncl", 4: "nchw", 5: "ncdhw"}


class Window(NamedTuple):
    """How a kernel slides along one spatial axis."""

    kernel: Dim
    stride: int
    dilation: int
    before: int
    after: int
    same: bool
    """`auto_pad` asks for one of the `SAME` paddings, in place of `before` and `after`."""

    @property
    def extent(self) -> Dim:
        """How many positions the dilated kernel spans."""
        return self.dilation * (self.kernel - 1) + 1


def read_windows(node: Site, kernel: Sequence[Dim]) -> list[Window]:
    """One for each dim of the kernel, by the attributes `strides`, `dilations`, `pads` and `auto_pad`."""
    count, mode = len(kernel), node.attr("auto_pad", "NOTSET")
    given_pads = node.attr("pads", None) if mode in ("NOTSET", "") else None
    pads = given_pads or [0] * (2 * count)
    if len(pads) != 2 * count:
        node.fail(f"'pads' has {len(pads)} entries for {count} axes")
    strides = positive_ints(node, "strides", count, 1)
    dilations = positive_ints(node, "dilations", count, 1)
    same = mode.startswith("SAME")
    return [Window(*fields, same) for fields in zip(kernel, strides, dilations, pads, pads[count:])]


def image_dims(node: Site, image: Tensor, *, channels_last: bool = False) -> tuple[Dim, ...]:
    """The batch, the channels and the spatial dims. Input sizes that have no name get one such as `h` or `w`."""
    dims = at_least_rank(node, image, 3)
    if channels_last:
        dims = (dims[0], dims[-1], *dims[1:-1])
    for dim, name in zip(dims, _AXIS_NAMES.get(len(dims), "nc")):
        is_made_up = isinstance(dim, Expr) and dim.key[0] == "?"
        if is_made_up and (origin := node.scope.engine.store.symbols.origin(dim)):
            origin.hint = origin.hint or name
    return dims


def _has_image_dims(output: Tensor, dims: Sequence[Dim | None], channels_last: bool) -> None:
    output.has_shape([dims[0], *dims[2:], dims[1]] if channels_last else dims)


def like_conv(
    node: Site, image: Tensor, weights: Tensor, bias: Tensor | None, output: Tensor, *, channels_last: bool = False
) -> None:
    """Relates the shapes as Conv does, by its attributes. `channels_last` applies to the image and the output."""
    if stated_kernel := node.attr("kernel_shape", None):
        weights.has_shape([None, None, *stated_kernel])
    node.rank_of(weights, image, output)
    group = positive_int(node, "group", 1)
    filters, depth, *kernel = at_least_rank(node, weights, 3)
    batch, channels, *sizes = image_dims(node, image, channels_last=channels_last)
    node.equal(channels, depth * group)
    node.equal(filters % group, 0)
    if bias:
        bias.has_shape([filters])
    dims = [batch, filters]
    for size, window in zip(sizes, read_windows(node, kernel)):
        slack = size - 1 if window.same else size + (window.before + window.after - window.extent)
        node.require(slack >= 0)
        dims.append((slack + window.stride) // window.stride)
    _has_image_dims(output, dims, channels_last)


def like_pool(node: Site, image: Tensor, output: Tensor, *, channels_last: bool = False) -> None:
    """Relates the shapes as MaxPool does, by its attributes."""
    kernel = positive_ints(node, "kernel_shape", len(node.attr("kernel_shape")))
    image.has_rank(len(kernel) + 2)
    batch, channels, *sizes = image_dims(node, image, channels_last=channels_last)
    node.require(implies(batch >= 1, nonempty([channels, *sizes])))
    counts = [_pooled_size(node, size, window) for size, window in zip(sizes, read_windows(node, kernel))]
    _has_image_dims(output, [batch, channels, *counts], channels_last)


def _pooled_size(node: Site, size: Dim, window: Window) -> Dim | None:
    stride = window.stride
    if not window.same:
        padded = size + window.before + window.after
    elif window.extent == window.kernel:
        padded = (ceildiv(size, stride) - 1) * stride + window.kernel
    else:
        # The runtime's padding ignores the dilation, which the operator's text counts.
        return None
    slack = padded - window.extent
    node.require(slack > -2 * stride)
    if node.attr("ceil_mode", 0) == 1:
        count = ceildiv(slack, stride) + 1
        # The last window may not start in the padding after the input.
        return count if window.same else minimum(count, ceildiv(size + window.before, stride))
    if node.knows(eq(slack % stride, 0)) or node.assume(slack >= 0, Assumed.WINDOW):
        return slack // stride + 1
    # The runtime's division rounds towards zero.
    return select(slack >= 0, slack // stride, ceildiv(slack, stride)) + 1
