"""The operators that ONNX Runtime adds to ONNX. onnx has no schemas for them, so these rules state types too."""
