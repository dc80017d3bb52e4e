"""Telling the solver the facts, sizes and conditions that the user states."""

from __future__ import annotations

from ..constraints.symbols import Role
from ..dims import eq, parse_condition, parse_dim
from ..dims.parsing import Names
from ..errors import UsageError
from ..facts import InferenceFact
from ..facts.tensor import parse_fact
from .solution import Solution, named_tensors
from .statements import Statement
from .vocabulary import DeclaredVocabulary, NotYet, Vocabulary, no_such


def state_early(solution: Solution) -> list[Statement]:
    """Makes the statements that use declared names alone, before any rule runs. Returns the others."""
    later = []
    for statement in solution.statements:
        try:
            _state(solution, statement, DeclaredVocabulary(solution.names, solution.scope.tensors))
        except NotYet:
            later.append(statement)
    return later


def state_late(solution: Solution, statement: Statement) -> None:
    """Makes a statement that names an axis or a made-up size, and infers what follows from it."""
    _state(solution, statement, Vocabulary(solution.names, dict(named_tensors(solution.scope))))
    solution.engine.run()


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
    elif statement.kind == "set":
        size = parse_dim(statement.content, vocabulary)
        if isinstance(size, int) and size < 0:
            raise UsageError(f"a size cannot be negative: {statement.subject}={size}")
        engine.require(eq(parse_dim(statement.subject, vocabulary), size))
    elif statement.kind == "assume":
        engine.require(parse_condition(statement.content, vocabulary))


def stated_fact(solution: Solution, statement: Statement, role: Role) -> InferenceFact:
    """A fact may bring in names, which get this role. So a misspelt name can only be warned of."""
    from difflib import get_close_matches

    origins = solution.store.symbols.origins
    known = list(origins)
    fact = parse_fact(statement.content, Vocabulary(solution.names, {}, role))
    for name in list(origins)[len(known) :]:
        for near in get_close_matches(name, known, 1, cutoff=0.75):
            solution.engine.warn(f"{statement} brings in a new size '{name}'; did you mean '{near}'?")
    return fact
