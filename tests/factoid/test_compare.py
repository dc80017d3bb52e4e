"""`factoid compare`: statuses, messages and files."""

import json

import numpy as np
import onnx
import pytest

from tests.oracle import parse, session

NEG = "g (float[n] x) => (y) { y = Neg(x) }"


@pytest.fixture
def pair(examples):
    return examples / "comparing/original.onnxtxt", examples / "comparing/quantized.onnxtxt"


@pytest.fixture
def compare(factoid, tmp_path):
    def run(first, second, *words):
        for name, text in (("a.onnx", first), ("b.onnx", second)):
            onnx.save(parse(text) if isinstance(text, str) else text, tmp_path / name)
        return factoid("compare", tmp_path / "a.onnx", tmp_path / "b.onnx", *words)

    return run


@pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")
def test_the_saved_inputs_give_the_error_and_the_status_follows_the_tolerance(factoid, pair, tmp_path):
    saved = tmp_path / "worst.npz"
    assert factoid("compare", *pair, "--save-inputs", saved).exit_code == 1
    a, b = (session(onnx.load(path)).run(None, dict(np.load(saved)))[0] for path in pair)
    error = float(abs(a - b).max())
    for share, status in ((0.99, 1), (1.01, 0)):
        done = factoid(
            "compare", *pair, "--inputs", saved, "--atol", error * share, "--rtol", 0, "--json", "--no-trace"
        )
        data = json.loads(done.stdout)
        assert (done.exit_code, data["tensors"]) == (status, [])
        assert data["outputs"][0]["absolute"] == pytest.approx(error)


def test_the_json_has_the_keys_that_the_manual_lists(factoid, pair, examples):
    data = json.loads(factoid("compare", *pair, "--json").stdout)
    manual = (examples.parent / "docs/comparing.md").read_text().partition("## JSON")[2]
    parts = (data, data["runs"][0], data["outputs"][0], data["outputs"][0]["worst"], data["growth"][0])
    assert not [key for part in (*parts, data["growth"][0]["first"]) for key in part if f"`{key}`" not in manual]


@pytest.mark.parametrize(
    "body", ["s = Constant<value_ints=[7]>()  y = Reshape(x, s)", "s = Constant<value_int=900>()  y = Gather(x, s)"]
)
def test_a_model_that_fails(compare, body):
    failing = f"g (float[n] x) => (y) {{ {body} }}"
    done = compare(NEG, failing)
    assert (done.exit_code, done.stdout.split(":")[0]) == (1, "failed")
    assert compare(failing, NEG, "--assume", "n == 9").exit_code in (2, 3)


def test_a_stale_type_that_keeps_the_second_model_from_loading_is_a_failure(compare):
    done = compare(NEG, "g (float[n] x) => (y) <float[n] h> { h = Cast<to=10>(x)  w = Cast<to=1>(h)  y = Neg(w) }")
    assert done.exit_code == 1 and "does not load" in done.stdout


def test_nothing_is_measured_without_a_kernel_or_without_weights(compare, factoid, weighted):
    custom = '<ir_version: 10, opset_import: ["" : 21, "my" : 1]> g (float[n] x) => (float[n] y) { y = my.Op(x) }'
    for models, side in (((NEG, custom), "second"), ((custom, NEG), "first")):
        done = compare(*models)
        assert done.exit_code == 3 and f"does not load the {side} model" in done.stdout
    assert factoid("compare", weighted, weighted).exit_code == 0
    (weighted.parent / "model.onnx_data").unlink()
    done = factoid("compare", weighted, weighted)
    assert done.exit_code == 3 and "absent" in done.stdout


def test_other_random_numbers_are_no_finding(compare):
    text = "g (float[n] x) => (y) {{ {0} = RandomNormalLike(x)  y = Add(x, {0}) }}"
    assert compare(text.format("r"), text.format("r")).exit_code == 0
    assert compare(text.format("r"), text.format("s")).exit_code == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--atol", "nan"], "atol must be finite"),
        (["--rtol", "-1"], "rtol must be finite and at least 0"),
        (["--runs", "0"], "runs must be"),
        (["--inputs", "x.npz", "--seed", "1"], "--seed is for generated inputs"),
        (["--input", "x.npz"], "write --inputs"),
        (["--pair", "y"], "as in logits=output_0"),
        (["--assume", "n > 3", "--assume", "n < 2"], "cannot run as it is declared and stated"),
        (["--custom-ops", "absent.so"], "no custom-operator library"),
    ],
)
def test_bad_usage(compare, words, message):
    done = compare(NEG, NEG, *words, "--json")
    assert done.exit_code == 2
    assert message in json.loads(done.stdout)["error"]["message"]


def test_no_output_takes_the_place_of_an_input_or_of_another(compare, tmp_path):
    (tmp_path / "data").mkdir()
    np.savez(given := tmp_path / "data/in.npz", x=[1.0])
    content, page = given.read_bytes(), tmp_path / "page.html"
    assert compare(NEG, NEG, "--inputs", given.parent, "--report", given).exit_code == 2
    assert compare(NEG, NEG, "--save-inputs", page, "--report", page).exit_code == 2
    assert compare(NEG, NEG, "--report", tmp_path / "b.onnx").exit_code == 2
    assert given.read_bytes() == content and not page.exists()


def test_names_may_hold_any_character(compare):
    first, second = parse(NEG), parse(NEG.replace("Neg", "Abs"))
    for model, name in ((first, "a=\x1b[2J:0"), (second, "b=:1")):
        model.graph.node[0].output[0] = model.graph.output[0].name = name
    done = compare(first, second, "--pair", "a=\x1b[2J:0=b=:1")
    assert done.exit_code == 1
    assert "Neg 'a=\\x1b[2J:0'" in done.stdout


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("g (float[n] x) => (y) { k = Constant<value_float=0.5>() "
         "q = QuantizeLinear(x, k)  y = DequantizeLinear(q, k) }",
         "only the second model has DequantizeLinear"),
        ("g (float16[n] x) => (y) { y = Neg(x) }", "only the second model has float16"),
        ("g (double[n] x) => (y) { y = Neg(x) }", "input 'x' is float32 before and float64 after"),
        ("g (float[n] x) => (y) { y = Abs(x) }", None),
    ],
)  # fmt: skip
def test_verify_points_to_compare_if_the_models_are_not_meant_to_be_equal(factoid, tmp_path, second, cause):
    paths = tmp_path / "a.onnx", tmp_path / "b.onnx"
    for text, path in zip((NEG, second), paths):
        onnx.save(parse(text), path)
    done = factoid("verify", *paths)
    assert done.exit_code == 1
    assert f"{cause}; `factoid compare`" in done.stdout if cause else "factoid compare" not in done.stdout
