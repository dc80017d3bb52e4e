"""The operators that ONNX defines. Their element types come from the schemas, and their rules state the rest."""
