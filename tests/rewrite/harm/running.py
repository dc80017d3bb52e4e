"""Running a model and its rewrite on chosen inputs."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import rewrite
from tests.oracle import session
from tests.rewrite.harness import parse


def model_of(text, **constants):
    model = parse(text)
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(data), name) for name, data in constants.items())
    return model


def noise(*shape, dtype=np.float32, seed=0):
    return (np.random.default_rng(seed).standard_normal(shape) * 9).astype(dtype)


def outputs(model, feeds, optimizing=False):
    """`optimizing` leaves the runtime's own optimizations on, as most users do."""
    types = {value.name: value.type.tensor_type.elem_type for value in model.graph.input}
    typed = {name: np.asarray(data, helper.tensor_dtype_to_np_dtype(types[name])) for name, data in feeds.items()}
    runner = onnxruntime.InferenceSession(model.SerializeToString()) if optimizing else session(model)
    return runner.run(None, typed)


def both(model, feeds, **options):
    """The first output of the original and of the rewrite, and the rewrite's result."""
    result = rewrite.run(model, **options)
    return outputs(model, feeds)[0], outputs(result.model, feeds)[0], result
