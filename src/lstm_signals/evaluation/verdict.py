"""The scores in plain words: whether to believe the backtest."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pandas as pd

from ..settings import Settings
from .performance import DEAREST_BPS
from .run import Run
from .scores import Scores
from .significance import FEWEST_OUTCOMES, LEVEL, detectable_correlation
from .skill import Skill
from .wording import counted, label, number, p_value

Tone = Literal["good", "plain", "bad", "warning"]

SAME_TRADES = 1e-6
NEARLY_SAME_TRADES = 0.1
"""Sizes of the difference between two strategies' returns, as shares of the size of the returns."""


class Finding(NamedTuple):
    """A short answer, and the figures behind it."""

    tone: Tone
    answer: str
    evidence: str


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What one model's record supports.

    Attributes
    ----------
    skill
        Whether its forecasts beat no-change and drift by more than luck.
    p_value
        Clark-West, against the drift.
    outside
        The verdict on each of the user's own models.
    """

    skill: bool
    p_value: float
    headline: str
    findings: tuple[Finding, ...] = field(repr=False)
    outside: dict[str, Verdict] = field(default_factory=dict, repr=False)

    @property
    def text(self) -> str:
        return " ".join([self.headline, *(f"{one.answer} {one.evidence}" for one in self.findings)])

    def __str__(self) -> str:
        return self.text


def judge(run: Run, scores: Scores) -> Verdict:
    skill, strategies, change = scores.skills["lstm"], scores.strategies, _network_change(run)
    headline = _headline(skill)
    if change <= SAME_TRADES or (change <= NEARLY_SAME_TRADES and not skill.shown):
        little = "nothing" if change <= SAME_TRADES else "next to nothing"
        rest = "in the trades, though its forecasts show skill" if skill.shown else "no evidence of skill"
        headline = f"The network changed {little}{' ' if skill.shown else ': '}{rest}."
    findings = [
        *_cautions(run),
        *_forecast_findings(skill, run),
        trading_finding("The strategy", strategies.loc["lstm"], strategies, run.settings),
        _network_finding(run, strategies, change),
        _power_finding(skill, run.settings.horizon),
    ]
    if "custom" in run.ledgers:
        name = f"Your strategy {label('custom', run.custom_name)}"
        findings.append(trading_finding(name, strategies.loc["custom"], strategies, run.settings))
    return Verdict(
        skill=skill.shown,
        p_value=skill.p_value,
        headline=headline,
        findings=tuple(findings),
        outside={name: _judge_outside(name, run, scores) for name in run.outside},
    )


def trading_finding(subject: str, own: pd.Series, strategies: pd.DataFrame, settings: Settings) -> Finding:
    """Whether `own`, a row of `strategy_scores`, beat buy-and-hold after costs."""
    held = strategies.loc["buy_and_hold"]
    benchmark = f"Buy-and-hold returned {number(held['total_return'], '+.1%')}."
    if not own["trades"]:
        return Finding("plain", f"{subject} never traded.", benchmark)
    if own["total_return"] <= -1:
        return Finding("bad", f"{subject} lost everything.", benchmark)

    def pair(key: str, form: str) -> str:
        return f"{number(own[key], form)} against {number(held[key], form)}"

    optimistic = ", with optimistic fills" if settings.fill == "close" else ""
    evidence = (
        f"After costs of {settings.commission_bps + settings.slippage_bps:g} bp a side{optimistic}, it "
        f"returned {pair('total_return', '+.1%')}, with a Sharpe ratio of {pair('sharpe', '.2f')}"
        f"{_difference(own, 'buy_and_hold')} and a worst drawdown of {pair('max_drawdown', '.1%')}. "
        f"{_break_even(own)}"
    )
    richer, steadier = (own[key] > held[key] + 1e-9 for key in ("total_return", "sharpe"))
    if not (richer or steadier):
        tone: Tone = "bad" if own["sharpe_vs_buy_and_hold_high"] < 0 else "plain"
        return Finding(tone, f"{subject} did not beat buy-and-hold.", evidence)
    where = "" if richer and steadier else " in return alone" if richer else " in Sharpe ratio alone"
    if own["total_return"] <= 0:
        return Finding("plain", f"{subject} lost money, but led buy-and-hold{where}.", evidence)
    if steadier and own["sharpe_vs_buy_and_hold_low"] > 0:
        return Finding("good", f"{subject} beat buy-and-hold{where}, by more than luck.", evidence)
    return Finding("plain", f"{subject} led buy-and-hold{where}, but luck could explain it.", evidence)


def _judge_outside(name: str, run: Run, scores: Scores) -> Verdict:
    skill, strategies = scores.skills[name], scores.strategies
    traded = trading_finding("Its strategy", strategies.loc[name], strategies, run.settings)
    if skill.too_good:
        headline = "Too good to be true: likely a one-bar shift."
        evidence = (
            f"Their correlation with returns is {number(skill.correlation)}. Date each forecast by the bar "
            "it was made on, and check that no input comes from a later bar. Until then, believe none of "
            "this model's scores or trades."
        )
        findings = [Finding("warning", "The forecasts seem to know the close that they forecast.", evidence)]
    else:
        headline, findings = _headline(skill), [*_forecast_findings(skill, run), traded]
        if skill.shown and skill.p_value * (tried := len(run.outside.columns)) >= LEVEL:
            evidence = f"Among {tried} models, one may pass by luck unless p is below {LEVEL / tried:.2g}."
            findings.append(Finding("warning", "Several models were tried.", evidence))
    return Verdict(
        skill=skill.shown and not skill.too_good,
        p_value=skill.p_value,
        headline=f"{label(name)}: {headline}",
        findings=tuple(findings),
    )


def _headline(skill: Skill) -> str:
    if not skill.shown:
        return "No evidence of skill."
    if skill.fill_p_value < LEVEL:
        return "The forecasts show skill."
    return "The forecasts show skill, but none that an order could reach."


def _cautions(run: Run) -> Iterator[Finding]:
    if run.settings.fill == "close":
        evidence = "Orders fill at the very close they were decided on, which no trader can count on."
        yield Finding("warning", "The fills are optimistic.", evidence)
    if run.bars.attrs.get("stale"):
        evidence = f"They could not be refreshed, and end on {run.bars.index[-1]:%Y-%m-%d}."
        yield Finding("warning", "The prices are out of date.", evidence)


def _forecast_findings(skill: Skill, run: Run) -> Iterator[Finding]:
    errors = (
        f"Their error on returns is {_relative(skill.rmse_vs_naive)} that of no-change and "
        f"{_relative(skill.rmse_vs_drift)} that of drift (Clark-West {p_value(skill.p_value)})."
    )
    tradable, has_opens = skill.fill_p_value < LEVEL, run.bars["open"].notna().any()
    from_fill = (
        f"From the next {'open' if has_opens else 'close'}, where an order can first fill, their correlation "
        f"with returns is {number(skill.fill_correlation, '.3f')} ({p_value(skill.fill_p_value)})."
    )
    if math.isnan(skill.fill_correlation):
        from_fill = "" if has_opens else "With no opens, an order can fill no sooner than the next close."

    if skill.outcomes < FEWEST_OUTCOMES:
        evidence = f"{errors} The test needs {FEWEST_OUTCOMES} outcomes that do not overlap."
        yield Finding("plain", "There are too few forecasts to judge.", evidence)
    elif not skill.shown:
        if skill.p_value < LEVEL and skill.rmse_vs_naive < 1 and skill.rmse_vs_drift < 1:
            errors += f" The gain is more drift, not timing ({p_value(skill.timing_p_value)})."
        answer = "The forecasts did not beat no-change and drift by more than luck."
        yield Finding("plain", answer, f"{errors} {from_fill}".strip())
    else:
        answer = "The forecasts beat no-change and drift by more than luck."
        yield Finding("good", answer, f"{errors} {from_fill}" if tradable else errors)
        if not tradable:
            answer = "The skill does not show from the fill price."
            if has_opens and skill.gap_p_value < LEVEL:
                answer = "The skill lies only in the overnight gap, which cannot be traded."
            yield Finding("warning", answer, from_fill or "Prices did not move after the open.")


def _network_change(run: Run) -> float:
    ours, plain = (run.ledgers[name].returns for name in ("lstm", "no_network"))
    size = max((ours**2).sum(), (plain**2).sum())
    return math.sqrt(((ours - plain) ** 2).sum() / size) if size else 0.0


def _network_finding(run: Run, strategies: pd.DataFrame, change: float) -> Finding:
    ours, plain = strategies.loc["lstm"], strategies.loc["no_network"]
    trust = run.forecasts.lines["trust"].iloc[run.first_scored :].mean()
    trusted = f" Trust in the network, from 0 to 1, averaged {number(trust)}." if run.settings.temper else ""
    if not plain["trades"]:
        outcome = "never traded" if ours["trades"] else "never traded either"
    elif change <= SAME_TRADES:
        outcome = "made the same trades"
    else:
        outcome = (
            f"returned {number(plain['total_return'], '+.1%')}, with a Sharpe ratio of "
            f"{number(plain['sharpe'])}{_difference(ours, 'no_network')}"
        )
    evidence = f"The same rule without it (no_network) {outcome}.{trusted}"
    # An account that stays in cash has no Sharpe ratio to subtract.
    lead = "sharpe_vs_no_network" if plain["trades"] else "sharpe"
    if change > NEARLY_SAME_TRADES and ours[f"{lead}_low"] > 0:
        return Finding("good", "The network improved the strategy by more than luck.", evidence)
    if change > NEARLY_SAME_TRADES and ours[f"{lead}_high"] < 0:
        return Finding("bad", "The network made the strategy worse.", evidence)
    return Finding("plain", "The network earns no credit for that result.", evidence)


def _power_finding(skill: Skill, horizon: int) -> Finding:
    smallest = detectable_correlation(skill.outcomes)
    points = 100 * math.asin(smallest) / math.pi  # of hit rate, were returns and forecasts normal
    overlap = f", worth {skill.outcomes:,.0f} that do not overlap" if horizon > 1 else ""
    return Finding(
        "plain",
        f"This much data could miss an edge of under {points:.1f} points of hit rate.",
        f"With {counted(round(skill.outcomes * horizon), 'forecast')}{overlap}, the smallest edge that shows "
        f"four times in five is a correlation of about {smallest:.3f} with returns, which explains "
        f"{number(smallest**2, '.2%' if smallest < 0.1 else '.1%')} of their variance.",
    )


def _relative(ratio: float) -> str:
    if ratio >= 2:
        return f"{ratio:,.1f} times"
    if not abs(ratio - 1) >= 5e-6:
        return "the same as"
    return f"{abs(ratio - 1):.{2 if abs(ratio - 1) > 1e-3 else 3}%} {'above' if ratio > 1 else 'below'}"


def _difference(own: pd.Series, rival: str) -> str:
    lead, low, high = (own[f"sharpe_vs_{rival}{end}"] for end in ("", "_low", "_high"))
    if math.isnan(low):
        return ""
    whose = "a difference of" if rival == "buy_and_hold" else "the network adds"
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
