"""The operators' rules: `standard` for ONNX's own, `microsoft` for ONNX Runtime's, `control` for those with a body."""
