"""The report page: one file that loads nothing else."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ..evaluation import wording
from ..evaluation.run import Run
from ..evaluation.scores import Scores
from ..evaluation.verdict import Verdict
from ..settings import GROUPS, Settings
from . import records, tables
from .charts import run_charts


def render(template: str, **context: Any) -> str:
    """Fill in a template. Every value is escaped, so users' text stays text."""
    return _templates().get_template(template).render(context)


def report(run: Run, scores: Scores, verdict: Verdict, tearsheets: Mapping[str, str]) -> str:
    """The whole page. `tearsheets` names the file of each strategy that has one."""
    return render(
        "report.html",
        **_scored(run, scores, verdict),
        charts=list(run_charts(run, scores)),
        tearsheets={wording.label(name, run.custom_name): file for name, file in tearsheets.items()},
    )


def notebook(run: Run, scores: Scores, verdict: Verdict) -> str:
    """The verdict and the tables, as a fragment with no scripts."""
    return render("notebook.html", **_scored(run, scores, verdict))


def grouped_settings(settings: Settings) -> dict[str, dict[str, str]]:
    """Every setting that has a value, as text, under the name of its group."""

    def text(value: Any) -> str:
        if isinstance(value, dict):
            value = [f"{name}={item}" for name, item in value.items()]
        if isinstance(value, bool):
            return str(value).lower()
        return ", ".join(map(str, value)) if isinstance(value, list) else str(value)

    values = {n: text(v) for n, v in settings.model_dump(mode="json", exclude_none=True).items()}
    return {
        str(group.__doc__): {name: values[name] for name in group.model_fields if values.get(name)}
        for group in GROUPS
    }


def _scored(run: Run, scores: Scores, verdict: Verdict) -> dict[str, Any]:
    return {
        "run": run,
        "scores": scores,
        "verdict": verdict,
        "summary": records.summary(run, scores, verdict),
        "tables": tables.score_tables(run, scores),
        "captions": tables.captions(run, scores),
        "rejections": tables.rejections(scores.strategies, run.custom_name),
        "not_skill": tables.NOT_SKILL,
    }


def _plotly_script() -> Markup:
    plotly = find_spec("plotly")
    script = Path(str(plotly and plotly.origin)).with_name("package_data") / "plotly.min.js"
    return Markup(script.read_text(encoding="utf-8"))


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters |= {"number": wording.number, "legible": wording.legible}
    templates.globals |= {"wording": wording, "plotly_script": _plotly_script, "grouped": grouped_settings}
    return templates
