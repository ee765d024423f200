import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from lstm_signals import InputError, LSTMForecast, LSTMStrategy, Settings, load_prices, run_backtest
from lstm_signals.trading.market import Market
from lstm_signals.trading.replay import replay
from lstm_signals.trading.rule import PositionRule, sma_lead
from lstm_signals.trading.sizing import DRIFT, Band
from tests.series import predictable_bars, random_bars

BARS = predictable_bars(400)


def returns_from_fills(bars, fills, dates, settings):
    """Prices and costs are worked out afresh; only the dates and sizes of the fills are taken on trust."""
    quoted = (bars.open.fillna(bars.close) if settings.fill == "open" else bars.close)[fills.date].to_numpy()
    value = fills["size"] * quoted * (1 + np.sign(fills["size"]) * settings.slippage_bps / 1e4)
    moves = pd.DataFrame(
        {"cash": -value - value.abs() * settings.commission_bps / 1e4, "shares": fills["size"]}
    )
    held = moves.groupby(fills.date).sum().reindex(bars.index, fill_value=0).cumsum()
    equity = (settings.cash + held.cash + held.shares * bars.close)[dates]
    return equity / equity.shift(fill_value=settings.cash) - 1


@pytest.mark.parametrize(
    ("bars", "changes"),
    [
        (BARS, {}),
        (BARS, {"allow_short": True, "commission_bps": 10, "slippage_bps": 0}),
        (BARS, {"fill": "close"}),
        (BARS, {"cash": 7}),
        (BARS.assign(open=np.nan, high=np.nan, low=np.nan), {}),
    ],
    ids=["default", "short", "at the close", "less cash than a share", "closes alone"],
)
def test_returns_follow_from_fills_and_costs(bars, changes):
    run = run_backtest(bars, **changes).run
    for name, ledger in run.ledgers.items():
        assert len(ledger.fills) and not ledger.rejections, name
        assert ledger.returns.index.equals(bars.index[126:])
        expected = returns_from_fills(bars, ledger.fills, ledger.returns.index, run.settings)
        np.testing.assert_allclose(ledger.returns, expected, atol=1e-12, err_msg=name)
        assert ledger.weights.max(axis=None) <= 1 + 1e-9
    assert (run.ledgers["lstm"].weights.min(axis=None) < -0.1) == run.settings.allow_short


def replayed(bars, weights):
    return replay(Market({"": bars}, Settings(), bars.index[0]), weights.to_numpy()[:, None], Band(DRIFT))


def test_an_order_fills_at_the_next_open_and_survives_a_gap():
    bars = random_bars(5)
    bars.iloc[2:, :4] *= 1.6
    ledger = replayed(bars, pd.Series([0, 1, 1, 1, 1.0], bars.index))
    (fill,) = ledger.fills.to_dict("records")
    assert (fill["date"], fill["price"]) == (bars.index[2], pytest.approx(bars.open.iloc[2] * 1.0003))
    assert fill["size"] * fill["price"] + fill["commission"] == pytest.approx(100_000)


def test_every_reversal_is_filled_once_and_whole():
    weights = pd.Series(np.random.default_rng(0).uniform(0.2, 1, 400) * np.tile([1, -1], 200), BARS.index)
    ledger = replayed(BARS, weights)
    assert list(ledger.fills.date) == list(BARS.index[1:])
    np.testing.assert_allclose(ledger.weights[""], weights[:-1], atol=0.12)


def test_an_order_that_was_never_affordable_is_counted():
    class Greedy(bt.Strategy):
        def nextstart(self):
            self.buy(size=10**6)

    assert run_backtest(BARS, strategy=Greedy).summary["strategies"]["custom"]["rejected_orders"] == 1


def test_the_strategy_class_is_the_lstm_row_of_the_report():
    ledgers = run_backtest(BARS, strategy=LSTMStrategy, allow_short=True, test_start="2016-01-04").run.ledgers
    assert (
        ledgers["custom"].fills.date.iloc[0] >= pd.Timestamp("2016-01-04") == ledgers["lstm"].returns.index[0]
    )
    pd.testing.assert_series_equal(ledgers["custom"].returns, ledgers["lstm"].returns)


def test_crossovers_hold_what_backtraders_own_averages_say():
    class Cross(bt.Strategy):
        def __init__(self):
            self.gap = bt.ind.SMA(period=20) - bt.ind.SMA(period=60)

    cerebro = bt.Cerebro(stdstats=False)
    cerebro.adddata(bt.feeds.PandasData(dataname=BARS))
    cerebro.addstrategy(Cross)
    expected = np.array(cerebro.run()[0].gap.array) > 0
    np.testing.assert_array_equal(sma_lead(BARS.close, Settings()) > 0, expected)


def test_the_rule_leaves_only_when_a_round_trip_would_pay():
    rule = PositionRule(Settings())
    for _ in range(100):
        rule.step(0.0004, 0.002, 0.001, 5e-4)
    assert [
        rule.step(expected, expected + 0.0016, 0.001, 5e-4)
        for expected in (-0.0009, -0.0011, -0.0001, 0.0001)
    ] == [1, 0, 0, 1]


def test_the_rule_sizes_by_volatility_and_ignores_small_changes():
    rule = PositionRule(Settings(target_volatility=0.02))
    weights = [rule.step(0.01, 0.01, volatility, 5e-4) for volatility in (0.01, 0.022, 0.04, 0.036)]
    assert weights == pytest.approx([1, 1, 0.5, 0.5])


def test_the_rule_does_not_resize_small_bars_with_the_time_of_day():
    rule, day = PositionRule(Settings()), [0.002] * 6 + [0.0007] * 66 + [0.0015] * 6
    weights = [rule.step(2e-5, 1e-4, volatility, 5e-4) for volatility in day * 50]
    assert weights[-1] > 0.8 and np.count_nonzero(np.diff(weights)) < 5


def test_the_published_baselines_on_tesla_before_its_splits(data):
    bars = load_prices(csv=data / "recipes" / "TSLA_presplit.csv", start="2012-01-01", end="2019-04-30")
    scores = run_backtest(bars, test_start="2019-01-01").summary["forecast"]
    assert {model["n"] for model in scores.values()} == {82}
    halves = [scores[model]["mse"] / 2 for model in ("sma", "ema", "naive")]
    assert halves == pytest.approx([417.30120, 58.72834, 46.01469], abs=1e-5)
    assert scores["lstm"]["mse"] / 2 < 48.48832


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("class A(bt.Strategy): ...\nclass B(bt.Strategy): ...", "defines A, B. Choose one"),
        ("x = 1", "defines no subclass"),
        ("class A(bt.Strategy):\n  def next(self): 1 / 0", r"line 3: ZeroDivisionError"),
        ("class A(", "SyntaxError"),
    ],
)
def test_a_faulty_strategy_file_gets_a_short_error(tmp_path, code, message):
    (tmp_path / "mine.py").write_text(f"import backtrader as bt\n{code}\n")
    with pytest.raises(InputError, match=message):
        run_backtest(BARS, strategy=tmp_path / "mine.py")


def test_a_yearly_target_volatility_is_refused():
    with pytest.raises(InputError, match=r"for 15% a year on these bars, give 0\.009"):
        run_backtest(BARS, target_volatility=0.15)


@pytest.mark.parametrize("keyword", [{"top": 2}, {"csv": "prices.csv"}, {"param": {"a": 1}}])
def test_a_setting_that_one_ticker_would_not_apply_is_refused(keyword):
    with pytest.raises(InputError, match="Leave it out"):
        run_backtest(BARS, **keyword)


def test_interest_on_cash_is_the_risk_free_rate():
    class Idle(bt.Strategy): ...

    result = run_backtest(BARS, strategy=Idle, cash_rate=0.05)
    years, scores = (BARS.index[-1] - BARS.index[125]).days / 365.25, result.strategy_scores
    assert scores.at["custom", "total_return"] == pytest.approx(1.05**years - 1)
    assert np.isnan(scores.at["custom", "sharpe"])
    excess = result.returns["lstm"] - (1.05 ** (1 / 252) - 1)
    assert scores.at["lstm", "sharpe"] == pytest.approx(excess.mean() / excess.std() * 252**0.5)
    assert result.yearly_returns.at[2016, "lstm"] == pytest.approx(
        (1 + result.returns["lstm"]["2016":]).prod() - 1
    )


def test_a_benchmark_is_held_on_the_same_dates_and_saved_with_the_run(tmp_path):
    fund = random_bars(420, 5).drop(BARS.index[200:203])
    fund.to_csv(tmp_path / "FUND.csv")
    result = run_backtest(BARS, benchmark=tmp_path / "FUND.csv", html=False)
    growth = (1 + result.returns["benchmark"]).prod()
    assert growth == pytest.approx(fund.close[BARS.index[-1]] / fund.open.iloc[126] / 1.0005, rel=0.005)
    (tmp_path / "FUND.csv").write_text(fund[150:].to_csv())
    again = run_backtest(BARS, result.save(tmp_path / "run") / "settings.toml")
    assert again.run.label("benchmark") == "FUND" and again.returns.equals(result.returns)
    with pytest.raises(InputError, match="must have bars from"):
        run_backtest(BARS, benchmark=tmp_path / "FUND.csv")


def test_forecasts_of_unadjusted_closes_and_of_returns_are_put_on_the_scale_of_the_bars():
    factor = 0.5 * 1.01 ** (np.arange(400) // 63)
    source = BARS.div(factor, axis=0).assign(adj_close=BARS.close)
    bars, call = load_prices(source), 0.004 * np.sin(np.arange(400))
    given = {
        "unadjusted": source.close * (1 + call),
        "adjusted": BARS.close * (1 + call),
        "returns": BARS.close * 0 + call,
    }
    closes = run_backtest(bars, forecasts=given).run.external
    np.testing.assert_allclose(closes, closes[["adjusted"] * 3], rtol=1e-6)
    with pytest.raises(InputError, match="neither closes nor returns"):
        run_backtest(bars, forecasts={"percent": 100 * given["returns"]})


def test_the_verdict_is_about_the_model_that_a_strategy_builds():
    class Informed(bt.Strategy):
        def __init__(self):
            self.lstm = LSTMForecast(self.data, self.data.volume)

    class Patient(bt.Strategy):
        def __init__(self):
            self.near, self.far = LSTMForecast(self.data), LSTMForecast(self.data, horizon=5)

    bars = random_bars(500)
    ahead = np.log(bars.close).diff().shift(-1).fillna(0)
    bars["volume"] = 1e6 + 1e6 * (ahead + np.random.default_rng(9).normal(0, 0.036, 500))
    verdict = run_backtest(bars, strategy=Informed).verdict
    assert verdict.skill and verdict.headline.startswith("Your strategy's LSTM")
    assert "lstm" in verdict.outside
    skills = run_backtest(BARS, strategy=Patient).scores.skills
    assert skills["custom_lstm"].outcomes == pytest.approx(skills["lstm"].outcomes / 5, abs=1)


def test_a_forecaster_given_as_an_object_is_judged_and_the_inputs_that_mattered_are_named():
    bars, rng = random_bars(600), np.random.default_rng(9)
    ahead = np.log(bars.close).diff().shift(-1).fillna(0)
    bars = bars.assign(hint=ahead + rng.normal(0, 0.04, 600), noise=rng.normal(size=600))
    result = run_backtest(bars, inputs=["hint", "noise"], forecasters={"sma": Ridge(100)})
    assert result.verdict.outside["your_sma"].skill and "your_sma" in result.forecasts
    assert "helped by more than luck: hint." in result.verdict.text
