"""The options with which ONNX Runtime's TensorRT provider builds an engine for a decoder."""

from pathlib import Path

import factoid

model = Path(__file__).with_name("decoder.onnxtxt")
profile = factoid.solve(model, "batch <= 4", "seq <= 64", nearest={"seq": 1}, profile=True).profile

for option, shapes in profile.onnxruntime.items():
    print(option, shapes)
