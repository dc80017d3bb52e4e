"""Inference with random faults put in: python -m tests.rewrite.proof.faulty_inference --graphs N --seed S

The rule of one operator gives a wrong shape, wrong elements or a false requirement. Whatever the prover then accepts,
unaided by any run, must still agree with the original in ONNX Runtime.
"""

import sys
from collections import Counter
from contextlib import contextmanager
from random import Random
from unittest import mock

import infer
import rewrite
from infer.dims import Expr
from infer.kit import Tensor
from infer.kit.registry import RULES
from infer.ops.families import find_rule
from rewrite.proof import verify
from rewrite.proof.semantics import SEMANTICS
from rewrite.replay import Refuter
from tests.fuzz.campaign import run_tally
from tests.fuzz.generator import OPTIMIZABLE, random_case
from tests.rewrite.harness import assert_same


@contextmanager
def rule_replaced(op_type, faulty):
    """`faulty` takes the node and the true rule."""
    entry = find_rule("", op_type)
    infer.op(op_type)(lambda node: faulty(node, entry.rule))
    try:
        yield
    finally:
        RULES["", op_type] = entry


@contextmanager
def without_runs():
    """No counterexample corrects the prover."""
    with mock.patch.object(Refuter, "_search", return_value=None):
        yield


def keeps_the_shape(node, true):
    node.same_shape(node.input(0), node.output)


def shifts_the_elements(node, true):
    has_elements = Tensor.has_elements

    def shifted(tensor, elements):
        has_elements(tensor, elements and [item + 1 if type(item) in (int, Expr) else item for item in elements])

    with mock.patch.object(Tensor, "has_elements", shifted):
        true(node)


def fixes_a_size(size):
    def faulty(node, true):
        true(node)
        for dim in [dim for dim in node.input(0).dims if isinstance(dim, Expr)][:1]:
            node.equal(dim, size)

    return faulty


def _differs(model, result, points):
    try:
        assert_same(model, result, points, tolerance=1e-2)
    except Exception as error:
        return "ran at no size" not in str(error)
    return False


def examine(seed):
    """Counts the rewrites that the fault `harmed`, and those that are `wrong` although the prover accepted them."""
    (model, points), rng = random_case(seed, OPTIMIZABLE), Random(seed)
    candidates = sorted({node.op_type for node in model.graph.node} & SEMANTICS.keys())
    counts = Counter()
    for op_type in rng.sample(candidates, min(3, len(candidates))):
        fault = rng.choice([keeps_the_shape, shifts_the_elements, fixes_a_size(rng.choice([1, 2, 4]))])
        try:
            with rule_replaced(op_type, fault), without_runs():
                careless = rewrite.run(model)
                if not _differs(model, careless, points[:2]):
                    continue
                verdict, strict = verify(model, careless.model), rewrite.run(model, prove="strict")
        except infer.FactoidError:
            continue
        counts["harmed"] += 1
        assumes = [line for record in strict.applied for line in record.verdict.evidence.assumes]
        counts["wrong"] += bool(verdict) and not _blames_inference(verdict.assumes)
        counts["wrong"] += _differs(model, strict, points[:2]) and not _blames_inference(assumes)
    return counts


def _blames_inference(assumes):
    return any("by the shape rule of" in line for line in assumes)


if __name__ == "__main__":
    sys.exit(run_tally(examine, __doc__, lambda counts: counts["wrong"]))
