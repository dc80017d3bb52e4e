"""Branches, loops, functions and random nodes."""

from itertools import pairwise

import pytest

from rewrite.proof import verify
from tests.oracle import parse, size_grid
from tests.rewrite.proof.audit import differs_at, unaided
from tests.rewrite.proof.pairs import V, model

POINTS = size_grid(["N"], (1, 3), 2)


def branching(output, test, then, otherwise):
    return (
        f"{output} = If({test}) <then_branch = a () => ({output}_a) {{ {output}_a = {then} }},"
        f" else_branch = b () => ({output}_b) {{ {output}_b = {otherwise} }}>"
    )


def test_a_long_row_of_branches_equals_itself():
    names = ["x", *[f"y{at}" for at in range(12)], "y"]
    nodes = " ".join(branching(new, "c", f"Relu({old})", f"Neg({old})") for old, new in pairwise(names))
    assert verify(model(f"{V}, bool c", nodes), model(f"{V}, bool c", nodes))


@pytest.mark.parametrize("test", ["c = Identity(b)", "s = ReduceSum<keepdims=0>(x) c = Greater(s, o)"])
@pytest.mark.parametrize("choice, is_equal", [("Where(c, p, q)", True), ("Where(c, q, p)", False)])
def test_a_branch_against_a_choice(test, choice, is_equal):
    with_if = model(f"{V}, bool b", f"{test} {branching('y', 'c', 'Relu(x)', 'Neg(x)')}", o=0)
    with_where = model(f"{V}, bool b", f"{test} p = Relu(x) q = Neg(x) y = {choice}", o=0)
    assert bool(unaided(with_if, with_where)) == bool(unaided(with_where, with_if)) == is_equal


def test_a_choice_that_runs_what_the_branch_avoids_is_not_proved():
    inputs = "float[3] x, int64 i, bool c"
    before = model(inputs, branching("y", "c", "Gather(x, i)", "Identity(o)"), o=0)
    assert not unaided(before, model(inputs, "p = Gather(x, i) y = Where(c, p, o)", o=0))


LOOP = """v, y = Loop(n, {}, x) <body = g (int64 i, bool go, float[N,2] h) => (bool on, float[N,2] t, float[N,2] r) {{
    on = {} p = MatMul(h, w) s = Mul(p, c) t = Tanh(s) r = Neg(t) }}>"""
CONSTANTS = {"n": ("int64", 12), "yes": ("bool", 1), "last": ("int64", 4), "c": 3, "a": [0]}
CONSTANTS |= {"w": ("float[2,2]", "0.1, 0.2, -0.3, 0.4")}


def unrolled(trips):
    steps = [
        f"s{at} = Mul(h{at}, c) p{at} = MatMul(s{at}, w) h{at + 1} = Tanh(p{at}) u{at} = Unsqueeze(h{at + 1}, a)"
        for at in range(trips)
    ]
    stack = ", ".join(f"u{at}" for at in range(trips))
    return model(
        "float[N,2] x", f"h0 = Identity(x) {' '.join(steps)} k = Concat<axis=0>({stack}) y = Neg(k)", **CONSTANTS
    )


@pytest.mark.parametrize("given, test, trips", [('""', "Identity(go)", 12), ("yes", "Less(i, last)", 5)])
def test_a_loop_of_known_length_equals_its_unrolling_and_no_other(given, test, trips):
    loop = model("float[N,2] x", LOOP.format(given, test), **CONSTANTS)
    assert differs_at(loop, unrolled(trips), POINTS) is None
    assert verify(loop, unrolled(trips))
    assert verify(unrolled(trips), loop)
    assert not unaided(loop, unrolled(trips - 1))


def test_a_loop_that_data_may_end_is_not_unrolled():
    test = "Less(m, c) m = ReduceMax<keepdims=0>(h)"
    assert not unaided(model("float[N,2] x", LOOP.format("yes", test), **CONSTANTS), unrolled(12))


@pytest.mark.parametrize("direction, is_equal", [(0, True), (1, False)])
def test_a_scan_against_a_running_sum(direction, is_equal):
    scan = f"""v, y = Scan<num_scan_inputs=1, scan_input_directions=[{direction}],
        body = g (float[N] h, float[N] e) => (float[N] t, float[N] r) {{ t = Add(h, e) r = Identity(t) }}>(z, x)"""
    inputs = "float[3,N] x, float[N] z"
    before, after = model(inputs, scan), model(inputs, "s = CumSum(x, o) y = Add(s, z)", o=("int64", 0))
    assert (differs_at(before, after, POINTS) is None) == bool(unaided(before, after)) == is_equal


def test_a_function_whose_omitted_input_is_read_in_a_branch_equals_itself():
    text = f"""<ir_version: 10, opset_import: ["" : 18, "own" : 1]>
        g (float[N] x, bool c) => (float[N] y) {{ y = own.f(x, c) }}
        <domain: "own", opset_import: ["" : 18]>
        f (x, c, low) => (y) {{ {branching("y", "c", "Clip(x, low)", "Neg(x)")} }}"""
    assert verify(parse(text), parse(text))


@pytest.mark.parametrize(
    "nodes",
    ["r = RandomNormalLike(x) y = Add(x, r)", branching("y", "c", "RandomUniformLike(x)", "Neg(x)")],
)
def test_random_nodes_pair_up_and_the_verdict_says_so(nodes):
    outcome = verify(model(f"{V}, bool c", nodes), model(f"{V}, bool c", nodes))
    assert outcome
    assert any("random" in line for line in outcome.assumes)


@pytest.mark.parametrize("draw", ["{} = RandomNormalLike(x)", branching("{0}", "c", "RandomNormalLike(x)", "Neg(x)")])
def test_one_draw_does_not_stand_for_two(draw):
    def drawn(name):
        return draw.replace("{0}", name).replace("{}", name)

    once = model(f"{V}, bool c", f"{drawn('r')} y = Sub(r, r)")
    twice = model(f"{V}, bool c", f"{drawn('r')} {drawn('s')} y = Sub(r, s)")
    assert not unaided(once, twice)
    assert not unaided(twice, once)


def test_a_draw_outside_a_loop_does_not_stand_for_one_on_each_trip():
    loop = """{} y = Loop(n, "", x) <body = g (int64 i, bool go, float[N] v) => (bool on, float[N] u) {{
        on = Identity(go) {} u = Add(v, r) }}>"""
    draw, trips = "r = RandomNormalLike(x)", ("int64", 3)
    assert not unaided(model(V, loop.format(draw, ""), n=trips), model(V, loop.format("", draw), n=trips))
