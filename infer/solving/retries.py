"""Solving a model: attempt after attempt, each without the assumption or declaration that made the last one fail."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from onnx import ModelProto

from ..constraints.cores import assumptions_against
from ..constraints.search import related, satisfy
from ..constraints.store import Assumed, Contradiction
from ..dims import Expr, symbols_of
from ..errors import UsageError
from ..solver import Halt
from .attempt import attempt
from .collector import PausedCollector
from .contract import OWN_CONTRACT, recorded_contract
from .declared import FalseDeclaration
from .solution import Problem, Solution, Unsolvable
from .statements import Statement, Trust


def solve(
    model: ModelProto,
    statements: Sequence[Statement] = (),
    trust: Trust = "inputs",
    folder: Path | None = None,
    *,
    exact: bool = False,
    fill_gaps: bool = True,
) -> Solution:
    """Infers all facts of a model. Raises Contradiction, which `infer.explain.explained` turns into a ConflictError.

    `trust` names the declarations that count as facts, and `folder` holds the external data. If `exact`, no rule takes
    an assumption that it can do without. If `fill_gaps`, declarations stand in after an unknown operator.
    A contract that the model stores is added to the statements.
    """
    if trust not in ("inputs", "outputs", "all"):
        raise UsageError(f"trust is 'inputs', 'outputs' or 'all', not {trust!r}")
    if contract := recorded_contract(model):
        statements = list(dict.fromkeys([*statements, *contract.statements(model, statements, OWN_CONTRACT)]))
    return solve_problem(Problem(model, statements, trust, folder, exact, fill_gaps))


def solve_problem(problem: Problem, refused: frozenset[Assumed] = frozenset()) -> Solution:
    """Takes no assumption of the `refused` kinds."""
    distrusted = frozenset[str]()
    with PausedCollector():
        while True:
            solution = Solution(problem, refused, distrusted)
            try:
                attempt(solution)
                return solution
            except FalseDeclaration as false:
                distrusted |= {false.name}
            except Contradiction as clash:
                blamed = _assumptions_to_blame(solution, clash)
                if not blamed:
                    raise Unsolvable(clash, solution) from None
                refused |= blamed


def _assumptions_to_blame(solution: Solution, clash: Contradiction) -> frozenset[Assumed]:
    """An assumption must never be what makes a model fail."""
    if clash.problem:
        return frozenset()
    blamed = assumptions_against(solution.store.log, clash.condition) - solution.refused
    if not blamed:
        for kind in (Assumed.RESHAPE, Assumed.EMPTY):
            if kind not in solution.refused and _runs_without(kind, solution, clash):
                return frozenset({kind})
    return blamed


def _runs_without(kind: Assumed, solution: Solution, clash: Contradiction) -> bool:
    """What a node states under such an assumption looks like any requirement, so only a trial tells its part."""
    log = solution.store.log
    involved = symbols_of(clash.condition) | solution.store.known.solved.keys()
    bearing = related([entry.condition for entry in log], involved)
    # Dims that are numbers clash without a symbol that would lead to the assumption.
    suspects = [entry for entry in log if entry.condition in bearing or entry.source is clash.source]
    if not any(entry.assumed is kind for entry in suspects):
        return False
    trial = Solution(solution.problem, solution.refused | {kind}, solution.distrusted)
    try:
        attempt(trial)
    except (Contradiction, FalseDeclaration):
        return False
    # To run on empty tensors alone is not to run.
    caches = trial.store.symbols.may_be_empty
    sizes = [dim for tensor in trial.inputs for dim in tensor.current().dims or () if isinstance(dim, Expr)]
    not_empty = [dim >= 1 for dim in sizes if not dim.symbols <= caches]
    return satisfy([*trial.store.conditions(), *not_empty]).possible is True


def replay(solution: Solution, mark: int) -> tuple[Solution, Halt]:
    """The same run, stopped as it is about to state its requirement number `mark`."""
    again = Solution(solution.problem, solution.refused, solution.distrusted)
    again.engine.halt_at = mark
    try:
        attempt(again)
    except Halt as halt:
        return again, halt
    raise AssertionError("a run repeats itself")
