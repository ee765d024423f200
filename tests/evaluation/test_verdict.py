import numpy as np
import pytest

from lstm_signals.reporting.result import Result
from tests.evaluation.runs import WARM_UP, hint, made_up_run
from tests.series import random_bars
from tests.trading.markets import bouncing_bars

BARS = random_bars(1500)
CLOSE = BARS["close"]
MOVE = np.log(CLOSE).diff().shift(-1)
GAP = np.log(BARS["open"].shift(-1) / CLOSE)


def verdict(*args, bars=BARS, **options):
    return Result(made_up_run(bars, *args, **options)).verdict


def test_a_real_signal_is_skill_and_the_network_gets_the_credit():
    found = verdict(hint(MOVE, 0.3))
    assert (found.skill, found.headline) == (True, "The forecasts show skill.")
    assert found.p_value < 1e-6
    assert "beat buy-and-hold, by more than luck" in found.text
    assert "The LSTM improved the strategy" in found.text


def test_noise_is_not_skill():
    found = verdict(np.random.default_rng(5).normal(0, 0.001, len(BARS)))
    assert (found.skill, found.headline) == (False, "No evidence of skill.")


def test_a_network_that_changed_nothing_is_the_headline():
    found = verdict()
    assert (found.skill, found.p_value) == (False, 1)
    assert found.text.startswith("The LSTM changed nothing")


def test_a_better_guess_of_the_drift_is_not_skill():
    found = verdict(0.003, bars=random_bars(1500, drift=0.003))
    assert found.p_value < 0.001
    assert not found.skill
    assert "and not from timing" in found.text


def test_a_significant_test_is_not_skill_when_the_error_is_worse_than_no_change():
    found = verdict(5 * hint(MOVE, 0.3))
    assert found.p_value < 0.001
    assert not found.skill


def test_skill_in_the_overnight_gap_is_called_untradable():
    session, signal = (MOVE - GAP).fillna(0), hint(GAP, 0.6)
    session -= session.mean()
    found = verdict(signal - session * signal.cov(session) / session.var())
    assert found.skill
    assert "only in the overnight gap" in found.text
    assert "none that an order could reach" in found.headline
    assert (found.tone, verdict(hint(MOVE, 0.4)).tone) == ("neutral", "good")


def test_a_handful_of_forecasts_is_never_skill():
    found = verdict(MOVE[: WARM_UP + 20] / 2, bars=BARS[: WARM_UP + 20])
    assert not found.skill
    assert "too few forecasts" in found.text
    assert "by more than luck" not in found.text


def test_outside_models_face_the_same_judge_and_a_shift_is_called_out():
    signal = hint(MOVE, 0.3)
    result = Result(made_up_run(BARS, signal, {"shifted": CLOSE.shift(-1)}))
    same = Result(made_up_run(BARS, outside={"xgb": result.forecasts["forecast"]})).verdict.outside["xgb"]
    assert same.skill
    assert same.p_value == pytest.approx(result.verdict.p_value, abs=0)
    assert not result.verdict.outside["shifted"].skill
    assert "one-bar shift" in result.verdict.outside["shifted"].text


@pytest.mark.parametrize(("weight", "words"), [(0, "never traded"), (-200, "lost everything")])
def test_a_strategy_that_never_trades_or_is_ruined_is_said_to(weight, words):
    text = verdict(weights={"lstm": weight, "custom": weight}).text
    assert f"The strategy {words}" in text
    assert f"Your strategy Mine {words}" in text
    assert "nan" not in text


def test_fills_at_the_close_are_labelled_optimistic():
    assert "optimistic" not in verdict().text
    assert "optimistic" in verdict(fill="close").text


def test_skill_that_has_faded_is_said_to_in_the_headline():
    found = verdict(hint(MOVE, 0.4).where(BARS.index < "2017-06-01", 0))
    assert (found.skill, found.headline) == (
        True,
        "The forecasts show skill, but not in the latest three years.",
    )
    assert found.tone == "neutral"


def test_the_bounce_between_bid_and_ask_is_not_skill():
    bars = bouncing_bars(1500)
    result = Result(made_up_run(bars, -0.3 * np.log(bars.close).diff().fillna(0)))
    assert result.scores.skills["lstm"].accurate and not result.verdict.skill
    assert "beyond the bounce" in result.verdict.headline
    assert "so fills paid that spread" in result.verdict.text


def test_no_lead_is_claimed_on_fills_beyond_the_volume():
    text = verdict(hint(MOVE, 0.3), bars=BARS.assign(volume=100.0)).text
    assert "has no proven lead over buy-and-hold" in text and "ticks or lots" in text
    assert "beat buy-and-hold" not in text and "improved" not in text and "It beat" not in text


def test_a_short_that_outgrows_the_equity_gets_a_warning():
    bars = BARS.copy()
    bars.iloc[900:, :4] *= 2.5
    assert "The strategy lost more than it had" in verdict(bars=bars, weights={"lstm": -1}).text


def test_an_account_too_small_for_a_lot_is_told_so():
    assert ["One lot costs more" in verdict(cash=cash, lot=10).text for cash in (100, 10_000)] == [
        True,
        False,
    ]
