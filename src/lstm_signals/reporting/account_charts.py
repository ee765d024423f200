"""The charts of what the accounts were worth, what they held, and where they traded."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..evaluation.run import BENCHMARK, CUSTOM, Run
from ..trading.ledger import Ledger
from .briefing import price, share_count
from .figures import (
    BLUE,
    GREEN,
    GREY,
    PALE_BLUE,
    RED,
    THINNED,
    Chart,
    Spec,
    amounts,
    bars,
    colours,
    figure,
    growth_chart,
    line,
    shares,
    thinned,
    values,
)
from .records import return_rows

MOST_MARKS = 1500
MOST_STACKED, MOST_BARS = 11, 40
"""Limits on the tickers that a chart names."""
HOLDINGS_POINTS = 1500


def own_accounts(run: Run) -> list[str]:
    """Those whose positions and trades a page shows: the LSTM's, and the user's."""
    return [key for key in dict.fromkeys(("lstm", CUSTOM, *run.models, *run.external)) if key in run.ledgers]


def equity_chart(run: Run) -> Chart:
    hidden = run.ledgers.keys() - {*own_accounts(run), run.held, BENCHMARK}
    returns = return_rows(run.ledgers).reindex(_from_the_start(run.ledgers["lstm"]), fill_value=0)
    return growth_chart(returns, run.settings.cash, run.label, "Value", hidden)


def account_charts(run: Run, key: str) -> Iterator[Chart]:
    ledger = run.ledgers[key]
    ending = "" if key == "lstm" else f"-{own_accounts(run).index(key)}"
    charts = [_holdings(ledger), _profits(ledger)] if run.portfolio else [_orders(run.bars["close"], ledger)]
    return (chart._replace(key=chart.key + ending) for chart in charts)


def _from_the_start(ledger: Ledger) -> pd.DatetimeIndex:
    """Its dates, after the close at which it had only its starting cash."""
    return ledger.dates.insert(0, ledger.market.opens)


def _orders(close: pd.Series, ledger: Ledger) -> Chart:
    fills = ledger.fills.tail(MOST_MARKS)
    frame = pd.DataFrame({"close": close, "weight": ledger.weights.iloc[:, 0]})
    frame = frame.reindex(_from_the_start(ledger)).fillna({"weight": 0})
    places = (frame.index.searchsorted(fills["date"], side="right") - 1).clip(min=0)
    rows, fills = thinned(frame, places), fills.assign(date=frame.index[places])
    # The close's tooltip describes the orders. A tooltip of their own would show on the bars near them too.
    told = dict.fromkeys(rows.index, "")
    for date, size, paid in zip(fills["date"], fills["size"], fills["price"], strict=True):
        told[date] += (
            f"<br>{'Bought' if size > 0 else 'Sold'} {share_count(abs(size))} shares at {price(paid)}"
        )
    share = (
        fills["size"].abs()
        * fills["price"]
        / np.append(ledger.cash, ledger.equity.abs().clip(lower=1e-9))[places]
    )

    def marks(name: str, side: pd.Series, colour: str, symbol: str) -> Spec:
        marker = {"color": colour, "symbol": symbol, "size": values(4 + 9 * share[side].clip(upper=1) ** 0.5)}
        more: Spec = {"mode": "markers", "marker": marker | {"line": {"width": 0}}, "hoverinfo": "skip"}
        return line(name, fills["price"][side], colour, x=values(fills["date"][side]), **more)

    below: Spec = {"yaxis": "y2", "showlegend": False, "fill": "tozeroy", "fillcolor": PALE_BLUE}
    traces = [
        line("Close", rows["close"], GREY, text=list(told.values()), hovertemplate="%{y}%{text}"),
        marks("Bought", fills["size"] > 0, GREEN, "triangle-up"),
        marks("Sold", fills["size"] < 0, RED, "triangle-down"),
        line("Position", rows["weight"], BLUE, 1, **below),
    ]
    note = (
        "Each triangle is an order that filled, and its size shows how much of the account it moved. The "
        "lower panel is the position as a share of the account. Below 0 is short."
    )
    note += THINNED * (len(rows) < len(frame))
    if len(fills) < len(ledger.fills):
        note += f" Only the latest {MOST_MARKS:,} orders are marked."
    axes = amounts("Price", rows["close"]), shares("Position", 0, rangemode="tozero")
    return Chart("position", "Price, orders and position", note, figure(rows.index, traces, *axes), "tall")


def _holdings(ledger: Ledger) -> Chart:
    weights, every = ledger.weights, -(-len(ledger.dates) // HOLDINGS_POINTS)
    weights = weights.iloc[(len(weights) - 1) % every :: every]
    sizes = weights.abs().mean()
    named = sizes[sizes > 0].nlargest(MOST_STACKED).index
    groups = [(name, weights[[name]]) for name in named]
    if len(others := sizes[sizes > 0].index.difference(named)):
        groups.append((others[0] if len(others) == 1 else f"{len(others):,} more", weights[others]))
    traces = []
    palette = [*colours([str(place) for place in range(len(named))]).values(), GREY]
    for (name, some), colour in zip(groups, palette, strict=False):
        area: Spec = {"fillcolor": f"{colour}b0", "legendgroup": colour}
        traces.append(line(name, some.clip(lower=0).sum(axis=1), colour, 0, stackgroup="long", **area))
        if (short := some.clip(upper=0).sum(axis=1)).any():
            traces.append(
                line(f"{name}, short", short, colour, 0, stackgroup="short", showlegend=False, **area)
            )
    note = "Each ticker's share of the account, with the largest on average named. The rest is cash."
    if every > 1:
        note += f" One bar in {every} is drawn."
    drawn = figure(
        weights.index, traces or [line("Cash", weights.sum(axis=1), GREY)], shares("Share of the account")
    )
    return Chart("holdings", "Holdings over time", note, drawn)


def _profits(ledger: Ledger) -> Chart:
    profits, note = ledger.profits, "The money made on each ticker, after the costs of its orders."
    if len(profits) > MOST_BARS:
        note += f" These are the {MOST_BARS} largest gains and losses, and the table has them all."
    profits = profits[profits.abs().nlargest(MOST_BARS).index].sort_values(ascending=False)
    trace = bars("Profit", profits, np.where(profits > 0, GREEN, RED).tolist())
    axis = {"title": {"text": "Profit"}, "tickformat": "~s", "hoverformat": ",.5r"}
    return Chart(
        "profits", "Profit by ticker", note, figure(profits.index, [trace], axis, type="category"), "half"
    )
