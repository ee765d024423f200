"""Templates filled in. Every value is escaped, so users' text stays text."""

import base64
import functools
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from .. import wording
from .setting_texts import without_folders


def render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(context)


@functools.cache
def plotly_script() -> Markup:
    """plotly.js, found without importing plotly."""
    plotly = find_spec("plotly")
    script = Path(str(plotly and plotly.origin)).with_name("package_data") / "plotly.min.js"
    return Markup(script.read_text(encoding="utf-8"))


def _packed(numbers: np.ndarray) -> dict[str, str]:
    """For charts.js: half the size of decimal text, and far quicker to write."""
    with np.errstate(over="ignore"):
        return {"float32": base64.b64encode(numbers.astype("<f4").tobytes()).decode()}


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "allow_nan": False,
        "default": _packed,
    }
    templates.filters |= {
        "number": wording.number,
        "legible": wording.legible,
        "without_folders": without_folders,
    }
    templates.globals |= {"wording": wording, "plotly_script": plotly_script}
    return templates
