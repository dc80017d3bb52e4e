"""Proofs that tell cases apart: ranks that depend on sizes, and places in a small constant."""

import pytest

from rewrite import optimize
from rewrite.proof import verify
from tests.oracle import input_symbols, size_grid
from tests.rewrite.proof.audit import differs_at, unaided, wrong_facts
from tests.rewrite.proof.faulty_inference import rule_replaced
from tests.rewrite.proof.pairs import model

COLUMN, MATRIX = "float[N,1] x", "float[N,M] x"


def first_difference(before, after):
    return differs_at(before, after, size_grid(input_symbols(before), (1, 2, 3)))


@pytest.mark.parametrize(
    ("inputs", "before", "after"),
    [
        (COLUMN, "t = Squeeze(x) y = Reshape(t, column)", "y = Identity(x)"),
        (MATRIX, "t = Squeeze(x) y = Reshape(t, column)", "y = Reshape(x, column)"),
        (MATRIX, "t = Squeeze(x) y = Relu(t)", "t = Relu(x) y = Squeeze(t)"),
        (MATRIX, "t = Squeeze(x) y = Transpose<perm=[1,0]>(t)", "y = Transpose(x)"),
    ],
)
def test_a_pair_that_agrees_at_each_rank_is_proved(inputs, before, after):
    before, after = (model(inputs, nodes, column=[-1, 1]) for nodes in (before, after))
    assert first_difference(before, after) is None
    assert verify(before, after).verdict == "proved"


@pytest.mark.parametrize(
    ("inputs", "before", "after"),
    [
        (COLUMN, "y = Squeeze(x)", "y = Squeeze(x, last)"),
        (MATRIX, "y = Squeeze(x)", "y = Identity(x)"),
        (MATRIX, "t = Squeeze(x) y = Transpose(t)", "y = Squeeze(x)"),
        (MATRIX, "y = Identity(x)", "t = Squeeze(x) u = Transpose<perm=[1,0]>(t) y = Transpose(u)"),
    ],
)
def test_a_pair_that_differs_at_one_rank_is_not_proved(inputs, before, after):
    before, after = (model(inputs, nodes, last=[1]) for nodes in (before, after))
    assert first_difference(before, after) is not None
    assert unaided(before, after).verdict == "unknown"


@pytest.mark.parametrize("perm", ["0", "1,0"])
def test_a_case_is_ruled_out_only_if_the_model_fails_in_it(perm):
    squeezed = model(MATRIX, f"t = Squeeze(x) y = Transpose<perm=[{perm}]>(t)")
    faults, runs = wrong_facts(squeezed, size_grid(["N", "M"], (1, 2, 3)))
    assert not faults and runs == 4


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
def test_a_convolution_rules_out_the_ranks_that_its_filter_lacks(op_type):
    inputs = "float[N,2,M] x, float[2,2,1] w"
    before, after = model(inputs, f"t = Squeeze(x) y = {op_type}(t, w)"), model(inputs, f"y = {op_type}(x, w)")
    faults, runs = wrong_facts(before, size_grid(["N", "M"], (0, 1, 2, 3)))
    assert not faults and runs >= 4
    assert verify(before, after).verdict == "proved"


def test_a_patch_may_draw_on_a_rank_that_a_later_node_needs():
    nodes = "t = Transpose<perm=[0,2,1]>(x) u = Squeeze(t) v = Transpose<perm=[1,0]>(u) y = Relu(v)"
    before = model("float[N,1,N] x", nodes)
    after = optimize(before, prove="strict")
    assert len(after.graph.node) < 4 and first_difference(before, after) is None


@pytest.mark.parametrize(("last", "verdict"), [("0,0", "proved"), ("0,1", "unknown")])
def test_a_constant_that_is_read_at_a_symbolic_place(last, verdict):
    parts = {"whole": ("bool[3]", "1,0,0"), "first": ("bool[1]", "1"), "last": ("bool[2]", last)}
    before = model("bool[N] x", "y = Concat<axis=0>(x, whole)", **parts)
    after = model("bool[N] x", "y = Concat<axis=0>(x, first, last)", **parts)
    assert unaided(before, after).verdict == verdict


@pytest.mark.parametrize("reduction", ["ReduceSum({}, first)", "ReduceMax({}, first)", "ArgMax({})"])
def test_a_case_that_the_spec_forbids_and_the_runtime_runs_is_not_ruled_out(reduction):
    before = model("float[N] x", f"t = Squeeze(x) y = {reduction.format('t')}", first=[0])
    after = model("float[N] x", f"y = {reduction.format('x')}", first=[0])
    assert first_difference(before, after) == {"N": 1}
    assert unaided(before, after).verdict == "unknown"


def test_a_shape_rule_rules_out_no_case():
    def refuses_vectors(node, true):
        if node.input(0).rank == 1:
            node.fail("its input is not a matrix")

    before, after = model("float[N,3] x", "t = Squeeze(x) y = Hardmax(t)"), model("float[N,3] x", "y = Hardmax(x)")
    assert first_difference(before, after) == {"N": 1}
    with rule_replaced("Hardmax", refuses_vectors):
        assert unaided(before, after).verdict == "unknown"
