"""No way of changing a model goes round the gate and the verification of the whole."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import rewrite
from infer.solving import solve
from rewrite import Any, Call, Pass, Prim, RefutedError, RuleError, Verdict, rule
from rewrite.driver import loading
from rewrite.ir import reading
from rewrite.proof.models import verify_rewrite
from tests.rewrite.harness import assert_same, ops, parse

MODEL = """(float[N,2] x, float[N,2] z) => (float[N,2] y, float[N,2] e) <float[2] w = {1, 2}> {
    d = Sub(x, z) s = LeakyRelu<alpha=0.5>(d) y = Mul(s, w) e = Exp(x) }"""


def strictly(*steps, model=MODEL, **options):
    return rewrite.run(parse(model), passes=steps, prove="strict", **options)


def node(graph, op_type):
    (found,) = graph.find(op_type)
    return found


def set_alpha(graph):
    node(graph, "LeakyRelu").source.attribute[0].f = 0.25


def set_weight(graph):
    graph.model.source.graph.initializer[0].float_data[0] = 5


def set_input_type(graph):
    graph.model.source.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.DOUBLE


def state_a_contract(graph):
    node(graph, "Sub").inputs.reverse()
    graph.model.source.metadata_props.add(key="factoid.contract", value='{"assumes": ["N == 0"]}')


GRAPH_EDITS = [
    lambda graph: node(graph, "Sub").inputs.reverse(),
    lambda graph: node(graph, "Sub").inputs.__setitem__(0, graph.value("z")),
    lambda graph: setattr(node(graph, "Sub"), "inputs", [graph.value("z"), graph.value("x")]),
    lambda graph: setattr(node(graph, "Exp"), "op_type", "Sin"),
    lambda graph: setattr(graph.value("w"), "stored", graph.model.constant(np.float32([3, 4])).stored),
    lambda graph: graph.outputs.reverse(),
    lambda graph: graph.outputs.pop(),
    lambda graph: graph.inputs.pop(),
    lambda graph: graph.nodes.pop(node(graph, "Exp")),
    lambda graph: node(graph, "Sub").inputs.pop(),
    lambda graph: setattr(graph.value("d"), "name", "s"),
]
BOOKKEEPING_EDITS = [
    lambda graph: graph.value("d").users.clear(),
    lambda graph: setattr(graph.value("e"), "exits", ()),
]
PROTOBUF_EDITS = [set_alpha, set_weight, set_input_type]


@pytest.mark.parametrize("edit", [*GRAPH_EDITS, *BOOKKEEPING_EDITS])
def test_a_rule_cannot_edit_the_graph(edit):
    graph = rewrite.load_graph(parse(MODEL))
    untouched = rewrite.to_model(graph)
    sneaky = rule(Prim("Mul"), name="sneaky", registered=False)(lambda m, new: edit(m.graph))
    with pytest.raises(RuleError, match=r"rule sneaky failed at Mul node 'y': .* may not change"):
        rewrite.run(graph, passes=[sneaky])
    assert rewrite.to_model(graph) == untouched


def test_neither_can_its_pattern_nor_can_it_rewire_a_node_that_it_has_built():
    def rewire(m, new):
        made = new.Sub(*m.root.inputs)
        made.node.inputs.reverse()
        return made

    in_pattern = rule(Prim("Sub", where=lambda value: value.node.inputs.reverse()), registered=False)(
        lambda m, new: None
    )
    for faulty in (in_pattern, rule(Prim("Sub"), registered=False)(rewire)):
        with pytest.raises(RuleError, match="may not change Sub node"):
            rewrite.run(parse(MODEL), passes=[faulty])


def test_a_rule_may_change_its_copies():
    @rule(Call("Mul", Call("LeakyRelu"), Any("w")), registered=False)
    def only_reads(m, new):
        inputs = m.root.inputs[:]
        assert m.root.inputs == inputs and isinstance(m.root.inputs, list)
        inputs.reverse()
        m["w"].array[0] = 7
        m.context.append(m["w"].array.tolist())

    seen = []
    assert strictly(only_reads, context=seen).outcome.verdict == "proved"
    assert seen == [[1, 2]]


@pytest.mark.parametrize("prove", [True, "strict"])
@pytest.mark.parametrize("edit", [*GRAPH_EDITS, *PROTOBUF_EDITS, state_a_contract])
def test_a_pass_that_changes_the_results_by_itself_is_refuted(edit, prove):
    with pytest.raises(RefutedError, match="the rewritten model differs from the original: ") as caught:
        rewrite.optimize(parse(MODEL), passes=[Pass("sneaky", lambda session: edit(session.graph))], prove=prove)
    assert caught.value.outcome.verdict == "refuted"
    assert caught.value.result.records == []


@pytest.mark.parametrize("edit", PROTOBUF_EDITS)
def test_so_is_a_rule_that_changes_the_protobuf(edit):
    with pytest.raises(RefutedError):
        strictly(rule(Prim("Mul"), registered=False)(lambda m, new: edit(m.graph)))


def test_so_is_a_gate_that_changes_a_patch_after_its_proof():
    def gate(patch):
        patch.replacements[0] = (patch.replacements[0][0], patch.graph.value("x"))

    model = "(float[N] x) => (float[N] y) { e = Exp(x) i = Identity(e) y = Neg(i) }"
    with pytest.raises(RefutedError):
        strictly("remove_identity", model=model, gate=gate)


def test_so_is_a_fault_in_reading(monkeypatch):
    connect = reading._GraphReader._connect
    monkeypatch.setattr(reading._GraphReader, "_connect", lambda self, node, names: connect(self, node, names[::-1]))
    with pytest.raises(RefutedError) as caught:
        strictly()
    assert caught.value.outcome.counterexample.output.tensor == "y"


def test_so_is_a_fault_in_writing(monkeypatch):
    write = loading.write_model

    def faulty(model):
        written = write(model)
        written.graph.initializer[0].float_data[1] = 3
        return written

    monkeypatch.setattr(loading, "write_model", faulty)
    with pytest.raises(RefutedError):
        strictly("default")


def test_a_harmless_direct_edit_is_verified_and_later_steps_see_it():
    def bypass(session):
        node(session.graph, "Relu").inputs[0] = session.graph.value("x")

    model = "(float[N] x) => (float[N] y) { a = Neg(x) b = Neg(a) y = Relu(b) }"
    result = rewrite.run(parse(model), passes=[Pass("bypass", bypass), "dead_code"], prove=True)
    assert (ops(result.model), result.outcome.verdict) == (["Relu"], "proved")
    assert "without a patch" in result.warnings[0]


@pytest.mark.parametrize("edit", BOOKKEEPING_EDITS)
def test_a_pass_cannot_make_a_node_look_dead(edit):
    result = strictly(Pass("forgets", lambda session: edit(session.graph)), "dead_code")
    assert (ops(result.model), result.outcome.verdict) == (ops(parse(MODEL)), "proved")


def test_a_pass_that_makes_a_cycle_is_named():
    def tie(session):
        node(session.graph, "Sub").inputs[0] = session.graph.value("y")

    with pytest.raises(RuleError, match="after pass tie, the graph has a cycle"):
        rewrite.run(parse(MODEL), passes=[Pass("tie", tie)])


def test_patches_alone_are_verified_only_in_strict_mode():
    model = parse("(float[N] x) => (float[N] y) { dead = Exp(x) a = Neg(x) b = Neg(a) y = Relu(b) }")
    assert rewrite.run(model, prove=True).outcome is None
    result = rewrite.run(model, prove="strict")
    assert (result.outcome.verdict, result.warnings) == ("proved", [])


def test_the_patches_of_a_pass_are_checked_and_proved():
    def simplify(session):
        graph = session.graph
        x = graph.value("x")
        session.context += [
            session.replace(node(graph, "Exp"), lambda new: new.Transpose(x)),
            session.replace(graph.value("d"), x),
            session.replace(graph.value("w"), lambda new: new.constant([1.0, 3.0])),
            session.replace(node(graph, "Sub"), lambda new: new.Add(x, new.Neg(graph.value("z")))),
        ]

    applied = []
    result = strictly(Pass("simplify", simplify), context=applied)
    assert applied == [False, False, False, True]
    assert [record.verdict and record.verdict.label for record in result.records] == [
        None,
        "refuted",
        "refuted",
        "proved",
    ]
    assert (result.fired, result.outcome.verdict) == ({"simplify": 1}, "proved")
    assert_same(parse(MODEL), result)


def test_a_pass_cannot_replace_an_input_and_a_node_that_is_gone_is_left_alone():
    def twice(session):
        exp = node(session.graph, "Exp")
        assert [session.replace(exp, lambda new: new.Sin(exp.input(0))) for _ in range(2)] == [True, False]
        session.replace(session.graph.value("x"), session.graph.value("z"))

    with pytest.raises(RuleError, match="pass twice cannot replace 'x', which is an input"):
        rewrite.run(parse(MODEL), passes=[Pass("twice", twice)])


def tied_weights():
    model = parse("(float[N,40] x) => (float[N,40] y) { p = MatMul(x, a) y = MatMul(p, b) }")
    weight = np.random.default_rng(0).standard_normal((40, 40), np.float32)
    model.graph.initializer.extend(numpy_helper.from_array(weight, name) for name in "ab")
    return model


def test_sharing_weights_is_a_patch():
    result = rewrite.run(tied_weights(), prove="strict")
    assert [(record.rule, record.verdict.label) for record in result.applied] == [("share_weights", "proved")]
    assert (len(result.model.graph.initializer), result.outcome.verdict) == (1, "proved")
    assert len(rewrite.optimize(tied_weights(), gate=lambda patch: Verdict(False, "no")).graph.initializer) == 2


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("(float[N] x, float k) => (float[N] y) <float k = {1}> { m = Mul(x, k) y = Identity(m) }", {}),
        ("(float[N] x, float k) => (float[N] y) <float k = {1}> { y = Mul(x, k) }", {"freeze_defaults": True}),
        ("(float[N,M] x) => (int64[1] y) { y = Shape<end=1>(x) }", {"sizes": {"N": 4}}),
        ("(float[N,M] x) => (int64[1] y) { y = Shape<end=1>(x) }", {"inputs": {"x": "float32[4,K]"}}),
        ("(float[N,M] x) => (int64[1] y) { y = Shape<end=1>(x) }", {"inputs": {"x": "float64[4,K]"}}),
        ("(float[N,M] x) => (int64[1] y) { r = Relu(x) y = Shape<end=1>(r) }", {"facts": {"r": "[4,?]"}}),
        ("(float[N,M] x) => (int64[1] y, float[4,M] r) { r = Relu(x) y = Shape<end=1>(x) }", {"trust": "outputs"}),
        (
            "(float[N] x) => (float[?] y) <int64[1] a = {0}, int64[1] b = {9}> { s = Slice(x, a, b) y = Relu(s) }",
            {"assume": "N <= 9"},
        ),
    ],
)
def test_the_whole_is_verified_under_what_was_stated(model, options):
    result = strictly("default", model=model, **options)
    assert result.applied
    assert result.outcome.verdict == "proved"
    assert rewrite.run(result.model, prove="strict").outcome.verdict == "proved"


def test_a_default_that_is_not_frozen_may_be_overridden_in_the_verification():
    def build_in(session):
        node(session.graph, "Mul").inputs[1] = session.model.constant(np.array(1, np.float32))

    with pytest.raises(RefutedError):
        strictly(Pass("build_in", build_in), model="(float[N] x, float k) => (y) <float k = {1}> { y = Mul(x, k) }")


def test_external_weights_are_verified_where_they_are(tmp_path):
    model = tied_weights()
    model.graph.node.insert(0, onnx.helper.make_node("Transpose", ["a"], ["t"]))
    model.graph.node[1].input[1] = "t"
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights.bin")
    result = rewrite.run(tmp_path / "model.onnx", prove="strict")
    assert (ops(result.model), result.outcome.verdict) == (["MatMul", "MatMul"], "proved")


UNKNOWN_OPERATOR = """<ir_version: 10, opset_import: ["" : 21, "own" : 1]>
    g (float[N] x, float[N] z) => (float[N] y) { y = own.Op(x, z) }"""


def test_an_undecided_verification_is_reported():
    swap = Pass("swap", lambda session: node(session.graph, "own::Op").inputs.reverse())
    outcome = strictly(swap, model=UNKNOWN_OPERATOR).outcome
    assert outcome.verdict == "unknown"
    with pytest.warns(UserWarning, match="could not be verified"):
        rewrite.optimize(parse(UNKNOWN_OPERATOR), passes=[swap], prove="strict")


def test_check_runs_both_models():
    assert rewrite.run(parse(MODEL), check=True).check.verdict == "same"
    drop = rule(Prim("Exp"), registered=False)(lambda m, new: m.root.input(0))
    with pytest.raises(RefutedError, match="'e' was") as caught:
        rewrite.optimize(parse(MODEL), passes=[drop], check=True)
    assert (caught.value.outcome, caught.value.result.check.verdict) == (None, "different")


@pytest.mark.parametrize(("shift", "verdict"), [(-15.0, "same"), (-8.0, "different")])
def test_check_allows_a_sigmoid_near_zero_the_error_of_its_kernel(shift, verdict):
    """The sigmoid of -16 is 1e-7 and that of -15 is 3e-7, both below 2^-20. That of -8 is 3e-4."""
    model = parse("g (float[N] x) => (float[N] y) <float c = {-16.0}> { s = Sin(x) t = Add(s, c) y = Sigmoid(t) }")
    moved = rule(Prim("Add"), registered=False)(lambda m, new: new.Sub(m.root.input(0), -shift))
    try:
        result = rewrite.run(model, passes=[moved], check=True)
    except RefutedError as error:
        result = error.result
    assert result.check.verdict == verdict


NOISY = "g (float[N] x) => (float[N] y) { %s r = RandomNormalLike%s y = Add(x, r) }"


def test_a_random_node_that_a_rewrite_keeps_is_paired_with_itself():
    result = rewrite.run(parse(NOISY % ("t = Identity(x)", "(t)")), prove="strict")
    assert result.applied
    assert result.outcome.verdict == "proved"
    assert any("random nodes" in line for line in result.outcome.assumes)


@pytest.mark.parametrize("changed", [("", "<scale = 2.0>(x)"), ("t = Concat<axis = 0>(x, x)", "(t)")])
def test_a_random_node_with_other_attributes_or_inputs_is_not_paired(changed):
    before = parse(NOISY % ("", "(x)"))
    assert verify_rewrite(solve(before), parse(NOISY % changed)).verdict != "proved"
