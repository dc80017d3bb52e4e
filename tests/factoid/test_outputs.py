"""Where a command may write."""

import os
import subprocess

import onnx
import pytest

import factoid as api
from infer.graph import weights

LONG = "n" * 300


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("option", ["-o", "--report"])
def test_an_output_replaces_a_link_and_not_the_file_behind_it(factoid, examples, tmp_path, link, option):
    (tmp_path / "shared").write_text("kept")
    link(tmp_path / "shared", tmp_path / "out")
    assert factoid("infer", examples / "squares.onnxtxt", option, tmp_path / "out").exit_code == 0
    assert (tmp_path / "shared").read_text() == "kept"
    assert not (tmp_path / "out").samefile(tmp_path / "shared")


@pytest.mark.parametrize("leads_to", ["nothing", "out"])
def test_an_output_replaces_a_link_that_leads_nowhere(factoid, examples, tmp_path, leads_to):
    (tmp_path / "out").symlink_to(leads_to)
    assert factoid("infer", examples / "squares.onnxtxt", "-o", tmp_path / "out").exit_code == 0
    assert os.listdir(tmp_path) == ["out"]
    assert onnx.load(tmp_path / "out").graph.node


def test_standard_output_gets_the_model_alone(factoid, python, examples, tmp_path):
    words = ("infer", examples / "squares.onnxtxt", "-o")
    factoid(*words, tmp_path / "expected")
    piped = python("-m", "factoid", *words, "/dev/stdout", text=False)
    with (tmp_path / "redirected").open("wb") as file:
        python("-m", "factoid", *words, "/dev/fd/1", stdout=file, stderr=subprocess.DEVNULL)
    assert piped.stdout == (tmp_path / "redirected").read_bytes() == (tmp_path / "expected").read_bytes()
    assert b"Wrote" in piped.stderr


def test_the_null_device_takes_any_number_of_outputs(factoid, weighted):
    done = factoid("rewrite", weighted, "-o", os.devnull, "--report", os.devnull)
    assert (done.exit_code, done.stderr) == (0, "")


@pytest.mark.parametrize("through", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    ("words", "victim"),
    [
        ("infer MODEL -o", "DATA"),
        ("infer MODEL --report", "MODEL"),
        ("infer MODEL -o NEW --report", "DATA"),
        ("infer MODEL --report NEW -o", "DATA"),
        ("infer MODEL --plugin PLUGIN -o", "PLUGIN"),
        ("rewrite MODEL -o", "DATA"),
        ("rewrite MODEL -o NEW --report", "MODEL"),
        ("rewrite MODEL -o OTHER --report", "OTHER"),
        ("rewrite MODEL --plugin PLUGIN --report", "PLUGIN"),
        ("rewrite MODEL --check --custom-ops LIBRARY -o", "LIBRARY"),
        ("verify MODEL OTHER --save-inputs", "MODEL"),
        ("verify MODEL OTHER --save-inputs", "OTHER"),
        ("verify OTHER MODEL --save-inputs", "DATA"),
        ("verify MODEL OTHER --plugin PLUGIN --save-inputs", "PLUGIN"),
        ("verify MODEL OTHER --custom-ops LIBRARY --save-inputs", "LIBRARY"),
    ],
)
def test_no_output_overwrites_what_is_read(factoid, cached, weighted, tmp_path, contents, words, victim, through):
    paths = {"MODEL": cached, "DATA": cached.with_name("model.onnx_data"), "OTHER": weighted}
    paths |= {"NEW": tmp_path / "new", "PLUGIN": tmp_path / "rules.py", "LIBRARY": tmp_path / "ops.so"}
    paths["PLUGIN"].write_text("pass"), paths["LIBRARY"].write_text("code")
    target = paths[victim]
    if through:
        through(target.resolve(), target := tmp_path / "alias")
    before = contents(tmp_path)
    done = factoid(*(paths.get(word, word) for word in words.split()), target)
    assert (done.exit_code, done.stdout) == (2, "")
    assert "would overwrite" in done.stderr
    assert contents(tmp_path) == before


def test_outputs_are_checked_before_the_work(factoid, examples, tmp_path):
    """The work would end in a conflict."""
    words = ("infer", examples / "detector.onnxtxt", "--set", "height=100", "-o", tmp_path / "new")
    assert factoid(*words).exit_code == 1
    assert factoid(*words, "--report", tmp_path / ".." / tmp_path.name / "new").exit_code == 2
    assert factoid(*words, "--report", tmp_path / "no folder" / "page.html").exit_code == 2


@pytest.mark.parametrize("solved", [api.infer, api.rewrite])
def test_the_functions_overwrite_nothing_that_they_read(cached, tmp_path, contents, solved):
    subject, data, before = solved(cached), cached.with_name("model.onnx_data"), contents(tmp_path)
    for target in (cached, cached.resolve(), data, data.resolve()):
        with pytest.raises(api.UsageError, match="would overwrite"):
            api.write_report(subject, target)
    with pytest.raises(api.ModelError, match="holds the model's weights"):
        subject.save(data.resolve())
    assert contents(tmp_path) == before


def test_the_weights_of_the_original_are_kept_though_the_result_needs_none(weighted):
    model = onnx.load(weighted, load_external_data=False)
    model.graph.output[0].name = "a"
    result = api.rewrite(model, data_folder=weighted.parent)
    assert not result.model.graph.initializer
    with pytest.raises(api.ModelError, match="holds the model's weights"):
        result.save(weighted.with_name("model.onnx_data"))


@pytest.mark.parametrize(
    "words",
    [
        "infer LONG",
        "facts LONG/model.onnx",
        "infer MODEL -o LONG",
        "infer MODEL -o LONG/new.onnx",
        "infer MODEL --plugin LONG",
        "rewrite MODEL --report page.html -o LONG",
        "rewrite MODEL -o new.onnx --report LONG",
        "rewrite MODEL --check --custom-ops LONG",
        "verify MODEL LONG",
        "verify MODEL MODEL --save-inputs LONG",
        "rules --prove --custom-ops LONG",
    ],
)
def test_a_name_that_is_too_long_gets_a_message(factoid, weighted, tmp_path, monkeypatch, contents, words):
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    done = factoid(*(weighted if word == "MODEL" else word.replace("LONG", LONG) for word in words.split()))
    assert done.exit_code == 2
    assert "File name too long" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("words", ["infer MODEL", "rewrite MODEL --check -o OUT", "verify MODEL MODEL"])
def test_a_location_that_is_too_long_gets_a_warning(factoid, weighted, tmp_path, words):
    model = onnx.load(weighted, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = LONG
    weighted.write_bytes(model.SerializeToString())
    done = factoid(*({"MODEL": weighted, "OUT": tmp_path / "out.onnx"}.get(word, word) for word in words.split()))
    assert done.exit_code == 0
    assert "File name too long" in done.stderr


def test_the_longest_name_can_be_written_unless_another_is_made_from_it(factoid, weighted, tmp_path, monkeypatch):
    onnx.save(onnx.load(weighted), tmp_path / "whole.onnx")
    words = ("infer", tmp_path / "whole.onnx", "-o", tmp_path / ("n" * os.pathconf(tmp_path, "PC_NAME_MAX")))
    assert factoid(*words).exit_code == 0
    monkeypatch.setattr(weights, "MAX_INLINE_BYTES", 2000)
    done = factoid(*words)
    assert done.exit_code == 2
    assert "n.data: File name too long" in done.stderr


def test_a_counterexample_does_not_overwrite_its_models(examples, tmp_path):
    after = tmp_path / "after.onnxtxt"
    after.write_text((examples / "validating/unsliced.onnxtxt").read_text())
    with pytest.raises(api.UsageError, match="would overwrite the model"):
        api.verify(examples / "validating/original.onnxtxt", after).counterexample.save(after)
