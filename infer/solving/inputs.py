"""The facts of a model's inputs: as they are declared, or as the user replaces them."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from onnx import ValueInfoProto

from ..constraints.store import Assumed, Constraint
from ..constraints.symbols import Role
from ..dims import Dim, parse_dim, symbols_of
from ..errors import ModelError, ParseError
from ..facts import Fact, InferenceFact
from ..graph.declarations import dim_names, read_type
from ..graph.files import FORMAT, FORMAT_KEY
from ..solver import stored_state
from .solution import Solution
from .statements import Statement
from .stating import stated_fact
from .vocabulary import Vocabulary, no_such

_OVERRIDABLE_DEFAULTS = 4
"""The IR version from which an input's initializer is only a default."""


def add_inputs(solution: Solution) -> None:
    graph, engine = solution.model.graph, solution.engine
    replaced = {statement.subject: statement for statement in solution.statements if statement.kind == "input"}
    declared = {value.name: value for value in graph.input}
    stored = {name: tensor for tensor in graph.initializer if (name := tensor.name) in declared}
    if missing := replaced.keys() - declared.keys():
        raise no_such("input", min(missing), [name for name in declared if name not in stored])
    as_declared = [value for name, value in declared.items() if name not in replaced and name not in stored]
    meanings = _dim_meanings(solution, as_declared)
    defaults = []
    for value in graph.input:
        name = value.name
        tensor = solution.scope.define(name)
        if name in stored and name not in replaced:
            tensor.state = stored_state(stored[name], solution.folder)
            defaults.append(name)
            continue
        tensor.is_input = True
        solution.inputs.append(tensor)
        if name in replaced:
            engine.source = source = str(replaced[name])
            solution.state_fact(tensor, _replacement(solution, value, replaced[name]))
        else:
            engine.source = source = f"the declaration of input '{name}'"
            solution.state_fact(tensor, read_type(value.type, meanings.get))
        solution.stated_dims[tensor] = (source, tensor.state.dims or tensor.state.prefix)
    if defaults and solution.model.ir_version >= _OVERRIDABLE_DEFAULTS:
        others = f" and {len(defaults) - 1} more" if len(defaults) > 1 else ""
        solution.store.note(Constraint(True, f"input '{defaults[0]}'{others}", Assumed.DEFAULT))


def _replacement(solution: Solution, value: ValueInfoProto, statement: Statement) -> Fact:
    """A type alone keeps the declared shape, and a shape alone the declared type."""
    fact = stated_fact(solution, statement, Role.NAMED)
    keeps_shape = not any(sign in statement.content for sign in "[(.") and fact.shape.open and not fact.shape.dims
    meanings = _dim_meanings(solution, [value]) if keeps_shape else {}
    old = read_type(value.type, meanings.get)
    if not isinstance(old, InferenceFact):
        return fact
    keeps_type = not fact.dtype and not statement.content.lstrip().startswith(("?[", "? ["))
    return replace(fact, type=old.type if keeps_type else fact.type, shape=old.shape if keeps_shape else fact.shape)


def _dim_meanings(solution: Solution, values: Collection[ValueInfoProto]) -> dict[str, Dim]:
    """Exporters write `past + 1` on inputs that take any size, so only in factoid's own files is that a formula."""
    texts = dict.fromkeys([name for value in values for name in dim_names(value.type)])
    version = next((entry.value for entry in solution.model.metadata_props if entry.key == FORMAT_KEY), None)
    if version not in (None, FORMAT):
        raise ModelError(f"the model was annotated in format {version}, which needs a newer factoid")
    meanings: dict[str, Dim] = {}
    taken = frozenset(texts)
    for text in texts:
        if version and not text.isidentifier():
            with suppress(ParseError):
                meanings[text] = parse_dim(text, Vocabulary(solution.names, {}, Role.NAMED))
        if text not in meanings:
            meanings[text] = solution.names.declare(text, Role.NAMED, taken)
    return meanings


def protect_caches(solution: Solution) -> None:
    """An input that is appended to is a cache. A cache starts out empty, so no assumption may rule that out."""
    symbols = solution.store.symbols
    outputs = {value.name for value in solution.model.graph.output}
    for site in solution.scope.sites:
        if site.op_type == "Concat" and len(site.operands) > 1 and site.operands[0].is_input:
            dims, axis = site.operands[0].state.dims or (), site.attr("axis", 0)
            is_cache = len(dims) >= 3 or not outputs.isdisjoint(site.node.outputs)
            if is_cache and isinstance(axis, int) and -len(dims) <= axis < len(dims):
                symbols.may_be_empty.update(symbols_of(dims[axis]))
    symbols.may_be_empty.update(name for name in symbols.origins if "past" in name.lower() and "plus" not in name)
