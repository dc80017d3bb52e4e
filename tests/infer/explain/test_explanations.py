import pytest

import infer
from infer.graph.files import load
from tests.oracle import feeds, parse, session


def sources(steps):
    return [step.source for step in steps]


def conflict(model, **statements):
    with pytest.raises(infer.ConflictError) as caught:
        infer.analyze(model, **statements)
    return caught.value


def test_why_skips_the_nodes_that_pass_a_dim_along(examples):
    steps = infer.analyze(examples / "detector.onnxtxt").why("eighth[2]")
    assert sources(steps) == [
        "the declaration of input 'image'",
        *(f"Conv node '{n}'" for n in ("stem", "down1", "down2")),
    ]
    assert [step.uses for step in steps] == [(), (1,), (2,), (3,)]


def test_each_step_adds_up(examples):
    sizes = {"batch": 2, "height": 13, "width": 24}
    values = {}
    for number, step in enumerate(infer.analyze(examples / "detector.onnxtxt").why("boxes[2]"), 1):
        values[f"s{number}"] = eval(step.claim.rpartition(" = ")[2], sizes)
        assert not step.how or eval(step.how.replace("#", "s"), values) == values[f"s{number}"]
    assert values[f"s{number}"] == 4 * 6


def test_a_number_is_traced_to_its_own_axis():
    model = parse("g (float[4,4] x, float[4,4] z) => (y) { t = Transpose(x)  y = MatMul(t, z) }")
    assert infer.analyze(model).why("y[0]")[0].claim == "x[1] = 4"


def test_why_follows_shape_arithmetic_and_statements(examples):
    steps = infer.analyze(examples / "decoder.onnxtxt", sizes={"past": 7}).why("present[1]")
    assert "--set past=7" in steps[0].source
    assert steps[-1].source == "Concat node 'append'"


def test_why_a_recovered_dim(examples):
    assert sources(infer.analyze(examples / "cutout.onnxtxt").why("x[1]")) == ["forced by Conv node 'patches'"]


def test_why_a_requirement(examples):
    analysis = infer.analyze(examples / "detector.onnxtxt")
    steps = analysis.why("height % 8 == 0 or height % 8 >= 5")
    assert steps[-1].source == "Concat node 'skip'"
    assert [steps[number - 1].source for number in steps[-1].uses] in (
        ["Resize node 'up'", "Conv node 'down1'"],
        ["Conv node 'down1'", "Resize node 'up'"],
    )
    assert not any("width" in step.claim for step in analysis.why("height"))
    with pytest.raises(infer.UsageError, match="not known to be required"):
        analysis.why("height % 8 == 0")


def test_a_conflict_names_the_node_both_facts_and_where_each_came_from():
    error = conflict(parse("g (float[n,3] a, float[4,2] b) => (y) { r = Relu(a)  [product] y = MatMul(r, b) }"))
    assert error.node == "product"
    for part in ("MatMul node 'product'", "3 is r[1]", "input 'a'", "4 is b[0]", "input 'b'"):
        assert part in str(error)
    assert not error.statements


def test_a_type_conflict_names_both_types():
    error = conflict(parse("g (float[n] a, int64[n] b) => (y) { y = Add(a, b) }"))
    assert all(part in str(error) for part in ("float32", "int64", "input 'a'", "input 'b'"))


@pytest.mark.parametrize(
    ("statements", "label"),
    [({"sizes": {"batch": 1, "height": 100, "width": 8}}, "height"), ({"inputs": {"image": "1x3x100x8"}}, "image[2]")],
)
def test_a_bad_size_gets_the_valid_ones_on_each_side(examples, statements, label):
    model = load(examples / "detector.onnxtxt")
    error, runner, valid = conflict(model, **statements), session(model), []
    for height in range(90, 110):
        try:
            runner.run(None, feeds(model, {"batch": 1, "height": height, "width": 8}))
            valid.append(height)
        except Exception:
            continue
    assert error.nearest == {label: [max(h for h in valid if h < 100), min(h for h in valid if h > 100)]}
    assert error.node == "skip"
    assert len(error.statements) == 1
    assert "= 26 is upsampled[2]" in str(error)
    assert "= 25 is active[2]" in str(error)


def test_only_the_statements_that_clash_are_blamed(examples):
    error = conflict(examples / "decoder.onnxtxt", sizes={"batch": 2, "past": 500}, assume=["seq >= 20", "total >= 3"])
    assert error.statements == ["--set past=500", "--assume 'seq >= 20'"]
    assert error.nearest == {"past": [492]}


def test_statements_that_clash_with_each_other(examples):
    error = conflict(examples / "decoder.onnxtxt", assume=["seq > 9", "batch == 1", "seq < 5"])
    assert error.statements == ["--assume 'seq > 9'", "--assume 'seq < 5'"]


def stored(steps):
    return [step.claim for step in steps if step.source.startswith("stored in the model, and read by")]


@pytest.mark.parametrize(
    ("constants", "nodes", "shown"),
    [
        ("int64[2] t = {1, 8}", "y = Reshape(x, t)", ["t = [1, 8]"]),
        (
            "int64[2] t = {1, -1}, float[4,1] w = {1, 2, 3, 4}",
            "r = Reshape(x, t)  y = MatMul(r, w)",
            ["t = [1, -1]", "w is float32[4, 1]"],
        ),
        (
            "int64 rows = {1}, int64[1] axes = {0}, int64[1] rest = {4}",
            "u = Unsqueeze(rows, axes)  t = Concat <axis = 0> (u, rest)  y = Reshape(x, t)",
            ["rows = 1", "rest = [4]"],
        ),
        (
            "int64[2] t = {1, 3}, float token = {1}",
            "e = Expand(token, t)  n = Neg(e)  y = Concat <axis = 1> (n, x)",
            ["t = [1, 3]"],
        ),
        (
            "float[2,1] table = {1, 2}, int64[1] zero = {0}, int64[1] one = {1}",
            "n = Shape <end = 1> (x)  s = Slice(table, zero, n, zero, one)  y = Add(x, s)",
            ["table is float32[2, 1]"],
        ),
    ],
)
def test_why_shows_the_constants_that_hold_sizes_and_not_those_that_hold_axes(constants, nodes, shown):
    steps = infer.analyze(parse(f"g (float[batch,4] x) => (y) <{constants}> {{ {nodes} }}")).why("batch")
    assert stored(steps) == shown
    used = {steps[number - 1].claim for step in steps for number in step.uses}
    assert used.issuperset(shown)


def test_why_takes_the_node_that_the_runtime_names(examples):
    model = load(examples / "decoder.onnxtxt")
    with pytest.raises(Exception, match="Name:'place'") as failure:
        session(model).run(None, feeds(model, {"batch": 1, "seq": 513, "past": 0, "total": 513}))
    analysis = infer.analyze(model)
    steps = analysis.why("place")
    assert analysis.why(str(failure.value)) == steps
    assert ("seq == 0 or past + seq <= 512", "Gather node 'place'") in [(step.claim, step.source) for step in steps]
    assert steps[-1].claim == "placed[1] = 16"


def test_why_does_not_read_a_missing_axis_as_a_glob():
    model = parse("g (float[n] x) => (x9) { x9 = Relu(x) }")
    model.graph.node[0].name = "/a/Relu"
    analysis = infer.analyze(model)
    with pytest.raises(infer.UsageError, match="no axis 9"):
        analysis.why("x[9]")
    with pytest.raises(infer.UsageError, match="did you mean '/a/Relu'"):
        analysis.why("/a/Rel")
