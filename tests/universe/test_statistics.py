import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

from lstm_signals.evaluation.ranking import quantile_returns, rank_correlations, t_statistic
from lstm_signals.evaluation.selection import best_by_luck, deflated_sharpe, holm


def test_holm_agrees_with_statsmodels_and_counts_failures_as_tried():
    p_values = pd.Series([0.04, 0.001, np.nan, 0.03, 0.6, 0.011])
    expected = multipletests(p_values.fillna(1), method="holm")[1]
    np.testing.assert_allclose(holm(p_values, 6), np.where(p_values.isna(), np.nan, expected))


def test_the_best_by_luck_is_that_of_a_simulation():
    best = np.random.default_rng(0).normal(0, 0.5, (20_000, 100)).max(axis=1).mean()
    assert best_by_luck(100, 0.5) == pytest.approx(best, rel=0.02)


def test_the_deflated_sharpe_ratio_is_the_papers_formula_on_scipys_moments():
    returns = 0.012 - np.random.default_rng(1).gamma(2, 0.0055, 1250)
    ratio, gamma = returns.mean() / returns.std(ddof=1), 0.5772156649
    hurdle = 0.03 * ((1 - gamma) * stats.norm.isf(1 / 50) + gamma * stats.norm.isf(1 / (50 * np.e)))
    variance = 1 - stats.skew(returns) * ratio + (stats.kurtosis(returns) + 2) / 4 * ratio**2
    expected = stats.norm.cdf(ratio, hurdle, np.sqrt(variance / 1249))
    assert 0.5 < expected < 0.999
    assert deflated_sharpe(returns, 50, 0.03) == pytest.approx((ratio, hurdle, expected))


def test_the_best_of_many_worthless_trials_passes_only_if_it_is_not_deflated():
    deflated, naive = [], []
    for trials in np.random.default_rng(2).normal(0, 0.01, (200, 40, 500)):
        ratios = trials.mean(axis=1) / trials.std(axis=1, ddof=1)
        deflated.append(deflated_sharpe(trials[ratios.argmax()], 40, ratios.std(ddof=1)).probability)
        naive.append(deflated_sharpe(trials[ratios.argmax()], 1, 0).probability)
    assert np.mean(deflated) == pytest.approx(0.5, abs=0.05)
    assert np.mean(np.array(deflated) > 0.95) < 0.05 < 0.8 < np.mean(np.array(naive) > 0.95)


def test_rank_correlations_are_spearmans_over_the_tickers_that_have_both_values():
    rng = np.random.default_rng(3)
    expected, actual = (pd.DataFrame(rng.normal(size=(30, 8))).mask(rng.random((30, 8)) < 0.1) for _ in "ab")
    direct = [stats.spearmanr(expected.loc[n], actual.loc[n], nan_policy="omit")[0] for n in range(30)]
    np.testing.assert_allclose(rank_correlations(expected, actual), direct, atol=1e-12)


def test_quantile_returns_are_measured_from_the_days_mean():
    expected = pd.DataFrame([np.arange(10.0)])
    assert quantile_returns(expected, 7 - expected).tolist() == [4, 2, 0, -2, -4]


@pytest.mark.parametrize("mean", [-1, 0.05])
def test_the_t_statistic_has_newey_west_errors(mean):
    values = np.random.default_rng(4).normal(mean, 1, 100)
    fit = sm.OLS(values, np.ones(100)).fit(cov_type="HAC", cov_kwds={"maxlags": 4, "use_correction": False})
    assert t_statistic(pd.Series(values)) == pytest.approx(fit.tvalues[0])
