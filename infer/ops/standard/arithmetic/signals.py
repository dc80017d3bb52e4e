"""Fourier transforms and their windows."""

from __future__ import annotations

from infer.dims import Dim, eq, implies
from infer.kit import FLOAT, Assumed, Site, at_least_rank, nonempty, only_int, op, require_one_element, with_dim
from infer.ops.standard.values.floats import EXACT_UP_TO


def _bins(length: Dim | None, one_sided: bool) -> Dim | None:
    return length // 2 + 1 if one_sided and length is not None else length


@op("DFT")
def fourier_transform(node: Site) -> None:
    """The axis gets the transform's length, or `length // 2 + 1` bins if one-sided; the last dim counts the parts."""
    x, given_length, given_axis = node.input(0), node.optional(1), node.optional(2)
    rank = node.rank_of(x, node.output)
    *signal, parts = at_least_rank(node, x, 2)
    one_sided = bool(node.attr("onesided", 0))
    gives_reals = one_sided and node.attr("inverse", 0)
    node.require(parts >= (2 if gives_reals else 1), parts <= 2)
    require_one_element(node, given_length, given_axis)
    axis = _transformed_axis(node, rank)
    dims: list[Dim | None]
    if axis is None:
        dims = [None] * len(signal) if given_length or one_sided else list(signal)
    else:
        if given_length:
            length = only_int(given_length)
            node.require(length is None or length >= 1)
        else:
            length = 2 * (signal[axis] - 1) if gives_reals else signal[axis]
        dims = with_dim(signal, axis, _bins(length, one_sided and not gives_reals))
    result = node.computed_shape(node.output, [*dims, 1 if gives_reals else 2])
    node.require(implies(nonempty(result), nonempty(signal)))


def _transformed_axis(node: Site, rank: int) -> int | None:
    """Counted from the front; None while it is unknown. The last axis, which holds the parts, cannot be it."""
    given = node.optional(2)
    position = only_int(given) if given else node.attr("axis", 1 if node.opset < 20 else -2)
    number = None if position is None else node.known_constant(position)
    return None if number is None else node.axis(node.axis(number, rank), rank - 1)


@op("STFT", differs="A real signal may also have rank 2. The frames are counted in float32.")
def short_time_transform(node: Site) -> None:
    """There are `(length - frame) // step + 1` frames, each with the bins of a DFT; a frame fits the signal."""
    signal, window, given = node.input(0), node.optional(2), node.optional(3)
    if signal.known_rank is None:
        node.output.has_shape([None, None, None, 2])
    batch, length, *parts = signal.dims if signal.rank == 2 else signal.has_rank(3)
    node.require(*[count >= 1 for count in parts], *[count <= 2 for count in parts])
    require_one_element(node, node.input(1), given)
    step = only_int(node.input(1))
    frame = only_int(given) if given else length
    if window:
        stated = frame
        frame = None if window.known_rank is None else window.dim(0)
        if given and stated is not None and frame is not None:
            node.require(implies(stated >= 1, eq(frame, stated)))
    node.require(step is None or step >= 1, frame is None or frame <= length)
    frames = None
    if step is not None and frame is not None and node.assume(length - frame <= EXACT_UP_TO[FLOAT], Assumed.FLOAT):
        frames = (length - frame) // step + 1
    node.computed_shape(node.output, [batch, frames, _bins(frame, node.attr("onesided", 1)), 2])


@op("BlackmanWindow", "HammingWindow", "HannWindow")
def cosine_window(node: Site) -> None:
    """A vector of the given length."""
    node.output.has_type(node.attr("output_datatype", FLOAT))
    require_one_element(node, node.input(0))
    node.computed_shape(node.output, [only_int(node.input(0))])


@op("MelWeightMatrix")
def mel_weights(node: Site) -> None:
    """A row per bin of a one-sided DFT, and a column per mel band."""
    node.output.has_type(node.attr("output_datatype", FLOAT))
    require_one_element(node, *node.inputs)
    node.computed_shape(node.output, [_bins(only_int(node.input(1)), True), only_int(node.input(0))])
