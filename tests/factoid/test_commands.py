import json
import os
import random
import signal
import subprocess

import onnx
import pytest
from onnx import helper

from factoid.main import COMMANDS
from infer.graph.files import load
from tests.oracle import parse

ODD = "a/b:0=c.d[1]"


def write(tmp_path, text):
    onnx.save(parse(text), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def renamed(tmp_path, name, dim="n"):
    graph = helper.make_graph(
        [helper.make_node("Relu", [name], ["y"], name=name)],
        "g",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [dim, 3, "h", "w"])],
        [onnx.ValueInfoProto(name="y")],
    )
    onnx.save(helper.make_model(graph), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def test_infer_json_has_the_promised_keys(factoid, examples):
    data = json.loads(factoid("infer", examples / "detector.onnxtxt", "--json", "--set", "width=8").stdout)
    assert data["tensors"]["image"] == {"dtype": "float32", "shape": ["batch", 3, "height", 8]}
    assert {"condition": "height >= 5", "node": "skip", "op_type": "Concat"} in data["requires"]
    assert all({"condition", "node"} <= entry.keys() for entry in data["assumes"])


def test_an_unknown_rank_is_null_and_the_warning_goes_to_standard_error(factoid, tmp_path):
    done = factoid("infer", write(tmp_path, "g (float[n] x) => (y) { y = my.Thing(x) }"), "--json")
    assert (done.exit_code, json.loads(done.stdout)["tensors"]["y"]) == (0, {"dtype": None, "shape": None})
    assert "my::Thing" in done.stderr


@pytest.mark.parametrize(
    "typed",
    [
        "float32[1,3,224,224]",
        "1x3x224x224",
        "1,3,224,224",
        "(1, 3, 224, 224)",
        "f32[1, 3, 224, 224]",
        " FLOAT [ 1 , 3 , 224 , 224 ] ",
    ],
)
@pytest.mark.parametrize("form", ["{name}={fact}", "{name}:{fact}", "{name} = {fact}"])
@pytest.mark.parametrize("option", ["--input", "--fact"])
def test_shapes_and_names_as_people_type_them(factoid, tmp_path, option, form, typed):
    done = factoid("infer", renamed(tmp_path, ODD), option, form.format(name=ODD, fact=typed), "--json")
    assert json.loads(done.stdout)["tensors"]["y"] == {"dtype": "float32", "shape": [1, 3, 224, 224]}


@pytest.mark.parametrize(
    "words", [("--set", "n=2", "--set", "h = 4"), ("--set", "n=2,h=2*n"), ("--assume", "n == 2 and y[2] == 4")]
)
def test_ways_to_fix_sizes(factoid, tmp_path, words):
    done = factoid("facts", renamed(tmp_path, ODD), ODD, *words, "--json")
    assert json.loads(done.stdout)["tensors"][ODD]["shape"] == [2, 3, 4, "w"]


def test_odd_tensor_names_in_questions(factoid, tmp_path):
    model = renamed(tmp_path, ODD)
    assert factoid("prove", model, f"{ODD}[1] == y[1]").exit_code == 0
    assert f"{ODD}[2] = h" in factoid("why", model, f"{ODD}[2]").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("infer", "--set", "hieght=8"), "did you mean 'height'"),
        (("infer", "--input", "imag=1x3x8x8"), "did you mean 'image'"),
        (("infer", "--fact", "boxs=[1]"), "did you mean 'boxes'"),
        (("infer", "--input", "image=flaot32[1]"), "did you mean float32"),
        (("infer", "--set", "batch"), "as in batch=1"),
        (("infer", "--set", "batch=1", "--set", "batch=2"), "twice"),
        (("infer", "--set", "batch=-1"), "negative"),
        (("facts", "boxs"), "did you mean 'boxes'"),
        (("facts", "--op", "Cnv"), "did you mean 'Conv'"),
        (("why", "boxes[3]"), "has rank 3"),
        (("prove", "height / 2 > 1"), "height / 2 > 1\n         ^"),
        (("solve", "--nearest", "1x2x3x4x5"), "does not fit"),
    ],
)
def test_bad_usage_says_what_to_type(factoid, examples, words, message):
    done = factoid(words[0], examples / "detector.onnxtxt", *words[1:])
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_nothing_typed_or_stored_is_run_or_reaches_the_terminal_raw(factoid, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    model = renamed(tmp_path, "[red]\x1b[2Jx\n", dim=code)
    assert factoid("prove", model, f"{code}.close() == 1").exit_code == 2
    shown = factoid("infer", model)
    assert "[red]\\x1b[2Jx\\n" in shown.stdout
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (("prove", "boxes[1] == 5"), 0),
        (("prove", "height % 8 == 0"), 1),
        (("solve", "height == 100"), 1),
        (("infer", "--set", "height=100"), 1),
        (("solve", "--nearest", "700x500"), 0),
        (("why", "height"), 0),
        (("facts", "--symbol", "width", "--op", "conv"), 0),
        (("why", "nothing[0]"), 2),
    ],
)
def test_exit_status_with_and_without_json(factoid, examples, words, status):
    words = (words[0], examples / "detector.onnxtxt", *words[1:])
    assert factoid(*words).exit_code == status
    done = factoid(*words, "--json")
    assert done.exit_code == status
    assert isinstance(json.loads(done.stdout), dict)


def test_an_undecided_claim_exits_3(factoid, tmp_path):
    assert factoid("prove", write(tmp_path, "g (float[n] x) => (y) { y = NonZero(x) }"), "y[1] == n").exit_code == 3


def test_facts_filters_and_sizes_in_bytes(factoid, examples):
    def chosen(*words):
        return json.loads(factoid("facts", examples / "decoder.onnxtxt", *words, "--json").stdout)["tensors"]

    assert list(chosen("p*", "--op", "Gather,Range")) == ["positions", "placed"]
    assert set(chosen("--symbol", "past", "--op", "Transpose")) == {"keys"}
    assert not chosen("--unknown")
    assert eval(chosen("present")["present"]["bytes"], {"batch": 2, "past": 3, "seq": 4}) == 2 * 7 * 16 * 4


def test_facts_reaches_into_subgraphs(factoid, tmp_path):
    model = write(
        tmp_path,
        """g (float[n] x, bool c) => (y) { [pick] y = If (c) <
          then_branch = t () => (u) { u = Concat <axis = 0> (x, x) }, else_branch = e () => (v) { v = Neg(x) }> }""",
    )
    assert json.loads(factoid("facts", model, "u", "--json").stdout)["tensors"]["pick/then_branch/u"]["shape"] == [
        "2*n"
    ]


MALFORMED = {
    "g (float[n] x) => (y) { a = Add(x, y)  y = Neg(a) }": "cycle",
    "g (float[n] x) => (y) { y = Add(x, ghost) }": "'ghost'",
    "g (float[n] x) => (y) { z = Neg(x) }": "'y'",
    "g (float[n] x) => (y) { y = Neg(x)  y = Abs(x) }": "defined twice",
    "g (float[n] x) => (x) { x = Constant <value_int = 1> () }": "defined twice",
    "g (float[n] x) => (y) { [bad] y = Concat(x, x) }": "Concat node 'bad': the attribute 'axis' is missing",
    "g (float[n] x) => (y) { [bad] y = Concat <axis = 1.5> (x, x) }": "'bad'",
    "g (float[n] x) => (y) { [bad] y = Softmax <axis = 3> (x) }": "axis 3 is out of range",
    "g (float[1,1,n] x) => (y) { y = MaxPool <kernel_shape = [2], strides = [0]> (x) }": "'strides' must be positive",
    "g (float[n] x) => (y) { [bad] y = Add(x) }": "'bad'",
    """g (float[n] x) => (y) { y = my.F(x) }
       <domain: "my", opset_import: ["" : 21, "my" : 1]> F (a) => (b) { b = my.F(a) }""": "calls itself",
}


@pytest.mark.parametrize("text", MALFORMED)
def test_a_malformed_model_gets_one_message(factoid, tmp_path, text):
    done = factoid("infer", write(tmp_path, text))
    assert done.exit_code in (1, 2)
    assert MALFORMED[text] in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.onnx", None, "No such file"),
        ("folder", ..., "folder"),
        ("empty.onnx", b"", "is empty"),
        ("cut.onnx", parse("g (float[n] x) => (y) { y = Neg(x) }").SerializeToString()[:30], "cut short"),
        ("picture.onnx", b"\x89PNG\r\n\x1a\n" + bytes(40), "not an ONNX model"),
        ("pointer.onnx", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull"),
        ("broken.onnxtxt", b"g (float[n] x) => (y) { y = ", "not an ONNX model"),
        ("wide.onnxtxt", "g () => () {}".encode("utf-16"), "UTF-8"),
        ("other.json", b'{"model_type": "bert"}', "not an ONNX model"),
    ],
)
def test_an_unreadable_file_gets_one_message(factoid, tmp_path, name, content, cause):
    if content is ...:
        (tmp_path / name).mkdir()
    elif content is not None:
        (tmp_path / name).write_bytes(content)
    done = factoid("infer", tmp_path / name)
    assert done.exit_code == 2
    assert name in done.stderr
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_a_faulty_plugin_is_named_with_its_line(factoid, examples, tmp_path):
    (tmp_path / "rules.py").write_text("import infer\ninfer.nothing\n")
    done = factoid("infer", examples / "detector.onnxtxt", "--plugin", tmp_path / "rules.py")
    assert done.exit_code == 2
    assert "rules.py, line 2" in done.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_has_an_example(factoid, name):
    assert f"factoid {name}" in factoid(name, "--help").stdout.partition("Example")[2]


def imported(python, *words):
    lines = python("-X", "importtime", "-m", "factoid", *words).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_heavy_libraries_load_only_when_needed(python, examples):
    on_help = imported(python, "--help")
    assert "click" in on_help
    assert not on_help & {"onnx", "numpy"}
    for name in ("detector", "cutout"):
        assert not imported(python, "infer", examples / f"{name}.onnxtxt") & {"z3", "sympy", "rich", "onnx.reference"}


def test_shell_completion(python):
    env = {"_FACTOID_COMPLETE": "bash_complete", "COMP_WORDS": "factoid so", "COMP_CWORD": "1"}
    assert python("-m", "factoid", env=env).stdout.split() == ["plain,solve"]


@pytest.mark.parametrize(("no_color", "colored"), [("", True), ("1", False)])
def test_colour_on_a_terminal_unless_no_color(python, examples, no_color, colored):
    screen, terminal = os.openpty()
    python("-m", "factoid", "infer", examples / "cutout.onnxtxt", stdout=terminal, env={"NO_COLOR": no_color})
    assert (b"\x1b[" in os.read(screen, 10_000)) is colored
    os.close(screen), os.close(terminal)


def test_a_closed_pipe_ends_quietly(python, examples):
    reader, writer = os.pipe()
    os.close(reader)
    done = python("-m", "factoid", "facts", examples / "decoder.onnxtxt", stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_ctrl_c_ends_quietly(python, examples, tmp_path):
    (tmp_path / "stop.py").write_text(f"import os, time\nos.kill(os.getpid(), {int(signal.SIGINT)})\ntime.sleep(60)\n")
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    done = python(
        "-m", "factoid", "infer", examples / "cutout.onnxtxt", "--plugin", tmp_path / "stop.py", preexec_fn=restore
    )
    assert (done.returncode, done.stderr) == (130, "")


@pytest.mark.parametrize("command", ["infer", "rewrite"])
def test_damaged_bytes_never_end_in_a_traceback(factoid, examples, tmp_path, command):
    whole, statuses = load(examples / "detector.onnxtxt").SerializeToString(), set()
    for seed in range(250):
        rng, data = random.Random(seed), bytearray(whole)
        data[rng.randrange(len(data))] = rng.choice([0, 1, 0x7F, 0xFF, rng.randrange(256)])
        (tmp_path / "m.onnx").write_bytes(data)
        statuses.add(factoid(command, tmp_path / "m.onnx", "-o", tmp_path / "out.onnx", "--json").exit_code)
    assert statuses == {0, 1, 2}
