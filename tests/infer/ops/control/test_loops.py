import pytest

import infer
from infer.dims import evaluate, symbols_of
from infer.errors import ConflictError, ModelError
from infer.ops.control.bodies import MAX_VISITS, Body
from tests.infer.ops.control_flow import dims, graph, sound, texts
from tests.oracle import check, parse


def counted(body, carried="x", outputs="y", extra="", inputs="float[n,k] x", after="", start="yes", inner="float[] a"):
    """A loop of `t` trips, whose body turns `a` into `b`."""
    nodes = f"""trips = Size(steps)
        {outputs} = Loop(trips, {start}, {carried}) <body = g (int64 i, bool c, {inner}) => (bool go, b{extra}) {{
            {"" if "go =" in body else "go = Identity(c)"} {body} }}> {after}"""
    return graph(f"{inputs}, float[t] steps", outputs, nodes)


def test_a_fixed_step_gives_a_closed_form():
    analysis = sound(counted("b = Concat<axis=0>(a, w)", inputs="float[n,2] x, float[m,2] w"), exact=True)
    assert evaluate(analysis.fact("y").dims[0], {"n": 3, "m": 5, "t": 7}) == 38
    assert evaluate(analysis.fact("y/body/b").dims[0], {"n": 3, "m": 5, "iteration": 1}) == 13
    assert not analysis.assumptions and not analysis.requirements


@pytest.mark.parametrize(
    "body",
    [
        "b = Relu(a)",
        "b = Concat<axis=1>(x, a, x)",
        "b = Concat<axis=0>(x, x)",
        "p = Constant<value=int64[4]{-1,0,0,2}>() b = Pad(a, p)",
        "j = Unsqueeze(i, at0) s = Concat<axis=0>(j, j) b = ConstantOfShape(s)",
    ],
)
def test_sizes_that_follow_from_the_trip_count(body):
    sound(counted(body))


def test_a_state_that_is_broadcast_once():
    sound(counted("b = Add(a, w)", inputs="float[1,4] x, float[n,4] w"))


@pytest.mark.parametrize(
    "body", ["b = Concat<axis=0>(a, a)", "b = Transpose(a)", "b = Unsqueeze(a, at0)", "b = Slice(a, at1, last)"]
)
def test_any_other_change_widens(body):
    analysis = sound(counted(f"last = Constant<value_ints=[99]>() {body}"), resolved=False)
    assert analysis.fact("y").dtype == 1


def test_what_does_not_change_is_kept_beside_what_widens():
    assert dims(sound(counted("b = Concat<axis=0>(a, a)"), resolved=False), "y")[1] == "k"


@pytest.mark.parametrize("step", ["Add(a, two)", "Sub(a, one)", "Add(a, trips)", "Add(i, one)"])
def test_a_carried_counter(step):
    analysis = sound(counted(f"b = {step}", carried="one", inner="int64 a"))
    assert None not in analysis.fact("y").value.elements


@pytest.mark.parametrize("step", ["Mul(a, two)", "Add(a, i)", "Sub(two, a)"])
def test_a_counter_without_a_fixed_step(step):
    sound(counted(f"b = {step}", carried="two", inner="int64 a"))


def while_loop(test, step="one", limit="endless", first="Less(zero, n)"):
    return graph(
        "float[n,3] x",
        "count, rows",
        f"""shape = Shape(x) n = Gather(shape, zero) start = {first} none = Slice(x, at0, at0)
        count, rows = Loop({limit}, start, zero, none) <body = g (int64 i, bool c, int64 j, float[] a) => (go, k, b) {{
            k = Add(j, {step}) arrived = Equal(k, n) go = {test}
            from = Unsqueeze(j, at0) to = Add(from, one) row = Slice(x, from, to) b = Concat<axis=0>(a, row) }}>""",
    )


@pytest.mark.parametrize("limit", ["endless", '""'])
def test_a_while_loop_over_a_size(limit):
    analysis = sound(while_loop("Less(k, n)", limit=limit), exact=True)
    assert dims(analysis, "rows") == ["n", "3"] and str(analysis.fact("count").value) == "[n]"


@pytest.mark.parametrize(
    "options",
    [
        {"test": "Less(k, n)", "step": "two"},
        {"test": "Less(k, n)", "limit": "two"},
        {"test": "LessOrEqual(k, n)", "first": "Identity(yes)"},
        {"test": "Less(k, n)", "first": "Less(two, n)"},
        {"test": "Less(n, two)", "limit": "n"},
        {"test": "Not(c)"},
        {"test": "Not(arrived)"},
    ],
)
def test_early_exits_that_sizes_decide(options):
    analysis = sound(while_loop(**options), resolved=False)
    assert symbols_of(analysis.fact("count").value.elements[0]) <= {"n"}


def test_the_body_ends_a_loop_that_has_no_condition_input():
    sound(counted("go = Less(i, two) b = Concat<axis=0>(a, x)", start='""'))


def test_an_exit_that_depends_on_data_is_one_bounded_symbol():
    body = (
        "v = Gather(steps, i) z = Constant<value_float=0.0>() go = Less(z, v) b = Concat<axis=0>(a, x) s = Identity(i)"
    )
    analysis = sound(counted(body, outputs="y, z0", extra=", int64 s", inputs="float[1,k] x"), resolved=False)
    (trips,) = analysis.fact("z0").dims
    assert analysis.fact("y").dims[0] == trips + 1 and symbols_of(trips) == {"loop_0"}
    assert not analysis.requirements


def test_a_limit_that_is_an_input():
    text = graph(
        "float[n] x, int64 limit",
        "y",
        "y = Loop(limit, yes) <body = g (int64 i, bool c) => (go, float[?] s) { go = Identity(c) s = Relu(x) }>",
    )
    for limit in (-1, 0, 3):
        sound(text, given={"limit": limit}, resolved=False)


def test_an_int32_counter_as_tensorflow_exports_it():
    nodes = """shape = Shape(x) rows = Gather(shape, zero) n = Cast<to=6>(rows) start = Less(z, n)
        count, y = Loop(endless, start, z) <body = g (int64 i, bool c, int32 j) => (go, int32 k, float[3] row) {
            k = Add(j, u) go = Less(k, n) row = Gather(x, j) }>"""
    analysis = sound(graph("float[n,3] x", "y", nodes, "int32 z = {0}, int32 u = {1}"), exact=True)
    assert dims(analysis, "y") == ["n", "3"]
    assert texts(analysis.assumptions) == [f"n <= {2**31 - 1}"]


def test_stacked_outputs_without_an_iteration_follow_the_declaration():
    text = counted("b = Identity(a) s = Relu(x)", outputs="y, z", extra=", float[?,3] s", inputs="float[n,3] x")
    analysis = sound(text, exact=True)
    assert not analysis.assumptions
    assert [evaluate(dim, {"t": 0, "n": 5}) for dim in analysis.fact("z").dims] == [0, 0, 3]


def test_undeclared_stacked_outputs_assume_an_iteration():
    analysis = sound(counted("b = Identity(a) s = Relu(a)", outputs="y, z", extra=", s"))
    assert dims(analysis, "z") == ["t", "n", "k"] and texts(analysis.assumptions) == ["t >= 1"]


@pytest.mark.parametrize("declared", ["s", "float[?,?] s"])
def test_a_loop_that_never_runs(declared):
    text = counted("b = Concat<axis=0>(a, a) s = Relu(a)", outputs="y, z", extra=f", {declared}")
    analysis = check(text.replace("Size(steps)", "Sub(zero, one)"), resolved=False)
    assert dims(analysis, "y") == ["n", "k"] and not analysis.assumptions


def test_a_stacked_output_has_the_shape_of_the_first_iteration():
    body = "b = Concat<axis=0>(a, x) s = Relu(a)"
    sound(counted(body, outputs="y, z", extra=", float[?,?] s"))


def test_the_body_requires_nothing_unless_it_runs():
    analysis = sound(counted("b = MatMul(a, w)", inputs="float[n,k] x, float[4,4] w"), sizes=(0, 1, 2, 4), exact=True)
    assert dims(analysis, "y") == ["n", "k"] and len(analysis.requirements) == 1


def test_the_last_iteration_sets_a_requirement():
    analysis = sound(counted("r = Gather(x, i) b = Add(a, r)", inputs="float[n,2] x"), exact=True)
    assert texts(analysis.requirements) in (["t <= n"], ["n >= t"], ["t == 0 or n >= t"], ["n >= t or t == 0"])


def test_a_body_that_cannot_run_requires_no_trips():
    text = counted("b = MatMul(a, w)", inputs="float[n,3] x, float[4,4] w")
    assert texts(sound(text, exact=True).requirements) == ["t == 0"]
    with pytest.raises(ConflictError):
        infer.analyze(parse(text), sizes={"t": 2})


def test_an_assumption_inside_is_listed_over_outer_sizes():
    body = "b = Concat<axis=0>(a, x) s = Shape(b) f = Gather(s, at0) m = Constant<value_ints=[-1]>()"
    analysis = sound(counted(body + " target = Concat<axis=0>(m, f) r = Reshape(b, target)"))
    assert all(symbols_of(assumption.condition) <= {"n", "k", "t"} for assumption in analysis.assumptions)


def test_appending_to_a_sequence_and_stacking_it():
    nodes = """shape = Shape(x) n = Gather(shape, zero) none = SequenceEmpty()
        rows = Loop(n, yes, none) <body = g (int64 i, bool c, seq(float[]) a) => (go, b) {
            go = Identity(c) row = Gather(x, i) b = SequenceInsert(a, row) }>
        y = ConcatFromSequence<axis=1, new_axis=1>(rows) z = ConcatFromSequence<axis=0>(rows)"""
    analysis = sound(graph("float[n,k] x", "y, z", nodes), exact=True)
    assert dims(analysis, "y") == ["k", "n"] and texts(analysis.requirements) == ["n >= 1"]


def test_items_that_differ_by_iteration_share_no_size():
    nodes = """shape = Shape(x) n = Gather(shape, zero) none = SequenceEmpty()
        rows = Loop(n, yes, none) <body = g (int64 i, bool c, seq(float[]) a) => (go, b) {
            go = Identity(c) end = Unsqueeze(i, at0) part = Slice(x, at0, end) b = SequenceInsert(a, part) }>
        y = ConcatFromSequence<axis=0>(rows)"""
    assert dims(sound(graph("float[n,k] x", "y", nodes), resolved=False), "y")[1] == "k"


def nested(depth, step):
    body = f"b{depth} = {step.format(a=f'a{depth}')}"
    for level in reversed(range(depth)):
        inner = level + 1
        body = f"""b{level} = Loop(trips, yes, a{level})
            <body = g (int64 i{inner}, bool c{inner}, float[] a{inner}) => (go{inner}, b{inner}) {{
                go{inner} = Identity(c{inner}) {body} }}>"""
    return graph("float[n,2] a0, float[t] steps", "b0", f"trips = Size(steps) {body}")


def test_nested_loops_multiply():
    analysis = sound(nested(3, "Concat<axis=0>({a}, a0)"), sizes=(0, 1, 2, 3))
    assert evaluate(analysis.fact("b0").dims[0], {"n": 2, "t": 5}) == 2 + 2 * 5**3


@pytest.mark.parametrize("step", ["Concat<axis=0>({a}, a0)", "Concat<axis=0>({a}, {a})"])
def test_deep_nesting_takes_few_passes(step, monkeypatch):
    passes, original = [], Body.infer
    monkeypatch.setattr(Body, "infer", lambda body, *given: passes.append(1) or original(body, *given))
    analysis = infer.analyze(parse(nested(20, step)))
    assert analysis.fact("b0").dtype == 1 and not analysis.warnings
    assert len(passes) < 20 * 2 * MAX_VISITS


def test_a_body_that_does_not_fit_is_an_error():
    with pytest.raises(ModelError, match="has 3 inputs, but is given 4"):
        infer.analyze(parse(counted("b = Relu(a)", carried="x, x")))
    with pytest.raises(ConflictError, match="changes the element type"):
        infer.analyze(parse(counted("b = Cast<to=7>(a)")))


@pytest.mark.parametrize("first", ["Optional(x)", "Optional<type=float[]>()"])
def test_a_carried_optional(first):
    body = """has = OptionalHasElement(a) grown = If(has) <
        then_branch = g () => (float[] p) { old = OptionalGetElement(a) p = Concat<axis=0>(old, x) },
        else_branch = g () => (float[] q) { q = Identity(x) }> b = Optional(grown)"""
    text = counted(body, carried="o", inner="optional(float[]) a", after="z = OptionalGetElement(y)")
    check(text.replace("trips = ", f"o = {first} trips = "), resolved=False)


def test_a_later_fact_reaches_the_body_and_keeps_the_trip_symbol():
    text = counted("b = Concat<axis=0>(a, w)", inputs="float[n,k] x, float[1,k] w, bool flag", start="flag")
    analysis = infer.analyze(parse(text), facts={"x": "[?,4]", "trips": "int64[] = [3]"})
    assert dims(analysis, "y") == ["loop_0 + n", "4"] and dims(analysis, "y/body/b")[1] == "4"


def test_a_step_that_divides_by_zero_needs_no_value_without_an_iteration():
    body = "s = Shape(x) p = Gather(s, zero) q = Gather(s, one) d = Div(p, q) j = Unsqueeze(d, at0)"
    text = counted(body + " z = ConstantOfShape(j) b = Concat<axis=0>(a, z)", carried="steps")
    analysis = sound(text, sizes=[{"n": 5, "k": 2, "t": trips} for trips in (0, 1, 3)])
    assert evaluate(analysis.fact("y").dims[0], {"n": 5, "k": 0, "t": 0}) == 0


def test_a_counter_that_is_given_out_itself_has_no_value():
    """ONNX Runtime goes on counting in that tensor, so it ends one past the last iteration."""
    check(
        """g(float[2] x) => (y) <int64 n = {3}>
        { y = Loop(n, "", n) <body = b(int64 i, bool c, int64 a) => (bool d, int64 i) { d = Identity(c) }> }""",
        resolved=False,
    )
