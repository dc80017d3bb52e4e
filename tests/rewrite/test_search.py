"""Patterns with several outputs."""

import rewrite
from rewrite import Any, Call, Const, GraphMatcher, rule
from rewrite.driver.solving import solve
from rewrite.ir.reading import read_model
from tests.rewrite.harness import fires, parse

PROJECTIONS = """(float[N,2] x, float[N,2] z) => (q, k, v, other)
    <float[2,1] a = {1,2}, float[2,2] b = {3,4,5,6}, float[2,1] c = {7,8}>
    { q = MatMul(x, a) other = MatMul(z, a) k = MatMul(x, b) v = MatMul(x, c) }"""
Q, K, V = (Call("MatMul", Any("x"), Const(f"w{name}"), name=name) for name in "qkv")


def values(text):
    graph = read_model(solve(parse(text), [], "inputs", None, False)).graph
    return {value.name: value for node in graph.nodes for value in node.outputs}


def names(matcher, *keys):
    return ["".join(captures[key].name for key in keys) for captures in matcher.matches()]


def test_three_projections_of_one_input_become_one():
    @rule([Q, K, V], registered=False)
    def join_projections(m, new):
        weights = [m[name] for name in ("wq", "wk", "wv")]
        product = new.MatMul(m["x"], new.Concat(*weights, axis=1))
        return new.outputs("Split", 3, product, axis=-1, split=[w.dims[1] for w in weights])

    fires(join_projections, PROJECTIONS, leaves="MatMul Split MatMul")


def test_what_narrowing_leaves_open_is_listed_and_can_be_forced():
    graph = values(PROJECTIONS)
    matcher = GraphMatcher([Q, K, V], graph["q"].node)
    assert {pattern.name for pattern in matcher.undetermined()} == {"k", "v", "wk", "wv"}
    assert names(matcher, "q", "k", "v") == ["qkv", "qvk"]
    assert not matcher.force(K, graph["other"])
    assert matcher.force(K, graph["v"])
    assert matcher.undetermined() == []
    assert names(matcher, "q", "k", "v", "wv") == ["qvkb"]


def test_narrowing_goes_both_ways_and_through_commutative_operators():
    graph = values(
        "(float[N] x, float[N] z) => (a, b, c) { e = Exp(x) a = Neg(e) b = Add(z, e) n = Neg(z) c = Add(e, n) }"
    )
    shared = Call("Exp", Any())
    matcher = GraphMatcher([Call("Neg", shared), Call("Add", Call("Neg"), shared, name="sum")], graph["a"].node)
    assert names(matcher, "sum") == ["c"]


def test_a_failure_names_the_pattern_node():
    matcher = GraphMatcher([Q, K, V], values(PROJECTIONS)["other"].node)
    assert names(matcher) == []
    assert str(matcher.failure) == "MatMul (k) does not match 'other': MatMul (q) already stands for it"
    apart = GraphMatcher([Q, Call("MatMul", name="far")], values(PROJECTIONS)["q"].node)
    assert names(apart) == []
    assert "nothing connects it" in str(apart.failure)


def test_the_search_stops_at_its_step_limit():
    nodes = " ".join(f"y{i} = Neg(x)" for i in range(30))
    anchor = values(f"(float[N] x) => (y0) {{ {nodes} }}")["y0"].node
    matcher = GraphMatcher([Call("Neg", Any("x")) for _ in range(8)], anchor, max_steps=5000)
    assert 0 < len(names(matcher)) < 5000
    assert matcher.exhausted


def test_a_patch_that_would_make_a_cycle_is_rejected():
    @rule([Call("Neg", Any("x")), Call("Add", Any("x"), Any("z"))], registered=False)
    def entangle(m, new):
        both = new.Add(m["x"], m["z"])
        return [new.Neg(new.Sub(both, m["z"])), both]

    model = parse("(float[N] x) => (y) { n = Neg(x) z = Exp(n) y = Add(x, z) }")
    (record,) = rewrite.run(model, passes=[entangle]).records
    assert not record.applied
    assert "cycle" in record.reason
