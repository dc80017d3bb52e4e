"""Models and weights that are links."""

import json
import os

import onnx
import pytest

import factoid as api

KNOWN = "float32[2*n, 3]"
"""The output's fact, which takes the Reshape target from the data file."""


def data_of(model):
    return model.with_name("model.onnx_data")


@pytest.fixture(params=["cache", "hard link", "link to the model alone", "link to the folder"])
def linked(request, tmp_path, weighted, cached):
    if request.param == "cache":
        return cached
    folder = tmp_path / "linked"
    if request.param == "link to the folder":
        folder.symlink_to(cached.parent)
        return folder / "model.onnx"
    folder.mkdir()
    if request.param == "hard link":
        for file in weighted.parent.iterdir():
            os.link(file, folder / file.name)
    else:
        (folder / "model.onnx").symlink_to(weighted)
    return folder / "model.onnx"


def test_every_command_reads_the_weights(factoid, linked, weighted):
    for words in (("infer",), ("facts", "y"), ("why", "y[1]"), ("prove", "y[1] == 3"), ("solve", "y[0] == 6")):
        done, plain = (factoid(words[0], model, *words[1:]) for model in (linked, weighted))
        assert (done.exit_code, done.stderr, done.stdout) == (0, "", plain.stdout)
    assert KNOWN in factoid("infer", linked).stdout
    done = factoid("rewrite", linked, "--check", "--prove=strict")
    assert (done.exit_code, done.stderr) == (0, "")
    assert "absent" not in done.stdout
    outcome = json.loads(factoid("verify", linked, weighted, "--json").stdout)
    assert (outcome["verdict"], outcome["assumes"]) == ("proved", [])


def test_every_function_reads_the_weights(linked, weighted, tmp_path):
    assert str(api.analyze(linked).fact("y")) == str(api.facts(str(linked), "y")["y"]) == KNOWN
    for model in (api.infer_shapes(linked), api.optimize(linked), api.to_model(api.load_graph(linked))):
        assert model.graph.output[0].type.tensor_type.shape.dim[1].dim_value == 3
    assert api.verify(weighted, linked)
    api.write_report(api.rewrite(linked), tmp_path / "page.html")
    assert "2*n" in (tmp_path / "page.html").read_text()


def test_a_cached_model_may_be_loaded_first(cached):
    model = onnx.load(cached, load_external_data=False)
    assert str(api.analyze(model, data_folder=cached.parent).fact("y")) == KNOWN


@pytest.mark.parametrize("command", ["infer", "rewrite"])
def test_the_weights_go_along_under_their_name(factoid, linked, tmp_path, command, assert_runs):
    (tmp_path / "out").mkdir()
    done = factoid(command, linked, "-o", tmp_path / "out/new.onnx")
    assert (done.exit_code, done.stderr) == (0, "")
    assert sorted(os.listdir(tmp_path / "out")) == ["model.onnx_data", "new.onnx"]
    assert_runs(tmp_path / "out/new.onnx")


@pytest.mark.parametrize("name", ["model.onnx", "new.onnx"])
def test_writing_into_a_snapshot_leaves_the_blobs_alone(factoid, cached, name, assert_runs, contents):
    blobs, target = cached.resolve().parent, cached.with_name(name)
    before = contents(blobs)
    for _ in range(2):
        assert factoid("rewrite", cached, "-o", target).exit_code == 0
    assert contents(blobs) == before
    assert set(os.listdir(cached.parent)) == {name, "model.onnx", "model.onnx_data", "model.onnx_data.2"}
    assert not target.is_symlink() and data_of(cached).is_symlink()
    assert_runs(target)


def test_a_result_can_be_saved_in_several_places(cached, tmp_path, assert_runs):
    result = api.rewrite(cached)
    for target in (cached, tmp_path / "other.onnx"):
        assert not result.save(target)
        assert_runs(target)


def test_a_blob_has_no_weights_and_says_so(factoid, cached, tmp_path):
    done = factoid("rewrite", cached.resolve(), "-o", tmp_path / "out.onnx")
    assert done.exit_code == 0
    assert "'model.onnx_data' is missing" in done.stderr


@pytest.mark.parametrize("layout", ["plain", "cache", "another repository", "blob is a link", "model is no link"])
def test_a_link_to_elsewhere_is_neither_read_nor_copied(factoid, weighted, cached, tmp_path, layout):
    model = weighted if layout == "plain" else cached
    link = data_of(model).resolve() if layout == "blob is a link" else data_of(model)
    if layout == "model is no link":
        os.replace(weighted, model)
    else:
        private = tmp_path / ("models--c--d/blobs" if layout == "another repository" else "private") / "0f"
        private.parent.mkdir(parents=True)
        private.write_bytes(link.read_bytes())
        link.unlink()
        link.symlink_to(private)
    (tmp_path / "out").mkdir()
    done = factoid("infer", model, "-o", tmp_path / "out/new.onnx", "--json")
    assert "value" not in json.loads(done.stdout)["tensors"]["target"]
    assert "link to a file outside" in done.stderr
    assert os.listdir(tmp_path / "out") == ["new.onnx"]


def test_a_circle_of_links_gets_a_warning(factoid, weighted, tmp_path):
    data_of(weighted).unlink()
    data_of(weighted).symlink_to("model.onnx_data")
    done = factoid("rewrite", weighted, "-o", tmp_path / "out.onnx")
    assert done.exit_code == 0
    assert "cannot be opened" in done.stderr
