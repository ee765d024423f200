import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from lstm_signals import InputError, Settings
from lstm_signals.prices import largest_moves, load_prices
from tests.prices.comparing import assert_same_bars
from tests.series import random_bars

PRICES = ["open", "high", "low", "close"]
TRUE = random_bars(30, volatility=0.01)
DAY = TRUE.index[20]
BEFORE = TRUE.index < DAY


def as_traded(ratio):
    bars = TRUE.copy()
    bars.loc[BEFORE, PRICES] *= ratio
    bars.loc[BEFORE, "volume"] /= ratio
    return bars


def assert_true(bars):
    assert_same_bars(bars, TRUE, rtol=1e-12)


@pytest.mark.parametrize("ratio", [2, 1.5, 0.1])
@pytest.mark.parametrize("marks", [["adj close"], ["split"], ["adj close", "split"]])
@pytest.mark.parametrize("adjust", ["all", "splits"])
def test_a_marked_split_adjusts_the_whole_bar_once(load, ratio, marks, adjust):
    columns = {"adj close": TRUE["close"], "split": np.where(TRUE.index == DAY, ratio, 1)}
    content = as_traded(ratio).assign(**{name: columns[name] for name in marks}).to_csv()
    assert_true(load(content, adjust=adjust, stock_splits=f"{DAY.date()}={ratio}"))
    assert_true(load(content, adjust=adjust))


@pytest.mark.parametrize("ratio", [4, 1.02])
def test_a_listed_split_is_not_applied_to_adjusted_prices(load, ratio):
    assert_true(load(TRUE.assign(**{"Stock Splits": np.where(TRUE.index == DAY, ratio, 0)}).to_csv()))


def test_a_dividend_scales_prices_unless_only_splits_are_wanted(load):
    content = TRUE.assign(adjusted=TRUE["close"] * np.where(BEFORE, 0.98, 1)).to_csv()
    np.testing.assert_allclose((load(content) / TRUE).iloc[[19, 20]], [[0.98] * 4 + [1], [1] * 5])
    assert_true(load(content, adjust="splits"))


@pytest.mark.parametrize(("ratio", "answer"), [(2, "2"), (0.1, "1:10")])
def test_an_unmarked_split_is_asked_about(load, ratio, answer):
    content = as_traded(ratio).to_csv()
    for doubtful in (content, as_traded(ratio)["close"].to_csv()):
        with pytest.raises(InputError, match=f"stock_splits 2015-02-02={answer};"):
            load(doubtful)
    with pytest.raises(InputError, match="stock_splits"):
        load(content, stock_splits="2015-01-26=2")
    assert_true(load(content, stock_splits=f"2015-02-02={answer}"))
    assert largest_moves(load(content, stock_splits="none")).index[0] == DAY


def test_a_crash_of_no_usual_ratio_loads(load):
    assert load(as_traded(1.85).to_csv()).attrs["repairs"] == [
        "Kept 1 huge move as real: -46% on 2015-02-02."
    ]


def test_later_rows_change_no_earlier_ratio():
    table = as_traded(3).assign(split=np.where(TRUE.index == DAY, 3, 1))
    ratios = [(bars / bars.shift())[:15] for bars in (load_prices(table), load_prices(table[:15]))]
    assert_frame_equal(*ratios, rtol=1e-14)


def test_answers_survive_toml(tmp_path):
    settings = Settings(stock_splits=["2000-03-20=3:2"], columns=["close=Zu", "split="], timezone="UTC")
    (tmp_path / "s.toml").write_text(settings.to_toml())
    assert Settings.from_toml(tmp_path / "s.toml").model_dump() == settings.model_dump()


@pytest.mark.parametrize(
    "wrong", [{"stock_splits": "2000-03-20=0"}, {"columns": "Zu=close"}, {"timezone": "Mars"}]
)
def test_impossible_answers_are_refused(wrong):
    with pytest.raises(InputError, match="cannot be"):
        Settings(**wrong)


LONG = random_bars(500, volatility=0.01)


def paying(share):
    """As traded, with a dividend of this share of the price every 60 bars; `LONG` is the adjusted truth."""
    bars, dividend = LONG.copy(), np.zeros(500)
    for bar in range(480, 0, -60):
        bars.iloc[:bar, :4] /= 1 - share
        dividend[bar] = share * bars["close"].iloc[bar - 1]
    return bars.assign(dividend=dividend)


def assert_long(bars):
    assert_same_bars(bars, LONG, rtol=1e-12)


def test_dividends_are_added_where_the_prices_fall_by_them(load):
    for bars in (load(paying(0.02).to_csv()), load_prices(paying(0.02))):
        assert_long(bars)
        assert bars.attrs["repairs"] == ["Adjusted for 8 dividends."]
    assert_long(load_prices(LONG.assign(dividend=paying(0.02)["dividend"])))
    assert load_prices(paying(0.02), adjust="splits")["close"].tolist() == paying(0.02)["close"].tolist()


def test_dividends_too_small_to_show_go_by_the_layout_or_are_asked_about():
    traded = paying(0.0005)
    with pytest.raises(InputError, match=r"dividends add.*dividends ignore"):
        load_prices(traded)
    assert_long(load_prices(traded, dividends="add"))
    assert_long(load_prices(traded.assign(splitFactor=1)))
    assert_long(load_prices(traded.assign(adj_close=LONG["close"])))
    adjusted = LONG.assign(Dividends=traded["dividend"])
    assert_long(load_prices(adjusted, dividends="ignore"))
    assert_long(load_prices(adjusted.assign(**{"Stock Splits": 0})))


def test_clear_prices_overrule_the_layout():
    assert_long(load_prices(paying(0.03).assign(**{"Stock Splits": 0})))


def test_a_dividend_that_the_adjusted_close_leaves_out_is_added():
    adjusted = LONG["close"] / np.where(np.arange(500) < 120, 0.98, 1)
    assert_long(load_prices(paying(0.02).assign(adj_close=adjusted)))
