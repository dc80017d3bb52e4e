"""Pad folded into the operator after it."""

import pytest

from rewrite.rules.layers.examples import example
from tests.rewrite.harness import fires, misses, ops, optimized

BOTH_ENDS = [0, 0, 1, 0, 0, 1]


def padded(consumer, pad="Pad(x, p)", p=BOTH_ENDS, dims="N,2,5", opset=21, **constants):
    return example(f"float[{dims}] x", f"t = {pad} y = {consumer}", opset=opset, p=p, **{"w": (2, 2, 3), **constants})


@pytest.mark.parametrize(
    "model",
    [
        padded("Conv<strides=[2], pads=[2,0]>(t, w)", dims="N,2,L"),
        padded("Conv(t, w)", p=[0, 0, 4, 0, 0, 5], dims="N,2,L"),
        padded("Conv(t, w, b)", "Pad(x, p, zero)", dims="N,2,L", zero=0, b=(2,), opset=11),
        padded("Conv(t, w)", "Pad(x, p, , axes)", p=[3, 1], axes=[-1], dims="N,2,L"),
        padded("Conv<group=2>(t, w)", p=[0, 0, 1, 2, 0, 0, 3, 0], dims="N,2,H,W", w=(2, 1, 3, 2)),
    ],
)
def test_pad_becomes_the_padding_of_conv(model):
    fires("fold_pad_into_conv", model, leaves="Conv")


@pytest.mark.parametrize(("zero_point", "check"), [(0, fires), (3, misses)])
def test_conv_integer_pads_with_its_zero_point(zero_point, check):
    model = f"""(uint8[N,1,L] x) => (int32[] y)
        <int64[6] p = {{0,0,1,0,0,2}}, uint8[1,1,2] w = {{1, 2}}, uint8 zero = {{{zero_point}}}>
        {{ t = Pad(x, p) y = ConvInteger(t, w, zero) }}"""
    check("fold_pad_into_conv", model, given={"x": 7})


@pytest.mark.parametrize(
    "model",
    [
        padded("Conv(t, w)", "Pad(x, p, fill)", fill=1e-30),
        padded("Conv(t, w)", "Pad<pads=[0,0,1,0,0,1], value=1.0>(x)", opset=10),
        padded("Conv(t, w)", 'Pad<mode="reflect">(x, p)'),
        padded("Conv(t, w)", 'Pad<mode="edge">(x, p)'),
        padded("Conv(t, w)", p=[0, 0, -1, 0, 0, 1]),
        padded("Conv(t, w)", p=[1, 0, 1, 0, 0, 1]),
        padded("Conv(t, w)", p=[0, 0, 1, 0, 1, 1], dims="N,1,5"),
        padded('Conv<auto_pad="SAME_UPPER">(t, w)'),
        example("float[N,2,5] x, float v", "t = Pad(x, p, v) y = Conv(t, w)", p=BOTH_ENDS, w=(2, 2, 3)),
        example("float[N,2,5] x", "t = Pad(x, p) u = Conv(t, w) y = Add(t, u)", p=BOTH_ENDS, w=(2, 2, 1)),
    ],
)
def test_other_padding_stays_before_conv(model):
    misses("fold_pad_into_conv", model)


@pytest.mark.parametrize(
    "model",
    [
        padded("ConvTranspose<pads=[1,2], strides=[2]>(t, w)"),
        padded("ConvTranspose<pads=[1,1], output_shape=[7]>(t, w)"),
        padded('ConvTranspose<auto_pad="SAME_UPPER">(t, w)'),
        padded("ConvTranspose<pads=[1,1]>(t, w)", dims="N,2,L"),
    ],
)
def test_conv_transpose_must_crop_what_was_added(model):
    misses("fold_pad_into_conv_transpose", model)


def test_conv_transpose_with_output_padding():
    model = padded("ConvTranspose<pads=[2,3], strides=[2], dilations=[2], output_padding=[1]>(t, w)")
    fires("fold_pad_into_conv_transpose", model, leaves="ConvTranspose")


@pytest.mark.parametrize(
    "model",
    [
        padded("AveragePool<kernel_shape=[3], pads=[1,0]>(t)"),
        padded("AveragePool<kernel_shape=[2], strides=[2], ceil_mode=1>(t)"),
        padded("AveragePool<kernel_shape=[2], dilations=[2]>(t)"),
        padded("AveragePool<kernel_shape=[1]>(t)"),
        padded("AveragePool<kernel_shape=[2]>(t)", dims="N,2,L"),
        padded('AveragePool<kernel_shape=[3], auto_pad="SAME_UPPER">(t)'),
    ],
)
def test_average_pool_takes_padding_only_where_exact(model):
    misses("fold_pad_into_average_pool", model)


def test_max_pool_never_takes_padding():
    assert ops(optimized(padded("MaxPool<kernel_shape=[2]>(t)"), given={"x": -1}).model) == ["Pad", "MaxPool"]
