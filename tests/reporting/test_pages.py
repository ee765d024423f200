import re
from dataclasses import replace

import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from lstm_signals import Result
from lstm_signals.evaluation.screen import screen, screen_row
from lstm_signals.reporting import briefing, page
from lstm_signals.reporting.setting_texts import without_folders
from lstm_signals.reporting.ticker_folders import TickerFolders
from lstm_signals.study import trade_forecasts
from lstm_signals.trading.user_strategy import UserStrategy
from lstm_signals.universe.tickers import run_ticker
from tests.evaluation.runs import WARM_UP, hint, made_up_run
from tests.series import random_bars

MARKUP = "</script><img src=x onerror=alert(1)>{{x}}$y$<b>&amp;"
STATISTICS = r"(?i)\bp [=<]|interval|clark|qlike|drift|no-change|untempered|the network|raw_return|\bbp\b"
BARS = random_bars(300)
DAY = np.arange(300)


def run_of(bars, **options):
    return made_up_run(bars, hint(np.log(bars["close"]).diff().shift(-1), 0.1), **options)


def with_forecasts(run, **changes):
    return replace(run, models={"lstm": dict.fromkeys(run.market.pool, replace(run.forecasts, **changes))})


def written(result, folder):
    (folder / "report.html").write_bytes(result.files(tearsheet=False)["report.html"])
    return folder / "report.html"


def cells(page, table):
    """Each row's texts by column, under the row's name."""
    titles, *rows = page.locator(f"#{table}-table tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return {row[0]: dict(zip(titles, row, strict=True)) for row in rows}


def on_first_screen(page, selector):
    box = page.locator(selector).bounding_box()
    assert box["y"] + box["height"] <= page.viewport_size["height"]
    return page.inner_text(selector)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """It buys on bar 100, leaves on 150, is half short from 200, and would turn long after the last bar."""
    lstm = np.select([DAY == 299, DAY >= 200, DAY >= 150, DAY >= 100], [0.8, -0.5, 0, 1], 0)
    run = made_up_run(
        BARS, weights={"lstm": lstm, "custom": DAY >= 280}, strategy="/home/ann lee/mine.py:Mine"
    )
    result = Result(run)
    return result, written(result, tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A single recursive fit on weekly bars, so that its page has every kind of chart."""
    bars = random_bars(150, freq="W-FRI")
    bars.attrs = {"name": MARKUP, "source": "/home/ann/x.csv", "repairs": ["Read <b>it</b>."]}
    run = run_of(bars, outside={MARKUP: bars["close"] * 1.01}, interval="1wk", horizon=2, fill="close")
    run = with_forecasts(
        run,
        epochs=pd.DataFrame({"train_loss": [2.0, 1.0], "validation_loss": np.nan}, [1, 2]),
        spans=pd.DataFrame(
            {"span": np.where(DAY[:150] < WARM_UP, "train", "test"), "forecast": bars["close"]}
        ),
        vintages=pd.Series(2016.0, bars.index).where(bars.index.year >= 2016),
        importance=pd.DataFrame(
            {"gain": [0.02, 0], "t": [4.0, 0.1], "matters": [True, False]}, ["/home/ann/vix", MARKUP]
        ),
        paths=pd.DataFrame(100.0, bars.index[[WARM_UP, -1]], [1, 2]),
    )
    return Result(run), Result(run).save(tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def overview(tmp_path_factory):
    """Twelve tickers that go nowhere but for T0, and one that failed. Only T0 has a folder."""
    pool = {f"T{n}": random_bars(120, n, drift=0 if n else 0.01, volatility=0.003) for n in range(12)}
    for name, bars in pool.items():
        bars.attrs["name"] = name
    forecasts = {name: made_up_run(bars, 0.01 * (name == "T0")).forecasts for name, bars in pool.items()}
    first = run_ticker(pool["T0"], forecasts["T0"].settings, {"lstm": forecasts["T0"]}, None, True, True)
    folders = TickerFolders(pool, True)
    folders.take("T0", first.files)
    rows = {
        name: screen_row(bars, forecasts[name], np.zeros(len(pool[name]))) for name, bars in pool.items()
    } | {"T0": first.row}
    table = screen(rows, {"GONE": "Cannot read /home/ann/GONE.csv: it is empty."})
    result = Result(trade_forecasts(pool, {"lstm": forecasts}, screen=lambda market: table), folders)
    return result, result.save(tmp_path_factory.mktemp("many"))


def test_the_first_screen_says_what_is_held_what_comes_next_and_how_it_did(plain, visit, device):
    result, page = plain[0], visit(plain[1], device)
    shares = result.fills.query("strategy == 'lstm'")["size"].sum()
    equity, close = 100_000 * (1 + result.returns["lstm"]).prod(), BARS["close"].iloc[-1]
    now = on_first_screen(page, "#now")
    assert f"{-shares * close / equity:.0%} short prices" in now
    size = float(
        re.search(r"At the next open it would buy ([\d,.]+) shares, to be 80% long", now)[1].replace(",", "")
    )
    assert size == pytest.approx(0.8 * equity / close - shares, rel=0.002)
    assert "Your strategy Mine" in now

    on_first_screen(page, "#standings")
    shown, keys = cells(page, "standings"), ("lstm", "custom", "buy_and_hold", "sma_cross", "ema_cross")
    assert list(shown) == ["LSTM", "Mine", "Buy-and-hold", "SMA crossover", "EMA crossover"]
    assert [row["Return"] for row in shown.values()] == [
        f"{(1 + result.returns[key]).prod() - 1:+.1%}" for key in keys
    ]

    said = page.inner_text("#verdict")
    assert "so the forecast is just the long-run average" in said
    assert not re.search(STATISTICS, said)
    page.click("#verdict summary >> nth=0")
    assert re.search(r"p = 1\.00", page.inner_text("#verdict"))
    assert "mine.py:Mine" in page.content()
    assert "ann lee" not in page.content()


def test_each_strategy_shows_its_position_its_trades_and_its_orders(plain, visit):
    result, page, dates = plain[0], visit(plain[1]), BARS.index.strftime("%Y-%m-%d")
    trades = [(date, row["Side"], row["Left"]) for date, row in cells(page, "trades").items()]
    assert trades == [(dates[201], "short", "still open"), (dates[101], "long", dates[151])]
    assert list(cells(page, "trades-1")) == [dates[281]]
    fills = result.fills.query("strategy == 'lstm'")
    assert f"LSTM: 2 trades, from {len(fills)} orders" in page.inner_text("#trades")
    assert next(iter(cells(page, "orders"))) == f"{fills.index[-1]:%Y-%m-%d}"
    assert int(cells(page, "strategies")["LSTM"]["Orders"]) == len(fills)
    assert page.locator("#position-chart .point").count() == len(fills)
    assert list(cells(page, "years")) == list(cells(page, "skill-years")) == ["2016", "2015"]

    def tooltip(place):
        page.evaluate("date => Plotly.Fx.hover('position-chart', {xval: Date.parse(date)})", dates[place])
        expect(page.locator("#position-chart .hoverlayer")).to_contain_text(dates[place])
        return page.locator("#position-chart .hoverlayer").text_content().replace(",", "")

    size, price = re.search(r"Bought ([\d.]+) shares at ([\d.]+)", tooltip(101)).groups()
    assert [float(size), float(price)] == pytest.approx(list(fills.iloc[0][["size", "price"]]), rel=1e-3)
    assert "Position : 100%" in tooltip(102)
    assert "Bought" not in tooltip(100)


def test_the_page_draws_every_chart_and_shows_markup_as_text(saved, visit):
    page = visit(saved[1] / "report.html")
    for closed in page.locator("section > details.more:not([open]) > summary").element_handles():
        closed.click()
    expect(page.locator(".plot[data-drawn]")).to_have_count(13)
    assert all(chart.locator("path.js-line, .point").count() for chart in page.locator(".plot").all())
    assert page.inner_text("h1") == MARKUP
    assert MARKUP in page.locator(".lines label").all_text_contents()
    assert page.inner_text(".outside h2").startswith(MARKUP)
    assert not page.locator("img, b").count()
    assert "/home/ann" not in page.content()
    assert "Train (in-sample)" in cells(page, "spans")
    assert "optimistic" in page.inner_text("#strategies")
    assert {name: row["Mattered"] for name, row in cells(page, "inputs").items()} == {
        "vix": "yes",
        MARKUP: "no",
    }
    assert [row["Vintage"] for row in cells(page, "skill-years").values()] == ["2016", "2016", ""]
    assert re.search(r"the 2016 vintage.* 1\.9 years old", page.inner_text("#forecasts"))
    assert (saved[0].summary["vintage"], saved[0].summary["inputs"]["/home/ann/vix"]["matters"]) == (
        2016,
        True,
    )

    page.click("#tearsheets a")
    expect(page.locator("h1")).to_contain_text(MARKUP)
    assert "optimistic" in page.inner_text(".note")
    page.click("text=Back to the report")
    page.wait_for_url("**/report.html")


def test_the_overview_shows_holdings_and_profits_and_leads_to_a_ticker_and_back(overview, visit, device):
    result, page = overview[0], visit(overview[1] / "report.html", device)
    weights = result.weights.iloc[-1]
    assert f"{weights.sum():.0%} long in {(weights > 0).sum()} tickers" in on_first_screen(page, "#now")
    assert "Equal weight" in on_first_screen(page, "#standings")
    assert re.search(r"T0 made \w+%? of the profit", page.inner_text("#verdict"))
    assert not re.search(STATISTICS, page.inner_text("#verdict"))

    held = cells(page, "holdings")
    assert all(held[name]["Weight now"] == f"{weight:.1%}" for name, weight in weights[weights > 0].items())
    profit = sum(float(row["Profit"].replace(",", "")) for row in held.values())
    assert profit == pytest.approx(100_000 * result.strategy_scores.at["lstm", "total_return"], abs=6)
    assert (
        page.locator("#holdings-chart .js-fill").count()
        == page.locator("#profits-chart .point").count()
        == 12
    )
    assert page.inner_text("#failures dd") == "Cannot read GONE.csv: it is empty."

    page.click("#screen-table button:text-is('Close')")
    assert next(iter(cells(page, "screen"))) == "T0"
    page.fill("#screen input", "t0")
    expect(page.locator("#screen-table tbody tr:visible")).to_have_count(1)
    page.click("#screen-table a")
    expect(page.locator("h1")).to_have_text("T0")
    expect(page.locator("#equity-chart[data-drawn]")).to_be_visible()
    page.click("text=All tickers")
    expect(page.locator("h1")).to_have_text("13 tickers")


def test_the_tearsheet_of_a_portfolio_does_not_call_equal_weight_buy_and_hold(overview):
    sheet = (overview[1] / "tearsheet.html").read_text(encoding="utf-8")
    assert "Equal weight" in sheet
    assert "buy-and-hold" not in sheet.lower()
    assert overview[0].verdict.headline in overview[0]._repr_html_()


def test_an_intraday_chart_skips_the_nights_and_names_the_minute(visit, tmp_path):
    bars = random_bars(2000, freq="5min", volatility=0.001).between_time("09:30", "15:55")
    page = visit(written(Result(run_of(bars, interval="5m")), tmp_path), "desktop", timezone_id="Asia/Tokyo")
    page.locator("#strategies").get_by_role("button", name="1D").click()
    page.locator("#equity-chart").press("ArrowLeft")
    expect(page.locator("#equity-chart .hoverlayer")).to_contain_text(f"{bars.index[-1]:%Y-%m-%d %H:%M}")
    assert "Per year" not in page.inner_text("#standings")
    marks = page.locator("#position-chart .point").evaluate_all(
        "all => all.map(one => one.getBoundingClientRect().x)"
    )
    assert np.diff(sorted(marks)).max() < 50  # a night would take over 100 pixels


@pytest.mark.parametrize(
    ("weights", "settings", "held", "orders"),
    [
        (0, {}, "In cash", "At the next open it would place no order."),
        (DAY == 299, {"lot": 1}, "In cash", r"At the next open it would buy \d+ shares, to be 100% long."),
        (DAY < 299, {"fill": "close"}, "100% long prices", "At this close it would sell .* to be in cash."),
    ],
)
def test_the_position_and_the_order_are_told_apart(weights, settings, held, orders):
    (position,) = briefing.positions(made_up_run(BARS, weights={"lstm": weights}, **settings))
    assert position.held == held
    assert re.fullmatch(orders, position.orders)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/ann lee/mine.py:Mine", "mine.py:Mine"),
        (r"Cannot read C:\Users\Ann\KO.csv: it is empty.", "Cannot read KO.csv: it is empty."),
        (r"\\office\ann\KO.csv", "KO.csv"),
        ("../../ann/SPY.csv:close", "SPY.csv:close"),
        ("/ann/a.csv and /ann/b.csv", "a.csv and b.csv"),
        ("~/ann/models/", "models/"),
        ("BTC/USD on 1/2/2020, and / or 2:1", "BTC/USD on 1/2/2020, and / or 2:1"),
    ],
)
def test_a_path_loses_its_folders_and_other_text_stays(text, shown):
    assert without_folders(text) == shown


def test_an_order_that_waits_for_its_price_is_not_said_to_fill_at_the_open():
    class Stopped(bt.Strategy):
        def nextstart(self):
            self.buy(size=10)
            self.sell(size=10, exectype=bt.Order.Stop, price=1.5)

    plain = made_up_run(BARS[:60])
    run = trade_forecasts(plain.market.pool, plain.models, UserStrategy(Stopped, {}))
    assert briefing.positions(run)[1].orders == (
        "At the next open it would place no order. "
        "It has 1 order waiting: to sell 10 shares of prices (Stop at 1.5000)."
    )


def crash():
    bars = BARS[:60].copy()
    bars.iloc[50:, :4] *= 9
    return made_up_run(bars, weights={"lstm": -1})


def pair(**settings):
    pool = {"A": BARS[:60], "B": random_bars(60, 1)}
    forecasts = {name: made_up_run(bars, **settings).forecasts for name, bars in pool.items()}
    rows = {name: screen_row(bars, forecasts[name], np.zeros(len(pool[name]))) for name, bars in pool.items()}
    return trade_forecasts(pool, {"lstm": forecasts}, screen=lambda market: screen(rows, {}))


@pytest.mark.parametrize(
    "run",
    [
        pytest.param(crash, id="ruined"),
        pytest.param(lambda: made_up_run(BARS[: WARM_UP + 1]), id="one bar"),
        pytest.param(lambda: made_up_run(BARS[:60], cash=1, lot=1), id="no account trades"),
        pytest.param(lambda: pair(cash=1, lot=1), id="two tickers that are never bought"),
    ],
)
def test_an_odd_run_is_shown_without_a_number_that_is_not_one(run):
    result = Result(run())
    for text in (result.files(False, share_charts=True)["report.html"].decode(), result._repr_html_()):
        assert result.verdict.headline in text
        assert not re.search(r"\b(nan|inf|NaT|None)\b(?! were)", re.sub(r"(?s)<script.*?</script>", "", text))


def test_a_page_without_a_tearsheet_does_not_link_to_one(plain):
    assert b"tearsheet.html" not in plain[1].read_bytes()


def test_the_same_run_gives_the_same_bytes(saved):
    result, folder = saved
    assert result.files() == {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_a_weekly_tearsheet_agrees_with_the_summary(saved):
    shown = re.search(
        "<td>Sharpe</td><td>(.*?)</td><td>(.*?)</td>", (saved[1] / "tearsheet.html").read_text()
    )
    sharpe = saved[0].strategy_scores["sharpe"][["buy_and_hold", "lstm"]]
    assert list(map(float, shown.groups())) == list(sharpe.round(2))


def test_the_page_does_not_grow_with_a_long_history():
    bars = random_bars(60_000, freq="min", volatility=0.0005, drift=0)
    result = Result(made_up_run(bars, weights=dict.fromkeys(("sma_cross", "ema_cross"), 0), interval="1m"))
    text = page.report("X", result.run, result.scores, result.verdict, result.settings, library="plotly.js")
    assert len(text) < 2_500_000
