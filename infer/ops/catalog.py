"""Finding how to infer a node: by a rule, through a function's body, or not at all."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from onnx import ModelProto, checker, defs

from ..errors import ModelError
from ..graph.node import SourceNode
from ..graph.schemas import find_schema, is_beyond_schemas
from ..kit.registry import RULES, Rule
from ..solver import Operator, Site
from .control.functions import call_function, call_schema_body
from .families import MICROSOFT, find_rule
from .signatures import Signature, signature


class Catalog:
    def __init__(self, model: ModelProto) -> None:
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._ir_version = model.ir_version
        self._operators: dict[tuple[str, str, str, int | None], Operator] = {}

    def operator(self, node: SourceNode, version: int | None) -> Operator:
        key = (node.domain, node.op_type, node.proto.overload, version)
        if key not in self._operators:
            self._operators[key] = self._find(node, version)
        return self._operators[key]

    def _find(self, node: SourceNode, version: int | None) -> Operator:
        if version is None and not node.domain:
            raise ModelError(f"{node}: the model does not import an opset of the default domain")
        version = 1 if version is None else version
        function = self._functions.get((node.domain, node.op_type, node.proto.overload)) if self._functions else None
        # A model may define an operator of a runtime's domain itself, for the runtimes that lack it.
        standard = not node.domain or node.domain.startswith(MICROSOFT)
        lookup = function is None or standard
        entry = find_rule(node.domain, node.op_type) if lookup else RULES.get((node.domain, node.op_type))
        if function is not None and entry is None:
            return Operator(partial(call_function, function), version, repeatable=False)
        types = signature(node.domain, node.op_type, version)
        if types is None:
            return Operator(entry.rule if entry else _unknown, version, known=entry is not None)
        schema = None if entry else find_schema(node.domain, node.op_type, version)
        if schema and (schema.has_function or schema.has_context_dependent_function):  # type: ignore[attr-defined]
            return Operator(partial(_typed, types, partial(call_schema_body, schema)), version, repeatable=False)
        return Operator(partial(_typed, types, entry.rule if entry else _unknown), version, known=entry is not None)

    def fault(self, node: SourceNode, opsets: Mapping[str, int]) -> str | None:
        if not defs.has(node.op_type, node.domain) or node.captures:
            return None
        if is_beyond_schemas(node.domain, opsets.get(node.domain, 1)):
            return None
        context = checker.C.CheckerContext()
        context.ir_version, context.opset_imports = max(self._ir_version, 3), dict(opsets)
        try:
            checker.check_node(node.proto, context)
        except checker.ValidationError as error:
            return str(error).partition("\n")[0]
        return None


def _typed(types: Signature, rule: Rule, node: Site) -> None:
    types.apply(node)
    rule(node)


def _unknown(node: Site) -> None:
    """Nothing is known of the outputs."""
