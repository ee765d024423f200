"""A run in whole sentences, for the page and the terminal: what it holds, and what comes next."""

import math
from typing import NamedTuple

import pandas as pd

from .. import wording
from ..evaluation.run import Run
from ..intervals import DAYS_A_YEAR
from ..settings import Settings
from ..trading.ledger import Ledger
from ..wording import amount, counted, joined, legible, moment, number
from .records import vintage_in_use

MOST_NAMED = 5


class Position(NamedTuple):
    """One account after the last bar."""

    whose: str
    held: str
    orders: str
    detail: str


def positions(run: Run) -> list[Position]:
    """The LSTM strategy's, and that of the user's strategy."""
    describe = _many if run.portfolio else _one
    return [Position(whose, *describe(run, run.ledgers[key])) for key, whose in run.subjects.items()]


def at_market(ledger: Ledger) -> pd.DataFrame:
    """The open orders that will fill on the next bar, whatever its prices."""
    return ledger.pending[ledger.pending["kind"].isin(["Market", "Margin call"])]


def share_count(shares: float) -> str:
    """Whole if it is whole, and otherwise to four digits."""
    return number(shares, ".0f") if float(shares).is_integer() else amount(shares)


def money(value: float, sign: str = "") -> str:
    return number(value, f"{sign}.{2 if 0 < abs(value) < 100 else 0}f")


def price(value: float) -> str:
    return amount(value, 5)


def span(dates: pd.DatetimeIndex) -> str:
    return f"{moment(dates[0])} to {moment(dates[-1])}"


def bars(run: Run) -> str:
    return f"{counted(len(run.market.dates), wording.bar(run.settings.interval))}, {span(run.market.dates)}"


def ahead(run: Run) -> str:
    return "the next close" if run.settings.horizon == 1 else f"the close {run.settings.horizon} bars ahead"


def scored(run: Run) -> str:
    """Which forecasts of one ticker are scored."""
    dates = run.bars.index[run.first_scored + run.settings.horizon :]
    return (
        f"{counted(len(dates), 'forecast')} of {ahead(run)}, {span(dates)}, each made from earlier bars only."
    )


def terms(run: Run) -> str:
    """The dates, the cash, the costs and the fills of every account."""
    spread = (
        " Where earlier bars show a wider spread between bid and ask, that is paid." * run.settings.spread
    )
    return (
        f"{span(run.market.scored)}, from {amount(run.settings.cash)} in cash. Costs, where 1 bp is "
        f"0.01%, are {run.market.costs}.{spread} Orders fill {fills(run.settings, run.has_opens)}."
    )


def fills(settings: Settings, has_opens: bool = True) -> str:
    if settings.fill == "close":
        return "at the close they were decided on (optimistic)"
    return "at the next bar's open" if has_opens else "at the next bar's close, as the bars have no opens"


def forecast(run: Run) -> str:
    """One ticker's, from its last bar."""
    last = run.forecasts.lines.iloc[-1]
    return (
        f"From {price(run.bars['close'].iloc[-1])}, the forecast of {ahead(run)} is "
        f"{price(last['forecast'])} ({number(math.expm1(last['expected_return']), '+.2%')}), with a "
        f"{number(last['prob_up'], '.0%')} chance of a rise. Nine times in ten it should land between "
        f"{price(last['lower'])} and {price(last['upper'])}."
    )


def vintage(run: Run) -> str:
    """The pretrained networks behind the latest forecasts, and their age."""
    if (year := vintage_in_use(run)) is None:
        return "No pretrained networks had a part in the latest forecast."
    cutoff = pd.Timestamp(year, 1, 1)
    years = (run.market.dates[-1] - cutoff).days / DAYS_A_YEAR
    age = f"{years:.1f} years" if years >= 1 else counted(round(12 * years), "month")
    return (
        f"The pretrained networks in use are the {year} vintage. They were trained on many tickers' bars "
        f"before {moment(cutoff)}, so at the last bar they were {age} old."
    )


def _one(run: Run, ledger: Ledger) -> tuple[str, str, str]:
    weight = ledger.weights.iat[-1, 0]
    shares = ledger.holdings.iloc[0]
    name = legible(run.market.tickers[0])
    orders = [_order(size, aim) for size, aim in at_market(ledger)[["size", "weight"]].to_numpy()]
    text = _next(run, ledger, orders)
    if not shares:
        return "In cash", text, f"The account {_account(ledger)}"
    detail = f"The position is {share_count(abs(shares))} shares. The account {_account(ledger)}"
    return f"{_side(weight)} {name}", text, detail


def _many(run: Run, ledger: Ledger) -> tuple[str, str, str]:
    weights, pending = ledger.weights.iloc[-1], at_market(ledger)
    weights = weights[weights != 0].sort_values(key=abs, ascending=False, kind="stable")
    sides = (weights[weights > 0], weights[weights < 0])
    held = [f"{_side(some.sum())} in {counted(len(some), 'ticker')}" for some in sides if len(some)]
    orders = [
        f"{verb} {joined([legible(name) for name in names[:MOST_NAMED]], len(names))}"
        for verb, side in (("buy", pending["size"] > 0), ("sell", pending["size"] < 0))
        if len(names := pending.loc[side, "ticker"].unique())
    ]
    largest = [
        f"{legible(name)} ({number(weight, '.1%')})" for name, weight in weights.head(MOST_NAMED).items()
    ]
    detail = (
        f"Its largest holding{' is' if len(largest) == 1 else 's are'} {joined(largest)}. " if largest else ""
    )
    text = _next(run, ledger, orders)
    return ", ".join(held) or "In cash", text, f"{detail}The account {_account(ledger)}"


def _side(weight: float) -> str:
    return (
        f"{number(abs(weight), '.0%' if abs(weight) >= 0.01 else '.2%')} {'short' if weight < 0 else 'long'}"
    )


def _order(size: float, weight: float = math.nan) -> str:
    text = f"{'buy' if size > 0 else 'sell'} {share_count(abs(size))} shares"
    return text if math.isnan(weight) else f"{text}, to be {_side(weight) if weight else 'in cash'}"


def _next(run: Run, ledger: Ledger, orders: list[str]) -> str:
    """The `orders` at the market, and then those that wait, as a stop does."""
    when = "At the next open" if run.has_opens else "At the next close"
    when = "At this close" if run.settings.fill == "close" else when
    waiting = ledger.pending.drop(at_market(ledger).index)
    named = [
        f"to {_order(size)} of {legible(ticker)} ({kind}{f' at {price(limit)}' * math.isfinite(limit)})"
        for ticker, size, kind, limit in waiting[["ticker", "size", "kind", "limit"]]
        .head(MOST_NAMED)
        .to_numpy()
    ]
    text = f"{when} it would {', and '.join(orders) or 'place no order'}."
    return (
        f"{text} It has {counted(len(waiting), 'order')} waiting: {joined(named, len(waiting))}."
        if named
        else text
    )


def _account(ledger: Ledger) -> str:
    return f"went from {money(ledger.cash)} to {money(ledger.equity.iloc[-1])}."
