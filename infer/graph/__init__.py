"""A thin layer over the ONNX protobuf: nodes in evaluation order, stored tensors, files."""
