"""The inputs that both models are run on: the user's, and generated ones."""

import numpy as np
import pytest
from onnx import numpy_helper

import factoid
from tests.oracle import parse

SUM = parse("g (float[n,2] x, int64[n,1] k) => (y) { f = Cast<to=1>(k)  y = Add(x, f) }")
X, K = np.float32([[1, 2], [3, 4]]), np.int64([[5], [6]])
TOKENS = parse("""g (int64[batch,seq] ids, int64[batch,seq] attention_mask, int64[batch,seq] position_ids) => (y) {
    table = Constant<value_ints=[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]>()
    narrow = Cast<to=6>(ids)  words = Gather(table, narrow)  placed = Add(words, position_ids)
    y = Mul(placed, attention_mask) }""")


def compared(model, **options):
    return factoid.compare(model, model, trace=False, **options)


def write_set(folder, *arrays, names=None):
    folder.mkdir(parents=True)
    for at, array in enumerate(arrays):
        tensor = numpy_helper.from_array(array, names and names[at])
        (folder / f"input_{at}.pb").write_bytes(tensor.SerializeToString())
    return folder


def test_archives_and_test_data_are_each_a_run(tmp_path):
    np.savez(tmp_path / "one.npz", x=X.astype(float), k=K.astype(np.int32))
    for number, rows in ((10, 1), (2, 2)):
        write_set(tmp_path / "data" / f"test_data_set_{number}", X[:rows], K[:rows])
    named = write_set(tmp_path / "named", K, X, names=["k", "x"])
    found = compared(SUM, feeds=[tmp_path / "one.npz", tmp_path / "data", named, tmp_path])
    sources = ["one.npz", "data/test_data_set_2", "data/test_data_set_10", "named", "one.npz"]
    assert [run.source for run in found.runs] == [str(tmp_path / name) for name in sources]
    assert found.outputs[0].elements == 18


def test_unnamed_tensors_go_by_their_numbers(tmp_path):
    names = [f"x{at}" for at in range(12)]
    model = parse(f"g ({', '.join(f'float[1] {name}' for name in names)}) => (y) {{ y = Sum({', '.join(names)}) }}")
    found = compared(model, feeds=write_set(tmp_path / "set", *[np.float32([at]) for at in range(12)]))
    assert [found.inputs[name][0] for name in names] == list(range(12))


@pytest.mark.parametrize(
    ("feeds", "options", "message"),
    [
        ({"x": X}, {}, "no array for the input 'k'"),
        ({"x": X, "k": K, "arr_0": X}, {}, "named 'arr_0'; there are: x, k"),
        ({"x": X[0], "k": K}, {}, "of rank 1, and the first model takes rank 2"),
        ({"x": X[:, :1], "k": K}, {}, "axis 1 is 2 by the declaration of input 'x'"),
        ({"x": X[:1], "k": K}, {}, "so n is 2, but in 'x' it is 1"),
        ({"x": X, "k": K + 0.5}, {}, "takes int64, which cannot hold its element 5.5"),
        ({"x": X.astype(str), "k": K}, {}, "takes float32"),
        ({"x": X * 1j, "k": K}, {}, "is complex64"),
        ({"x": X, "k": K}, {"assume": ["n <= 9", "n >= 3", "n >= 1"]}, "break --assume 'n >= 3'"),
        ({"x": X, "k": K}, {"sizes": {"n": 1}}, "break --set n=1"),
        ({"x": X, "k": K}, {"inputs": {"x": "[5,2]"}}, "axis 0 is 5 by --input"),
        ({"x": X, "k": K}, {"facts": {"f": "float32[n,1] = all(5.0)"}}, "break --fact"),
        ({"x": [[1], [1, 2]], "k": K}, {}, "'x' is not an array"),
        ([], {}, "holds no inputs"),
        ([X], {}, "arrays by name or a path, not ndarray"),
    ],
)
def test_unsuitable_inputs_are_refused_with_the_cause(feeds, options, message):
    with pytest.raises(factoid.UsageError, match=message):
        compared(SUM, feeds=feeds, **options)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.mkdir(), "holds no inputs"),
        (lambda path: path.write_bytes(b""), "is not a .npz file"),
        (lambda path: np.savez(path, x=np.array([{}]), k=K), "pickled objects"),
        (lambda path: write_set(path, X), "cannot be numbered for the model's 2 inputs"),
        (lambda path: write_set(path, X, K, names=["x", "x"]), "a name of their own"),
        (lambda path: write_set(path / "test_data_set_0"), "holds no input_"),
        (lambda path: (write_set(path, X, K) / "input_1.pb").write_bytes(b"\xff"), "input_1.pb is not an ONNX tensor"),
        (lambda path: np.savez(write_set(path, X, K) / "more.npz", x=X), "holds both"),
    ],
)
def test_unusable_files_are_refused_with_the_cause(tmp_path, write, message):
    write(tmp_path / "in.npz")
    with pytest.raises(factoid.UsageError, match=message):
        compared(SUM, feeds=tmp_path / "in.npz")


def test_no_given_inputs_are_passed_over():
    good = dict.fromkeys(("ids", "attention_mask", "position_ids"), K)
    with pytest.raises(factoid.UsageError, match=r"feeds\[1\]: the first model fails"):
        compared(TOKENS, feeds=[good, good | {"ids": K * 100}])


def test_an_input_with_a_default_may_be_given_or_left():
    model = parse("g (float[2] x, float[2] w) => (y) <float[2] w = {1, 2}> { y = Mul(x, w) }")
    doubled = parse("g (float[2] x, float[2] w) => (y) <float[2] w = {1, 4}> { y = Mul(x, w) }")
    assert factoid.compare(model, doubled, feeds={"x": X[0], "w": X[1]})
    assert factoid.compare(model, doubled, feeds={"x": X[0]}).outputs[0].absolute == 4
    assert list(factoid.compare(model, doubled).inputs) == ["x"]


def test_token_ids_span_their_table_and_positions_count_up():
    inputs = compared(TOKENS, sizes={"seq": 200}).inputs
    assert set(inputs["ids"].flat) == set(range(11))
    assert inputs["position_ids"][1].tolist() == list(range(200))


@pytest.mark.parametrize(("end", "side"), [(-1, "right"), (0, "left")])
def test_masks_are_padded_on_either_side(end, side):
    header = "g (float[batch,seq] mask) => (y)"
    reads = parse(f"{header} {{ at = Constant<value_int={end}>()  y = Gather<axis=1>(mask, at) }}")
    ignores = parse(f"{header} {{ at = Constant<value_ints=[1]>()  y = ReduceMax<keepdims=0>(mask, at) }}")
    found = factoid.compare(reads, ignores, trace=False)
    assert (found.outputs[0].beyond, found.outputs[0].elements) == (2, 6)
    assert found.runs[found.worst_run].source.endswith(side)
    rows = found.inputs["mask"].tolist()
    assert rows == [sorted(row, reverse=side == "right") for row in rows]


def test_generated_inputs_meet_the_requirements_and_the_statements(examples):
    inputs = compared(examples / "detector.onnxtxt", assume="height >= 33", sizes={"batch": 3}).inputs
    batch, _, height, _ = inputs["image"].shape
    assert batch == 3 and height >= 33 and height % 8 in (0, 5, 6, 7)
    inputs = compared(TOKENS, inputs={"ids": "int64[batch,seq] = all(3)"}).inputs
    assert set(inputs["ids"].flat) == {3}


def test_a_size_that_could_be_broadcast_gets_its_real_length():
    model = parse("g (float[1,n] x) => (y) { s = Constant<value_ints=[900]>()  z = ConstantOfShape(s)  y = Add(x, z) }")
    assert compared(model).inputs["x"].shape == (1, 900)


def test_sizes_that_the_second_model_fixes_are_taken_and_noted():
    free, fixed = (parse(f"g (float[{dims}] x) => (y) {{ y = Neg(x) }}") for dims in ("batch,n", "1,7"))
    found = factoid.compare(free, fixed)
    assert found and found.inputs["x"].shape == (1, 7)
    assert "batch == 1, n == 7" in found.notes[0]


def test_the_contract_of_the_second_model_restricts_the_runs():
    model = parse("g (float[n] x) => (y) { a = Neg(x)  y = Neg(a) }")
    found = factoid.compare(model, factoid.optimize(model, assume="n <= 3"))
    assert max(run.shapes["x"][0] for run in found.runs) <= 3


def test_a_model_that_needs_positive_inputs_gets_them():
    assert compared(parse("g (float[n] x) => (y) { y = Log(x) }")).outputs[0].both_nan == 0


def test_the_seed_decides_the_inputs():
    first, again, other = (compared(SUM, runs=1, seed=seed).inputs["x"] for seed in (4, 4, 5))
    assert (first == again).all() and (first != other).all()


def test_inputs_that_cannot_be_generated_are_asked_for():
    found = compared(parse("g (string[n] x) => (y) { y = Identity(x) }"))
    assert found.verdict == "unknown" and "--inputs" in found.reason


def test_inputs_are_cast_to_the_types_of_the_second_model():
    half = parse("g (float16[n,2] x, int32[n,1] k) => (y) { f = Cast<to=10>(k)  y = Add(x, f) }")
    x = X + np.float32(0.001)
    expected = abs((x.astype("e") + K.astype("e")).astype(float) - (x + K.astype("f"))).max()
    assert factoid.compare(SUM, half, feeds={"x": x, "k": K}).outputs[0].absolute == pytest.approx(expected)
    with pytest.raises(factoid.UsageError, match="takes int32, which cannot hold"):
        factoid.compare(SUM, half, feeds={"x": x, "k": K * 2**40})


def test_renamed_and_swapped_ends_are_paired():
    first = parse("g (float[2] a, float[2] b) => (y, extra) { y = Sub(a, b)  extra = Neg(a) }")
    second = parse("g (float[2] a, float[2] b) => (out) { out = Sub(b, a) }")
    with pytest.raises(factoid.UsageError, match="--pair 'y=out'"):
        factoid.compare(first, second)
    assert not factoid.compare(first, second, pairs={"y": "out", "extra": None})
    found = factoid.compare(first, second, pairs={"y": "out", "extra": None, "a": "b", "b": "a"})
    assert found and found.notes == ["not compared, of the first model: extra"]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ({"z": "y"}, "no input or output of the first model is named 'z'"),
        ({"y": "x"}, "no output of the second model is named 'x'"),
        ({"x": "k", "k": "k"}, "paired twice"),
        ({"x": "k"}, "needs an input that the first does not: 'x'"),
        ({"y": None}, "no output is left"),
    ],
)
def test_a_pair_that_makes_no_sense_is_refused(pairs, message):
    with pytest.raises(factoid.UsageError, match=message):
        compared(SUM, pairs=pairs)


def test_progress_is_told_of_each_run_and_each_trace():
    told = []
    factoid.compare(SUM, SUM, runs=2, progress=lambda *step: told.append(step))
    assert told == [("running", 0, 2), ("running", 1, 2), ("tracing", 0, 2), ("tracing", 1, 2)]
