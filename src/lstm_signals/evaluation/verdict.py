"""The scores in plain words: whether to believe the backtest."""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from ..wording import counted, legible, number, p_value
from .account_findings import (
    NEARLY_SAME_TRADES,
    SAME_TRADES,
    account_cautions,
    credit_finding,
    network_change,
    rivals_finding,
    run_cautions,
    trading_finding,
)
from .findings import Finding, Tone, Verdict
from .ranking import FEWEST_TICKERS, ranking_p_value
from .run import CUSTOM, CUSTOM_MODEL, Run
from .scores import Scores
from .significance import FEWEST_OUTCOMES, LEVEL, detectable_correlation
from .skill import Skill

RECENT_YEARS = 3
NO_TRUST = 0.05


def judge(run: Run, scores: Scores) -> Verdict:
    """The headline is about the model that the user's strategy built, if it built one, or else the LSTM."""
    models = {key: _judge_model(key, run, scores) for key in (*run.models, *run.external)}
    if (change := network_change(run)) <= (SAME_TRADES if models["lstm"].skill else NEARLY_SAME_TRADES):
        little = "nothing" if change <= SAME_TRADES else "next to nothing"
        headline = models["lstm"].headline
        if not run.portfolio:
            headline = f"The LSTM changed {little} in the trades. {headline}"
        models["lstm"] = replace(models["lstm"], headline=headline)
    main = models.pop(CUSTOM_MODEL if CUSTOM_MODEL in models else "lstm")

    subjects = run.subjects
    findings = [
        *main.findings,
        trading_finding(subjects["lstm"], "lstm", run, scores),
        rivals_finding(run, scores),
        credit_finding(run, scores),
    ]
    if CUSTOM in run.ledgers:
        findings.append(trading_finding(subjects[CUSTOM], CUSTOM, run, scores))
    findings += [*_model_findings(run, scores), *run_cautions(run)]
    for key, subject in subjects.items():
        findings += account_cautions(subject, key, run, scores)
    return replace(main, findings=tuple(findings), outside=models)


def _judge_model(key: str, run: Run, scores: Scores) -> Verdict:
    verdict = (_judge_ranking if run.portfolio else _judge_forecasts)(key, run, scores)
    if key == "lstm":
        return verdict
    findings, tried = list(verdict.findings), len(run.models) - 1 + len(run.external.columns)
    if key in run.ledgers and findings[0].topic == "forecasts":
        findings.append(trading_finding("Its strategy", key, run, scores))
    if verdict.skill and verdict.p_value * tried >= LEVEL:
        evidence = f"Among {tried} models, one may pass by luck unless p is below {LEVEL / tried:.2g}."
        findings.append(Finding("warning", "Several models were tried.", evidence))
    return replace(verdict, headline=f"{run.label(key)}: {verdict.headline}", findings=tuple(findings))


def _judge_forecasts(key: str, run: Run, scores: Scores) -> Verdict:
    skill = scores.skills[key]
    if key != "lstm" and skill.too_good:
        evidence = (
            f"Their correlation with returns is {number(skill.correlation)}. Date each forecast by the bar "
            "it was made on, and check that no input comes from a later bar. Until then, believe none of "
            "this model's scores or trades."
        )
        finding = Finding("warning", "The forecasts seem to know the close that they forecast.", evidence)
        headline = "Too good to be true: likely a one-bar shift."
        return Verdict(skill=False, p_value=skill.p_value, headline=headline, findings=(finding,))

    findings, lately = list(_forecast_findings(skill, run)), skill.shown
    if since := _recent_start(run):
        recent = scores.skill(key, since)
        lately = recent.shown
        findings.append(_recent_finding(skill.shown, lately, since, _errors(recent)))
    headline, tone = _headline(skill.shown, lately, "")
    if skill.shown and skill.fill_p_value >= LEVEL:
        headline, tone = "The forecasts show skill, but none that an order could reach", "neutral"
        headline += "." if lately else ", and none in the latest three years."
    elif skill.accurate and not skill.shown:
        headline = "No evidence of skill beyond the bounce between bid and ask."
    return Verdict(
        skill=skill.shown, p_value=skill.p_value, headline=headline, tone=tone, findings=tuple(findings)
    )


def _judge_ranking(key: str, run: Run, scores: Scores) -> Verdict:
    """Skill is an order of the tickers that holds from the next open, and is better than the drift's."""
    ranking, horizon = scores.ranking, scores.horizon(key)
    ours, drift = ranking.scores.loc[key], ranking.scores.loc["no_network"]
    chance = ranking_p_value(ranking.liquid, key, horizon)
    who = "The LSTM" if key == "lstm" else "It"
    answer = f"{who} ranked the tickers no better than their past average returns did."
    evidence = (
        f"The rank correlation with returns averaged {number(ours['rank_correlation'], '.4f')} "
        f"(t = {number(ours['t'], '.1f')}) over {counted(int(ours['dates']), 'date')}."
    )
    if ours["dates"] < FEWEST_OUTCOMES * horizon:
        answer = "There is too little to judge a ranking."
        evidence = (
            f"That takes {FEWEST_OUTCOMES} separate outcomes, each with {FEWEST_TICKERS} tickers or more."
        )
    elif math.isnan(ours["from_open"]):
        answer = "The bars have no opens, so no order could fill before the close that is forecast."
    else:
        among = "" if ranking.liquid is ranking.from_open else ", among the tickers with no evident spread,"
        evidence += (
            f" From the next open, where an order fills, it was {number(ours['from_open'], '.4f')} "
            f"(t = {number(ours['t_from_open'], '.1f')}), against {number(drift['from_open'], '.4f')} for "
            f"the past averages. The test of a lead over both those and zero gives{among} {p_value(chance)}."
        )
        if chance < LEVEL:
            answer = f"{who} ranked the tickers better than their past averages did, by more than luck."
        elif ranking_p_value(ranking.from_open, key, horizon) < LEVEL:
            answer = f"{who} ranked well only with the tickers whose prices bounce between bid and ask."
    shown = lately = chance < LEVEL
    findings = [Finding("good" if shown else "neutral", answer, evidence, "forecasts")]
    if since := _recent_start(run):
        recent = ranking.liquid[ranking.liquid.index >= since]
        lately = (recent_chance := ranking_p_value(recent, key, horizon)) < LEVEL
        mean = number(recent[key].mean(), ".4f")
        evidence = f"From the next open, their rank correlation was {mean} ({p_value(recent_chance)})."
        findings.append(_recent_finding(shown, lately, since, evidence))
    headline, tone = _headline(shown, lately, " in ranking the tickers")
    return Verdict(skill=shown, p_value=chance, headline=headline, tone=tone, findings=tuple(findings))


def _headline(shown: bool, lately: bool, in_what: str) -> tuple[str, Tone]:
    if not shown:
        return f"No evidence of skill{in_what}.", "neutral"
    if not lately:
        return f"The forecasts show skill{in_what}, but not in the latest three years.", "neutral"
    return f"The forecasts show skill{in_what}.", "good"


def _recent_start(run: Run) -> pd.Timestamp | None:
    """None if the whole run is recent."""
    since = run.market.dates[-1] - pd.DateOffset(years=RECENT_YEARS)
    return since if since > run.market.opens else None


def _recent_finding(shown: bool, lately: bool, since: pd.Timestamp, evidence: str) -> Finding:
    evidence = f"These are the forecasts made from {since:%Y-%m-%d} on. {evidence}"
    if lately and shown:
        return Finding("good", "The skill still shows in the latest three years.", evidence, "recent")
    if shown:
        answer = (
            "The skill does not show in the latest three years: it has faded, or is too small to see there."
        )
        return Finding("warning", answer, evidence, "recent")
    answer = "The latest three years show no skill either."
    if lately:
        answer = "The latest three years alone show skill, but a second test is a second chance for luck."
    return Finding("neutral", answer, evidence, "recent")


def _errors(skill: Skill) -> str:
    return (
        f"Their error on returns is {_relative(skill.rmse_vs_naive)} that of repeating the last close, and "
        f"{_relative(skill.rmse_vs_drift)} that of the long-run average. The Clark-West test gives "
        f"{p_value(skill.p_value)}."
    )


def _forecast_findings(skill: Skill, run: Run) -> Iterator[Finding]:
    errors, tradable, has_opens = _errors(skill), skill.fill_p_value < LEVEL, run.has_opens
    from_fill = (
        f"From the next {'open' if has_opens else 'close'}, where an order can first fill, their correlation "
        f"with returns is {number(skill.fill_correlation, '.3f')} ({p_value(skill.fill_p_value)})."
    )
    if math.isnan(skill.fill_correlation):
        from_fill = "" if has_opens else "With no opens, an order can fill no sooner than the next close."

    if skill.outcomes < FEWEST_OUTCOMES:
        evidence = f"{errors} The test needs {FEWEST_OUTCOMES} outcomes that do not overlap."
        yield Finding("neutral", "There are too few forecasts to judge.", evidence, "forecasts")
    elif not skill.accurate:
        if skill.p_value < LEVEL and skill.rmse_vs_naive < 1 and skill.rmse_vs_drift < 1:
            errors += (
                " The gain comes from a better guess of the average return, and not from timing "
                f"({p_value(skill.timing_p_value)})."
            )
        answer = "Luck aside, the forecasts were no more accurate than assuming the long-run average return."
        yield Finding("neutral", answer, f"{errors} {from_fill}".strip(), "forecasts")
    elif not skill.shown:
        answer = (
            "The forecasts foresaw only the bounce between bid and ask, which does not pay for the spread."
        )
        evidence = (
            f"{errors} What they forecast beyond the spread could be luck ({p_value(skill.spread_p_value)})."
        )
        yield Finding("warning", answer, evidence, "forecasts")
    else:
        answer = (
            "The forecasts were more accurate than assuming no change or the long-run average return, by "
            "more than luck."
        )
        yield Finding("good", answer, f"{errors} {from_fill}" if tradable else errors, "forecasts")
        if not tradable:
            answer = "The skill does not show from the fill price."
            if has_opens and skill.gap_p_value < LEVEL:
                answer = "The skill lies only in the overnight gap, which cannot be traded."
            yield Finding("warning", answer, from_fill or "Prices did not move after the open.", "forecasts")


def _model_findings(run: Run, scores: Scores) -> Iterator[Finding]:
    if CUSTOM_MODEL in run.models:
        evidence = "It has other settings or inputs than the run's LSTM, which has its own account."
        yield Finding(
            "neutral", "The forecasts judged here are those that your strategy built.", evidence, "forecasts"
        )
    if run.importance is not None:
        yield _inputs_finding(run.importance)
    if run.screen is not None:
        yield _screen_finding(run.screen)
    ours = run.models["lstm"].values()
    trust = pd.Series([forecasts.lines["trust"].iloc[-1] for forecasts in ours]).median()
    if run.settings.temper and trust < NO_TRUST:
        what = "each forecast is just that ticker's" if run.portfolio else "the forecast is just the"
        answer = f"The LSTM has earned almost no trust, so {what} long-run average return."
        yield Finding("neutral", answer, f"Trust runs from 0 to 1, and is now {trust:.2f}.", "trust")
    if not run.portfolio:
        yield _power_finding(scores.skills["lstm"], run.settings.horizon)


def _inputs_finding(importance: pd.DataFrame) -> Finding:
    gains = (f"{legible(str(name))} {number(gain, '+.2%')}" for name, gain in importance["gain"].items())
    evidence = f"The share of out-of-sample squared error that each saved the LSTM: {', '.join(gains)}."
    if names := ", ".join(map(legible, importance.index[importance["matters"]])):
        return Finding(
            "good", f"The extra inputs that helped by more than luck: {names}.", evidence, "inputs"
        )
    return Finding("neutral", "No extra input helped the forecasts by more than luck.", evidence, "inputs")


def _screen_finding(screen: pd.DataFrame) -> Finding:
    tried, shown = len(screen), int(screen["skill"].sum())
    evidence = (
        f"{(screen['p_value'] < LEVEL).sum()} had p < {LEVEL} before Holm's correction for {tried} tries. "
        f"Luck alone would give about {number(LEVEL * screen['p_value'].count(), '.1f')}."
    )
    if shown:
        return Finding(
            "good", f"Skill shows in {shown} of {counted(tried, 'ticker')} taken singly.", evidence, "screen"
        )
    return Finding("neutral", "No single ticker shows skill, given how many were tried.", evidence, "screen")


def _power_finding(skill: Skill, horizon: int) -> Finding:
    smallest = detectable_correlation(skill.outcomes)
    points = 100 * math.asin(smallest) / math.pi  # of hit rate, were returns and forecasts normal
    overlap = f", worth {skill.outcomes:,.0f} that do not overlap" if horizon > 1 else ""
    return Finding(
        "neutral",
        f"This much data could miss forecasts that call the direction right up to {50 + points:.1f}% of "
        "the time. The prices may hold a larger edge that the LSTM did not learn.",
        f"With {counted(round(skill.outcomes * horizon), 'forecast')}{overlap}, a finished forecast passes "
        f"the test four times in five if its correlation with returns is {smallest:.3f}. That bounds how "
        "good these forecasts can be, and not how predictable the prices are: a model that must first "
        "learn a signal from the same bars usually misses one even twice that size.",
        "power",
    )


def _relative(ratio: float) -> str:
    if ratio >= 2:
        return f"{ratio:,.1f} times"
    if not abs(ratio - 1) >= 5e-6:
        return "the same as"
    return f"{abs(ratio - 1):.{2 if abs(ratio - 1) > 1e-3 else 3}%} {'above' if ratio > 1 else 'below'}"
