import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from arch import arch_model
from arch.bootstrap import StationaryBootstrap
from scipy import stats

from lstm_signals.evaluation.accuracy import forecast_scores, span_scores
from lstm_signals.evaluation.scores import Scores
from lstm_signals.evaluation.significance import clark_west, detectable_correlation, sharpe_draws
from lstm_signals.evaluation.volatility import ewma_volatility, garch_volatility
from tests.evaluation.runs import DRIFT, WARM_UP, made_up_run
from tests.series import random_bars


def clustered_closes(count):
    rng, variance, returns = np.random.default_rng(3), 1e-4, []
    for shock in rng.normal(size=count):
        returns.append(shock * math.sqrt(variance))
        variance = 5e-6 + 0.1 * returns[-1] ** 2 + 0.85 * variance
    return pd.Series(100 * np.exp(np.cumsum(returns)), pd.bdate_range("2015-01-05", periods=count))


def test_forecast_errors_match_a_hand_calculation():
    close = pd.Series([100.0, 102, 101, 101, 105])
    forecasts = pd.DataFrame({"model": [101.0, 103, 102, 103], "naive": close[:4]})
    scores = forecast_scores(forecasts, close, 1)
    called, moved = np.log([1.01, 103 / 102, 102 / 101, 103 / 101]), np.log([1.02, 101 / 102, 1, 105 / 101])
    assert scores.loc["model"].to_dict() == pytest.approx(
        {
            "n": 4,
            "mse": 2.5,
            "rmse": math.sqrt(2.5),
            "mae": 1.5,
            "mae_over_price": 1.5 / 102.25,
            "mape": (1 / 102 + 2 / 101 + 1 / 101 + 2 / 105) / 4,
            "r2": 1 - 10 / 10.75,
            "rmse_vs_naive": math.dist(called, moved) / math.hypot(*moved),
            "hit_rate": 2 / 3,
            "always_up": 2 / 3,
            "correlation": stats.pearsonr(called, moved).statistic,
        }
    )
    assert scores.loc["naive", "rmse_vs_naive"] == 1
    assert scores.loc["naive", ["hit_rate", "correlation"]].isna().all()


def test_spans_are_scored_apart():
    close = pd.Series([10.0, 11, 12, 13, 16, 19])
    spans = pd.DataFrame({"span": ["train"] * 3 + ["test"] * 3, "forecast": [11.0, 12, 13, 14, 17, 20]})
    scores = span_scores(spans, close, 1)[["n", "rmse", "naive_rmse"]]
    assert scores.T.to_dict("list") == {"train": [3, 0, 1], "test": [2, 2, 3]}


@pytest.mark.parametrize(("horizon", "lags"), [(1, 5), (5, 13)])
def test_clark_west_is_the_hac_regression_of_the_adjusted_loss_difference(horizon, lags):
    actual, noise = np.random.default_rng(0).normal(size=(2, 500))
    nested, model = np.full(500, 0.1), 0.02 * actual + 0.3 * noise
    adjusted = (actual - nested) ** 2 - ((actual - model) ** 2 - (nested - model) ** 2)
    fit = sm.OLS(adjusted, np.ones(500)).fit(cov_type="HAC", cov_kwds={"maxlags": lags})
    assert clark_west(actual, model, nested, horizon) == pytest.approx(stats.norm.sf(fit.tvalues[0]))


def test_overlapping_outcomes_do_not_pass_as_evidence():
    def rejections(horizon):
        series = np.random.default_rng(0).normal(size=(300, 2, 1000))
        sums = np.lib.stride_tricks.sliding_window_view(series, 10, axis=2).sum(axis=3)
        return np.mean([clark_west(actual, model, 0 * model, horizon) < 0.05 for actual, model in sums])

    assert rejections(horizon=10) < 0.09 < rejections(horizon=1)


def test_a_model_that_is_the_drift_up_to_rounding_has_no_evidence():
    actual, drift = np.random.default_rng(0).normal(size=200), np.full(200, DRIFT)
    assert clark_west(actual, drift + 1e-16 * actual, drift) == 1


def test_the_detectable_correlation_is_found_four_times_in_five():
    smallest = detectable_correlation(400)
    signal, noise = np.random.default_rng(0).normal(size=(2, 2000, 400))
    outcomes = smallest * signal + math.sqrt(1 - smallest**2) * noise
    found = stats.pearsonr(signal, outcomes, alternative="greater", axis=1).pvalue < 0.05
    assert found.mean() == pytest.approx(0.8, abs=0.03)


def test_sharpe_draws_are_those_of_a_plain_paired_bootstrap():
    returns = np.random.default_rng(0).normal(0.001, 0.01, (216, 2))
    expected = StationaryBootstrap(6, returns, seed=0).apply(lambda r: r.mean(0) / r.std(0, ddof=1), 1000)
    np.testing.assert_allclose(sharpe_draws(returns), expected, atol=1e-12)


def test_a_long_series_gets_the_textbook_standard_error():
    returns = np.random.default_rng(0).normal(0, 0.01, (40_000, 1))
    assert sharpe_draws(returns).std() == pytest.approx(1 / math.sqrt(40_000), rel=0.1)


def test_ewma_is_the_weighted_mean_of_squared_returns():
    close = clustered_closes(50)
    squares = np.diff(np.log(close)) ** 2
    variance = np.average(squares, weights=0.94 ** np.arange(49)[::-1])
    assert ewma_volatility(close, horizon=4).iloc[-1] == pytest.approx(math.sqrt(4 * variance))


@pytest.mark.parametrize("horizon", [1, 10])
def test_garch_matches_the_forecasts_of_arch(horizon):
    close = clustered_closes(1200)
    model = arch_model(100 * np.log(close).diff().dropna(), mean="zero", o=1)
    forecast = model.fit(last_obs=1000, disp="off").forecast(horizon=horizon, start=999)
    expected = np.sqrt(forecast.variance.sum(axis=1)) / 100
    np.testing.assert_allclose(garch_volatility(close, 1000, horizon).iloc[1000:], expected, rtol=2e-3)


def test_the_rivals_do_not_look_ahead():
    close = clustered_closes(500)
    changed = close.where(np.arange(500) < 300, close * np.random.default_rng(0).uniform(0.5, 2, 500))
    for rival in (ewma_volatility, lambda closes: garch_volatility(closes, 100)):
        pd.testing.assert_series_equal(rival(close)[:300], rival(changed)[:300], check_exact=True)
        pd.testing.assert_series_equal(rival(close)[:300], rival(close[:300]), check_exact=True)


def test_qlike_and_coverage_match_a_hand_calculation():
    bars = random_bars(200)
    moves, scores = np.diff(np.log(bars["close"]))[WARM_UP - 1 :], Scores(made_up_run(bars)).volatility
    assert scores.at["lstm", "qlike"] == pytest.approx(np.mean(np.log(0.015**2) + moves**2 / 0.015**2))
    assert scores.at["lstm", "coverage"] == np.mean(abs(moves - DRIFT) <= 0.02)
    assert scores.at["no_network", "coverage"] == np.mean(abs(moves) <= 1.64485 * 0.015)
