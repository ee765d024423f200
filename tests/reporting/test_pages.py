from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lstm_signals import Result
from lstm_signals.reporting.page import report
from tests.evaluation.runs import WARM_UP, hint, made_up_run
from tests.series import random_bars

MARKUP = "</script><img src=x onerror=alert(1)>{{x}}$y$<b>&amp;"


def run_of(bars, **options):
    return made_up_run(bars, hint(np.log(bars["close"]).diff().shift(-1), 0.1), **options)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A single recursive fit on weekly bars, so that its page has every kind of chart."""
    bars = random_bars(150, freq="W-FRI")
    bars.attrs = {"name": MARKUP, "source": MARKUP, "repairs": [MARKUP]}
    run = run_of(bars, outside={MARKUP: bars["close"] * 1.01}, interval="1wk", horizon=2, fill="close")
    spans = np.where(np.arange(150) < WARM_UP, "train", "test")
    forecasts = replace(
        run.forecasts,
        epochs=pd.DataFrame({"train_loss": [2.0, 1.0], "validation_loss": np.nan}, [1, 2]),
        spans=pd.DataFrame({"span": spans, "forecast": bars["close"]}),
        paths=pd.DataFrame(100.0, bars.index[[WARM_UP, -1]], [1, 2]),
    )
    result = Result(replace(run, forecasts=forecasts))
    return result, result.save(tmp_path_factory.mktemp("run"))


def test_the_page_draws_every_chart_and_shows_markup_as_text(saved, visit):
    result, folder = saved
    page = visit(folder / "report.html")
    charts = page.locator(".plot").all()
    assert len(charts) == 11
    assert all(chart.locator(".scatterlayer path.js-line").count() for chart in charts)
    assert page.inner_text("h1") == MARKUP
    assert MARKUP in page.locator(".lines label").all_text_contents()
    assert not page.locator("img, b").count()
    assert all(one.answer in page.inner_text("#verdict") for one in result.verdict.findings)
    assert "Train (in-sample)" in page.inner_text("#spans-table")
    assert "optimistic" in page.inner_text("#strategies")
    sharpe = page.locator("#strategies-table .ours td").nth(2).inner_text()
    assert float(sharpe) == round(result.summary["strategies"]["lstm"]["sharpe"], 2)


def test_the_page_leads_to_a_tearsheet_that_shows_markup_as_text(saved, visit):
    page = visit(saved[1] / "report.html")
    page.click("#tearsheets a")
    page.wait_for_url("**/tearsheet.html")
    assert page.inner_text("h1").startswith(MARKUP)
    assert "optimistic" in page.inner_text(".note")
    assert page.locator("svg").count() >= 8


def test_a_page_without_a_tearsheet_does_not_link_to_one(saved):
    files = saved[0].files(tearsheet=False)
    assert "tearsheet.html" not in files
    assert b"tearsheet.html" not in files["report.html"]


def test_the_same_run_gives_the_same_bytes(saved):
    result, folder = saved
    assert Result(result.run).files() == {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_the_page_stays_small_for_half_a_million_bars():
    bars = random_bars(500_000, freq="min", volatility=0.0005, drift=0)
    result = Result(run_of(bars, interval="1m"))
    assert len(report(result.run, result.scores, result.verdict, {}).encode()) < 10_000_000
