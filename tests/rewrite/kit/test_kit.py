"""The kit, as a user's rule sees it."""

import numpy as np
import pytest

import rewrite
from rewrite import Any, Call, Prim, RuleError, kit, rule
from tests.oracle import session
from tests.rewrite.harness import fires, ops, parse

IF = "If(c) <then_branch = a () => (float[?] p) { p = THEN }, else_branch = b () => (float[?] q) { q = Exp(x) }>"


def ask(model, op_type, question):
    """What `question(m, new)` answers at each node of an operator. The model is not changed."""
    answers = []

    @rule(Prim(op_type), registered=False)
    def asking(m, new):
        answers.append(question(m, new))

    rewrite.run(parse(model), passes=[asking])
    return answers


@pytest.mark.parametrize(("dims", "shape"), [("[2,0]", (2, 0)), ("", ()), ("[N,2]", None), ("[]", None)])
def test_fixed_shape(dims, shape):
    model = f"(float{dims} x) => (float[] y) {{ y = Neg(x) }}"
    assert ask(model, "Neg", lambda m, new: kit.fixed_shape(m.output)) == [shape]


def test_given_attributes_leave_out_the_defaults():
    model = "(float[2,2] x) => (float[] y) { y = Gemm<alpha=0.5, transB=1>(x, x) }"
    assert ask(model, "Gemm", lambda m, new: kit.given_attributes(m.root)) == [{"alpha": 0.5, "transB": 1}]


@pytest.mark.parametrize(
    ("opset", "node", "axes"),
    [
        (21, "ReduceSum(x, known)", [0, 2]),
        (21, "ReduceSum(x)", [0, 1, 2]),
        (21, "ReduceSum<noop_with_empty_axes=1>(x)", []),
        (21, "ReduceSum(x, unknown)", None),
        (11, "ReduceSum<axes=[-2]>(x)", [1]),
        (21, "GlobalMaxPool(x)", [2]),
    ],
)
def test_reduced_axes(opset, node, axes):
    model = (
        f"opset{opset} (float[N,2,3] x, int64[1] unknown) => (float[] y) <int64[2] known = {{-1,0}}> {{ y = {node} }}"
    )
    op_type = "ReduceSum" if node.startswith("Reduce") else "GlobalMaxPool"
    assert ask(model, op_type, lambda m, new: kit.reduced_axes(m.root)) == [axes]


def test_constant_bytes():
    model = "(float[2] x) => (float[2] y) <float[2] c = {1,2}> { y = Add(c, x) }"
    answers = ask(model, "Add", lambda m, new: [kit.constant_bytes(value) for value in m.root.inputs])
    assert answers == [[np.array([1, 2], np.float32).tobytes(), None]]


def test_fold_computes_only_nodes_on_constants():
    model = "(float[2] x) => (float[2] y) <float[2] c = {1,2}> { a = Add(c, c) y = Add(a, x) }"
    folded, nothing = ask(model, "Add", lambda m, new: kit.fold(m.root))
    (constant,) = folded.values()
    assert constant.array.tolist() == [2, 4]
    assert nothing is None


@pytest.mark.parametrize(("count", "folds"), [(1000, True), (2000, False)])
def test_fold_bounds_the_growth(count, folds):
    model = f"() => (float[] y) <int64[1] s = {{{count}}}> {{ y = ConstantOfShape(s) }}"
    assert ask(model, "ConstantOfShape", lambda m, new: kit.fold(m.root) is not None) == [folds]


@pytest.mark.parametrize(
    ("rest", "matters"),
    [
        ("y = Floor(t)", True),
        ("u = Relu(t) y = Hardmax(u)", True),
        ("u = Less(t, x) y = Where(u, x, x)", True),
        ("y = Tanh(t)", False),
        ("s = Shape(t) y = Reshape(x, s)", False),
    ],
)
def test_rounding_matters(rest, matters):
    model = f"(float[N] x) => (float[N] y) {{ t = Exp(x) {rest} }}"
    assert ask(model, "Exp", lambda m, new: kit.rounding_matters(m.output)) == [matters]


@pytest.mark.parametrize(
    ("rest", "matters"),
    [
        ("y = Div(x, t)", True),
        ("u = Neg(t) y = Reciprocal(u)", True),
        ("y = Neg(t)", True),
        ("u = Div(t, x) y = Exp(u)", False),
        ("y = Abs(t)", False),
    ],
)
def test_sign_of_zero_matters(rest, matters):
    model = f"(float[N] x) => (float[N] y) {{ t = Sin(x) {rest} }}"
    assert ask(model, "Sin", lambda m, new: kit.sign_of_zero_matters(m.output)) == [matters]


@pytest.mark.parametrize(
    ("dims", "target"),
    [
        (lambda n, k: (n, k, 2, 3), [0, 0, 2, 3]),
        (lambda n, k: (n * k, 6), [-1, 6]),
        # With N = 0, a -1 could be any size.
        (lambda n, k: (n, 6 * k), None),
        (lambda n, k: (k, n, 6), None),
    ],
)
def test_reshape_target(dims, target):
    def question(m, new):
        return kit.reshape_target(m, m.output, dims(*m.output.dims[:2]))

    assert ask("(float[N,K,6] x) => (float[] y) { y = Neg(x) }", "Neg", question) == [target]


@pytest.mark.parametrize(
    ("dims", "target", "leaves"),
    [("N,1,K", "{0,-1}", "Squeeze"), ("N,K", "{0,0,1}", "Unsqueeze"), ("N,2,3", "{0,6}", "Reshape")],
)
def test_reshaped_takes_one_node(dims, target, leaves):
    @rule(Call("Reshape", Call("Identity", Any("x")), Any()), registered=False)
    def directly(m, new):
        return kit.reshaped(m, new, m["x"], m.output.dims)

    constant = f"int64[{target.count(',') + 1}] s = {target}"
    model = f"(float[{dims}] x) => (float[] y) <{constant}> {{ i = Identity(x) y = Reshape(i, s) }}"
    fires(directly, model, leaves=leaves)


@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize(
    "dims",
    [
        lambda n, k: k,
        lambda n, k: 7,
        lambda n, k: [n],
        lambda n, k: [k, n],
        lambda n, k: [n, 5, k],
        lambda n, k: [2, 3],
    ],
)
def test_a_size_builder_makes_the_dims_that_it_is_asked_for(opset, dims):
    expected = np.array(dims(2, 4))

    # The factors only give the pattern a value of the right shape to replace, and a way to `x`.
    @rule(Call("Mul", Any("factor"), Call("ReduceMax", Any("x"))), registered=False)
    def from_sizes(m, new):
        return kit.SizeBuilder(m, new).make(dims(*m["x"].dims))

    model = parse(
        f"""opset{opset} (int64{list(expected.shape) or ""} factor, int64[N,K] x) => (int64[] y)
            {{ top = ReduceMax<keepdims=0>(x) y = Mul(factor, top) }}"""
    )
    feeds = {"factor": np.zeros_like(expected), "x": np.zeros((2, 4), np.int64)}
    (made,) = session(rewrite.optimize(model, passes=[from_sizes])).run(None, feeds)
    assert made.tolist() == expected.tolist()


def test_a_size_builder_declines_what_it_cannot_read():
    def question(m, new):
        sizes, (n, k) = kit.SizeBuilder(m, new), m.output.dims
        return [sizes.make([n * k]), sizes.read([k, n]), sizes.read([3]), sizes.holder([3]), sizes.holder([k]).name]

    assert ask("(float[N,K] x) => (float[] y) { y = Neg(x) }", "Neg", question) == [[None, None, None, None, "x"]]


def test_equal_values_are_found_among_earlier_ones():
    model = """(float[N] a, float[N,K] b) => (int64[1] p, int64[1] q, int64[1] r)
        { p = Shape(a) q = Shape<end=1>(b) r = Shape<start=1>(b) }"""
    assert ask(model, "Shape", lambda m, new: [value.name for value in kit.equal_values(m)]) == [[], ["p"], []]


def test_position_follows_the_wiring():
    def question(m, new):
        (t,) = m.root.inputs
        return [kit.position(m, value) for value in (t.node.inputs[0], t, m.output)]

    ((first, second, third),) = ask("(float[N] x) => (float[N] y) { t = Exp(x) y = Neg(t) }", "Neg", question)
    assert first < second < third


def test_an_input_cannot_take_the_name_of_an_output():
    def question(m, new):
        return kit.is_output(m.output), kit.needs_identity(m.output, m.root.inputs[0])

    model = "(float[N] x) => (float[N] y, float[N] z) { t = Abs(x) y = Abs(t) z = Abs(x) }"
    assert ask(model, "Abs", question) == [(False, False), (True, False), (True, True)]


@pytest.mark.parametrize(
    ("op_type", "first", "second", "same"),
    [
        ("Add", "(a, b)", "(b, a)", True),
        ("Sub", "(a, b)", "(b, a)", False),
        ("Softmax", "(a)", "<axis=-1>(a)", True),
        ("Softmax", "(a)", "<axis=0>(a)", False),
    ],
)
def test_computation(op_type, first, second, same):
    model = f"(float[N,2] a, float[N,2] b) => (float[] p, float[] q) {{ p = {op_type}{first} q = {op_type}{second} }}"
    one, other = ask(model, op_type, lambda m, new: kit.computation(m.root))
    assert one is not None
    assert (one == other) == same


def test_a_random_node_has_no_computation():
    model = "(float[N] x) => (float[N] y) { y = RandomNormalLike(x) }"
    assert ask(model, "RandomNormalLike", lambda m, new: kit.computation(m.root)) == [None]


def test_notes_last_from_node_to_node_and_belong_to_their_owner():
    def question(m, new):
        kit.notes(m, "mine")[m.output.name] = True
        return list(kit.notes(m, "mine")), list(kit.notes(m, "another's"))

    model = "(float[N] x) => (float[N] y) { t = Neg(x) y = Neg(t) }"
    assert ask(model, "Neg", question) == [(["t"], []), (["t", "y"], [])]


@pytest.mark.parametrize(("then", "answers"), [("Neg(x)", [False, False]), ("Add(x, z)", [False, True])])
def test_a_branch_always_runs_if_the_other_must_fail(then, answers):
    model = f"(float[2] x, float[3] z, bool c) => (float[] y) {{ y = {IF.replace('THEN', then)} }}"

    def question(m, new):
        return [kit.always_runs(m, branch) for branch in ("then_branch", "else_branch")]

    assert ask(model, "If", question) == [answers]


def test_inline_puts_a_branch_in_the_place_of_its_if():
    @rule(Prim("If"), registered=False)
    def first_branch(m, new):
        return kit.inline(m, new, m.context)

    model = parse(f"(float[N] x, bool c) => (float[N] y) {{ y = {IF.replace('THEN', 'Exp(x)')} }}")
    assert ops(rewrite.run(model, passes=[first_branch], context="then_branch").model) == ["Exp"]
    with pytest.raises(RuleError, match="has no subgraph 'body'"):
        rewrite.run(model, passes=[first_branch], context="body")
