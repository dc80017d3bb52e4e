"""`Rewriter`, loaded graphs, operators of other domains, and how things print."""

import numpy as np
import onnx
import pytest

import factoid
import infer
import rewrite
from infer.kit.registry import RULES
from rewrite import Any, Call, Const, GraphMatcher, Pass, PassManager, Prim, Rewriter, Verdict, rule
from tests.rewrite.harness import assert_same, ops, parse

MODEL = "(float[N,2] x) => (float[N,2] y) <float[2] w = {1,2}, float[2] v = {1,2}> { r = Relu(x) y = Mul(r, v) }"


def relu_as_max(m, new):
    m.context.append(m.root.label)
    return new.Max(m.root.input(0), 0)


AS_MAX = Rewriter().with_rule_for("Relu", "relu_as_max", relu_as_max)


@pytest.mark.parametrize("form", ["model", "path", "graph"])
def test_a_rewriter_runs_its_rules_with_the_callers_context(form, tmp_path):
    onnx.save(parse(MODEL), tmp_path / "model.onnx")
    given = {"model": parse(MODEL), "path": tmp_path / "model.onnx", "graph": rewrite.load_graph(parse(MODEL))}[form]
    seen = []
    result = AS_MAX.run(given, seen, prove="strict")
    assert (seen, ops(result.model), result.outcome.verdict) == (["r"], ["Max", "Mul"], "proved")
    assert_same(parse(MODEL), result)


def test_rules_are_tried_in_order_until_none_fires():
    rewriter = (
        Rewriter(["remove_identity"])
        .with_rule_for(("Relu", "Abs"), "declines", lambda m, new: None)
        .with_rule_for("Relu", "first", lambda m, new: new.Identity(new.Clip(m.root.input(0), 0)))
        .with_rule_for("Relu", "second", lambda m, new: new.Max(m.root.input(0), 0))
        .with_rule_for(Call("Clip", Any("x"), rewrite.Imm(0)), "third", lambda m, new: new.Max(0, m["x"]))
    )
    assert [record.rule for record in rewriter.run(parse(MODEL)).applied] == ["first", "third", "remove_identity"]
    assert "first" not in rewrite.run(parse(MODEL)).fired


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: Rewriter().run(parse(MODEL)), "has no rules"),
        (lambda: Rewriter(["dead_code"]), "only rules"),
        (lambda: AS_MAX.with_rule_for("Abs", "relu_as_max", relu_as_max), "already has"),
        (lambda: Rewriter().with_rule_for("Abs", relu_as_max, "name"), "the rule's name"),
        (lambda: AS_MAX.run(rewrite.load_graph(parse(MODEL)), sizes={"N": 1}), "`sizes` goes to load_graph"),
        (lambda: rewrite.load_graph(parse(MODEL)).value("yy"), "'yy'"),
        (lambda: GraphMatcher(Prim(), rewrite.load_graph(parse(MODEL))), "the anchor is a node"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(infer.UsageError, match=message):
        misuse()


def test_a_loaded_graph_is_rewritten_step_by_step():
    model = parse(MODEL)
    graph = rewrite.load_graph(model, assume="N <= 8")
    assert rewrite.to_model(graph) == rewrite.optimize(model, passes=[], assume="N <= 8")
    AS_MAX.run(graph, [])
    assert [node.op_type for node in graph.find()] == ["Max", "Mul"]
    swap = Rewriter().with_rule_for("Max", "as_clip", lambda m, new: new.Clip(*m.root.inputs))
    result = swap.run(graph, prove="strict")
    assert (ops(rewrite.to_model(graph)), result.contract.assumes) == (["Clip", "Mul"], ("N <= 8",))
    assert (result.model, result.outcome.verdict, model) == (rewrite.to_model(graph), "proved", parse(MODEL))


def test_values_and_nodes_are_found_by_name_and_operator():
    text = """(float[N] x, bool c) => (float[N] y) <float w = {1}, float v = {1}> { a = Add(x, v)
        y = If(c) <then_branch = p () => (float[N] t) { t = Add(a, w) }, else_branch = q () => (float[N] e)
            { e = Neg(a) }> }"""
    graph = rewrite.load_graph(parse(text))
    assert [node.label for node in graph.find("Add", "ai.onnx::Neg")] == ["a", "t", "e"]
    assert graph.value("v") is graph.value("w") is graph.value("t").node.input(1)
    assert graph.value("y").node.op_type == "If"


def test_a_value_has_a_typed_fact_if_its_type_and_rank_are_known():
    model = parse("(float[N,20] x, float[] z) => (y) { s = Shape(x) m = Mul(x, w) y = Add(m, z) }")
    weight = np.arange(20, dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    graph = rewrite.load_graph(model)
    assert isinstance(graph.value("m").typed_fact, infer.TypedFact)
    assert str(graph.value("m").typed_fact.size_in_bytes) == "80*N"
    assert str(graph.value("s").typed_fact) == "int64[2] = [N, 20]"
    np.testing.assert_array_equal(graph.value("w").typed_fact.constant, weight)
    assert graph.value("y").typed_fact is None


@pytest.fixture
def own_rule():
    @infer.op("Twice", "Double", domain="com.example")
    def same(node):
        node.same_type(node.input(0), node.output)
        node.same_shape(node.input(0), node.output)

    yield
    del RULES["com.example", "Twice"], RULES["com.example", "Double"]


def imports(model):
    return {entry.domain: entry.version for entry in model.opset_import}


CUSTOM = """<ir_version: 10, opset_import: ["" : 21, "com.example" : 3]>
    g (float[N] x) => (float[N] y) { y = com.example.Twice(x) }"""


def test_the_spelling_is_the_one_that_inference_prints():
    (node,) = rewrite.load_graph(parse(CUSTOM)).find()
    assert f"operator {node.operator} " in infer.analyze(parse(CUSTOM)).warnings[0]
    assert node.operator == "com.example::Twice"


@pytest.mark.parametrize("sign", ["::", "."])
def test_either_spelling_works_everywhere(sign, own_rule):
    old, fresh = f"com.example{sign}Twice", f"com.example{sign}Double"
    by_name = Rewriter().with_rule_for(old, "built", lambda m, new: new.op(fresh, m.root.input(0)))
    by_pattern = Rewriter().with_rule_for(Call(Prim(old), Any("x")), "as_pattern", lambda m, new: Call(fresh, Any("x")))
    for rewriter in (by_name, by_pattern):
        model = rewriter.run(parse(CUSTOM)).model
        assert [(node.domain, node.op_type) for node in model.graph.node] == [("com.example", "Double")]
        assert imports(model) == {"": 21, "com.example": 3}
    assert not Rewriter().with_rule_for(f"other{sign}Twice", "never", lambda m, new: 1 / 0).run(parse(CUSTOM)).records


GELU = "(float[N] x) => (float[N] y) { y = Gelu(x) }"
FUSED = Rewriter().with_rule_for("Gelu", "fused", lambda m, new: new.op("com.microsoft::Gelu", m.root.input(0)))


def test_a_patch_brings_in_its_domain():
    result = FUSED.run(parse(GELU), check=True, prove=True)
    assert imports(result.model) == {"": 21, "com.microsoft": 1}
    assert (result.after, result.check.verdict) == ({"com.microsoft.Gelu": 1}, "same")


def test_a_domain_of_onnx_comes_in_the_version_that_goes_with_the_opset():
    text = "(float[N,2] x) => (float[N,2] y) <float c = {2}> { y = Mul(x, c) }"
    scaler = Rewriter().with_rule_for(
        "Mul", "scaler", lambda m, new: new.op("ai.onnx.ml::Scaler", m.root.input(0), scale=[2.0], offset=[0.0])
    )
    result = scaler.run(parse(text), check=True)
    # ONNX 1.16 released opset 21 with version 5 of this domain.
    assert (imports(result.model), result.check.verdict) == ({"": 21, "ai.onnx.ml": 5}, "same")


def test_a_domain_stays_only_with_its_nodes():
    graph, seen = rewrite.load_graph(parse(GELU)), []
    assert imports(FUSED.run(graph, gate=lambda patch: Verdict(False, "no")).model) == {"": 21}
    Rewriter().with_rule_for("Gelu", "asks", lambda m, new: seen.append(new.has("com.microsoft::Gelu"))).run(graph)
    assert seen == [False]
    FUSED.run(graph)
    back = Rewriter().with_rule_for("com.microsoft::Gelu", "back", lambda m, new: new.Gelu(m.root.input(0)))
    assert imports(back.run(graph).model) == {"": 21}


def test_a_rule_can_ask_for_a_version(own_rule):
    def double(m, new):
        new.import_domain("com.example", 2)
        return new.op("com.example::Double", m.root.input(0))

    rewriter = Rewriter().with_rule_for(("Gelu", "com.example::Twice"), "double", double)
    assert imports(rewriter.run(parse(GELU)).model) == {"": 21, "com.example": 2}
    left = rewriter.run(parse(CUSTOM), explain="double")
    assert left.explanations == [("Twice node 'y'", "the model imports version 3 of com.example, not 2")]


def test_a_new_operator_needs_an_operator_rule():
    blind = Rewriter().with_rule_for("Gelu", "blind", lambda m, new: new.op("com.example::Blind", m.root.input(0)))
    result = blind.run(parse(GELU))
    assert "there is no operator rule for com.example::Blind" in result.rejected[0].reason
    assert imports(result.model) == {"": 21}


def test_things_print_on_one_short_line():
    shown = []

    @rule(Call("Mul", Any("x"), Const("w")), registered=False)
    def commute(m, new):
        if m.root.input(0) is m["x"]:
            shown.extend([repr(m), repr(m.root), repr(m["x"]), repr(new)])
            return new.Mul(m["w"], m["x"])

    note = Pass("note", lambda session: shown.append(repr(session)))
    result = rewrite.run(parse(MODEL), passes=[commute, note], prove="strict", gate=lambda p: shown.append(repr(p)))
    manager = PassManager("mine", [commute, "dead_code"], repeat=True)
    shown += map(repr, [result, result.records, commute, note, manager, AS_MAX])
    assert shown == [
        "<Match at Mul node 'y': x='r', w='w'>",
        "Mul node 'y'",
        "r: float32[N, 2]",
        "<Builder at Mul node 'y': 0 new nodes>",
        "<Patch of commute at Mul node 'y': replaces 'y' by Mul>",
        "<Session on <Graph 'example': 2 nodes>: 1 patch applied>",
        "<Result: 2 -> 2 nodes, 1 patch applied, proved>",
        "[<Record commute at Mul node 'y' (proved: exact)>]",
        "<Rule commute: Mul>",
        "<Pass note>",
        "<PassManager mine, repeated: commute, dead_code>",
        "<Rewriter: relu_as_max>",
    ]
    assert len(repr(rewrite.find_pass("default"))) < 200
    long = parse(f"() => (y) <int64[200] w = {{{', '.join(map(str, range(200)))}}}> {{ y = Neg(w) }}")
    assert len(repr(rewrite.load_graph(long).value("w"))) < 130


def test_a_rewriter_can_skip_a_rule_of_its_own():
    assert ops(AS_MAX.run(parse(MODEL), [], skip=["relu_as_max"]).model) == ["Relu", "Mul"]
    with pytest.raises(infer.UsageError, match="only its own rules"):
        AS_MAX.run(parse(MODEL), [], passes=["dead_code"])


def test_a_rule_for_a_misspelt_operator_is_refused():
    with pytest.raises(infer.UsageError, match="no standard operator is named 'relu'"):
        Rewriter().with_rule_for(["Abs", "relu"], "typo", relu_as_max)
    assert Rewriter().with_rule_for(Call("relu"), "meant", relu_as_max).rules


def test_a_rule_is_proved_with_the_callers_context():
    seen = []
    assert factoid.prove_rules(*AS_MAX.rules, instances=5, context=seen).verdict == "proved"
    assert len(seen) >= 5


def test_one_folder_may_hold_the_weights_of_both_models(tmp_path):
    before, after = parse(MODEL), parse(MODEL.replace("v = {1,2}", "v = {1,3}"))
    for name, model in (("before", before), ("after", after)):
        for tensor in model.graph.initializer:
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name))
        onnx.save(model, tmp_path / f"{name}.onnx", save_as_external_data=True, location=name, size_threshold=0)
    assert factoid.verify(before, after, folders=str(tmp_path)).verdict == "refuted"


def test_a_record_unpacks_into_its_six_fields(examples):
    rule, node, op_type, applied, reason, verdict = rewrite.run(examples / "squares.onnxtxt").records[0]
    assert rule and node and op_type and (applied, reason, verdict) == (True, "", None)
