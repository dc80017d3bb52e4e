"""Rewriting ONNX models by rules that read symbolic facts, with every patch re-checked."""

from .driver.decorators import model_pass, node_pass, rule
from .driver.loading import load_graph, to_model
from .driver.passes import Pass
from .driver.pipeline import optimize, run
from .driver.registry import PassManager, find_pass, register
from .driver.result import NotStaticError, RefutedError, Result
from .driver.rewriter import Rewriter
from .errors import RuleError
from .ir.graph import Graph, Node, Value
from .match.matching import Match, Mismatch
from .match.patterns import Any, Call, Const, Imm, NewParameter, NewTensor, NoneOf, OneOf, Prim
from .match.search import GraphMatcher
from .opsets.conversion import ConversionError
from .patch.builder import Builder
from .patch.definition import Rule
from .patch.patch import Patch, Record, Verdict
from .patch.session import Session

__all__ = [
    "Any", "Builder", "Call", "Const", "ConversionError", "Graph", "GraphMatcher", "Imm", "Match", "Mismatch",
    "NewParameter", "NewTensor", "Node", "NoneOf", "NotStaticError", "OneOf", "Pass", "PassManager", "Patch", "Prim",
    "Record", "RefutedError", "Result", "Rewriter", "Rule", "RuleError", "Session", "Value", "Verdict", "find_pass",
    "load_graph", "model_pass", "node_pass", "optimize", "register", "rule", "run", "to_model",
]  # fmt: skip
