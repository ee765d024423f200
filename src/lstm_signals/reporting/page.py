"""The report page: one file that loads nothing else."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..evaluation.findings import Verdict
from ..evaluation.run import Run
from ..evaluation.scores import Scores
from . import records, tables
from .charts import run_charts
from .rendering import render


def report(run: Run, scores: Scores, verdict: Verdict, tearsheets: Mapping[str, str]) -> str:
    """The whole page. `tearsheets` names the file of each strategy that has one."""
    return render(
        "report.html",
        **_scored(run, scores, verdict),
        charts=list(run_charts(run, scores)),
        tearsheets={run.label(name): file for name, file in tearsheets.items()},
    )


def notebook(run: Run, scores: Scores, verdict: Verdict) -> str:
    """The verdict and the tables, as a fragment with no scripts."""
    return render("notebook.html", **_scored(run, scores, verdict))


def _scored(run: Run, scores: Scores, verdict: Verdict) -> dict[str, Any]:
    return {
        "run": run,
        "scores": scores,
        "verdict": verdict,
        "summary": records.summary(run, scores, verdict),
        "tables": tables.score_tables(run, scores),
        "captions": tables.captions(run, scores),
        "rejections": tables.rejections(scores.strategies, run.label),
        "not_skill": tables.NOT_SKILL,
    }
