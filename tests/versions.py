"""For the tests whose expected values come from a part of onnx that its older releases lack."""

import onnx
import pytest


def skip_without_opset(opset):
    if opset > onnx.defs.onnx_opset_version():
        pytest.skip(f"onnx {onnx.__version__} lacks opset {opset}")
