"""Filling in an HTML template, with everything that it needs inside the one file."""

import json
from pathlib import Path
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from simworld.core.errors import InputError
from simworld.core.writing import replacing

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("simworld.report"), autoescape=True, undefined=jinja2.StrictUndefined
)
_TEMPLATES.filters["plot_data"] = lambda figure: json.loads(figure.to_json())


def write_page(template: str, path: Path, **values: Any) -> Path:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report is an HTML file, so its name must end in .html.")
    page = _TEMPLATES.get_template(template).render(plotly=get_plotlyjs(), **values)
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return path
