"""`check`: each finding is confirmed by a real run, and sound models pass."""

import numpy as np
import pytest

import infer
from factoid.api.checking import check
from tests.infer.test_questions import run
from tests.oracle import feeds, parse, session


def model_of(inputs, constants, nodes, outputs="y"):
    return parse(f"g ({inputs}) => ({outputs}) {f'<{constants}>' if constants else ''} {{ {nodes} }}")


def labels(diagnoses):
    return [f"{diagnosis.code}:{diagnosis.subject}" for diagnosis in diagnoses]


def floats(name, *shape):
    return f"float[{','.join(map(str, shape))}] {name} = {{{', '.join(map(str, range(np.prod(shape))))}}}"


DENSE = "float[batch,4] x", f"int64[2] t = {{1, -1}}, {floats('w', 4, 2)}", "r = Reshape(x, t)  y = MatMul(r, w)"
TABLE = (
    "float[batch,seq] x",
    f"{floats('table', 1, 8)}, int64[1] zero = {{0}}, int64[1] one = {{1}}",
    "n = Shape <start = 1> (x)  s = Slice(table, zero, n, one)  y = Add(x, s)",
)
ROW = "int64[2] t = {1, -1}"

FROZEN = {
    "a batch of 1": (DENSE, "batch", "t", "free model.onnx -o"),
    "a batch of 2": (
        ("float[batch,4] x", "int64[2] t = {2, 4}", "y = Reshape(x, t)"),
        "batch",
        "t",
        "free model.onnx -o",
    ),
    "a squeezed batch": (("float[batch,4] x", "int64[1] a = {0}", "y = Squeeze(x, a)"), "batch", None, "free"),
    "a length": (("float[1,seq] x", "int64[2] t = {2, 6}", "y = Reshape(x, t)"), "seq", "t", "'x=[1,seq]'"),
    "a folded table": (("float[1,seq] x", floats("p", 1, 12), "y = Add(x, p)"), "seq", "p", "--set seq=12"),
    "a pooled image": (
        (
            "float[1,1,h,w] x",
            floats("m", 9, 1),
            "p = MaxPool <kernel_shape = [8, 8], strides = [8, 8]> (x)  f = Flatten(p)  y = MatMul(f, m)",
        ),
        "h",
        "m",
        "--set h=24,w=24",
    ),
}


@pytest.mark.parametrize(("parts", "size", "constant", "remedy"), FROZEN.values(), ids=FROZEN)
def test_a_frozen_size_fails_at_the_node_named(parts, size, constant, remedy):
    model = model_of(*parts)
    for node in model.graph.node:
        node.name = f"makes_{node.output[0]}"
    (finding,) = check(model).findings
    assert (finding.code, finding.subject, finding.constant) == ("frozen-size", size, constant)
    assert remedy in finding.remedy
    with pytest.raises(Exception, match=f"Name:'{finding.node}'"):
        session(model).run(None, feeds(model, {"w": 8} | finding.sizes))


def test_a_frozen_size_needs_no_name():
    result = check(model_of("float[?,4] x", *DENSE[1:]))
    assert [(finding.code, finding.constant) for finding in result.findings] == [("frozen-size", "t")]


@pytest.mark.parametrize("declared", ["float[batch,4] y", "float[?,?] y", "float[1,4] y", "y"])
@pytest.mark.parametrize("last", ["Relu", "Softmax"])
def test_a_frozen_batch_that_runs_is_reported_once(declared, last):
    model = model_of("float[batch,4] x", ROW, f"r = Reshape(x, t)  y = {last}(r)", declared)
    (finding,) = check(model).findings
    assert (finding.code, finding.subject, finding.constant, finding.node) == ("frozen-size", "batch", "t", "r")
    assert run(model, finding.sizes)[0].shape[0] == 1 < finding.sizes["batch"]


def test_a_slice_to_the_traced_length_is_frozen():
    constants = "int64[1] zero = {0}, int64[1] end = {5}, int64[1] one = {1}"
    model = model_of("float[1,seq] x", constants, "y = Slice(x, zero, end, one)", "float[1,seq] y")
    (finding,) = check(model).findings
    assert (finding.code, finding.constant) == ("frozen-size", "end")
    assert run(model, finding.sizes)[0].shape == (1, 5) != (1, finding.sizes["seq"])
    assert check(model, assume="seq <= 5")


@pytest.mark.parametrize(
    ("nodes", "code", "node"),
    [
        ("y = Softmax <axis = 0> (x)", "mixed-samples", "y"),
        ("s = Shape(x)  u = Transpose(x)  y = Reshape(u, s)", "mixed-samples", "y"),
        ("s = Shape(x)  r = Reshape(x, t)  m = Softmax(r)  y = Reshape(m, s)", "frozen-size", "r"),
    ],
)
def test_mixed_samples_differ_from_a_sample_alone(nodes, code, node):
    model = model_of("float[batch,4] x", ROW, nodes, "float[batch,4] y")
    (finding,) = check(model).findings
    assert (finding.code, finding.node) == (code, node)
    x, runner = feeds(model, finding.sizes)["x"], session(model)
    assert not np.allclose(runner.run(None, {"x": x})[0][:1], runner.run(None, {"x": x[:1]})[0])
    assert check(model, sizes={"batch": 1})


def test_the_batch_can_be_named():
    model = model_of("float[p,q,4] x", "", "y = Softmax <axis = 0> (x)")
    assert labels(check(model).findings) == ["mixed-samples:y"]
    assert check(model, batch="q")
    assert check(model, batch="x[1]")
    with pytest.raises(infer.UsageError):
        check(model, batch="z")


@pytest.mark.parametrize("declared", ["float[1,4] y", "float[batch,5] y", "float[batch,seq] y", "float[batch] y"])
def test_a_false_declaration_differs_from_a_run(declared):
    nodes = "m = ReduceMax <keepdims = 0> (x, a)  y = Reshape(m, t)"
    model = model_of("float[batch,seq,4] x", "int64[1] a = {1}, int64[2] t = {-1, 4}", nodes, declared)
    (finding,) = check(model).findings
    assert labels([finding]) == ["false-declaration:y"]
    claimed = [
        finding.sizes.get(dim.dim_param, dim.dim_value) for dim in model.graph.output[0].type.tensor_type.shape.dim
    ]
    model.graph.output[0].ClearField("type")
    assert list(run(model, finding.sizes)[0].shape) != claimed


SOUND = {
    "fixed inputs": (("float[1,4] x", *DENSE[1:]), []),
    "a position table": (TABLE, ["requirement:seq"]),
    "a multiple": (("float[batch,n] x", "int64[3] t = {0, -1, 4}", "y = Reshape(x, t)"), ["requirement:n"]),
    "named channels": (("float[batch,c,4] x", floats("w", 2, 3, 1), "y = Conv(x, w)"), ["layer-width:c"]),
    "a mean for each channel": (("float[batch,channels,4] x", floats("w", 3, 1), "y = Sub(x, w)"), None),
    "a signal": (("float[n] x", "", "y = Softmax(x)"), []),
    "a broadcast batch": (("float[batch,4] x, float[b,4] z", "", "y = Add(x, z)", "float[batch,4] y"), None),
    "a longer mask": (
        (
            "float[batch,past] cache, float[batch,seq] x, float[batch,total] mask",
            "int64[1] zero = {0}, int64[1] one = {1}",
            "y = Concat <axis = 1> (cache, x)  n = Shape <start = 1> (y)  m = Slice(mask, zero, n, one)  z = Mul(y, m)",
            "float[batch,total] y, z",
        ),
        None,
    ),
    "a name from an unused cache": (
        ("float[batch,n] x, float[batch,n_out] cache", "", "y = Relu(x)", "float[batch,n_out] y"),
        [],
    ),
    "dynamic quantization": (("float[batch,4] x", "", "y, s, z = DynamicQuantizeLinear(x)"), ["shared-scale:y"]),
}


@pytest.mark.parametrize(("parts", "notes"), SOUND.values(), ids=SOUND)
def test_a_sound_model_passes(parts, notes):
    result = check(model_of(*parts))
    assert result.verdict == "passed"
    assert notes is None or labels(result.notes) == notes


def test_swapped_sizes_are_false():
    model = model_of("float[1,h,w] x", "", "y = Transpose <perm = [0, 2, 1]> (x)", "float[1,h,w] y")
    (finding,) = check(model).findings
    assert run(model, finding.sizes)[0].shape != (1, finding.sizes["h"], finding.sizes["w"])


def test_a_limit_that_tied_sizes_share_freezes_none(examples):
    assert check(examples / "decoder.onnxtxt")


@pytest.mark.parametrize(("stated", "refused"), [("1 <= batch <= 32 and seq <= 20", 9), ("seq >= 12", 12)])
def test_a_limit_is_a_finding_if_the_range_breaks_it(stated, refused):
    model = model_of(*TABLE)
    (finding,) = check(model, assume=stated).findings
    assert (finding.code, finding.constant, finding.sizes["seq"]) == ("refused-size", "table", refused)
    assert run(model, {"batch": 1} | finding.sizes) is None
    assert check(model, assume="1 <= batch <= 32 and seq <= 8")
    assert run(model, {"batch": 32, "seq": 8})


def test_an_analysis_brings_its_range_along():
    assert labels(check(infer.analyze(model_of(*TABLE), assume="seq <= 20")).findings) == ["refused-size:seq"]


def test_a_size_that_the_user_fixes_is_not_frozen():
    assert check(model_of(*DENSE), sizes={"batch": 1})
    assert check(model_of("float[batch,4] x", "", "y = Relu(x)"), facts={"y": "[3,4]"})
    assert labels(check(model_of(*DENSE), sizes={"batch": 2}).findings) == ["frozen-size:batch", "refused-size:batch"]


def test_forbidden_operators_are_found_in_branches_that_are_not_taken():
    nodes = "y = If (no) <then_branch = a () => (p) { p = Erf(x) }, else_branch = b () => (q) { q = Relu(x) }>"
    model = model_of("float[4] x", "bool no = {0}", nodes)
    assert labels(check(model, forbid="erf, Loop").findings) == ["forbidden-operator:Erf"]
    assert labels(check(model, forbid=["ai.onnx::R*"]).findings) == ["forbidden-operator:Relu"]
    assert "did you mean 'Relu'" in check(model, forbid="Rellu").warnings[0]


def test_static_is_offered_only_where_sizes_decide_and_at_the_stated_ones():
    branches = "<then_branch = a () => (p) { p = Erf(x) }, else_branch = b () => (q) { q = Relu(x) }>"
    by_size = model_of("float[n] x", "int64 two = {2}", f"s = Size(x) c = Less(s, two) y = If(c) {branches}")
    by_data = model_of("float[n] x, bool c", "", f"y = If(c) {branches}")
    assert "--static --set n=64" in check(by_size, forbid="If", sizes={"n": 64}).findings[0].remedy
    assert check(by_data, forbid="If").findings[0].remedy is None


def test_a_constant_that_freezes_two_sizes_is_reported_once():
    model = model_of("float[batch,seq,4] x", "int64[4] k = {2,5,2,2}", "y = Reshape(x, k)", "float[batch,seq,2,2] y")
    assert labels(check(model).findings) == ["frozen-size:batch"]


def test_an_unknown_operator_leaves_it_open_unless_there_is_a_finding():
    result = check(model_of("float[batch,4] x", "", "y = Mystery(x)"))
    assert (result.verdict, labels(result.undecided), result.passed) == ("unknown", ["unknown-operator:Mystery"], [])
    assert check(model_of(DENSE[0], DENSE[1], f"{DENSE[2]}  z = Mystery(y)", "z")).verdict == "failed"


def test_findings_are_accepted_by_code_and_subject(examples):
    path = examples / "checking/mixed.onnxtxt"
    assert labels(check(path, accept="mixed-samples").findings) == ["false-declaration:scores"]
    assert not check(path, accept=["mixed-samples:classify", "false-declaration"])
    result = check(path, accept=["mixed-samples:norm*", "false-declaration:scores"])
    assert (result.verdict, len(result.accepted)) == ("passed", 2)
    with pytest.raises(infer.UsageError, match="mixed-samples"):
        check(path, accept="mixed-sample")
