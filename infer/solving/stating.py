"""Telling the solver the facts, sizes and conditions that the user or a contract states."""

from __future__ import annotations

from ..constraints.symbols import Role
from ..dims import Cond, Dim, eq, parse_condition, parse_dim
from ..dims.parsing import Names
from ..errors import UsageError
from ..facts import InferenceFact
from ..facts.tensor import parse_fact
from .solution import Solution, named_tensors
from .statements import Statement
from .vocabulary import DeclaredVocabulary, NotYet, Vocabulary, no_such


def state_early(solution: Solution) -> list[Statement]:
    """Makes the statements that use declared names alone, before any rule runs. Returns the others.

    What a contract requires waits too, so that a node which still requires it is named as the reason.
    """
    later = []
    for statement in list(solution.statements):
        try:
            if statement.kind == "require":
                raise NotYet
            _state_if_legible(solution, statement, DeclaredVocabulary(solution.names, solution.scope.tensors))
        except NotYet:
            later.append(statement)
    return later


def state_late(solution: Solution, statements: list[Statement]) -> None:
    """Makes the statements that name an axis or a made-up size, and infers what follows from them."""
    for statement in statements:
        # Listing the tensors takes long, and a text without a bracket names none of those in subgraphs.
        tensors = dict(named_tensors(solution.scope)) if "[" in statement.text else solution.scope.tensors
        _state_if_legible(solution, statement, Vocabulary(solution.names, tensors))
        solution.engine.run()


def _state_if_legible(solution: Solution, statement: Statement, vocabulary: Names) -> None:
    """A contract may speak of tensors and sizes that its rewrite has removed."""
    try:
        _state(solution, statement, vocabulary)
    except UsageError:
        if not statement.contract:
            raise
        solution.statements.remove(statement)


def _state(solution: Solution, statement: Statement, vocabulary: Names) -> None:
    engine = solution.engine
    engine.source = str(statement)
    if statement.kind == "fact":
        tensors = solution.scope.tensors
        if statement.subject not in tensors:
            raise no_such("tensor", statement.subject, tensors)
        tensor = tensors[statement.subject]
        fact = stated_fact(solution, statement, Role.NAMED if tensor.is_input else Role.ALIAS)
        solution.stated_dims.setdefault(tensor, (str(statement), fact.shape.dims))
        solution.state_fact(tensor, fact)
        # No list of the inputs' shapes or of the requirements shows these.
        if statement.contract and (tensor.name in solution.stated_values or not tensor.is_input):
            engine.warn(f"{statement} is taken as given")
    elif statement.is_condition:
        engine.require(stated_condition(solution, statement, vocabulary))


def stated_condition(solution: Solution, statement: Statement, vocabulary: Names) -> Cond:
    """What a statement about sizes says. `vocabulary` gives their meaning to the model's own names, and to axes."""
    names = _ContractNames(solution, statement, vocabulary)
    if statement.kind != "set":
        return parse_condition(statement.content, names)
    size = parse_dim(statement.content, names)
    if isinstance(size, int) and size < 0:
        raise UsageError(f"a size cannot be negative: {statement.subject}={size}")
    return eq(parse_dim(statement.subject, names), size)


class _ContractNames(Names):
    """Adds the names that a contract has for axes. The user can say those too, where the model has no such name."""

    def __init__(self, solution: Solution, statement: Statement, vocabulary: Names) -> None:
        self._solution, self._statement, self._vocabulary = solution, statement, vocabulary
        self._sizes = statement.sizes
        if not statement.contract and statement.kind != "input":
            known = {name: axes for other in solution.statements for name, axes in other.sizes.items()}
            self._sizes = {name: axes for name, axes in known.items() if solution.names.declared(name) is None}
        self.tensors = vocabulary.tensors
        self.spellings = {*vocabulary.spellings, *[name for name in self._sizes if not name.isidentifier()]}

    def size(self, name: str) -> Dim:
        solution, axes = self._solution, self._sizes.get(name, ())
        for place in axes:
            if (dim := solution.declared_dim(*place)) is not None:
                return dim
        if self._statement.is_condition and solution.names.declared(name) is None:
            for tensor, axis in axes:
                if tensor in solution.scope.tensors:
                    return self.axis(tensor, axis)
            if axes and self._statement.contract and solution.names.lookup(name) is None:
                # Its tensor is gone, but what is said of it may bear on the sizes that are left.
                return solution.names.declare(name, Role.ALIAS)
        size = self._vocabulary.size(name)
        if self._statement.contract and solution.store.symbols.role(size) > Role.ALIAS:
            raise UsageError(f"the made-up name '{name}' may have stood for another size before the rewrite")
        return size

    def axis(self, tensor: str, axis: int) -> Dim:
        return self._vocabulary.axis(tensor, axis)


def stated_fact(solution: Solution, statement: Statement, role: Role) -> InferenceFact:
    """A fact may bring in names, which get this role. So a misspelt name can only be warned of."""
    from difflib import get_close_matches

    origins = solution.store.symbols.origins
    known = list(origins)
    fact = parse_fact(statement.content, _ContractNames(solution, statement, Vocabulary(solution.names, {}, role)))
    if statement.contract:
        return fact
    for name in list(origins)[len(known) :]:
        for near in get_close_matches(name, known, 1, cutoff=0.75):
            solution.engine.warn(f"{statement} brings in a new size '{name}'; did you mean '{near}'?")
    return fact
