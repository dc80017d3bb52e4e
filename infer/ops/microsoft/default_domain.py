"""What ONNX Runtime adds to the default domain: copies between devices, withdrawn operators and TensorRT plugins."""

from __future__ import annotations

from infer.kit import Site, identical, op, relate
from infer.ops.standard.tensors.indexing import slice_


@op("MemcpyFromHost", "MemcpyToHost")
def copy(node: Site) -> None:
    """The output is the input."""
    identical(node.input(0), node.output)


@op("Affine", "ParametricSoftplus", "Scale", "ScaledTanh", "DisentangledAttention_TRT")
def shape_keeping(node: Site) -> None:
    """Keeps the type and the shape."""
    relate(node, "T[...] -> T[...]")


@op("ImageScaler")
def image_scaler(node: Site) -> None:
    """Keeps the four dims of a batch of images."""
    relate(node, "T[batch, channels, height, width, ...] -> T[batch, channels, height, width]")


@op("Crop")
def crop(node: Site) -> None:
    """An image loses its border, or keeps the part whose size `scale` gives."""
    border, scale = node.attr("border"), node.attr("scale", None)
    if len(border) != 4 or (scale and len(scale) != 2):
        node.malformed("'border' must have four entries, and 'scale' two")
    left, top, right, bottom = border
    sizes = relate(node, "T[batch, channels, height, width] -> T")
    height, width = sizes["height"] - top, sizes["width"] - left
    kept = scale or [height - bottom, width - right]
    node.require(height >= bottom, width >= right, height >= kept[0], width >= kept[1])
    node.output.has_shape([sizes["batch"], sizes["channels"], *kept])


@op("DynamicSlice")
def dynamic_slice(node: Site) -> None:
    """As Slice."""
    relate(node, "T I I I -> T")
    slice_(node)


@op("EfficientNMS_TRT")
def efficient_nms(node: Site) -> None:
    """Each image gets a count, and room for `max_output_boxes` detections."""
    boxes = "batch, max_output_boxes"
    relate(node, f"T[batch, ...] T -> int32[batch, 1] T[{boxes}, 4] T[{boxes}] int32[{boxes}]")


@op("MultilevelCropAndResize_TRT", "PyramidROIAlign_TRT")
def pyramid_crops(node: Site) -> None:
    """One square patch of each channel for each box."""
    relate(node, "T[batch, boxes, ?] T[?, channels, ?, ?] -> T[batch, boxes, channels, pooled_size, pooled_size]")
