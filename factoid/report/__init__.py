"""One self-contained HTML page. All text from the model travels as JSON and is shown as text nodes."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template

from infer import Analysis
from infer.graph import replacing

from .. import json_form


def write_page(path: Path, title: str, analysis: Analysis, rewrite: Mapping[str, object] | None = None) -> None:
    """`rewrite` has `before` and `after` (counts by operator) and `patches` (`rule`, `node`, `outcome`, `verdict`)."""
    steps, reasons = analysis.why_all()
    data = json_form.analysis(analysis)
    data["tensors"] = [{"name": n, **json_form.tensor(analysis, n), "why": reasons[n]} for n in analysis.tensors]
    data |= {"title": title, "rewrite": rewrite, "steps": [[s.claim, s.source, s.how, s.uses] for s in steps]}
    page, style, script = (
        files(__name__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    payload = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    with replacing(path) as stream:
        stream.write(Template(page).substitute(style=style, script=script, digest=digest, data=payload).encode())
