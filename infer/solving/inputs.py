"""The facts of a model's inputs: as they are declared, or as the user replaces them."""

from __future__ import annotations

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from onnx import GraphProto, ValueInfoProto

from ..constraints.store import Assumed, Constraint
from ..constraints.symbols import Role
from ..dims import Dim, parse_dim, symbols_of
from ..dims.parsing import Names
from ..errors import ModelError, ParseError
from ..facts import Fact, InferenceFact
from ..facts.values import BETWEEN
from ..graph.declarations import dim_names, read_type
from ..graph.files import FORMAT, FORMAT_KEY
from ..solver import stored_state
from .solution import Solution
from .statements import Statement
from .stating import stated_fact
from .symbol_names import SymbolNames, identifier
from .vocabulary import DeclaredVocabulary, NotYet, Vocabulary, no_such

NAMES_KEY = "factoid.declared_names"

FORMAT_WITH_NAMES = "1.1"
"""As format 1, but what `NAMES_KEY` lists is a name even where it looks like a formula."""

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
    _keep_spellings(solution, value, statement)
    fact = stated_fact(solution, statement, Role.NAMED)
    head = statement.content.partition(BETWEEN)[0]
    keeps_shape = not any(sign in head for sign in "[(.") and fact.shape.open and not fact.shape.dims
    meanings = _dim_meanings(solution, [value]) if keeps_shape else {}
    old = read_type(value.type, meanings.get)
    if not isinstance(old, InferenceFact):
        return fact
    keeps_type = not fact.dtype and not statement.content.lstrip().startswith(("?[", "? ["))
    return replace(fact, type=old.type if keeps_type else fact.type, shape=old.shape if keeps_shape else fact.shape)


def _keep_spellings(solution: Solution, value: ValueInfoProto, statement: Statement) -> None:
    """A name such as `batch-size` that only this input had is still a name in the fact that replaces it."""
    names = solution.names
    for text in dim_names(value.type):
        is_repeated = not text.isidentifier() and text in statement.content
        if is_repeated and _formula(text, DeclaredVocabulary(names, ())) is None:
            names.respell(text)


def _dim_meanings(solution: Solution, values: Collection[ValueInfoProto]) -> dict[str, Dim]:
    """Exporters write `past + 1` on inputs that take any size, so only in factoid's own files is that a formula."""
    texts = dict.fromkeys([name for value in values for name in dim_names(value.type)])
    metadata = {entry.key: entry.value for entry in solution.model.metadata_props}
    version, names = metadata.get(FORMAT_KEY), solution.names
    if version not in (None, FORMAT, FORMAT_WITH_NAMES):
        raise ModelError(f"the model was annotated in format {version}, which needs a newer factoid")
    listed = _listed_names(metadata.get(NAMES_KEY, "")) if version == FORMAT_WITH_NAMES else {}
    names.respelled.update(listed)
    meanings: dict[str, Dim] = {}
    taken = frozenset(texts)
    for text in texts:
        may_be_formula = version and not text.isidentifier() and text not in listed
        formula = _formula(text, Vocabulary(names, {}, Role.NAMED)) if may_be_formula else None
        meanings[text] = names.declare(text, Role.NAMED, taken) if formula is None else formula
    return meanings


def _formula(text: str, names: Names) -> Dim | None:
    with suppress(ParseError, NotYet):
        return parse_dim(text, names)
    return None


def _listed_names(text: str) -> dict[str, str]:
    """The identifier of each name that an annotated model lists."""
    with suppress(ValueError, AttributeError, RecursionError):
        listed = json.loads(text).items()
        if all(name == identifier(name) and isinstance(declared, str) and declared for name, declared in listed):
            return {declared: name for name, declared in listed}
    raise ModelError(f"the metadata entry {NAMES_KEY} is not a list of names that factoid wrote")


def format_of(graph: GraphProto, names: SymbolNames) -> str:
    """The oldest format in which the dims of these inputs mean what they are meant to."""
    texts = {text for value in graph.input for text in dim_names(value.type)} if names.respelled else ()
    misread = [text for text in texts if (text in names.respelled) != (_formula(text, Names()) is None)]
    return FORMAT if all(text.isidentifier() for text in misread) else FORMAT_WITH_NAMES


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
