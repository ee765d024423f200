"""Backtrader and the replay keep the same books, and both agree with a calculation of the test's own."""

import numpy as np
import pandas as pd
import pytest

from lstm_signals.trading.following import follow
from lstm_signals.trading.ledger import Ledger
from lstm_signals.trading.replay import replay
from lstm_signals.trading.sizing import Band
from tests.trading.markets import awkward_market, equity_afresh


def changing_weights(market, seed):
    rng, shape = np.random.default_rng(seed), market.closes.shape
    drawn = rng.choice([0, 1, 1, -1 if seed % 3 else 0], shape) * rng.uniform(0.3, 2, shape)
    weights = pd.DataFrame(drawn).where(rng.random(shape) < 0.3).ffill().fillna(0).to_numpy()
    return weights / np.abs(weights).sum(axis=1, keepdims=True).clip(min=1)


@pytest.mark.parametrize("seed", range(24))
def test_the_replay_is_backtraders_account_to_the_cent(seed):
    market = awkward_market(seed, portfolio=seed % 2)
    weights, band = changing_weights(market, seed), Band(0, 0.25) if seed % 2 else Band(0.1)
    replayed, traded = (
        replay(market, weights, band),
        Ledger(market, follow(market, weights, band), weights, band),
    )
    assert not traded.rejections
    for table in ("fills", "orders", "pending", "carry"):
        pd.testing.assert_frame_equal(getattr(replayed, table), getattr(traded, table), rtol=1e-9, atol=1e-6)
    np.testing.assert_allclose(replayed.equity, traded.equity, rtol=0, atol=0.005)

    np.testing.assert_allclose(
        traded.equity, equity_afresh(market, traded.fills)[traded.dates], rtol=0, atol=0.005
    )
    gain = (
        traded.equity.iloc[-1]
        - traded.cash
        - traded.carry["interest"].sum()
        + traded.carry["borrowing"].sum()
    )
    assert [traded.profits.sum(), traded.trades["profit"].sum()] == pytest.approx([gain, gain], abs=0.005)
    last = traded.orders_for(traded.holdings, traded.balance)
    tonight = traded.pending[traded.pending["date"] == market.dates[-1]]
    assert dict(zip(last.ticker, last["size"], strict=True)) == pytest.approx(
        dict(zip(tonight.ticker, tonight["size"], strict=True))
    )
