import re

import numpy as np
import pandas as pd
import pytest

from lstm_signals.reporting import tearsheet

NAME = "S&P <b>{{x}}$y$"
# Each as [left, right, height].
BOXES = (
    """shapes => shapes.map(shape => shape.getBoundingClientRect()).map(b => [b.left, b.right, b.height])"""
)


def page_of(returns, benchmark, interval="1d", periods=252, **options):
    series = returns.rename("LSTM"), benchmark.rename(NAME)
    return tearsheet.draw("X", *series, interval=interval, periods=periods, note="", **options).result()


def noise(count, freq="B", size=0.01, seed=0):
    dates = pd.date_range("2019-03-01", periods=count, freq=freq)
    return pd.Series(np.random.default_rng(seed).normal(size / 20, size, count), dates)


def assert_metrics(page, returns, benchmark, periods=252, risk_free=0):
    for place, one in enumerate((benchmark, returns)):
        growth, excess = (1 + one).cumprod(), one - ((1 + risk_free) ** (1 / periods) - 1)
        expected = {
            "Cumulative Return": 100 * (growth.iloc[-1] - 1),
            "CAGR﹪": 100 * (growth.iloc[-1] ** (periods / len(one)) - 1),
            "Sharpe": excess.mean() / excess.std() * periods**0.5 if one.any() else 0,
            "Max Drawdown": 100 * (growth / growth.cummax().clip(lower=1) - 1).min(),
        }
        for title, value in expected.items():
            cell = re.search(f"<tr><td>{title}</td><td>(.*?)</td><td>(.*?)</td>", page.decode())[place + 1]
            shown = 0 if cell == "-" else float(cell.strip("%").replace(",", ""))
            assert shown == pytest.approx(value, abs=0.0051), title


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    """Steady gains from March 2019 to June 2023, but for a long shallow dip and five short deep ones."""
    returns = pd.Series(0.002, pd.bdate_range("2019-03-01", "2023-06-30"))
    returns["2019-05":"2020-10"] = -0.00001
    for month in ("01", "03", "05", "07", "09"):
        returns[f"2021-{month}-15" if month != "05" else "2021-05-14"] = -0.03
    returns["2022"] = 0.006
    benchmark = noise(len(returns))
    path = tmp_path_factory.mktemp("sheet") / "tearsheet.html"
    path.write_bytes(page_of(returns, benchmark, risk_free=0.04))
    return path, returns, benchmark


def test_the_table_uses_the_risk_free_rate_and_has_no_row_longer_than_the_run(sheet):
    path, returns, benchmark = sheet
    assert_metrics(path.read_bytes(), returns, benchmark, risk_free=0.04)
    assert re.findall(r"<td>(\d+)Y", path.read_text()) == ["1", "3"]


def test_the_charts_are_right(sheet, visit, device):
    page = visit(sheet[0], device)

    def boxes(selector):
        return np.array(page.locator(selector).evaluate_all(BOXES))

    def middle(chart, text):
        left, right, _ = boxes(f"#{chart} text:text-is('{text}')")[0]
        return (left + right) / 2

    bars = boxes("#eoy_returns path[clip-path][style*='fill: #348dc1']")
    tallest = bars[bars[:, 2].argmax(), 0]
    assert min(range(2019, 2024), key=lambda year: abs(middle("eoy_returns", year) - tallest)) == 2022

    shaded = boxes("#dd_periods path[style*='fill: #ff0000']")
    assert len(shaded) == 5
    assert np.ptp(shaded[:, :2]) < boxes("#dd_periods svg")[0, :2] @ [-1, 1] / 5  # all within one year

    cells = page.locator("#monthly_heatmap text").all_text_contents()
    assert sum(bool(re.fullmatch(r"-?\d+\.\d\d", cell)) for cell in cells) == 10 + 3 * 12 + 6

    assert NAME in page.locator("#eoy_returns text").all_text_contents()
    assert NAME in page.inner_text("#right thead")
    assert not page.locator("b").count()


def test_intraday_bars_drawn_as_days_are_still_scored_by_the_bar():
    returns, benchmark = (noise(6000, "min", 0.0002, seed) for seed in (1, 2))
    page = page_of(returns, benchmark, "1m", 98_280)
    assert_metrics(page, returns, benchmark, 98_280)
    assert b"Rolling" not in page
    ticks = re.findall(r">(-?[\d.]+%)</text>", page.decode().split('id="log_returns"')[0])
    assert len(set(ticks)) == len(ticks) > 2


def test_a_loss_from_the_first_bar_shows_beside_a_strategy_that_never_trades():
    benchmark = -noise(60).abs()
    assert_metrics(page_of(0 * benchmark, benchmark), 0 * benchmark, benchmark)
