import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from factoid.main import cli
from tests.versions import skip_if_listed

ROOT = Path(__file__).parent.parent


def pytest_runtest_setup(item):
    skip_if_listed(item.nodeid)


@pytest.fixture
def examples():
    return ROOT / "examples"


@pytest.fixture
def factoid():
    """Runs the command in this process; an exception that it did not expect fails the test."""

    def run(*words):
        done = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False, prog_name="factoid")
        assert not re.search(r"(?m)^error: unexpected \S+.*, line \d+\)$", done.stderr), done.stderr
        return done

    return run


@pytest.fixture
def python():
    """Runs Python in a process of its own, on this checkout."""

    def run(*words, **options):
        env = {**os.environ, "PYTHONPATH": str(ROOT), **options.pop("env", {})}
        options = {"capture_output": "stdout" not in options, "text": True, "timeout": 120, **options}
        return subprocess.run([sys.executable, *map(str, words)], env=env, check=False, **options)

    return run
