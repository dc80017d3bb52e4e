"""Patterns with several outputs."""

import rewrite
from rewrite import Any, Call, Const, GraphMatcher, Imm, NoneOf, OneOf, Prim, rule
from tests.rewrite.harness import fires, parse

PROJECTIONS = """(float[N,2] x, float[N,2] z) => (q, k, v, other)
    <float[2,1] a = {1,2}, float[2,2] b = {3,4,5,6}, float[2,1] c = {7,8}>
    { q = MatMul(x, a) other = MatMul(z, a) k = MatMul(x, b) v = MatMul(x, c) }"""
Q, K, V = (Call("MatMul", Any("x"), Const(f"w{name}"), name=name) for name in "qkv")


def values(text):
    graph = rewrite.load_graph(parse(text))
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


def mismatches(patterns, anchor):
    return list(map(str, GraphMatcher(patterns, anchor.node).mismatches()))


def test_every_mismatch_of_one_pattern_is_listed():
    graph = values("""(float[N,2] x, float[2,2] z) => (y) <float c = {3}>
        { g = Gemm<transA=0, transB=1, alpha=2.0>(x, z) m = Mul(c, g) y = Sigmoid(m) }""")
    product = Call("Gemm", Any("x", "int64"), Const("w"), Any("bias"), transB=0, alpha=1.0)
    assert mismatches(Call("Relu", Call("Mul", product, Imm(2))), graph["y"]) == [
        "Relu does not match 'y': another operator makes it",
        "Gemm does not match 'g': its attribute transB is 1",
        "Gemm does not match 'g': its attribute alpha is 2.0",
        "Any(x) does not match 'x': it is not known to be int64[...]",
        "Const(w) does not match 'z': it is not a constant",
        "Gemm does not match 'g': input 2 is left out",
        "Imm(2) does not match 'c': it is not exactly that constant",
    ]
    assert mismatches(Call("Sigmoid", Call("Mul", Prim("Gemm"), Imm(3))), graph["y"]) == []


def test_choices_and_shared_names_have_mismatches_too():
    graph = values("(float[N] x, float[N] z) => (y) { a = Neg(x) b = Exp(z) y = Sub(a, b) }")
    same = Any("same")
    left = OneOf(Call("Abs", same), Call("Neg", same))
    assert mismatches(Call("Sub", left, Call("Exp", same)), graph["y"]) == [
        "Any(same) does not match 'z': it already stands for 'x'"
    ]
    assert mismatches(Call("Sub", NoneOf(Prim("Neg"), name="first"), Const("second")), graph["y"]) == [
        "NoneOf(first) does not match 'a': it matches Neg",
        "Const(second) does not match 'b': it is not a constant",
    ]


def test_every_mismatch_of_several_outputs_is_listed():
    graph = values("""(float[N,2] x, float[2,2] z) => (q, k, v) <float[2,2] b = {3,4,5,6}, float[2] c = {7,8}>
        { q = MatMul(x, z) k = MatMul(x, b) v = Add(x, c) }""")
    assert mismatches([Q, K, V, Call("Neg", Any("x")), Prim("Exp")], graph["q"]) == [
        "Const(wq) does not match 'z': it is not a constant",
        "MatMul (v) does not match 'v': another operator makes it",
        "Neg has no match: no other node reads 'x'",
        "Exp has no match: nothing connects it to the first pattern",
    ]


def test_a_matcher_can_be_asked_again_and_again():
    matcher = GraphMatcher([Q, K, V], values(PROJECTIONS)["q"].node, max_steps=200)
    for _ in range(20):
        assert (names(matcher, "k"), matcher.mismatches()) == (["k", "v"], [])
