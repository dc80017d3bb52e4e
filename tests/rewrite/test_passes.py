"""The rewriter, passes, managers and their registry."""

import pytest

import infer
import rewrite
from rewrite import Any, Call, Pass, PassManager, Prim, RuleError, rule
from rewrite.driver import registry
from tests.rewrite.harness import ops, optimized, parse

MODEL = "(float[N] x) => (float[N] y) { dead = Exp(x) c = Cast<to=1>(x) a = Neg(c) b = Neg(a) y = Relu(b) }"


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    registry.registered()
    monkeypatch.setattr(registry, "_STEPS", dict(registry._STEPS))


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({}, "Relu"),
        ({"passes": ["dead_code"]}, "Cast Neg Neg Relu"),
        ({"passes": ["casts"]}, "Exp Neg Neg Relu"),
        ({"skip": ["remove_cast", "dead_code"]}, "Exp Cast Relu"),
        ({"skip": ["arithmetic"]}, "Neg Neg Relu"),
        ({"stop_after": 0}, "Cast Neg Neg Relu"),
        ({"stop_after": 1}, "Neg Neg Relu"),
    ],
)
def test_steps_are_chosen_by_name(options, left):
    assert ops(optimized(MODEL, **options).model) == left.split()


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(infer.UsageError, match="did you mean 'remove_cast'"):
        rewrite.run(parse(MODEL), skip=["remove_casts"])


def test_managers_nest_run_in_order_and_repeat():
    calls, changes = [], [True, True, False]
    first, last = (Pass(name, lambda session, name=name: calls.append(name)) for name in "az")
    looped = Pass("b", lambda session: calls.append("b") or changes.pop(0))
    rewrite.register(PassManager("outer", [first, PassManager("inner", [looped], repeat=True), last]))
    rewrite.run(parse(MODEL), passes=["outer"])
    rewrite.run(parse(MODEL), passes=["outer"], skip=[rewrite.register(looped).name])
    assert "".join(calls) == "abbbz" + "az"


def test_a_pass_can_be_a_predicate_and_an_action():
    rewrite.node_pass("relu_as_max", lambda node: node.op_type == "Relu", lambda node, new: new.Max(node.input(0), 0))
    assert ops(optimized(MODEL).model) == ["Max"]


def test_a_registered_pass_joins_the_default_pipeline_and_sees_the_context():
    @rewrite.model_pass
    def count_nodes(session):
        session.context.append(len(session.model.graph.nodes))

    @rule(Prim("Relu"))
    def note_relu(m, new):
        m.context.append(m.root.label)

    notes = []
    rewrite.run(parse(MODEL), context=notes)
    assert notes[0] == "y" and notes[-1] == 1


@pytest.mark.parametrize("name", ["fuse_attention", "rotary"])
def test_a_later_built_in_name_gives_way_to_a_rule_of_the_user(name):
    rule(Prim("Relu"), name=name)(lambda m, new: new.Max(m.root.input(0), 0.0))
    assert optimized(MODEL).fired[name] == 1


@pytest.mark.parametrize("name", ["remove_cast", "casts", "default", "dead_code"])
def test_a_built_in_name_cannot_be_taken(name):
    with pytest.raises(infer.UsageError, match="taken"):
        rule(Prim(), name=name)(lambda m, new: None)


def test_rules_that_undo_each_other_are_named():
    rule(Call("Relu", Any("x")), name="there")(lambda m, new: new.Max(m["x"], 0))
    rule(Call("Max", Any("x"), rewrite.Imm(0)), name="back")(lambda m, new: new.Relu(m["x"]))
    with pytest.raises(RuleError, match="rules back and there undo each other"):
        rewrite.run(parse(MODEL))


def test_a_rule_that_keeps_growing_the_graph_is_stopped():
    rule(Call("Relu", Any("x")), name="twice")(lambda m, new: new.Relu(new.Relu(m["x"])))
    with pytest.raises(RuleError, match="rule twice never ends"):
        rewrite.run(parse(MODEL), passes=["twice"])


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda m, new: 1 / 0, "ZeroDivisionError"),
        (lambda m, new: m["typo"], "captured no 'typo'"),
        (lambda m, new: m.root.perm, "no attribute 'perm'"),
        (lambda m, new: 3, "not a value"),
        (lambda m, new: new.relu(m.output), "starts with a capital"),
        (lambda m, new: new.Rleu(m.output), "no operator is named 'Rleu'"),
        (lambda m, new: new.Softmax(m.root.input(0), axes=1), "Softmax has no attribute or input 'axes'"),
    ],
)
def test_an_exception_names_the_rule_and_the_node(action, cause):
    rule(Prim("Relu"), name="faulty")(action)
    with pytest.raises(RuleError, match=f"rule faulty failed at Relu node 'y': .*{cause}"):
        rewrite.run(parse(MODEL))


def test_explain_says_why_a_rule_leaves_each_node():
    model = parse("(float[N] x) => (y) <float[1,1] one = {1}, float c = {2}> { a = Mul(x, c) y = Mul(a, one) }")
    result = rewrite.run(model, passes=["remove_times_one"], explain="remove_times_one")
    assert result.explanations == [
        ("Mul node 'a'", "Imm(1) does not match 'c': it is not exactly that constant"),
        ("Mul node 'y'", "the pattern matches, but the rule declines"),
    ]


def test_a_rule_of_negative_priority_waits_for_all_others():
    seen = []
    rule(Prim("Neg"), name="late", priority=-1)(lambda m, new: seen.append(m.root.label))
    rewrite.run(parse("(float[N] x) => (y) { a = Neg(x) b = Neg(a) y = Neg(b) }"))
    assert seen == ["y"]


def test_steps_are_looked_up_by_name():
    inner = rewrite.register(PassManager("inner", ["casts", "dead_code"]))
    outer = PassManager("outer", ["inner", "arithmetic"])
    assert rewrite.find_pass("inner") is outer.find("inner") is inner
    assert rewrite.find_pass("dead_code") is outer.find("dead_code")
    assert rewrite.find_pass("casts").find("remove_cast") is rewrite.find_pass("default").find("remove_cast")
    assert ops(optimized(MODEL, passes=[outer]).model) == ["Relu"]
    assert ops(optimized(MODEL, passes=[outer.without(["casts"])]).model) == ["Cast", "Relu"]


@pytest.mark.parametrize(
    "look_up", [rewrite.find_pass, lambda name: PassManager("mine", [name]), PassManager("mine", ["casts"]).find]
)
def test_a_misspelt_step_gets_a_suggestion_wherever_it_is_named(look_up):
    with pytest.raises(infer.UsageError, match="did you mean 'remove_cast'"):
        look_up("remove_casts")


def test_a_function_is_not_a_step():
    with pytest.raises(infer.UsageError, match="a step is a rule, a pass"):
        PassManager("mine", [print])


def test_a_pass_that_applies_a_patch_has_changed_something():
    def drop_one_identity(session):
        for node in session.graph.find("Identity")[:1]:
            session.replace(node, node.input(0))

    manager = PassManager("all", [Pass("one", drop_one_identity)], repeat=True)
    model = "(float[N] x) => (y) { a = Identity(x) b = Identity(a) c = Identity(b) y = Relu(c) }"
    assert optimized(model, passes=[manager]).fired == {"one": 3}
