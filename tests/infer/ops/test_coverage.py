"""The rules as a whole: what they cover, and the pages and the example that describe them."""

import runpy
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from onnx import defs

import infer
from infer.ops.families import all_rules
from tests.infer.ops.signature_table import LAST_OPSET
from tests.oracle import parse

ROOT = Path(__file__).parents[3]


def uncovered():
    return sorted(
        (schema.domain, schema.name, schema.since_version)
        for schema in defs.get_all_schemas_with_history()
        if (schema.domain, schema.name) not in all_rules()
        and not (schema.has_function or schema.has_context_dependent_function)
    )


def test_every_version_of_every_operator_has_a_rule_or_a_body():
    assert uncovered() == []


def test_an_operator_without_a_rule_is_noticed(monkeypatch):
    monkeypatch.delitem(all_rules(), ("", "Det"))
    assert {name for _, name, _ in uncovered()} == {"Det"}


@pytest.mark.parametrize(
    ("domain", "newest", "call", "fact"),
    [
        ("", max(defs.onnx_opset_version(), LAST_OPSET), "Det", "float32[n]"),
        ("ai.onnx.ml", defs.onnx_ml_opset_version(), "ai.onnx.ml.Binarizer", "float32[n, 3, 3]"),
    ],
)
@pytest.mark.parametrize("ahead", [0, 1, 1000])
def test_a_newer_opset_gets_the_newest_rule_and_a_warning(domain, newest, call, fact, ahead):
    header = f'<ir_version: 10, opset_import: ["{domain}" : {newest + ahead}]>'
    analysis = infer.analyze(parse(f"{header} g(float[n,3,3] x) => () {{ y = {call}(x) }}"))
    assert str(analysis.fact("y")) == fact
    assert [f"opset {newest + ahead} " in warning for warning in analysis.warnings] == [True] * bool(ahead)


def test_the_operator_page_is_current():
    # In a process of its own, which no other test has given extra rules.
    script = [sys.executable, "-m", "docs.list_operators"]
    page = subprocess.run(script, cwd=ROOT, capture_output=True, encoding="utf-8", check=True).stdout
    assert (ROOT / "docs/operators.md").read_text("utf-8") == page, (
        "run: python -m docs.list_operators > docs/operators.md"
    )


@pytest.fixture
def example():
    yield onnx.parser.parse_model((ROOT / "examples/custom_operator.onnxtxt").read_text())
    all_rules().pop(("com.example", "Patchify"), None)


def test_a_plugin_gives_an_unknown_operator_its_facts(example):
    assert "Patchify" in infer.analyze(example).warnings[0]
    runpy.run_path(str(ROOT / "examples/custom_operator.py"))
    analysis = infer.analyze(example)
    assert not analysis.warnings
    assert {str(entry.condition) for entry in analysis.requirements} == {"height % 16 == 0", "width % 16 == 0"}
    assert str(analysis.fact("image")) == "float32[batch, 3, height, width]"
    sized = infer.analyze(example, sizes={"batch": 2, "height": 32, "width": 48})
    assert str(sized.fact("tokens")) == "float32[2, 6, 64]"
    with pytest.raises(infer.ConflictError, match="Patchify"):
        infer.analyze(example, sizes={"height": 30})


def test_the_guide_shows_the_example_as_it_is():
    rule = (ROOT / "examples/custom_operator.py").read_text().partition('"""\n\n')[2]
    assert f"```python\n{rule}```" in (ROOT / "docs/operator-rules.md").read_text()
