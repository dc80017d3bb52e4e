"""`factoid rewrite --prove` and `factoid rules --prove`."""

import json

import onnx
import pytest

from rewrite.driver import registry
from tests.rewrite.harness import ops, parse

UNDECIDED_RULE = """
from rewrite import Any, Call, rule

@rule(Call("Hardmax", Call("Hardmax", Any(), name="inner", axis=-1), axis=-1))
def hardmax_once(m, new):
    return m["inner"]
"""


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    registry.registered()
    monkeypatch.setattr(registry, "_STEPS", dict(registry._STEPS))


@pytest.fixture
def squares(examples):
    return examples / "squares.onnxtxt"


@pytest.fixture
def undecided(tmp_path):
    (tmp_path / "undecided.py").write_text(UNDECIDED_RULE)
    return tmp_path / "undecided.py"


@pytest.mark.parametrize("flag", [["--prove"], ["--prove=strict"], ["--prove", "strict"]])
def test_every_patch_gets_a_verdict(factoid, squares, flag):
    done = factoid("rewrite", *flag, squares, "--json")
    data = json.loads(done.stdout)
    assert done.exit_code == 0
    assert {patch["verdict"] for patch in data["patches"]} == {"proved"}
    assert data["proofs"] == {"proved": len(data["patches"]), "unknown": 0, "refuted": 0}


def test_a_refuted_patch_is_left_out_of_the_model_that_is_written(factoid, squares, examples, tmp_path):
    done = factoid("rewrite", squares, "--plugin", examples / "wrong_rule.py", "-o", tmp_path / "out.onnx", "--prove")
    assert done.exit_code == 1
    assert "square_by_magnitude at Pow" in done.stdout
    assert "1 refuted" in done.stdout
    assert "Pow" in ops(onnx.load(tmp_path / "out.onnx"))


@pytest.mark.parametrize(("flag", "status", "left"), [("--prove", 3, 1), ("--prove=strict", 0, 2)])
def test_an_undecided_patch(factoid, undecided, tmp_path, flag, status, left):
    onnx.save(parse("(float[N,M] x) => (float[N,M] y) { h = Hardmax(x) y = Hardmax(h) }"), tmp_path / "in.onnx")
    done = factoid("rewrite", tmp_path / "in.onnx", "--plugin", undecided, "-o", tmp_path / "out.onnx", flag)
    assert done.exit_code == status
    assert "1 unknown" in done.stdout
    assert ops(onnx.load(tmp_path / "out.onnx")) == ["Hardmax"] * left


def test_a_proved_rule_says_what_it_covered(factoid):
    done = factoid("rules", "merge_transposes", "--prove", "--instances", 30, "--json")
    [rule] = json.loads(done.stdout)["rules"]
    assert (done.exit_code, rule["verdict"], rule["equality"]) == (0, "proved", "exact")
    assert {2, 3, 4} <= set(rule["covered"]["ranks"])
    assert [1, 2, 0] in rule["covered"]["attributes"]["Transpose.perm"]


def test_the_instance_that_refutes_a_rule_can_be_rewritten(factoid, examples, tmp_path):
    done = factoid("rules", "user", "--prove", "--plugin", examples / "wrong_rule.py", "--json")
    [rule] = json.loads(done.stdout)["rules"]
    assert (done.exit_code, rule["verdict"]) == (1, "refuted")
    difference = rule["proof"]["counterexample"]["output"]
    assert difference["before"] == pytest.approx(-difference["after"])
    (tmp_path / "instance.onnxtxt").write_text(rule["instance"])
    assert factoid("rewrite", tmp_path / "instance.onnxtxt", "--passes", "user", "--prove").exit_code == 1


def test_a_proof_of_rules_says_how_far_it_reaches(factoid):
    words = "rules", "merge_transposes", "merge_casts", "--prove", "--instances", 6
    data, text = json.loads(factoid(*words, "--json").stdout), factoid(*words).stdout
    for rule in data["rules"]:
        count, rank = rule["instances"]["proved"], max(rule["covered"]["ranks"])
        assert (rule["proved_on"], rule["max_rank"]) == (count, rank)
        assert rule["summary"].startswith(f"proved on {count} instances, up to rank {rank}")
        assert rule["summary"] in text
    count, rank = sum(rule["proved_on"] for rule in data["rules"]), max(rule["max_rank"] for rule in data["rules"])
    assert (data["verdict"], data["proved_on"], data["max_rank"]) == ("proved", count, rank)
    assert text.splitlines()[-1] == data["summary"] == f"2 of 2 rules proved on {count} instances, up to rank {rank}"


def test_no_instances_prove_nothing(factoid):
    done = factoid("rules", "merge_transposes", "--prove", "--instances", 0, "--json")
    data = json.loads(done.stdout)
    assert (done.exit_code, data["verdict"], data["proved_on"]) == (3, "unknown", 0)
    assert "no generated instance" in data["rules"][0]["reason"]


def test_an_undecided_rule(factoid, undecided):
    done = factoid("rules", "user", "--prove", "--plugin", undecided, "--instances", 1)
    assert done.exit_code == 3
    assert "0 of 1 rules proved; 1 unknown" in done.stdout


@pytest.mark.parametrize("words", [["rules", "dead_code", "--prove"], ["rules", "--instances", "3"]])
def test_bad_usage(factoid, words):
    assert factoid(*words).exit_code == 2
