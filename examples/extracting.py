"""Splits a model in two, and runs the parts one after the other."""

from pathlib import Path

import numpy as np
import onnxruntime

import factoid

MODEL = Path(__file__).with_name("detector.onnxtxt")

tail = factoid.extract(MODEL, from_="eighth", overlap=False)
head = factoid.extract(MODEL, to=tail.inputs)

random = np.random.default_rng(0)
sizes = {"batch": 1, "height": 64, "width": 96}
values = {
    name: random.random([factoid.dims.evaluate(dim, sizes) for dim in fact.dims], np.float32)
    for name, fact in head.inputs.items()
}
for part in (head, tail):
    session = onnxruntime.InferenceSession(part.model.SerializeToString())
    values.update(zip(part.outputs, session.run(None, {name: values[name] for name in part.inputs})))
print(values["boxes"].shape)
