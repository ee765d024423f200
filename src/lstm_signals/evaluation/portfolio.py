"""What the accounts that held many tickers did, and whether to believe it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import pandas as pd

from .. import intervals
from ..settings import Settings
from ..trading.ledger import Ledger
from .performance import BENCHMARK
from .ranking import FEWEST_TICKERS, Ranking
from .significance import FEWEST_OUTCOMES, LEVEL
from .verdict import Finding, Verdict, trading_finding
from .wording import counted, label, moment, number, p_value

ACCOUNTS = ("lstm", "no_network", "sma_cross", "ema_cross", BENCHMARK)
"""The benchmark, buy-and-hold, is here an equal share of every ticker."""

SURVIVORSHIP = Finding(
    "warning",
    "A list of today's tickers has survivorship bias.",
    "It leaves out the companies that failed or were bought, which flatters every return here, and most of "
    "all a rule that buys past winners. Only a list as it stood at each date avoids that.",
)


@dataclass(frozen=True, kw_only=True)
class Portfolio:
    """The `ACCOUNTS`, and `custom` if the user's strategy had all the feeds.

    Attributes
    ----------
    strategies
        The `strategy_scores` of the ledgers.
    all_ready
        The date by which every ticker has had a forecast.
    """

    settings: Settings
    ledgers: dict[str, Ledger]
    strategies: pd.DataFrame
    periods_per_year: int
    ranking: Ranking
    all_ready: pd.Timestamp
    custom_name: str | None = None


def as_equal_weight(text: str) -> str:
    """Words or keys about the benchmark, under the name that it has in a portfolio."""
    names = {"Buy-and-hold": "Equal weight", "buy-and-hold": "equal weight", BENCHMARK: "equal_weight"}
    for name, ours in names.items():
        text = text.replace(name, ours)
    return text


def judge_portfolio(portfolio: Portfolio, screen: pd.DataFrame) -> Verdict:
    """Skill is an order of the tickers that holds from the next open, and is better than the drift's."""
    ranks, strategies, settings = portfolio.ranking.scores, portfolio.strategies, portfolio.settings
    ours = ranks.loc["lstm"]
    enough = ours["dates"] >= FEWEST_OUTCOMES * settings.horizon
    weaker = ours[["t_from_open", "t_vs_no_network"]].min(skipna=False)
    chance = NormalDist().cdf(-weaker) if enough and not math.isnan(weaker) else 1.0
    findings = [
        _ranking_finding(ranks, chance, enough),
        _screen_finding(screen),
        trading_finding("The portfolio", strategies.loc["lstm"], strategies, settings),
        _network_finding(strategies),
    ]
    if "custom" in portfolio.ledgers:
        name = f"Your strategy {label('custom', portfolio.custom_name)}"
        findings.append(trading_finding(name, strategies.loc["custom"], strategies, settings))
    findings = [Finding(tone, *map(as_equal_weight, words)) for tone, *words in findings]
    found = "The forecasts show" if chance < LEVEL else "No evidence of"
    return Verdict(
        skill=chance < LEVEL,
        p_value=chance,
        headline=f"{found} skill in ranking the tickers.",
        findings=(*findings, *_cautions(portfolio, screen)),
    )


def _ranking_finding(ranks: pd.DataFrame, chance: float, enough: bool) -> Finding:
    ours, plain = ranks.loc["lstm"], ranks.loc["no_network"]
    if not enough:
        evidence = (
            f"That takes {FEWEST_OUTCOMES} separate outcomes, each with {FEWEST_TICKERS} tickers or more."
        )
        return Finding("plain", "There is too little to judge a ranking.", evidence)
    evidence = (
        f"Their rank correlation with returns averaged {number(ours['rank_correlation'], '.4f')} "
        f"(t = {number(ours['t'], '.1f')}) over {counted(int(ours['dates']), 'date')}."
    )
    if math.isnan(ours["from_open"]):
        answer = "The bars have no opens, so no order could fill before the close that is forecast."
        return Finding("plain", answer, evidence)
    evidence += (
        f" From the next open, where an order fills, it was {number(ours['from_open'], '.4f')} "
        f"(t = {number(ours['t_from_open'], '.1f')}), against {number(plain['from_open'], '.4f')} for drift "
        f"alone. The weaker of its leads over drift and over zero has {p_value(chance)}."
    )
    if chance < LEVEL:
        return Finding("good", "The forecasts ranked the tickers better than drift and luck.", evidence)
    return Finding(
        "plain", "The forecasts ranked the tickers no better than drift and luck explain.", evidence
    )


def _screen_finding(screen: pd.DataFrame) -> Finding:
    tried, shown = len(screen), int(screen["skill"].sum())
    evidence = (
        f"{(screen['p_value'] < LEVEL).sum()} had p < {LEVEL} before Holm's correction for {tried} tries. "
        f"Luck alone would give about {number(LEVEL * screen['p_value'].count(), '.1f')}."
    )
    if shown:
        return Finding(
            "good", f"Skill shows in {shown} of {counted(tried, 'ticker')} taken singly.", evidence
        )
    return Finding("plain", "No single ticker shows skill, given how many were tried.", evidence)


def _network_finding(strategies: pd.DataFrame) -> Finding:
    lead, low, high = (strategies.at["lstm", f"sharpe_vs_no_network{end}"] for end in ("", "_low", "_high"))
    evidence = (
        f"The same rule without it (no_network) had a Sharpe ratio of "
        f"{number(strategies.at['no_network', 'sharpe'])}. The network adds {number(lead, '+.2f')}, "
        f"95% interval {number(low, '+.2f')} to {number(high, '+.2f')}."
    )
    if low > 0:
        return Finding("good", "The network improved the portfolio by more than luck.", evidence)
    if high < 0:
        return Finding("bad", "The network made the portfolio worse.", evidence)
    return Finding("plain", "The network earns no credit for that result.", evidence)


def _cautions(portfolio: Portfolio, screen: pd.DataFrame) -> Iterator[Finding]:
    yield SURVIVORSHIP
    for status, answer, evidence in (
        ("failed", "failed", "The rest ran without them. The screen gives each reason."),
        ("stale", "could not be refreshed", "The screen marks their prices as stale."),
    ):
        if count := int((screen["status"] == status).sum()):
            yield Finding("warning", f"{counted(count, 'ticker')} {answer}.", evidence)
    if intervals.is_intraday(portfolio.settings.interval or "1d"):
        evidence = "Bars are matched by their stamps. In local times, one market would see another's future."
        yield Finding("warning", "Intraday bars must all be on one clock.", evidence)
    custom = portfolio.ledgers.get("custom")
    late = custom and portfolio.all_ready > custom.returns.index[0]
    if custom and late and not (custom.orders["date"] < portfolio.all_ready).any():
        evidence = (
            "Backtrader calls next only once every feed is ready. To trade before the last listing, define "
            "prenext; to compare from then on, give --test-start."
        )
        yield Finding(
            "warning", f"Your strategy placed no order before {moment(portfolio.all_ready)}.", evidence
        )
