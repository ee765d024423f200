"""Users' own models, named features, and which inputs mattered."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from benchmarks.planted import planted_bars
from lstm_signals import InputError, Settings, features, walk_forward
from lstm_signals.forecasting.table import forecast, forecast_pool
from tests.forecasters import OWN
from tests.series import predictable_bars, random_bars, scrambled_after

BARS = predictable_bars(500)
EXAMPLES = Path(__file__).parents[2] / "models"


@pytest.mark.parametrize("model", [OWN["scikit-learn"], OWN["class"], f"{EXAMPLES}/gru.py:gru"])
def test_a_model_of_any_kind_finds_a_signal_and_earns_trust(model):
    before = random.getstate()
    lines = walk_forward(BARS, forecaster=model, refit=60)
    assert lines.expected_return[-200:].corr(np.log(BARS.close).diff().shift(-1)) > 0.35
    assert lines.trust.iloc[125] < 0.01 and lines.trust.iloc[-1] > 0.5
    assert random.getstate() == before


def test_the_boosting_example_finds_a_product_of_lags():
    bars, means = planted_bars("product", 2500, share=0.15)
    lines = walk_forward(bars, forecaster=f"{EXAMPLES}/boosting.py:boosting", refit=500)
    assert lines.raw_return[-350:].corr(means) > 0.75


def test_a_model_learns_from_the_named_features_and_from_realised_labels_alone():
    seen = []

    class Spy:
        features, window = ("return_0", "monday"), 3

        def fit(self, state, past):
            seen.append(past)

        def predict(self, state, windows):
            return np.zeros(len(windows))

    found = forecast(BARS, Settings(horizon=4), forecaster=Spy)
    past, count = seen[-1], BARS.index.get_loc(found.refits.index[-1])
    expected = features(BARS, horizon=4)[["return_0", "monday"]]
    np.testing.assert_array_equal(past.windows[-1], expected[count - 7 : count - 4])
    drift, volatility = found.no_network.iloc[count - 5][["expected_return", "volatility"]]
    outcome = np.log(BARS.close.iloc[count - 1] / BARS.close.iloc[count - 5])
    assert past.labels[-1] == pytest.approx((outcome - drift) / volatility, rel=1e-5)
    assert (expected.monday == (BARS.index.day_of_week == 0)).all()


def test_a_pool_trains_one_model_on_all_its_series():
    pool = {"signal": BARS, "late": predictable_bars(140, seed=3).shift(340, "B")}
    late = forecast_pool(pool, Settings(), forecaster=Ridge(100))["late"].lines
    assert late.trust.dropna().iloc[0] > 0.5


def test_an_edited_model_is_never_served_from_the_cache(tmp_path, home):
    file, tables = tmp_path / "mine.py", []
    for alpha in (1, 9):
        file.write_text(f"from sklearn.linear_model import Ridge\nmodel = Ridge({alpha})")
        tables.append(walk_forward(BARS[:200], forecaster=f"{file}:model"))
        pd.testing.assert_frame_equal(tables[-1], walk_forward(BARS[:200], forecaster=Ridge(alpha)))
    assert not tables[0].equals(tables[1])


def test_the_seed_decides_a_random_model():
    model = ExtraTreesRegressor(2, max_depth=2)
    first, again, other = (walk_forward(BARS[:150], forecaster=model, seed=seed) for seed in (0, 0, 1))
    assert first.equals(again) and not first.equals(other)


class Answers:
    def __init__(self, answer):
        self.fit, self.predict = lambda *_: None, lambda *_: answer


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"forecaster": LogisticRegression()}, "classifier"),
        ({"forecaster": 3}, "must be a scikit-learn regressor"),
        ({"forecaster": lambda shape: None}, "must build a Keras model"),
        ({"forecaster": Answers([np.nan])}, "one finite number"),
        ({"forecaster": Answers([1, 2, 3])}, r"shape \(3,\)"),
        ({"forecaster": "nope.py:model"}, "no such Python file"),
        ({"forecaster": f"{EXAMPLES}/boosting.py:nope"}, "defines no nope"),
        ({"forecaster": Ridge(), "layers": "lstm:4"}, "does not use layers"),
        ({"forecaster": Ridge(), "save_model": "model"}, "does not use save_model"),
        ({"commission_bps": 1}, "does not use commission_bps"),
    ],
)
def test_what_cannot_be_used_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        walk_forward(BARS[:130], **changes)


def test_an_error_in_a_models_file_names_its_line(tmp_path):
    (file := tmp_path / "mine.py").write_text("class Mine:\n  def fit(s, a, b):\n    1 / 0\n  predict = fit")
    with pytest.raises(InputError, match=r"mine\.py, line 3: ZeroDivisionError"):
        walk_forward(BARS, forecaster=f"{file}:Mine")


@pytest.mark.parametrize("seed", range(4))
def test_no_feature_depends_on_a_later_bar(seed):
    rng = np.random.default_rng(seed)
    bars = random_bars(900, seed).assign(x=rng.normal(size=900))
    hole = rng.integers(5, 700)
    bars = bars.drop(bars.index[hole : hole + 100])  # which brings the anniversaries close to the present
    whole = features(bars, inputs=["x"])
    assert np.isfinite(whole).all().all() and {"return_0", "x:level", "jumps_on_year"} < set(whole)
    for row in (25, hole, hole + 2, rng.integers(25, 799)):
        for other in (bars[: max(row, 20) + 1], scrambled_after(bars, row)):
            pd.testing.assert_frame_equal(
                features(other, inputs=["x"])[: row + 1], whole[: row + 1], check_exact=True
            )


@pytest.mark.parametrize("model", [None, Ridge(100)])
def test_the_input_that_carries_the_signal_is_the_one_that_matters(model):
    bars, _ = planted_bars("extra input", 900, share=0.15)
    bars["noise"] = np.random.default_rng(1).normal(size=len(bars))
    importance = forecast(bars, Settings(inputs=["noise", "x"]), forecaster=model).importance
    assert importance.matters.to_dict() == {"noise": False, "x": True}
    assert 0.07 < importance.gain["x"] < 0.2
