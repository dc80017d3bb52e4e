"""Types, symbolic shapes and input requirements of ONNX models; rewrites with proofs.

Each command is a function of the same name, such as `infer`, `check`, `rewrite` and `verify`. The classes and
decorators of the packages `infer` and `rewrite` are here too. A name is loaded when it is first used.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from . import shadowing as _shadowing

if TYPE_CHECKING:
    from infer import (
        Analysis,
        ConflictError,
        FactoidError,
        InferenceFact,
        ModelError,
        NotTypedError,
        ParseError,
        Site,
        TypedFact,
        UsageError,
        analyze,
        op,
    )
    from infer.explain import Step
    from infer.facts import (
        Container,
        DTypeLike,
        Element,
        Fact,
        MapFact,
        OptionalFact,
        SequenceFact,
        ShapeFactoid,
        TypeFactoid,
        ValueFactoid,
        numpy_type,
        type_name,
        type_number,
    )
    from infer.queries import Proof, Sizes
    from rewrite import (
        Any,
        Builder,
        Call,
        Const,
        ConversionError,
        Graph,
        GraphMatcher,
        Imm,
        Match,
        Mismatch,
        NewParameter,
        NewTensor,
        Node,
        NoneOf,
        NotStaticError,
        OneOf,
        Pass,
        PassManager,
        Patch,
        Prim,
        Record,
        RefutedError,
        Result,
        Rewriter,
        Rule,
        RuleError,
        Session,
        Value,
        Verdict,
        find_pass,
        load_graph,
        model_pass,
        node_pass,
        optimize,
        register,
        rule,
        run,
        to_model,
    )
    from rewrite.compare import ModelComparison, compare
    from rewrite.extracting import Extraction, extract
    from rewrite.freeing import FreedModel, FrozenError, free
    from rewrite.proof import Counterexample, Difference, Grade, Outcome, verify
    from rewrite.proof.rules import RuleProof, RuleProofs, prove_rule

    from . import dims, infer_kit, rewrite_kit
    from .api.checking import CheckResult, Diagnosis, check
    from .api.costing import Cost, cost
    from .api.plugins import load_plugin
    from .api.questions import facts, infer, infer_shapes, prove, solve, why
    from .api.reports import to_json, write_report
    from .api.rewriting import prove_rules, rewrite, rules

__all__ = [
    "Analysis", "Any", "Builder", "Call", "CheckResult", "ConflictError", "Const", "Container",
    "ConversionError", "Cost", "Counterexample", "DTypeLike", "Diagnosis", "Difference", "Element", "Extraction",
    "Fact", "FactoidError",
    "FreedModel", "FrozenError", "Grade", "Graph", "GraphMatcher", "Imm", "InferenceFact", "MapFact", "Match",
    "Mismatch", "ModelComparison", "ModelError", "NewParameter", "NewTensor", "Node", "NoneOf", "NotStaticError",
    "NotTypedError", "OneOf", "OptionalFact", "Outcome", "ParseError", "Pass", "PassManager", "Patch", "Prim", "Proof",
    "Record", "RefutedError", "Result", "Rewriter", "Rule", "RuleError", "RuleProof", "RuleProofs", "SequenceFact",
    "Session", "ShapeFactoid", "Site", "Sizes", "Step", "TypeFactoid", "TypedFact", "UsageError", "Value",
    "ValueFactoid", "Verdict", "analyze", "check", "compare", "cost", "dims", "extract", "facts", "find_pass", "free",
    "infer", "infer_kit", "infer_shapes", "load_graph", "load_plugin", "model_pass", "node_pass", "numpy_type", "op",
    "optimize", "prove", "prove_rule", "prove_rules", "register", "rewrite", "rewrite_kit", "rule", "rules", "run",
    "solve", "to_json", "to_model", "type_name", "type_number", "verify", "why", "write_report",
]  # fmt: skip

_SUBMODULES = ("dims", "infer_kit", "rewrite_kit")
_SOURCES = (
    "factoid.api.questions",
    "infer",
    "infer.facts",
    "infer.queries",
    "infer.explain",
    "factoid.api.checking",
    "factoid.api.costing",
    "factoid.api.plugins",
    "factoid.api.reports",
    "rewrite",
    "factoid.api.rewriting",
    "rewrite.extracting",
    "rewrite.freeing",
    "rewrite.compare",
    "rewrite.proof",
    "rewrite.proof.rules",
)
"""A name comes from the first of these that exports it. Those that load least come first."""

_shadowing.protect_packages()


def __dir__() -> list[str]:
    return list(__all__)


def _load(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'factoid' has no attribute '{name}'", name=name, obj=_import_module(__name__))
    if name in _SUBMODULES:
        return _import_module(f".{name}", __name__)
    globals()[name] = next(names[name] for names in map(_shadowing.exported_by, _SOURCES) if name in names)
    return globals()[name]


if not TYPE_CHECKING:
    # A type checker that saw this would accept any misspelt name.
    __getattr__ = _load
