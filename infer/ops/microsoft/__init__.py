"""The operators that ONNX Runtime adds to ONNX. onnx has no schemas for them, so these rules state types too."""

from functools import partial

from infer.kit import op

contrib = partial(op, domain="com.microsoft")
