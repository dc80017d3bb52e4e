"""Setting the solver up for a model and the user's statements, and running it to its end."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from onnx import ModelProto, ValueInfoProto, defs

from . import declared
from .constraints.cores import assumptions_against
from .constraints.search import related, satisfy
from .constraints.simplifier import MAX_COMPARED
from .constraints.store import Assumed, Constraint, Contradiction
from .constraints.symbols import Role
from .dims import Dim, Expr, eq, parse_condition, parse_dim, symbols_of
from .dims.parsing import Names
from .errors import ModelError, ParseError, UsageError
from .facts import Fact, InferenceFact
from .facts.parsing import parse_fact
from .graph.calls import check_expansion
from .graph.declarations import read_type
from .graph.files import FORMAT, FORMAT_KEY
from .ops.catalog import Catalog
from .solver.engine import Context, Engine, Halt
from .solver.scope import Scope, opset_versions, stored_state
from .solver.tensor import Tensor
from .statements import DeclaredVocabulary, NotYet, Statement, Trust, Vocabulary, named_tensors, no_such
from .symbol_names import SymbolNames


class Solution:
    """The solver's state for one model. `solve` raises Contradiction, and leaves the state for it to be explained."""

    def __init__(self, model: ModelProto, statements: Sequence[Statement], trust: Trust, folder: Path | None) -> None:
        self.model, self.statements, self.trust, self.folder = model, statements, trust, folder
        self.distrusted: set[str] = set()
        """Tensors whose declarations were tried as fill-ins and contradicted the graph."""
        self.filled: list[str] = []
        self._reset(frozenset())

    def _reset(self, refused: frozenset[Assumed]) -> None:
        self.engine = Engine(Context(Catalog(self.model), self.folder, refused=refused))
        self.store = self.engine.store
        self.scope = Scope(self.engine, opset_versions(self.model.opset_import))
        self.names = SymbolNames(self.store.symbols)
        self.inputs: list[Tensor] = []
        """Without those that stand for an initializer."""
        self.stated_dims: dict[Tensor, tuple[str, tuple[Dim | None, ...]]] = {}
        """For each input and each tensor with a stated fact: who gave its dims, and as what."""

    def solve(self) -> Solution:
        while True:
            try:
                self._run()
                return self
            except declared.FalseDeclaration as false:
                self.distrusted.add(false.name)
                self._reset(self.engine.context.refused)
            except Contradiction as clash:
                # An assumption must never be what makes a model fail.
                blamed = assumptions_against(self.store.log, clash.condition) - self.engine.context.refused
                if not blamed and self._runs_if_zeros_copy(clash):
                    blamed = frozenset({Assumed.RESHAPE})
                if not blamed or clash.problem:
                    raise
                self._reset(self.engine.context.refused | blamed)

    def _runs_if_zeros_copy(self, clash: Contradiction) -> bool:
        """What a Reshape states under its assumption looks like any requirement, so only a trial tells its part."""
        log, refused = self.store.log, self.engine.context.refused
        involved = symbols_of(clash.condition) | self.store.known.solved.keys()
        bearing = related([entry.condition for entry in log], involved)
        if not any(entry.assumed is Assumed.RESHAPE and entry.condition in bearing for entry in log):
            return False
        trial = Solution(self.model, self.statements, self.trust, self.folder)
        trial._reset(refused | {Assumed.RESHAPE})
        try:
            trial._run()
        except (Contradiction, declared.FalseDeclaration):
            return False
        # To run on empty tensors alone is not to run.
        caches = trial.store.symbols.may_be_empty
        sizes = [dim for tensor in trial.inputs for dim in tensor.current().dims or () if isinstance(dim, Expr)]
        return (
            satisfy([*trial.store.conditions(), *[dim >= 1 for dim in sizes if not dim.symbols <= caches]]).possible
            is True
        )

    def replay(self, mark: int) -> tuple[Solution, Halt]:
        """The same run, stopped as it is about to state its requirement number `mark`."""
        again = Solution(self.model, self.statements, self.trust, self.folder)
        again.distrusted = self.distrusted
        again._reset(self.engine.context.refused)
        again.engine.halt_at = mark
        try:
            again._run()
        except Halt as halt:
            return again, halt
        raise AssertionError("a run repeats itself")

    def without(self, kinds: frozenset[Assumed]) -> Solution:
        again = Solution(self.model, self.statements, self.trust, self.folder)
        again._reset(self.engine.context.refused | kinds)
        return again.solve()

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        return dict(named_tensors(self.scope))

    def _run(self) -> None:
        graph, engine, scope = self.model.graph, self.engine, self.scope
        self._check_versions()
        check_expansion(self.model)
        self._add_inputs()
        scope.add_initializers(graph)
        scope.add_nodes(graph.node, [value.name for value in graph.output])
        self._protect_caches()
        later = [statement for statement in self.statements if not self._state_early(statement)]
        if self.trust != "inputs":
            declared.trust(self, [*graph.output, *(graph.value_info if self.trust == "all" else ())])
        engine.run()
        self.filled = declared.fill(self)
        for statement in later:
            self._state(statement, Vocabulary(self.names, dict(named_tensors(scope))))
            engine.run()
        declared.name_sizes(self)
        if 0 < len(self.store.known.residual) <= MAX_COMPARED and satisfy(self.store.conditions()).possible is False:
            last = next(entry for entry in reversed(self.store.log) if entry.condition in self.store.known.residual)
            raise Contradiction(last.source, condition=last.condition)

    def _check_versions(self) -> None:
        for domain, version in self.scope.opsets.items():
            newest = {"": defs.onnx_opset_version, "ai.onnx.ml": defs.onnx_ml_opset_version}.get(domain)
            if newest and version > newest():
                self.engine.warn(
                    f"opset {version} of {domain or 'ai.onnx'} is newer than {newest()}, whose rules are used"
                )

    def _add_inputs(self) -> None:
        graph, scope = self.model.graph, self.scope
        replaced = {statement.subject: statement for statement in self.statements if statement.kind == "input"}
        known = [value.name for value in graph.input]
        wanted = set(known)
        stored = {name: tensor for tensor in graph.initializer if (name := tensor.name) in wanted}
        for name in sorted(replaced.keys() - set(known)):
            raise no_such("input", name, [other for other in known if other not in stored])
        meanings = self._dim_meanings([v for v in graph.input if v.name not in replaced and v.name not in stored])
        defaults = []
        for value in graph.input:
            tensor = scope.define(value.name)
            if value.name in stored and value.name not in replaced:
                tensor.state = stored_state(stored[value.name], self.folder)
                defaults.append(value.name)
                continue
            tensor.is_input = True
            self.inputs.append(tensor)
            self.engine.source = f"the declaration of input '{value.name}'"
            if value.name in replaced:
                self.engine.source = str(replaced[value.name])
                tensor.has_fact(self._replacement(value, replaced[value.name]))
            else:
                tensor.has_fact(read_type(value.type, meanings.get))
            self.stated_dims[tensor] = (self.engine.source, tensor.state.dims or tensor.state.prefix)
        if defaults and self.model.ir_version >= 4:
            others = f" and {len(defaults) - 1} more" if len(defaults) > 1 else ""
            self.store.note(Constraint(True, f"input '{defaults[0]}'{others}", Assumed.DEFAULT))

    def _replacement(self, value: ValueInfoProto, statement: Statement) -> Fact:
        """A type alone keeps the declared shape, and a shape alone the declared type."""
        fact = self._parse_fact(statement, Role.NAMED)
        keeps_shape = not any(sign in statement.content for sign in "[(.") and fact.shape.open and not fact.shape.dims
        old = read_type(value.type, self._dim_meanings([value]).get if keeps_shape else lambda name: None)
        if not isinstance(old, InferenceFact):
            return fact
        keeps_type = not fact.dtype and not statement.content.lstrip().startswith(("?[", "? ["))
        return replace(fact, type=old.type if keeps_type else fact.type, shape=old.shape if keeps_shape else fact.shape)

    def _parse_fact(self, statement: Statement, role: Role) -> InferenceFact:
        """A fact may bring in names, so a misspelt one can only be warned of."""
        from difflib import get_close_matches

        origins = self.store.symbols.origins
        known = list(origins)
        fact = parse_fact(statement.content, Vocabulary(self.names, {}, role))
        for name in list(origins)[len(known) :]:
            for near in get_close_matches(name, known, 1, cutoff=0.75):
                self.engine.warn(f"{statement} brings in a new size '{name}'; did you mean '{near}'?")
        return fact

    def _dim_meanings(self, values: Collection[ValueInfoProto]) -> dict[str, Dim]:
        """Exporters write `past + 1` on inputs that take any size, so only in factoid's own files is that a formula."""
        texts: dict[str, None] = {}
        for value in values:
            read_type(value.type, lambda text: texts.setdefault(text))
        version = next((entry.value for entry in self.model.metadata_props if entry.key == FORMAT_KEY), None)
        if version not in (None, FORMAT):
            raise ModelError(f"the model was annotated in format {version}, which needs a newer factoid")
        meanings: dict[str, Dim] = {}
        for text in texts:
            if version and not text.isidentifier():
                with suppress(ParseError):
                    meanings[text] = parse_dim(text, Vocabulary(self.names, {}, Role.NAMED))
            if text not in meanings:
                meanings[text] = self.names.declare(text, Role.NAMED, frozenset(texts))
        return meanings

    def _protect_caches(self) -> None:
        """An input that is appended to is a cache, and a cache starts out empty."""
        protected, outputs = self.store.symbols.may_be_empty, {value.name for value in self.model.graph.output}
        for site in self.scope.sites:
            if site.node.op_type == "Concat" and len(site.operands) > 1 and site.operands[0].is_input:
                dims, axis = site.operands[0].state.dims or (), site.attr("axis", 0)
                is_cache = len(dims) >= 3 or not outputs.isdisjoint(site.node.outputs)
                if is_cache and isinstance(axis, int) and -len(dims) <= axis < len(dims):
                    protected.update(symbols_of(dims[axis]))
        protected.update(name for name in self.store.symbols.origins if "past" in name.lower() and "plus" not in name)

    def _state_early(self, statement: Statement) -> bool:
        try:
            self._state(statement, DeclaredVocabulary(self.names, self.scope.tensors))
        except NotYet:
            return False
        return True

    def _state(self, statement: Statement, vocabulary: Names) -> None:
        self.engine.source = str(statement)
        if statement.kind == "fact":
            tensors = self.scope.tensors
            if statement.subject not in tensors:
                raise no_such("tensor", statement.subject, tensors)
            tensor = tensors[statement.subject]
            role = Role.NAMED if tensor.is_input else Role.ALIAS
            fact = self._parse_fact(statement, role)
            self.stated_dims.setdefault(tensor, (str(statement), fact.shape.dims))
            tensor.has_fact(fact)
        elif statement.kind == "set":
            size = parse_dim(statement.content, vocabulary)
            if isinstance(size, int) and size < 0:
                raise UsageError(f"a size cannot be negative: {statement.subject}={size}")
            self.engine.require(eq(parse_dim(statement.subject, vocabulary), size))
        elif statement.kind == "assume":
            self.engine.require(parse_condition(statement.content, vocabulary))
