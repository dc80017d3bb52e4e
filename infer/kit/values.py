"""Passing on what is known of a tensor's elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import SparseTensorProto, TensorProto

from ..graph.constants import comparable, element_limit
from ..solver import Site, Sketch, Tensor, stored_state


def identical(source: Tensor, copy: Tensor) -> None:
    """The two are one value, of whatever kind. Its type and shape pass both ways, and its elements to the copy."""
    if source.current() != copy.current():
        _pass_type_and_shape(source, copy)
        copy.has_values_of(source)
    if source.current() != copy.current():
        _pass_type_and_shape(copy, source)


def _pass_type_and_shape(known: Tensor, other: Tensor) -> None:
    state = known.current()
    if state.container or state.prefix:
        other.has_fact(known.fact)
    other.has_type(state.dtype)
    if state.dims is not None:
        other.has_shape(state.dims)


def stored_elements(node: Site, stored: TensorProto | SparseTensorProto) -> tuple[Any, ...] | None:
    """The elements of a tensor in an attribute; None if it is too large to follow, or its data file is absent."""
    return stored_state(stored, node.scope.engine.context.folder).elements


def holds_stored(tensor: Tensor, stored: TensorProto | SparseTensorProto) -> None:
    """States that a tensor is one that an attribute stores: its type, its shape and, if they are few, its elements."""
    tensor.has_state(stored_state(stored, tensor.engine.context.folder))


def float_element(number: float) -> Any:
    """A float as `has_elements` takes it. NaN and -0.0, which `==` misjudges, count as unknown."""
    return comparable([number])[0]


def fill_value(tensor: Tensor) -> Any:
    """The value that all elements of a tensor have, whatever is known of its shape; None if none is known."""
    sketch = tensor.sketch
    return sketch.first if sketch and sketch.uniform else None


def filled_with(tensor: Tensor, element: Any) -> None:
    """States that all elements of a tensor have one value."""
    tensor.has_sketch(Sketch(element, element, True))


def element_array(tensor: Tensor) -> NDArray[Any] | None:
    """The elements as an object array, with None for unknown ones; None if the tensor is not small."""
    shape = tensor.fixed_shape
    if shape is None or prod(shape) > element_limit(tensor.dtype):
        return None
    array = np.empty(prod(shape), object)
    for index, element in enumerate(tensor.elements or ()):
        array[index] = element
    return array.reshape(shape)


def rearranged(output: Tensor, sources: Sequence[Tensor], move: Callable[..., Any]) -> bool:
    """The output's elements are those of `sources`, moved about as `move` moves arrays. True if they are listed."""
    shape = output.fixed_shape
    is_small = shape is not None and 0 < prod(shape) <= element_limit(output.dtype)
    if is_small and any(source.elements for source in sources):
        arrays = [element_array(source) for source in sources]
        if all(array is not None for array in arrays):
            output.has_elements(np.asarray(move(*arrays), object).ravel().tolist())
            return True
    first = sources[0].sketch
    if first and first.uniform and all(source.sketch == first for source in sources[1:]):
        output.has_sketch(first)
    return False
