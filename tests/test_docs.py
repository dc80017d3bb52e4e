"""The manual's examples run, and print what the manual shows. A line of `...` stands for any lines."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_commands(page, python, checkout):
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            program, *words = shlex.split(command)
            done = python(*(["-m", "factoid"] if program == "factoid" else []), *words)
            pattern = "".join(
                "(.*\n)*" if line.strip() == "..." else re.escape(line) for line in shown.splitlines(True)
            )
            assert re.fullmatch(pattern, done.stderr + done.stdout), f"{command}\n{done.stderr}{done.stdout}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python(page, python, checkout):
    done = python("-c", "\n".join(blocks(page, "python")))
    assert done.returncode == 0, done.stderr


def test_the_query_example(python, examples):
    assert python(examples / "query.py").stdout.splitlines()[-2:] == [
        "proved",
        "{'batch': 1, 'height': 701, 'width': 496}",
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / target).exists(), target
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ]
