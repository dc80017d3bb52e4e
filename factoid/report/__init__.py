"""Self-contained HTML pages. All text from the model travels as JSON and is shown as text nodes."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from infer import Analysis
from infer.graph import replacing

from .model import model_data

if TYPE_CHECKING:
    from rewrite import Result
    from rewrite.compare import ModelComparison

_SHARED_SCRIPTS = ("elements", "address")
_SCRIPTS = {"page": ("search", "tensors", "why", "patches", "cost", "page"), "comparison": ("comparison",)}


def write_analysis(path: Path, title: str, analysis: Analysis, model_file: str) -> None:
    """Remedies call the model `model_file`."""
    _write(path, "page", model_data(analysis, model_file) | {"title": title})


def write_rewrite(path: Path, title: str, result: Result, target: Path | None = None) -> None:
    """`target` is where the rewritten model goes."""
    from .changes import rewrite_data

    _write(path, "page", rewrite_data(result, title, target.name if target else "rewritten.onnx") | {"title": title})


def write_comparison(path: Path, title: str, comparison: ModelComparison) -> None:
    _write(path, "comparison", comparison.as_json() | {"title": title})


def _write(path: Path, kind: str, data: Mapping[str, object]) -> None:
    """Each kind of page has its own markup and scripts, in a frame and a style that all share."""
    script = "\n".join(_read(f"{name}.js") for name in (*_SHARED_SCRIPTS, *_SCRIPTS[kind]))
    page = Template(_read("frame.html")).substitute(
        style=_read("page.css"),
        main=_read(f"{kind}.html"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    with replacing(path) as stream:
        stream.write(page.encode())


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")
