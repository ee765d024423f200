"""A verdict's findings on accounts: who led, by how much, and on what fills."""

import math
from collections.abc import Iterator

import pandas as pd

from .. import intervals
from ..trading.simulation import Traded
from ..wording import counted, joined, legible, moment, number
from .findings import Finding, Tone
from .performance import DEAREST_BPS
from .run import BENCHMARK, CUSTOM, Run
from .scores import Scores

SAME_TRADES = 1e-6
NEARLY_SAME_TRADES = 0.1
"""Sizes of the difference between two strategies' returns, as shares of the size of the returns."""
BEYOND_VOLUME = 0.1
"""With more than this share of its trading in fills beyond the volume, an account's lead is not claimed."""
LEVERED = 1.5


def trading_finding(subject: str, key: str, run: Run, scores: Scores) -> Finding:
    """Whether the account `key` beat holding everything, after costs."""
    own = scores.strategies.loc[key]
    held = scores.strategies.loc[run.held]
    rival = run.label(run.held).lower()
    if not own["trades"] or own["total_return"] <= -1:
        evidence = f"{rival.capitalize()} returned {number(held['total_return'], '+.1%')}."
        if own["trades"]:
            return Finding("bad", f"{subject} lost everything.", evidence, "trading")
        return Finding("neutral", f"{subject} never traded.", evidence, "trading")

    def pair(key: str, form: str) -> str:
        return f"{number(own[key], form)} against {number(held[key], form)}"

    richer, steadier = (own[name] > held[name] + 1e-9 for name in ("total_return", "sharpe"))
    where = "" if richer and steadier else " in return alone" if richer else " in Sharpe ratio alone"
    tone: Tone = "neutral"
    if not (richer or steadier):
        tone = "bad" if own[f"sharpe_vs_{run.held}_high"] < 0 else "neutral"
        answer = f"did not beat {rival}"
    elif own["total_return"] <= 0:
        answer = f"lost money, but led {rival}{where}"
    elif own["beyond_volume"] > BEYOND_VOLUME:
        tone = "warning"
        answer = f"has no proven lead over {rival}, as its orders were larger than the volume"
    elif steadier and own[f"sharpe_vs_{run.held}_low"] > 0:
        tone, answer = "good", f"beat {rival}{where}, by more than luck"
    else:
        answer = f"led {rival}{where}, but luck could explain it"
    days = (run.market.dates[-1] - run.market.opens).days
    made = f"{pair('total_return', '+.1%')}, over {counted(max(days, 1), 'day')}"
    if days >= 365:
        made = f"{number(own['cagr'], '+.1%')} a year against {number(held['cagr'], '+.1%')}"
    optimistic = ", with optimistic fills" if run.settings.fill == "close" else ""
    evidence = (
        f"After costs of {run.market.costs}{optimistic}, it returned {pair('total_return', '+.1%')}, with a "
        f"Sharpe ratio of {pair('sharpe', '.2f')}{_difference(own, run.held, 'a difference of')} and a worst "
        f"drawdown of {pair('max_drawdown', '.1%')}. {_break_even(own)}"
    )
    return Finding(tone, f"{subject} {answer}: after costs it made {made}.", evidence, "trading")


def rivals_finding(run: Run, scores: Scores) -> Finding:
    """How the LSTM's account did against the two crossovers, and against any `--benchmark`."""
    measures = {"total_return": "return", "sharpe": "Sharpe ratio", "max_drawdown": "worst fall"}
    ours, answers, evidence = scores.strategies.loc["lstm"], {}, []
    for key in (key for key in ("sma_cross", "ema_cross", BENCHMARK) if key in run.ledgers):
        theirs = scores.strategies.loc[key]
        name = f"the {'benchmark ' * (key == BENCHMARK)}{run.label(key)}"
        lost, won = (
            [words for measure, words in measures.items() if one[measure] > other[measure] + 1e-9]
            for one, other in ((theirs, ours), (ours, theirs))
        )
        if lost:
            answers[name] = f"{{}} beat it on {joined(lost)}."
        elif won and ours["beyond_volume"] <= BEYOND_VOLUME:
            answers[name] = f"It beat {{}} on {joined(won)}."
        else:
            answers[name] = "It has no proven lead over {}."
        evidence.append(
            f"T{name[1:]} returned {number(theirs['total_return'], '+.1%')}, with a Sharpe ratio of "
            f"{number(theirs['sharpe'])} and a worst drawdown of {number(theirs['max_drawdown'], '.1%')}."
        )
    sma, ema, *others = answers.items()
    pairs = [("both crossovers", sma[1]), *others] if sma[1] == ema[1] else answers.items()
    sentences = (
        sentence.format(name).replace("over both crossovers", "over either crossover")
        for name, sentence in pairs
    )
    return Finding(
        "neutral", " ".join(one[0].upper() + one[1:] for one in sentences), " ".join(evidence), "crossovers"
    )


def network_change(run: Run) -> float:
    ours, without = (run.ledgers[name].returns for name in ("lstm", "no_network"))
    size = max((ours**2).sum(), (without**2).sum())
    return math.sqrt(((ours - without) ** 2).sum() / size) if size else 0.0


def credit_finding(run: Run, scores: Scores) -> Finding:
    ours = scores.strategies.loc["lstm"]
    without = scores.strategies.loc["no_network"]
    change = network_change(run)
    if not without["trades"]:
        outcome = "never traded" if ours["trades"] else "never traded either"
    elif change <= SAME_TRADES:
        outcome = "made the same trades"
    else:
        outcome = (
            f"returned {number(without['total_return'], '+.1%')}, with a Sharpe ratio of "
            f"{number(without['sharpe'])}{_difference(ours, 'no_network', 'the LSTM adds')}"
        )
    evidence = f"The same rule without it {outcome}."
    # An account that stays in cash has no Sharpe ratio to subtract.
    lead = "sharpe_vs_no_network" if without["trades"] else "sharpe"
    subject = run.subjects["lstm"].lower()
    if change > NEARLY_SAME_TRADES and ours[f"{lead}_low"] > 0:
        if ours["beyond_volume"] > BEYOND_VOLUME:
            answer = "The LSTM earns no credit for a gain on orders that were larger than the volume."
            return Finding("neutral", answer, evidence, "credit")
        return Finding("good", f"The LSTM improved {subject} by more than luck.", evidence, "credit")
    if change > NEARLY_SAME_TRADES and ours[f"{lead}_high"] < 0:
        return Finding("bad", f"The LSTM made {subject} worse.", evidence, "credit")
    gap, how = ours["sharpe_vs_no_network"], "about as well without it"
    if abs(gap) > 0.05:
        how = f"{'worse' if gap > 0 else 'better'} without it, though luck could explain the gap"
    answer = f"The LSTM earns no credit for that result: the same rule did {how}."
    return Finding("neutral", answer, evidence, "credit")


def account_cautions(subject: str, key: str, run: Run, scores: Scores) -> Iterator[Finding]:
    ledger = run.ledgers[key]
    if (share := scores.strategies.at[key, "beyond_volume"]) > BEYOND_VOLUME:
        evidence = (
            f"Such fills were {share:.0%} of the value that it traded, and would have moved the price. Try a "
            "lower --cash. If the file counts volume in ticks or lots, and not in shares, this overstates it."
        )
        yield Finding("warning", f"{subject} traded more shares than the bars' whole volume.", evidence)
    calls = (ledger.orders["kind"] == "Margin call").sum()
    if (most := ledger.exposure.max()) > LEVERED or ledger.equity.min() < 0 or calls:
        answer = f"{subject} held up to {most:.1f} times its equity, which a broker may not allow."
        if (lowest := ledger.equity.min()) < 0:
            answer = f"{subject} lost more than it had: its equity fell to {number(lowest, '.0f')}."
        evidence = "A short position grows as it loses, and its loss has no limit."
        yield Finding("warning", answer, evidence + f" It had {counted(calls, 'margin call')}." * bool(calls))
    if count := sum(ledger.rejections.values()):
        reasons = "; ".join(f"{reason} ({times:,})" for reason, times in ledger.rejections.items())
        yield Finding(
            "warning", f"{subject} had {counted(count, 'order')} rejected.", f"The reasons: {reasons}."
        )
    if run.portfolio and len(profits := ledger.profits) > 2 and 0 < profits.sum() < 2 * profits.max():
        share = "all" if profits.max() >= profits.sum() else f"{profits.max() / profits.sum():.0%}"
        answer = (
            f"{legible(profits.idxmax())} made {share} of the profit, so "
            f"{subject[0].lower()}{subject[1:]} is mostly the record of one ticker."
        )
        evidence = f"It made {profits.max():,.0f}, and the rest {profits.sum() - profits.max():,.0f}."
        yield Finding("warning", answer, evidence, "concentration")
    if isinstance(ledger, Traded) and ledger.sized:
        evidence = (
            "Backtrader would trade one share. Here such an order closes the position, or opens one with the "
            "ticker's equal share of the equity. To choose otherwise, give a size or a sizer."
        )
        yield Finding(
            "neutral", f"{subject} gave no order sizes, so they were sized from the account.", evidence
        )


def run_cautions(run: Run) -> Iterator[Finding]:
    market = run.market
    if run.settings.fill == "close":
        evidence = "Orders fill at the very close they were decided on, which no trader can count on."
        yield Finding("warning", "The fills are optimistic.", evidence)
    if market.costs.lot and (
        unbought := market.members[market.first : -1].any(axis=0).sum()
        - run.ledgers[run.held].fills["ticker"].nunique()
    ):
        answer = f"One lot costs more than the account could spend on {counted(int(unbought), 'ticker')}."
        yield Finding(
            "warning",
            answer,
            f"Not even {run.label(run.held).lower()} could buy. Raise --cash or lower --lot.",
        )
    spreads = market.spreads[market.first :][market.listed[market.first :]]
    if (share := (spreads > 0).mean()) >= 0.01:
        answer = "The prices bounce between bid and ask, " + (
            "so fills paid that spread." if market.costs.spread else "and fills did not pay that spread."
        )
        evidence = (
            f"Earlier bars made a spread evident on {share:.0%} of the bars, where it was typically "
            f"{1e4 * pd.Series(spreads[spreads > 0]).median():.0f} bp a side. --no-spread leaves it unpaid."
        )
        yield Finding("neutral" if market.costs.spread else "warning", answer, evidence)
    if run.screen is None:
        if not run.portfolio and run.bars.attrs.get("stale"):
            evidence = f"They could not be refreshed, and end on {run.bars.index[-1]:%Y-%m-%d}."
            yield Finding("warning", "The prices are out of date.", evidence)
        return

    yield Finding(
        "warning",
        "A list of today's tickers leaves out those that failed, which flatters every return (survivorship "
        "bias).",
        "It flatters most of all a rule that buys past winners. Only each date's own list avoids it.",
    )
    for status, answer, evidence in (
        ("failed", "failed", "The rest ran without them. The table of tickers gives each reason."),
        ("stale", "could not be refreshed", "The table of tickers marks their prices as stale."),
    ):
        if count := int((run.screen["status"] == status).sum()):
            yield Finding("warning", f"{counted(count, 'ticker')} {answer}.", evidence)
    if intervals.is_intraday(run.settings.interval or "1d"):
        evidence = "Bars are matched by their stamps. In local times, one market would see another's future."
        yield Finding("warning", "Intraday bars must all be on one clock.", evidence)
    custom = run.ledgers.get(CUSTOM)
    all_ready = max(market.ready.values(), default=market.opens)
    if custom and all_ready > custom.dates[0] and not (custom.orders["date"] < all_ready).any():
        evidence = (
            "Backtrader calls next only once every feed is ready. To trade before the last listing, define "
            "prenext; to compare from then on, give --test-start."
        )
        yield Finding("warning", f"Your strategy placed no order before {moment(all_ready)}.", evidence)


def _difference(own: pd.Series, rival: str, whose: str) -> str:
    lead, low, high = (own[f"sharpe_vs_{rival}{end}"] for end in ("", "_low", "_high"))
    if math.isnan(low):
        return ""
    return f" ({whose} {number(lead, '+.2f')}, 95% interval {number(low, '+.2f')} to {number(high, '+.2f')})"


def _break_even(own: pd.Series) -> str:
    limits = {"Sharpe ratio": own["break_even_sharpe_bps"], "return": own["break_even_return_bps"]}
    leads = [
        f"in {name} up to costs of about {bps:.{1 if bps < 10 else 0}f} bp a side"
        if math.isfinite(bps)
        else f"in {name} even at {DEAREST_BPS:,} bp a side"
        for name, bps in limits.items()
        if bps > 0
    ]
    return f"It leads {', and '.join(leads)}." if leads else "It would not lead even if trading were free."
