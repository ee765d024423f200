import numpy as np
import pandas as pd
import pytest

from benchmarks.planted import planted_bars
from lstm_signals import InputError, Settings, load_prices, walk_forward
from lstm_signals.forecasting.table import forecast
from tests.series import predictable_bars, random_bars

PRICES = ["open", "high", "low", "close"]


def error_ratio(bars, lines, horizon=1):
    actual = np.log(bars.close).diff(horizon).shift(-horizon)[lines.forecast.notna()]
    return np.sqrt(((actual - lines.expected_return) ** 2).mean() / (actual**2).mean())


def test_the_lines_agree_with_each_other():
    bars = predictable_bars()
    lines = walk_forward(bars)
    assert lines[:125].isna().all().all() and lines[125:].notna().all().all()
    lines, close = lines[125:], bars.close[125:]
    np.testing.assert_allclose(lines.forecast, close * np.exp(lines.expected_return))
    assert ((lines.lower < lines.forecast) & (lines.forecast < lines.upper)).all()
    assert lines.trust.between(0, 1).all() and lines.prob_up.between(0, 1).all()


def test_noise_earns_little_trust_and_the_band_holds_nine_closes_in_ten():
    bars, _ = planted_bars("none", 2000, seed=3)
    lines, ahead = walk_forward(bars), bars.close.shift(-1)
    assert error_ratio(bars, lines) < 1.002
    assert lines.trust.mean() < 0.2
    assert ahead.between(lines.lower, lines.upper)[125:-1].mean() == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("signal", ["linear", "extra input"])
def test_a_planted_signal_is_found(signal):
    bars, means = planted_bars(signal, 1500, share=0.15)
    lines = walk_forward(bars, inputs=list(bars.columns[5:]))[-500:]
    assert lines.expected_return.corr(means) > 0.85
    assert lines.trust.mean() > 0.6


def test_a_horizon_describes_the_close_that_many_bars_ahead():
    bars = random_bars(1500, volatility=0.01)
    lines = walk_forward(bars, horizon=9)
    assert lines.volatility[-500:].mean() == pytest.approx(0.03, rel=0.15)
    assert bars.close.shift(-9).between(lines.lower, lines.upper)[125:-9].mean() == pytest.approx(
        0.9, abs=0.03
    )
    assert error_ratio(bars, lines, 9) < 1.02


@pytest.mark.parametrize(
    ("freq", "count", "first"), [("W-FRI", 80, 51), ("ME", 120, 35), ("5min", 400, 249), ("B", 252, 125)]
)
def test_the_warm_up_follows_the_interval(freq, count, first):
    assert walk_forward(random_bars(count, freq=freq)).forecast.notna().argmax() == first


def test_refits_fall_on_the_first_bar_of_each_month():
    bars = random_bars()
    firsts = bars.index.to_series().groupby(bars.index.to_period("M")).min()
    assert list(forecast(bars, Settings()).refits.index) == [
        bars.index[125],
        *firsts[firsts > bars.index[125]],
    ]


def test_the_seed_and_a_rolling_history_change_the_networks():
    raw = [
        walk_forward(random_bars(), **s).raw_return.iloc[-1] for s in ({}, {"seed": 1}, {"train_window": 50})
    ]
    assert len(set(raw)) == 3


def test_a_frame_in_an_exchanges_zone_keeps_its_index():
    frame = random_bars().rename(columns=str.title).tz_localize("Asia/Tokyo")
    table = walk_forward(frame)
    assert table.index.equals(frame.index)
    np.testing.assert_array_equal(table, walk_forward(random_bars()))


def halted(bars):
    bars.iloc[200:260, :4], bars.iloc[200:260, 4] = bars.close.iloc[199], 0


def flat_at_first(bars):
    bars.iloc[:150, :4] = bars.close.iloc[150]


def flat_throughout(bars):
    bars[PRICES] = 50.0


def no_volume(bars):
    bars["volume"] = 0.0


def close_only(bars):
    bars[["open", "high", "low", "volume"]] = np.nan


def wild_tick(bars):
    bars.iloc[200, :4] *= 1e4


@pytest.mark.parametrize("harm", [halted, flat_at_first, flat_throughout, no_volume, close_only, wild_tick])
def test_odd_bars_give_finite_lines(harm):
    harm(bars := random_bars())
    lines = walk_forward(bars)[125:]
    assert np.isfinite(lines).all().all() and (lines.volatility > 0).all()


@pytest.mark.parametrize("factor", [0.01, 0.7, 1.15, 10])
@pytest.mark.parametrize("columns", [PRICES, ["close"], ["high"]])
def test_a_bad_tick_is_forgotten_within_a_month(factor, columns):
    clean = random_bars(330, volatility=0.006)
    bad = clean.copy()
    bad.loc[bad.index[300], columns] *= factor
    ratio = (walk_forward(bad).volatility / walk_forward(clean).volatility)[321:]
    assert ratio.between(1 / 1.5, 1.5).all()


def test_the_bad_ticks_of_the_euro_give_finite_lines(data):
    bars = load_prices(csv=data / "universe" / "EURUSD=X.csv", start="2007-01-01", end="2009-06-30")
    assert np.isfinite(walk_forward(bars)[125:]).all().all()


def test_too_few_bars_are_refused_with_the_number_needed():
    with pytest.raises(InputError, match=r"90 bars .* needs 126"):
        walk_forward(random_bars(90))


def test_rescaling_a_history_changes_no_return():
    bars = random_bars()
    rescaled = bars * [0.37, 0.37, 0.37, 0.37, 2]
    columns = ["expected_return", "raw_return", "volatility"]
    pd.testing.assert_frame_equal(
        walk_forward(rescaled)[columns], walk_forward(bars)[columns], check_exact=True
    )
