"""The evening job is the backtest's last step."""

import json
import math
from pathlib import Path

import pandas as pd
import pytest

from lstm_signals import load_prices, run_backtest, run_universe, walk_forward
from lstm_signals.forecasting.forecasts import LINES
from lstm_signals.prices import yahoo as download
from tests.fake_yahoo import NO_NETWORK, fake_yahoo
from tests.forecasters import OWN
from tests.series import predictable_bars, random_bars

SMALL = {"warm_up": 40, "networks": 1, "spread": False}
FLAGS = "--warm-up", 40, "--networks", 1, "--no-spread", "--workers", 1, "--json"
POOL = {name: predictable_bars(100, seed) for seed, name in enumerate("ABC")}
HALF_SHORT = """
import backtrader as bt

class HalfShort(bt.Strategy):
    def next(self):
        self.order_target_percent(target=-0.5)
"""


@pytest.fixture
def evening(command, monkeypatch):
    """Runs `forecast` on the evening of a row, with files that end there and an account if one is given."""

    def run(row, pool, *flags, shares=None, cash=None, days_later=0):
        for name, bars in pool.items():
            bars[: row + 1].to_csv(f"{name}.csv")
        now = POOL["A"].index[row].tz_localize("UTC") + pd.Timedelta(days=days_later, hours=22)
        monkeypatch.setattr(download, "now", lambda: now)
        if shares is not None:
            Path("held.csv").write_text("ticker,shares\n" + "".join(f"{t},{n}\n" for t, n in shares.items()))
            flags = *flags, "--holdings", "held.csv", f"--cash={cash}"
        done = command("forecast", "--csv", *(f"{name}.csv" for name in pool), *FLAGS, *flags)
        return done, json.loads(done.out or "[]")

    return run


@pytest.mark.parametrize(
    ("names", "flags", "settings"),
    [
        ("A", (), {}),
        ("ABC", ("--pooled", "--top", 2, "--lot", 1), {"pooled": True, "top": 2, "lot": 1}),
    ],
    ids=["one ticker", "portfolio"],
)
def test_sixty_evenings_of_orders_end_with_the_backtests_account(evening, names, flags, settings):
    pool, key = {name: POOL[name] for name in names}, "target_weight" if names == "A" else "portfolio_weight"
    shares, cash, weights, traded = dict.fromkeys(names, 0.0), 100_000.0, dict.fromkeys(names, 0.0), 0
    for row in range(39, 99):
        done, rows = evening(row, pool, *flags, shares=shares, cash=cash)
        assert done.status == 0, done.err
        sizes = [one["order"] for one in rows if one["order"]]
        assert sorted(sizes, key=lambda size: size > 0) == sizes
        for one in rows:
            name, size = one["ticker"], one["order"]
            assert one["previous_weight" if names == "A" else "previous_portfolio_weight"] == weights[name]
            assert size or one[key] == weights[name]
            assert one["order_cost"] == pytest.approx(abs(size) * one["close"] * 5e-4, rel=1e-3)
            price = pool[name].open.iloc[row + 1] * (1 + math.copysign(3e-4, size))
            most = max(cash, 0) / (price * 1.0002)  # after a gap up, the cash buys less
            size = min(size, math.floor(most) if "lot" in settings else most)
            cash -= size * price + abs(size) * price * 2e-4
            shares[name], weights[name], traded = shares[name] + size, one[key], traded + bool(size)

    result = run_backtest(pool["A"], **SMALL) if names == "A" else run_universe(pool, **SMALL, **settings)
    ledger = result.run.ledgers["lstm"]
    assert traded == len(ledger.fills) > 3
    assert list(shares.values()) == pytest.approx(ledger.holdings.tolist(), rel=1e-6)
    equity = cash + sum(shares[name] * pool[name].close.iloc[-1] for name in names)
    assert equity == pytest.approx(ledger.equity.iloc[-1], abs=0.005)


@pytest.mark.parametrize("flags", [("A",), ("AB",), ("AB", "--pooled")])
def test_a_strategy_decides_the_weight(evening, flags):
    Path("short.py").write_text(HALF_SHORT)
    _, rows = evening(60, {name: POOL[name] for name in flags[0]}, "--strategy", "short.py", *flags[1:])
    expected = [-0.5, 0.0 if "--pooled" in flags else -0.5][: len(rows)]
    assert [row["target_weight"] for row in rows] == pytest.approx(expected) and len(rows) == len(flags[0])


def test_a_strategys_order_and_its_stop_are_sized_for_the_account(evening):
    Path("short.py").write_text(HALF_SHORT)
    _, (row,) = evening(60, {"A": POOL["A"]}, "--strategy", "short.py", shares={"a": 10}, cash=5000)
    assert (10 + row["order"]) * row["close"] == pytest.approx(-(5000 + 10 * row["close"]) / 2)
    stop = "self.sell(size=10, exectype=bt.Order.Stop, price=1.5) if self.position else self.buy(size=10)"
    Path("stop.py").write_text(HALF_SHORT.replace("self.order_target_percent(target=-0.5)", stop))
    _, (row,) = evening(40, {"A": POOL["A"]}, "--strategy", "stop.py", "--lot", 1, shares={}, cash=1e6)
    ((kind, price, _, size),) = (order.values() for order in row["standing_orders"])
    assert (kind, price, size) == ("Stop", 1.5, -row["order"]) and 99 <= row["order"] <= 100


def test_a_forecaster_takes_the_place_of_the_lstm(command):
    Path("mine.py").write_text("from sklearn.linear_model import Ridge\nridge = Ridge(100)\n")
    flags = "forecast", "--csv", "acme.csv", "--forecaster", "mine.py:ridge"
    (row,) = json.loads(command(*flags, "--json", "--log", "log.csv").out)
    expected = walk_forward(load_prices(csv="acme.csv"), forecaster=OWN["scikit-learn"])
    assert [row[line] for line in LINES] == pytest.approx(expected.iloc[-1].tolist())
    assert "does not use --layers" in command(*flags, "--layers", "lstm:4").err
    assert "Give it as --forecaster" in command("score", "log.csv").err
    assert json.loads(command("score", "log.csv", *flags[3:], "--json").out)["changed"] == 0


def test_old_prices_give_no_orders_unless_they_are_allowed(evening):
    pool, account = {"A": POOL["A"]}, {"shares": {}, "cash": 1000}
    friday, monday = 44, 45
    for row, days_later, stale in [
        (monday, 1, False),
        (monday, 2, True),
        (friday, 3, False),
        (friday, 4, True),
    ]:
        done, (one,) = evening(row, pool, **account, days_later=days_later)
        assert (done.status, one["stale"], "order" in one) == (3 * stale, stale, not stale)
    assert "--allow-stale" in done.err
    done, (one,) = evening(monday, pool, "--allow-stale", **account, days_later=9)
    assert (done.status, one["stale"], "order" in one) == (0, True, True)
    done, (one,) = evening(monday, pool, days_later=9)
    assert (done.status, one["stale"]) == (0, True) and "Warning: A: Its prices end on" in done.err


@pytest.mark.parametrize("broken", [POOL["C"][:50], POOL["C"][:0]], ids=["a day behind", "unreadable"])
def test_one_ticker_without_fresh_prices_stops_every_order(evening, broken):
    done, rows = evening(50, POOL | {"C": broken}, "--pooled", shares={}, cash=1000)
    assert done.status == 3 and "Error: C:" in done.err and not any("order" in row for row in rows)
    assert [row["stale"] for row in rows] == [False, False, True][: len(rows)] and len(rows) > 1


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffTicker;Name;Shares\r\nb;Bee;1200,5\r\n;;\r\nGONE;;0\r\n",
        'My account\n\nshares, ticker\n"1,200.50", B \n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_holdings_may_come_from_a_spreadsheet(evening, text, encoding):
    Path("mine.csv").write_text(text, encoding=encoding, newline="")
    _, rows = evening(50, POOL, "--pooled", "--holdings", "mine.csv", "--cash", 0)
    assert {row["ticker"]: row["shares"] for row in rows} == {"A": 0, "B": 1200.5, "C": 0}
    assert rows[0]["ticker"] == "B" and rows[0]["order"] < 0


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("ticker,shares\nA,5\n", (), "needs the account's cash"),
        ("ticker,shares\nZ,5\n", ("--cash", 1), "line 2: ticker 'Z' is not among the tickers"),
        ("ticker,shares\nA,5\na,5\n", ("--cash", 1), "line 3: ticker 'a' is there twice"),
        ("ticker,shares\nA,\n", ("--cash", 1), "is not a number of shares"),
        ("ticker,shares\nA,1,000\n", ("--cash", 1), "more cells than the header"),
        ("ticker;shares\nA;1.000\n", ("--cash", 1), "decimals or thousands"),
        ("ticker,weight\nA,1\n", ("--cash", 1), "columns ticker, shares"),
        ("ticker,shares\nA,-50\n", ("--cash", 1), "The account is worth -"),
        ("ticker,shares\n", ("--cash", 1, "--top", 2), "does not use --top"),
        ("ticker,shares\n", ("--cash", 1, "--strategy", "nope.py"), "no such Python file"),
    ],
)
def test_an_account_that_is_not_clear_is_refused(evening, text, flags, message):
    Path("mine.csv").write_text(text)
    done, rows = evening(50, {"A": POOL["A"]}, "--holdings", "mine.csv", *flags)
    assert (done.status, rows) == (2, []) and message in done.err


def test_forecast_gives_the_backtests_lines_and_weights(command):
    run = run_backtest(load_prices(csv="acme.csv")).run
    for row in range(390, 395):
        day = run.bars.index[row].date().isoformat()
        (latest,) = json.loads(command("forecast", "--csv", "acme.csv", "--end", day, "--json").out)
        assert list(latest) == [
            "ticker",
            "as_of",
            "stale",
            "close",
            *LINES,
            "target_weight",
            "previous_weight",
            "last_refit",
        ]
        assert (latest["ticker"], latest["as_of"], latest["last_refit"]) == ("acme", day, "2016-07-01")
        assert [latest[line] for line in LINES] == run.forecasts.lines.iloc[row].tolist()
        held = run.ledgers["lstm"].exposure[run.bars.index[row : row + 2]].tolist()
        assert [latest["previous_weight"], latest["target_weight"]] == pytest.approx(held, abs=0.03)


def test_forecast_exits_3_on_stale_prices_unless_they_are_allowed(command, home, monkeypatch):
    flags = "forecast", "--ticker", "X", "--json"
    with fake_yahoo({"X": random_bars()}) as yahoo:
        assert command(*flags).status == 0
        later = download.now() + pd.Timedelta(days=2)
        monkeypatch.setattr(download, "now", lambda: later)
        yahoo.outage = NO_NETWORK
        stale, allowed = command(*flags), command(*flags, "--allow-stale")
        assert command("forecast", "--ticker", "Y", "--allow-stale").status == 3
    assert (stale.status, allowed.status) == (3, 0)
    assert json.loads(allowed.out)[0]["stale"] is True and "--allow-stale" in stale.err


def test_forecast_goes_on_past_a_ticker_that_fails(command):
    Path("empty.csv").touch()
    status, out, err = command("forecast", "--csv", "empty.csv", "acme.csv")
    assert status == 3 and "acme" in out and "target_weight" in out and "empty" in err
