import pytest

import infer
from infer.dims import evaluate, symbols_of
from infer.errors import ConflictError, ModelError
from infer.ops.control.bodies import Body
from tests.infer.ops.control_flow import dims, graph, sound, texts
from tests.oracle import parse

ROWS = "shape = Shape(x) rows = Gather(shape, zero) columns = Gather(shape, one)"


def branching(test, then, otherwise, inputs="float[n,k] x", after="", outputs="y", constants=""):
    choice = f"y = If(c) <then_branch = g () => (a) {{ {then} }}, else_branch = g () => (b) {{ {otherwise} }}>"
    return graph(inputs, outputs, f"{ROWS} c = {test} {choice} {after}", constants)


def both_ways(text):
    sound(text, given={"flag": False}, resolved=False)
    return sound(text, given={"flag": True}, resolved=False)


def test_a_known_condition_picks_its_branch():
    analysis = sound(branching("Less(zero, one)", "a = Transpose(x)", "b = Unsqueeze(x, at0)"))
    assert dims(analysis, "y") == ["k", "n"] and dims(analysis, "y/else_branch/b") == ["1", "n", "k"]


@pytest.mark.parametrize("test", ["Less(rows, two)", "Equal(rows, columns)", "Equal(rows, one)", "Cast<to=9>(rows)"])
def test_a_symbolic_condition_gives_a_conditional(test):
    sound(branching(test, "a = Transpose(x)", "b = Concat<axis=0>(x, x)"), exact=True)
    sound(branching(test, "a = Add(rows, one)", "b = Sub(columns, two)"))


def test_a_size_that_one_branch_knows_does_not_leak():
    analysis = sound(branching("Equal(rows, one)", "a = Relu(x)", "b = Neg(x)", after="z = Abs(x)"))
    assert dims(analysis, "y/then_branch/a") == ["1", "k"]
    assert dims(analysis, "y") == dims(analysis, "z") == ["n", "k"] and not analysis.requirements


def test_a_squeeze_as_pytorch_exports_it():
    text = branching("Equal(columns, one)", "a = Squeeze(x, at1)", "b = Identity(x)")
    analysis = sound(text, resolved=False, exact=True)
    assert str(analysis.fact("y")) == "float32[n, ...]" and not analysis.requirements
    assert dims(infer.analyze(parse(text), sizes={"k": 1}), "y") == ["n"]


def test_a_reader_that_needs_a_rank_picks_the_branch():
    text = branching("Equal(columns, one)", "a = Squeeze(x, at1)", "b = Identity(x)", "float[n,k,3] x")
    analysis = sound(text.removesuffix("}") + "z = Transpose<perm=[1,0]>(y) }", exact=True)
    assert dims(analysis, "z") == ["3", "n"] and texts(analysis.requirements) == ["k == 1"]


def test_a_requirement_holds_only_where_its_branch_runs():
    text = branching("Less(two, rows)", "a = MatMul(x, w)", "b = Relu(x)", "float[n,k] x, float[3,3] w")
    assert dims(sound(text, exact=True), "y") == ["n", "k"]


def test_requirements_that_both_branches_imply_are_short():
    then, otherwise = "p = Gather(x, one) a = Gather(x, two)", "q = Gather(x, zero) b = Gather(x, one)"
    text = branching("Identity(flag)", then, otherwise, "float[n,4] x, bool flag")
    assert texts(both_ways(text).requirements) == ["n >= 2"]


def test_a_branch_that_cannot_run_is_not_taken():
    text = branching("Less(two, rows)", "a = MatMul(w, w)", "b = Relu(x)", "float[n,k] x, float[2,3] w")
    assert texts(infer.analyze(parse(text)).requirements) == ["n <= 2"]
    with pytest.raises(ConflictError):
        infer.analyze(parse(text.replace("Relu(x)", "MatMul(w, w)")))


def test_a_merged_decoder():
    nodes = """logits, key, value = If(flag) <
        then_branch = g () => (a, ak, av) { a = Relu(x) ak = Concat<axis=1>(pk, x) av = Concat<axis=1>(pv, x) },
        else_branch = g () => (b, bk, bv) { b = Relu(x) bk = Neg(x) bv = Abs(x) }>"""
    text = graph("float[n,seq,4] x, float[n,past,4] pk, float[n,past,4] pv, bool[1] flag", "logits, key, value", nodes)
    analysis = both_ways(text)
    assert dims(analysis, "logits") == ["n", "seq", "4"]
    assert dims(analysis, "key") == dims(analysis, "value") == ["n", "if_0", "4"]
    assert not analysis.requirements and not analysis.assumptions
    cached = infer.analyze(parse(text), facts={"flag": "bool[1] = [True]"})
    assert evaluate(cached.fact("key").dims[1], {"past": 3, "seq": 2}) == 5


def test_an_assumption_is_listed_for_its_branch_alone():
    then = "r = Unsqueeze(rows, at0) s = Unsqueeze(columns, at0) t = Concat<axis=0>(s, r) a = Reshape(x, t)"
    analysis = sound(branching("Less(two, rows)", then, "b = Relu(x)"))
    (assumption,) = analysis.assumptions
    assert evaluate(assumption.condition, {"n": 1, "k": 0}) and not evaluate(assumption.condition, {"n": 3, "k": 0})


def test_nothing_is_assumed_of_a_size_that_exists_only_inside():
    then = "z = NonZero(x) s = Shape(z) order = Constant<value_ints=[1,0]>() t = Gather(s, order) a = Reshape(z, t)"
    analysis = sound(branching("Less(one, rows)", then, "b = Cast<to=7>(x)"), resolved=False)
    assert all(symbols_of(assumption.condition) <= {"n", "k"} for assumption in analysis.assumptions)


def test_sequences_and_optionals_join():
    sound(
        branching(
            "Less(rows, two)", "a = SequenceEmpty()", "b = SequenceConstruct(x, x)", after="l = SequenceLength(y)"
        )
    )
    text = branching("Less(rows, two)", "a = Optional<type=float[]>()", "b = Optional(x)", outputs="z")
    analysis = infer.analyze(parse(text.removesuffix("}") + "z = OptionalGetElement(y) }"))
    assert dims(analysis, "z") == ["n", "k"] and texts(analysis.requirements) == ["n >= 2"]


def test_branches_that_do_not_fit_are_errors():
    with pytest.raises(ConflictError, match="different element types"):
        infer.analyze(parse(branching("Less(rows, two)", "a = Relu(x)", "b = Shape(x)")))
    with pytest.raises(ModelError, match="has 2 outputs, but must have 1"):
        infer.analyze(parse(branching("Less(rows, two)", "a = Relu(x)", "b = Relu(x)").replace("(b)", "(b, b)")))


@pytest.mark.parametrize("otherwise", ["Relu(x)", "MatMul(w, w)"])
def test_deep_nesting_takes_few_passes(otherwise, monkeypatch):
    nodes = "a20 = Neg(x)"
    for level in reversed(range(20)):
        nodes = f"""a{level} = If(flag) <then_branch = g () => (a{level + 1}) {{ {nodes} }},
            else_branch = g () => (b{level}) {{ b{level} = {otherwise} }}>"""
    passes, original = [], Body.infer
    monkeypatch.setattr(Body, "infer", lambda body, *given: passes.append(1) or original(body, *given))
    analysis = infer.analyze(parse(graph("float[n] x, float[2,3] w, bool flag", "a0", nodes)))
    assert dims(analysis, "a0") == ["n"] and not analysis.warnings
    assert len(passes) < 2 * 20**2


def test_a_formula_is_not_used_where_it_divides_by_zero():
    otherwise = "c1 = Unsqueeze(columns, at0) r = Sub(at0, at1) t = Concat<axis=0>(c1, r) b = Reshape(w, t)"
    then = "b0 = Reshape(w, flat) a = Slice(b0, at0, at0, at1)"
    sound(
        branching(
            "Equal(columns, zero)", then, otherwise, "float[n,k] x, float[k,n] w", constants="int64[2] flat = {1,-1}"
        )
    )
    otherwise = "q = Mod(rows, columns) b = Div(rows, columns)"
    sound(branching("Equal(columns, zero)", "a = Identity(zero)", otherwise))
