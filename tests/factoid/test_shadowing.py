"""`import factoid` and `python -m factoid` in a folder with an `infer.py` or a `rewrite.py` of the user's."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NAMES = ["infer", "rewrite"]

USE = f"""
import factoid
from factoid.dims import symbol

examples = {str(ROOT / "examples")!r}
assert factoid.prove(examples + "/decoder.onnxtxt", "present[1] == past + seq").verdict == "proved"
assert factoid.why(examples + "/detector.onnxtxt", "boxes[2]")
result = factoid.rewrite(examples + "/squares.onnxtxt", prove="strict", check=True)
assert result.after.total() < result.before.total()
assert factoid.verify(result.solution.model, result.model).verdict == "proved"
assert "user" not in [step.group for step in factoid.rules() if isinstance(step, factoid.Rule)]
assert isinstance(symbol("n"), factoid.dims.Expr) and factoid.infer_kit.Site is factoid.Site
factoid.load_plugin(examples + "/custom_operator.py")
assert not factoid.infer(examples + "/custom_operator.onnxtxt").gaps
print("done")
"""

SAME_CLASSES = """
import infer, rewrite.proof
assert infer.Analysis is factoid.Analysis and rewrite.Rule is factoid.Rule and rewrite.proof.Outcome is factoid.Outcome
"""


@pytest.fixture
def script(python, tmp_path):
    def run(name, text, **options):
        (tmp_path / name).write_text(text)
        done = python(name, cwd=tmp_path, **options)
        assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr

    return run


@pytest.mark.parametrize("name", [*NAMES, "other"])
def test_from_a_script_of_any_name(script, name):
    script(f"{name}.py", USE + SAME_CLASSES)


def test_files_next_to_the_script_are_not_run(script, tmp_path):
    (tmp_path / "rewrite.py").write_text("raise SystemExit('the neighbour was run')")
    script("infer.py", USE)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("before", [True, False])
def test_the_user_still_imports_a_module_of_their_own(script, tmp_path, name, before):
    (tmp_path / f"{name}.py").write_text("MINE = 7")
    own = f"from {name} import MINE\n"
    script("main.py", (own if before else "") + USE + own)


def test_a_folder_that_joins_the_path_later(script, tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "infer.py").write_text("MINE = 7")
    script("main.py", "import sys, factoid\nsys.path.insert(0, 'tools')\nfrom infer import MINE\n" + USE)


def test_the_command_in_such_a_folder(python, tmp_path, examples):
    for name in NAMES:
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the neighbour was run')")
    words = "-m", "factoid", "rewrite", examples / "squares.onnxtxt", "--plugin", examples / "own_rule.py", "--json"
    shadowed, plain = python(*words, "--prove", cwd=tmp_path), python(*words, "--prove", cwd=examples)
    assert shadowed.returncode == 0, shadowed.stderr
    assert json.loads(shadowed.stdout) == json.loads(plain.stdout)


def test_nothing_is_hooked_where_nothing_is_shadowed(script):
    script(
        "main.py", "import sys\nhooks = sys.meta_path[:]\nimport factoid\nassert sys.meta_path == hooks\nprint('done')"
    )
