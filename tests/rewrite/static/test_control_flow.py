"""Loops, branches, sequences and functions in a static rewrite."""

import numpy as np
import pytest

import factoid
import rewrite
from rewrite.driver.result import NotStaticError
from tests.oracle import session
from tests.rewrite.harness import parse
from tests.rewrite.static.judging import assert_static, left_open, made_static, operators

DOUBLING = """(float[N,2] x, float[T] t) => (float[?,?] y, int64[?] sizes) { n = Size(t)
    y, sizes = Loop(n, "", x) <body = b (int64 i, bool c, float[?,2] a) => (bool d, float[?,2] e, int64 s)
        { d = Identity(c) m = Neg(a) e = Concat<axis=0>(a, m) s = Size(e) }> }"""

LIST = """opset13 (float[T,B,4] x) => (float[?,?,?] stacked, float[?,?] joined) <bool yes = {1}, int64 first = {0}>
    { s = Shape(x) n = Gather(s, first) none = SequenceEmpty<dtype=1>()
      items = Loop(n, yes, none) <body = b (int64 i, bool c, seq(float[?,?]) a) => (bool d, seq(float[?,?]) more)
        { row = Gather(x, i) act = Relu(row) more = SequenceInsert(a, act) d = Identity(c) }>
      stacked = ConcatFromSequence<axis=-1, new_axis=1>(items) joined = ConcatFromSequence<axis=1>(items) }"""

WHILE = """(float[N] x) => (float[?] y, int64 last) <int64 one = {1}, int64 two = {2}> { n = Size(x) go = Less(one, n)
    y, last = Loop("", go, x, one) <body = b (int64 i, bool c, float[?] a, int64 k) => (bool d, float[?] e, int64 l)
        { l = Mul(k, two) d = Less(l, n) e = Tanh(a) }> }"""

NESTED = """(float[N] x) => (float[?] y) { n = Size(x)
    y = Loop(n, "", x) <body = outer (int64 i, bool c, float[?] a) => (bool d, float[?] e) { d = Identity(c)
        e = Loop(i, "", a) <body = inner (int64 j, bool f, float[?] g) => (bool h, float[?] k)
            { h = Identity(f) m = Tanh(g) k = Concat<axis=0>(g, m) }> }> }"""

BRANCHING = """(float[N] x, bool flag) => (float[?] y) { n = Size(x)
    y = Loop(n, "", x) <body = b (int64 i, bool c, float[?] a) => (bool d, float[?] e) { d = Identity(c)
        w = Concat<axis=0>(a, a)
        e = If(flag) <then_branch = p () => (float[?] u) { s = Shape(w) o = ConstantOfShape(s) u = Sub(o, w) },
            else_branch = q () => (float[?] v) { v = Tanh(w) }> }> }"""

UNTIL_SMALL = """(float[N,2] x) => (float[?,?] y) <float small = {0.01}, float half = {0.5}, bool yes = {1}>
    { y = Loop("", yes, x) <body = b (int64 i, bool c, float[?,?] a) => (bool d, float[?,?] e)
        { s = Shape(a) h = Expand(half, s) e = Mul(a, h) m = ReduceL1<keepdims=0>(e) d = Greater(m, small) }> }"""

BOTH = ({"flag": np.array(True)}, {"flag": np.array(False)})


@pytest.mark.parametrize("trips", [1, 4])
def test_a_carried_size_without_a_closed_form_becomes_a_number(trips):
    made_static(DOUBLING, {"N": 3, "T": trips})


def test_a_loop_of_no_iterations_gives_back_its_inputs():
    made_static(DOUBLING, {"N": 3, "T": 0})


@pytest.mark.parametrize("length", [1, 3])
def test_a_list_that_a_loop_fills(length):
    made_static(LIST, {"T": length, "B": 2})


@pytest.mark.parametrize(("size", "trips"), [(1, 0), (2, 1), (9, 4)])
def test_a_while_loop_on_sizes_ends_where_its_condition_does(size, trips):
    assert operators(made_static(WHILE, {"N": size}).model).count("Tanh") == trips


def test_an_inner_loop_may_count_by_the_outer_one():
    made_static(NESTED, {"N": 4})


def test_a_branch_on_data_stays_in_each_copy_with_its_own_sizes():
    result = made_static(BRANCHING, {"N": 3}, keeps=["If"], given=BOTH)
    assert operators(result.model).count("If") == 3


def test_a_loop_on_data_stays_with_a_declared_body():
    made_static(UNTIL_SMALL, {"N": 3}, keeps=["Loop"])


def test_a_body_that_stays_learns_the_sizes_that_unrolling_found():
    text = """(float[N] x, bool flag) => (float[?] y) { n = Size(x)
        w = Loop(n, "", x) <body = b (int64 i, bool c, float[?] a) => (bool d, float[?] e)
            { d = Identity(c) e = Concat<axis=0>(a, a) }>
        y = If(flag) <then_branch = p () => (float[?] u) { s = Size(w) f = Cast<to=1>(s) u = Mul(w, f) },
            else_branch = q () => (float[?] v) { v = Tanh(w) }> }"""
    made_static(text, {"N": 3}, keeps=["If"], given=BOTH)


@pytest.mark.parametrize(
    "attributes",
    [
        "",
        ", scan_input_directions=[1,0], scan_output_axes=[-1]",
        ", scan_input_axes=[-1,1], scan_output_directions=[1]",
    ],
)
def test_scan(attributes):
    text = f"""(float[N] h, float[N,N] x, float[N,N] z) => (float[?] last, float[?,?] all)
        {{ last, all = Scan(h, x, z) <num_scan_inputs=2{attributes},
            body = b (float[?] s, float[?] p, float[?] q) => (float[?] t, float[?] o)
                {{ m = Mul(s, p) t = Add(m, q) o = Tanh(t) }}> }}"""
    made_static(text, {"N": 3})


def test_a_map_over_parts_of_unequal_size():
    text = """(float[N,2] x, float[2] w) => (float[?,?] y) <int64 two = {2}> { s = SplitToSequence(x, two)
        t = SequenceMap(s, w, s) <body = b (float[?,2] p, float[2] q, float[?,2] r) => (float[?,2] o)
            { m = Mul(p, q) o = Concat<axis=0>(m, r) }>
        y = ConcatFromSequence<axis=0>(t) }"""
    made_static(text, {"N": 5})


@pytest.mark.parametrize("position", [-3, -1, 0, 2])
def test_items_are_inserted_and_erased_where_the_runtime_does(position):
    text = f"""(float[N,2] x, float[2] w) => (float[?,?] y, float[?] z, int64 n) <int64 at = {{{position}}}>
        {{ s = SplitToSequence<keepdims=0>(x) t = SequenceInsert(s, w, at) u = SequenceErase(t, at)
          v = SequenceErase(t) y = ConcatFromSequence<axis=0, new_axis=1>(v) z = SequenceAt(u, at)
          n = SequenceLength(t) }}"""
    made_static(text, {"N": 3})


@pytest.mark.parametrize(("order", "verdict"), [("a, c, b", "proved"), ("a, b, c", "refuted")])
def test_the_prover_knows_where_an_item_is_inserted(order, verdict):
    head = "(float[2] a, float[2] b, float[2] c) => (float[?] y) <int64 at = {-1}, int64 first = {0}>"
    edits = """{ s = SequenceConstruct(c, a, b) t = SequenceInsert(s, c, at) u = SequenceErase(t, first)
        y = ConcatFromSequence<axis=0>(u) }"""
    assert factoid.verify(parse(head + edits), parse(f"{head} {{ y = Concat<axis=0>({order}) }}")).verdict == verdict


def test_an_optional_that_is_unwrapped_again():
    text = "(float[N] x) => (float[?] y) { o = Optional(x) e = OptionalGetElement(o) y = Neg(e) }"
    assert operators(made_static(text, {"N": 3}).model) == ["Neg"]


def test_an_item_at_a_position_that_is_data():
    text = """(float[N,2] x, int64 at) => (float[?,?] y) { s = SplitToSequence(x) y = SequenceAt(s, at) }"""
    made_static(text, {"N": 3}, given=[{"at": np.array(at)} for at in (-3, -1, 1)])


@pytest.mark.parametrize(
    ("kind", "nodes", "value"),
    [
        ("int64", "s = SequenceConstruct(x, x) t = SequenceInsert(s, m, k)", 1),
        ("int64", "s = SequenceConstruct(x, m) t = SequenceErase(s, k)", 1),
        ("int64", "t = SplitToSequence(x, k)", 2),
        (
            "bool",
            """t = If(k) <then_branch = p () => (seq(float[?]) u) { u = SequenceConstruct(x, m) },
                else_branch = q () => (seq(float[?]) v) { v = SequenceConstruct(m, x) }>""",
            True,
        ),
    ],
)
def test_a_sequence_that_stays_is_blamed_on_the_node_that_data_decides(kind, nodes, value):
    text = f"(float[N] x, {kind} k) => (float[?] y) {{ m = Neg(x) {nodes} y = ConcatFromSequence<axis=0>(t) }}"
    (part,) = left_open(text, {"N": 3})
    assert part.node == "t"
    assert part.remedy == f"--fact 'k={kind}[] = [{'true' if kind == 'bool' else 'VALUES'}]'"
    stated = {"k": f"{kind}[] = [{str(value).lower()}]"}
    assert_static(rewrite.optimize(parse(text), static=True, sizes={"N": 3}, facts=stated, check=True))


COUNTED = """(float[N] x, int64 n) => (float[?] y) <int64 zero = {0}, int64 one = {1}, float most = {5}, bool yes = {1}>
    { y = Loop(n, yes, x) <body = b (int64 i, bool c, float[?] a) => (bool d, float[?] e)
        { d = Identity(c) r = Range(zero, i, one) f = Cast<to=1>(r) s = ReduceSum(f) e = Add(a, s) }> }"""


def test_a_size_that_follows_the_iteration_is_mended_by_stating_the_count():
    (part,) = left_open(COUNTED, {"N": 20})
    assert (part.op_type, part.remedy) == ("Range", "--fact 'n=int64[] = [VALUES]'")
    assert_static(rewrite.optimize(parse(COUNTED), static=True, sizes={"N": 20}, facts={"n": "[] = [3]"}, check=True))


def test_the_count_is_no_remedy_if_the_data_may_end_the_loop():
    text = COUNTED.replace("d = Identity(c)", "t = ReduceMax<keepdims=0>(a) d = Less(t, most)")
    (part,) = left_open(text.replace("Add(a, s)", "Concat<axis=0>(a, x)"), {"N": 20})
    assert (part.op_type, part.remedy) == ("Loop", None)


FUNCTIONS = """<ir_version: 10, opset_import: ["" : 18, "own" : 1]>
    g (float[N,4] x, float[M,4] z, bool flag) => (float[?] y, float[?] v)
        { y = own.outer<slope=0.5>(x, flag) v = own.outer(z, flag) }
    <domain: "own", opset_import: ["" : 18, "own" : 1]>
    outer <slope: float = 0.25> (x, flag) => (y) { f = own.flat(x)
        y = If(flag) <then_branch = p () => (float[?] u) { u = LeakyRelu<alpha: float = @slope>(f) },
            else_branch = q () => (float[?] v) { v = own.flat(f) }> }
    <domain: "own", opset_import: ["" : 18]>
    flat (x, low) => (y) { all = Constant<value_ints=[-1]>() r = Reshape(x, all) y = Clip(r, low) }"""


def test_each_call_of_a_function_gets_its_own_sizes_and_attributes():
    made_static(FUNCTIONS, {"N": 2, "M": 3}, keeps=["If"], given=BOTH)


def test_copies_of_a_named_node_have_names_of_their_own():
    text = """(float[N] x) => (float[?] y) { n = Size(x)
        [again] y = Loop(n, "", x) <body = b (int64 i, bool c, float[?] a) => (bool d, float[?] e)
            { d = Identity(c) [squash] e = Tanh(a) }> }"""
    names = [node.name for node in made_static(text, {"N": 3}).model.graph.node]
    assert names == ["again/squash", "again/squash_1", "again/squash_2"]


def test_the_limit_on_unrolling_names_the_number_that_is_enough():
    (part,) = left_open(DOUBLING, {"N": 1, "T": 5}, max_unroll=4)
    assert (part.op_type, part.remedy) == ("Loop", "--max-unroll 5")
    made_static(DOUBLING, {"N": 1, "T": 5}, max_unroll=5)


def test_nested_loops_share_the_limit():
    (part,) = left_open(NESTED, {"N": 4}, max_unroll=11)
    assert part.remedy == "--max-unroll 12"
    made_static(NESTED, {"N": 4}, max_unroll=12)


def test_a_loop_that_never_ends_stops_at_the_limit():
    (part,) = left_open(WHILE.replace("{2}", "{1}"), {"N": 3}, max_unroll=8)
    assert "at least 9 iterations" in part.reason


def test_a_loop_that_may_stack_nothing_keeps_the_shape_that_it_gave_then():
    model = parse("""(float[N] x, int64 n) => (float[] y)
        { z, y = Loop(n, "", x) <body = b (int64 i, bool c, float[] a) => (bool d, float[] e, float[] f)
            { d = Identity(c) e = Neg(a) f = Exp(a) }> }""")
    with pytest.raises(NotStaticError, match="--fact 'n=int64") as raised:
        rewrite.run(model, static=True, sizes={"N": 3}, passes=[])
    feeds = {"x": np.ones(3, "f"), "n": np.array(0)}
    assert session(raised.value.result.model).run(None, feeds)[0].shape == session(model).run(None, feeds)[0].shape


def test_a_counter_that_the_runtime_overwrites_is_not_given_other_values():
    text = """(float[N] x) => (int64[?] y) { n = Size(x)
        y = Loop(n, "") <body = b (int64 i, bool c) => (bool d, int64 j) { d = Identity(c) j = Identity(i) }> }"""
    made_static(text, {"N": 3})
    (part,) = left_open(text.replace("int64 j", "int64 i"), {"N": 3}, check=True)
    assert "Identity" in part.reason


def test_a_body_that_draws_is_not_copied():
    (part,) = left_open(WHILE.replace("Tanh(a)", "RandomNormalLike<seed=1.0>(a)"), {"N": 9})
    assert "random" in part.reason


@pytest.mark.parametrize(
    ("text", "sizes"),
    [(DOUBLING, {"N": 1, "T": 3}), (LIST, {"T": 3, "B": 2}), (WHILE, {"N": 9})],
    ids=["carried", "list", "while"],
)
def test_unrolling_is_proved_and_checked(text, sizes):
    result = made_static(text, sizes, prove="strict", check=True, exact=True)
    assert (result.outcome.verdict, result.check.verdict) == ("proved", "same")
