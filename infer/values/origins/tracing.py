"""Following one input axis through a whole model."""

from __future__ import annotations

from collections.abc import Mapping

from onnx import FunctionProto

from infer.graph.calls import function_of
from infer.solver import Scope, Site, Tensor
from infer.solving import Solution

from .lattice import FIXED, Absent, AxisFactor, AxisOrigin, Carried
from .traced_size import TracedSize
from .transfer import Transfer


class Origins:
    """Where one axis of the inputs is in each tensor. It holds in the runs in which `axes` are all equally long.

    `axes` gives the axis by the name of each input that has it. With `shared_scales`, a quantization scale that is
    taken from all positions does not count as mixing them.
    """

    def __init__(self, solution: Solution, axes: Mapping[str, int], shared_scales: bool = False) -> None:
        self._solution, self._shared_scales = solution, shared_scales
        inputs = {solution.scope[name]: axis for name, axis in axes.items()}
        self._size = TracedSize([tensor.dims[axis] for tensor, axis in inputs.items()])
        self._known: dict[Tensor, AxisOrigin] = {}
        for tensor, axis in inputs.items():
            self._known[tensor] = Carried(AxisFactor(axis % tensor.rank))
        self._trace(solution.scope)

    def of(self, name: str) -> AxisOrigin:
        """That of a tensor, by the name that the solution has for it."""
        return self._of(self._solution.tensors[name])

    def _of(self, tensor: Tensor) -> AxisOrigin:
        return self._known.get(tensor, FIXED)

    def _trace(self, scope: Scope) -> None:
        for node in scope.sites:
            captured = [self._of(scope[name]) for name in node.form.captures]
            given = [*map(self._of, node.operands), *captured]
            if node.form.captures or (node.bodies and ("function" not in node.bodies or self._function_of(node))):
                self._known.update(zip(node.results, self._through_bodies(node, given)))
            elif any(origin != FIXED for origin in given) or self._has_size(node):
                self._known.update(zip(node.results, self._transfer(node, given).results()))

    def _has_size(self, node: Site) -> bool:
        """An input that is not traced may be as long as the traced ones."""
        return any(self._size.is_in(dim) for tensor in node.operands for dim in tensor.state.dims or ())

    def _function_of(self, node: Site) -> FunctionProto | None:
        return function_of(node.node, self._solution.model.functions)

    def _transfer(self, node: Site, given: list[AxisOrigin]) -> Transfer:
        return Transfer(node, given, self._size, self._shared_scales)

    def _through_bodies(self, node: Site, given: list[AxisOrigin]) -> list[AxisOrigin]:
        bodies = node.bodies or {}
        opaque = self._transfer(node, given).opaque("has a subgraph that is not followed")
        is_branch = node.op_type == "If" and not node.node.domain and isinstance(given[0], Absent)
        for body in bodies.values():
            for name, tensor in body.captured.items():
                if name and name in node.scope:
                    self._known[tensor] = self._of(node.scope[name])
            if not is_branch and body.parent is not None:
                self._known.update({tensor: opaque for tensor in body.tensors.values() if tensor.producer is None})
            self._trace(body)
        if is_branch:
            return [self._joined(node, output, given[0]) or opaque for output in range(len(node.results))]
        if (function := self._function_of(node)) and (call := bodies.get("function")):
            return [self._of(call[name]) if name in call else opaque for name in function.output]
        return [opaque] * len(node.results)

    def _joined(self, node: Site, output: int, condition: AxisOrigin) -> AxisOrigin | None:
        """What the branches that can be taken agree on."""
        bodies = node.bodies or {}
        taken = {name: body for name, body in bodies.items() if body.engine is node.scope.engine}
        if not taken and (len(bodies) < 2 or condition != FIXED):
            return None
        found = {self._of(body[node.attr(name).output[output].name]) for name, body in (taken or bodies).items()}
        if len(found) > 1:
            return None
        origin = found.pop()
        # Each branch may know more of the sizes than holds outside it.
        dims = self._size.dims(node.results[output]) or ()
        if not taken and (place := origin.place):
            return origin if dims[place.axis :][:1] == (place.outer * self._size.dim * place.inner,) else None
        return origin
