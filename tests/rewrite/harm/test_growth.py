"""The file does not grow."""

import numpy as np
import onnx
import pytest

import rewrite
from rewrite import Call, rule
from rewrite.proof import verify
from tests.rewrite.harm.running import both, model_of, noise, outputs
from tests.rewrite.harness import ops

TIED = "(int64[S] ids) => (float[S,2000] y) { e = Gather(table, ids) t = Transpose(table) y = MatMul(e, t) }"
BRANCHES = """(int64[S] ids, bool c) => (float[S,2000] y) { e = Gather(table, ids) y = If(c) <
    then_branch = a () => (float[S,2000] p) { t = Transpose(table) p = MatMul(e, t) },
    else_branch = b () => (float[S,2000] q) { u = Transpose(table) n = Neg(e) q = MatMul(n, u) }> }"""
WIDENED = "(float[N,8] x) => (float[N,2000] y) { f = Cast<to=1>(w) s = Mul(f, scale) y = MatMul(x, s) }"
SCALED_TWICE = """(float[N,8] x) => (float[N,2000] y)
    { p = MatMul(x, w) q = Mul(p, scale) n = Exp(x) r = MatMul(n, w) y = Add(q, r) }"""
RETURNED = """(bool c) => (float[2000,8] y, float[2000,8] z) { z = Identity(table) y = If(c) <
    then_branch = a () => (float[2000,8] p) { p = Identity(table) },
    else_branch = b () => (float[2000,8] q) { q = Identity(table) }> }"""
TABLE, ROW = noise(2000, 8), {"x": noise(1, 8) / 9}


def filled(call, **constants):
    return model_of(f"(float x) => (float[9000] y) {{ c = {call} y = Add(x, c) }}", **constants), {"x": 1}


CASES = {
    "tied table": (model_of(TIED, table=TABLE), {"ids": [1, 7]}),
    "tied table in branches": (model_of(BRANCHES, table=TABLE), {"ids": [1, 7], "c": False}),
    "int8": (model_of(WIDENED, w=noise(8, 2000, dtype=np.int8), scale=np.float32(0.1)), ROW),
    "float16": (model_of(WIDENED, w=noise(8, 2000, dtype=np.float16), scale=np.float32(0.1)), ROW),
    "shared weight": (model_of(SCALED_TWICE, w=noise(8, 2000), scale=np.float32(3)), ROW),
    "returned thrice": (model_of(RETURNED, table=TABLE), {"c": True}),
    "ConstantOfShape": filled("ConstantOfShape<value=float[1] {3}>(n)", n=[9000]),
    "Tile": filled("Tile(seed, n)", seed=noise(2), n=[4500]),
    "Expand": filled("Expand(seed, n)", seed=noise(1), n=[9000]),
    "Pad": filled("Pad(seed, n)", seed=noise(2), n=[8998, 0]),
}


@pytest.mark.parametrize("name", CASES)
def test_nothing_large_is_stored_anew(name):
    model, feeds = CASES[name]
    before, after, result = both(model, feeds)
    assert result.model.ByteSize() <= model.ByteSize() + 200
    np.testing.assert_allclose(after, before, rtol=1e-5)


@pytest.mark.parametrize("name", ["tied table", "int8", "Tile"])
def test_the_user_can_allow_growth(name):
    model, feeds = CASES[name]
    before, after, result = both(model, feeds, max_growth=70_000)
    assert 30_000 < result.model.ByteSize() - model.ByteSize() <= 70_000
    assert not {"Transpose", "Cast", "Tile"} & set(ops(result.model))
    np.testing.assert_allclose(after, before, rtol=1e-4, atol=1e-3)
    assert rewrite.optimize(model, max_growth=20_000).ByteSize() <= model.ByteSize() + 200


@pytest.mark.parametrize(("amount", "folds"), [("36KB", True), ("0.04 mb", True), ("36KiB", True), ("35000", False)])
def test_the_option_takes_units(factoid, tmp_path, amount, folds):
    onnx.save(CASES["Tile"][0], tmp_path / "in.onnx")
    assert factoid("rewrite", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--max-growth", amount).exit_code == 0
    assert ("Tile" not in ops(onnx.load(tmp_path / "out.onnx"))) == folds
    assert factoid("rewrite", tmp_path / "in.onnx", "--max-growth", "1,5MB").exit_code == 2


def test_many_small_patches_stay_within_the_allowance():
    links = " ".join(f"c{i} = Tile(s{i}, n) x{i + 1} = Max(x{i}, c{i})" for i in range(60))
    seeds = {f"s{i}": noise(2, seed=i) for i in range(60)}
    model = model_of(f"(float[800] x0) => (float[800] x60) {{ {links} }}", n=[400], **seeds)
    result = rewrite.run(model)
    assert result.fired["fold_constants"]
    assert result.model.ByteSize() <= model.ByteSize() + 16384


def test_a_weight_that_is_cut_in_parts_is_credited():
    nodes = "a = Gather(w, i) b = Gather(w, j) p = MatMul(x, a) q = Mul(p, p) y = MatMul(q, b)"
    model = model_of(f"(float[N,64] x) => (float[N,64] y) {{ {nodes} }}", w=noise(2, 64, 64), i=0, j=1)
    before, after, result = both(model, {"x": noise(3, 64)})
    assert ops(result.model) == ["MatMul", "Mul", "MatMul"]
    np.testing.assert_allclose(after, before, rtol=1e-4)


@pytest.mark.parametrize("is_transpose", [True, False])
def test_a_table_and_its_transpose_are_stored_once(is_transpose):
    head = TABLE.T.copy()
    head[-1, -1] += not is_transpose
    text = "(int64[S] ids) => (float[S,2000] y) { e = Gather(table, ids) y = MatMul(e, head) }"
    model = model_of(text, table=TABLE, head=head)
    before, after, result = both(model, {"ids": [1, 7]}, prove="strict")
    assert result.outcome
    assert (result.model.ByteSize() < 0.51 * model.ByteSize()) == is_transpose
    np.testing.assert_allclose(after, before, rtol=1e-5, atol=1e-4)


def test_a_table_stays_if_it_is_read_otherwise_too():
    text = "(int64[S] ids) => (y, z) { e = Gather(table, ids) y = MatMul(e, head) z = MatMul(y, table) }"
    assert not rewrite.run(model_of(text, table=TABLE, head=TABLE.T.copy())).fired


def test_the_rule_of_a_user_is_held_to_the_size_only_on_request():
    @rule(Call("Transpose", rewrite.Const("w")), registered=False)
    def store_transposed(m, new):
        return new.constant(m["w"].array.T)

    model = CASES["tied table"][0]
    result = rewrite.run(model, passes=[store_transposed])
    assert result.fired
    assert "bytes larger" in result.warnings[0]
    assert not rewrite.run(model, passes=[store_transposed], max_growth=0).fired


@pytest.mark.parametrize("folder", ["in", "out"])
def test_a_changed_weight_leaves_the_data_file(tmp_path, folder):
    nodes = "p = MatMul(x, w) q = Mul(p, s) r = Tanh(q) y = MatMul(r, v)"
    weights = {"w": noise(8, 2001) / 99, "v": noise(2001, 3, seed=1), "s": np.float32(3)}
    model = model_of(f"(float[N,8] x) => (float[N,3] y) {{ {nodes} }}", **weights)
    expected, source, target = outputs(model, ROW)[0], tmp_path / "in" / "a.onnx", tmp_path / folder / "b.onnx"
    for name in ("in", "out"):
        (tmp_path / name).mkdir()
    onnx.save(model, source, save_as_external_data=True, location="a.data")
    data = source.with_name("a.data").read_bytes()
    for _ in range(2):
        rewrite.run(source).save(target)
    written = [path for path in target.parent.iterdir() if path.name.startswith("b.")]
    assert len(written) == 2
    assert sum(path.stat().st_size for path in written) <= len(data) + source.stat().st_size + 200
    assert source.with_name("a.data").read_bytes() == data
    np.testing.assert_allclose(outputs(onnx.load(target), ROW)[0], expected, rtol=1e-4)
    assert verify(source, target)


def bytes_after_rewrite(model, tmp_path):
    """Of the files in the folder `in`, once the model is saved there, and of those that its rewrite writes."""
    onnx.save(model, tmp_path / "in" / "a.onnx")
    (tmp_path / "out").mkdir()
    rewrite.run(tmp_path / "in" / "a.onnx").save(tmp_path / "out" / "a.onnx")
    return [sum(path.stat().st_size for path in (tmp_path / name).iterdir()) for name in ("in", "out")]


def stored_outside(model, tmp_path):
    (tmp_path / "in").mkdir()
    onnx.save(model, tmp_path / "in" / "a.onnx", save_as_external_data=True, location="a.onnx.data", size_threshold=0)
    return onnx.load(tmp_path / "in" / "a.onnx", load_external_data=False)


def test_a_table_that_two_tensors_read_from_one_place_stays_one(tmp_path):
    nodes = "g = Gather(e, i) t = Transpose(w) y = MatMul(g, t)"
    model = stored_outside(model_of(f"(int64[N] i) => (y) {{ {nodes} }}", e=noise(1000, 64)), tmp_path)
    model.graph.initializer.append(model.graph.initializer[0])
    model.graph.initializer[1].name = "w"
    before, after = bytes_after_rewrite(model, tmp_path)
    assert after < before + 200


def test_a_trimmed_data_file_has_no_padding(tmp_path):
    slopes = {f"k{i}": noise(5, seed=i) for i in range(100)}
    chain = " ".join(f"a{i + 1} = PRelu(a{i}, k{i})" for i in range(100))
    text = f"(float[N,64] x) => (a100) {{ g = MatMul(x, v) a0 = Mul(g, two) {chain} }}"
    model = stored_outside(model_of(text, v=noise(64, 5), two=np.float32(2), **slopes), tmp_path)
    bytes_after_rewrite(model, tmp_path)
    assert (tmp_path / "out" / "a.onnx.data").stat().st_size == 100 * 5 * 4
