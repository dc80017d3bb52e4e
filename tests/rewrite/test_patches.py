"""The re-check of a patch, and the facts after one."""

import pytest

import infer
import rewrite
from infer.dims import eq
from rewrite import Any, Call, Pass, Prim, Verdict, rule
from rewrite.patch.inference import Trial
from tests.fuzz.generator import OPTIMIZABLE, random_model
from tests.rewrite.harness import fires, ops, parse

RELU = "(float[N,M] x, float[K,M] z) => (float[N,M] y) { r = Relu(x) y = Exp(r) }"


def attempt(action, model=RELU, pattern=None, **options):
    made = rule(pattern or Call("Relu", Any("x")), name="trial", registered=False, **options)(action)
    return rewrite.run(parse(model), passes=[made])


def z(m):
    return m.graph.inputs[1]


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        (lambda m, new: new.Cast(m["x"], to=11), "'r' is float32[N, M], but its replacement is float64[N, M]"),
        (lambda m, new: new.Unsqueeze(m["x"], axes=[0]), "its replacement is float32[1, N, M]"),
        (lambda m, new: new.Transpose(m["x"]), "its replacement is float32[M, N]"),
        (lambda m, new: z(m), "its replacement is float32[K, M]"),
        (lambda m, new: new.MatMul(m["x"], new.Transpose(new.MatMul(m["x"], z(m)))), "the new nodes need"),
        (lambda m, new: new.Add(m["x"], new.Gather(m["x"], 0)), "the new nodes need N >= 1"),
        (lambda m, new: new.Squeeze(m["x"], axes=[5]), "the new Squeeze cannot run"),
        (lambda m, new: new.Add(m["x"]), "malformed"),
        (lambda m, new: new.Abs(m.output), "cycle"),
        (lambda m, new: m.output.only_user.output, "cycle"),
        (lambda m, new: {m["x"]: z(m)}, "cannot be replaced"),
    ],
)
def test_a_wrong_patch_is_reported_and_leaves_no_trace(action, reason):
    result = attempt(action)
    (record,) = result.records
    assert (record.rule, record.node, record.applied) == ("trial", "r", False)
    assert reason in record.reason
    assert result.model == rewrite.optimize(parse(RELU), passes=[])


def test_a_rejected_patch_teaches_the_solver_nothing():
    known = []

    def action(m, new):
        known.append(m.knows(eq(m["x"].dims[0], z(m).dims[0])))
        return new.Concat(m["x"], z(m), axis=1)

    attempt(action, "(float[N,M] x, float[K,M] z) => (y) { r = Relu(x) y = Relu(r) }")
    assert known == [False, False]


def test_a_patch_may_need_what_the_model_requires_already():
    model = "(float[N] x) => (y, first) <int64 i = {0}> { y = Relu(x) first = Gather(x, i) }"
    assert attempt(lambda m, new: new.Max(m["x"], new.Mul(new.Gather(m["x"], 0), 0)), model).applied


def test_unknown_shapes_are_not_taken_for_equal():
    result = attempt(lambda m, new: m["x"], "(float[] x) => (y) { r = Relu(x) y = Exp(r) }")
    assert result.rejected and not result.applied


def test_known_elements_must_not_change():
    model = "(float[N,3] x) => (y) { y = Shape<start=1>(x) }"
    assert "[3], but" in attempt(lambda m, new: new.constant([4]), model, Prim("Shape")).rejected[0].reason


def test_a_replacement_of_several_values_is_applied_whole_or_not_at_all():
    model = "(float[4] x) => (a, b) { a, b = Split<num_outputs=2>(x) }"
    halves = lambda m, new: [new.Slice(m.root.input(0), [0], [2]), new.Slice(m.root.input(0), [2], [3])]  # noqa: E731
    assert ops(attempt(halves, model, Prim("Split")).model) == ["Split"]


def test_a_match_with_outside_users_waits_unless_it_may_be_shared():
    model, pattern = "(float[N] x) => (y, n) { n = Neg(x) y = Abs(n) }", Call("Abs", Call("Neg", Any("x")))
    assert not attempt(lambda m, new: new.Abs(m["x"]), model, pattern).records
    assert attempt(lambda m, new: new.Abs(m["x"]), model, pattern, shared=True).applied


def test_an_operator_that_the_opset_lacks_is_not_brought_in():
    assert not attempt(lambda m, new: new.Gelu(m["x"]), f"opset19 {RELU}").records
    assert attempt(lambda m, new: new.Gelu(m["x"]), f"opset20 {RELU}").applied


@pytest.mark.parametrize("opset", [10, 11, 13])
def test_the_builder_writes_attributes_or_inputs_as_the_opset_wants(opset):
    clip = rule(Call("Relu", Any("x")), name="clip", registered=False)(
        lambda m, new: new.Squeeze(new.Unsqueeze(new.Clip(m["x"], min=0), axes=[0]), axes=[0])
    )
    fires(clip, f"opset{opset} {RELU}", leaves="Clip Unsqueeze Squeeze Exp")


def test_the_gate_sees_both_sides_and_can_veto():
    seen = []

    def gate(patch):
        sides = [[node.op_type for node in side] for side in (patch.old_nodes, patch.nodes)]
        seen.append((*sides, [tap.name for tap in patch.taps]))
        return Verdict(False, "refuted", "no")

    model = parse("(float[A,B,C] x) => (y) { e = Exp(x) t = Transpose<perm=[1,0,2]>(e) y = Transpose(t) }")
    result = rewrite.run(model, passes=["merge_transposes"], gate=gate)
    assert seen == [(["Transpose", "Transpose"], ["Transpose"], ["e"])]
    assert [(record.applied, record.verdict.label) for record in result.records] == [(False, "refuted")]
    assert ops(result.model) == ops(model)


def kept_and_fresh_facts(model):
    kept = {}

    def note(session):
        for value in (value for node in session.model.graph.nodes for value in node.outputs):
            kept[value.name] = value.dtype, value.dims

    result = rewrite.run(model, passes=["default", Pass("note", note)])
    fresh = infer.analyze(result.model)._solution.scope.tensors
    return result, [(name, fact, fresh[name].current()[:2]) for name, fact in kept.items() if name in fresh]


def test_facts_after_patches_equal_those_inferred_from_scratch():
    """Sizes that nodes since removed had narrowed are compared within the contract."""
    compared = 0
    for seed in range(60):
        result, facts = kept_and_fresh_facts(random_model(seed, OPTIMIZABLE))
        store = result.solution.store
        for name, (dtype, dims), (fresh_dtype, fresh_dims) in facts:
            assert dtype == fresh_dtype, (seed, name)
            assert fresh_dims is None or len(dims) == len(fresh_dims), (seed, name)
            for dim, fresh in zip(dims or (), fresh_dims or ()):
                if "?" not in str(fresh):
                    assert store.implies(eq(dim, fresh)), (seed, name, dim, fresh)
                    compared += 1
    assert compared > 500


def test_what_folding_reveals_reaches_the_nodes_after_it():
    model = """(float[N,6] x) => (y) <float[1] area = {2.5}, int64[1] zero = {0}, int64[1] one = {1}> {
        e = Sqrt(area) w = Ceil(e) end = Cast<to=7>(w) s = Slice(x, zero, end, one)
        r = Relu(s) y = Shape<start=1>(r) }"""
    assert infer.analyze(parse(model)).fact("y").concretize() is None
    result = rewrite.run(parse(model))
    assert ops(result.model) == []
    assert infer.analyze(result.model).fact("y").concretize().tolist() == [2]


def test_a_patch_infers_only_its_own_nodes(monkeypatch):
    inferred, infer_node = [], Trial.infer
    monkeypatch.setattr(Trial, "infer", lambda self, node: inferred.append(node.op_type) or infer_node(self, node))
    tail = " ".join(f"t{i + 1} = Exp(t{i})" for i in range(200))
    rewrite.run(parse(f"(float[A,B,C] x) => (t200) {{ a = Transpose<perm=[1,0,2]>(x) t0 = Transpose(a) {tail} }}"))
    assert inferred == ["Transpose"]
