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

from .. import json_form

if TYPE_CHECKING:
    from rewrite.compare import ModelComparison


def write_page(path: Path, title: str, analysis: Analysis, rewrite: Mapping[str, object] | None = None) -> None:
    """`rewrite` has `before` and `after` (counts by operator) and `patches` (`rule`, `node`, `outcome`, `verdict`)."""
    steps, reasons = analysis.why_all()
    data = json_form.analysis(analysis)
    data["tensors"] = [{"name": n, **json_form.tensor(analysis, n), "why": reasons[n]} for n in analysis.tensors]
    data |= {"title": title, "rewrite": rewrite, "steps": [[s.claim, s.source, s.how, s.uses] for s in steps]}
    _write(path, "page", data)


def write_comparison(path: Path, title: str, comparison: ModelComparison) -> None:
    _write(path, "comparison", comparison.as_json() | {"title": title})


def _write(path: Path, kind: str, data: Mapping[str, object]) -> None:
    """Each kind of page has its own markup and script, in a frame and a style that all share."""
    frame, style, main, *scripts = (
        files(__name__).joinpath(name).read_text("utf-8")
        for name in ("frame.html", "page.css", f"{kind}.html", "common.js", f"{kind}.js")
    )
    script = "".join(scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    payload = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    page = Template(frame).substitute(style=style, main=main, script=script, digest=digest, data=payload)
    with replacing(path) as stream:
        stream.write(page.encode())
