"""The charts of the forecasts. Each is drawn at the bar that it describes, not the one it was made on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..evaluation.run import Run
from ..evaluation.scores import Scores
from ..prices import forward_returns
from ..wording import moment
from .columns import SPAN_LABELS
from .figures import (
    BLUE,
    GREY,
    MOST_POINTS,
    ORANGE,
    PALE_BLUE,
    PALE_GREY,
    Chart,
    Spec,
    amounts,
    bars,
    colours,
    figure,
    line,
    shares,
    thinned,
    values,
)

OPENING_BARS = 80
REALISED_BARS = 21
VOLATILITY_POINTS = 250
SUM_POINTS = 2000
"""A running sum changes slowly, and needs fewer points than a price."""


def forecast_charts(run: Run, scores: Scores) -> Iterator[Chart]:
    if run.portfolio:
        yield from _ranking(run, scores)
        return
    yield _prices(run, scores)
    if run.forecasts.spans is not None:
        yield _spans(run, run.forecasts.spans)
    if run.forecasts.paths is not None:
        yield from _paths(run, run.forecasts.paths)
    yield _skill(run, scores)
    yield from _years(scores.yearly_skill["correlation"], "Correlation")
    yield _volatility(run, scores)


def training_charts(run: Run, scores: Scores) -> Iterator[Chart]:
    if run.portfolio:
        return
    if run.forecasts.epochs is not None:
        yield _epochs(run.forecasts.epochs)
    if run.forecasts.refits.notna().any(axis=None) and (
        run.forecasts.epochs is None or len(run.forecasts.refits) > 1
    ):
        yield _refits(run.forecasts.refits)
    if run.forecasts.members.shape[1] > 1:
        yield _seeds(run, scores)


def _at_target(run: Run, made: pd.DataFrame) -> pd.DataFrame:
    """Rows dated by the bar they were made on, moved to the bar that they describe."""
    dates = run.bars.index
    return made.set_axis(dates[dates.searchsorted(made.index) + run.settings.horizon])


def _prices(run: Run, scores: Scores) -> Chart:
    models = scores.closes.drop(columns=["lstm_raw", "naive", "drift"]).tail(MOST_POINTS)
    band, models = (_at_target(run, one) for one in (run.forecasts.lines.loc[models.index], models))
    close, dates = run.bars["close"][models.index], models.index
    shaded: Spec = {"fill": "tonexty", "fillcolor": PALE_BLUE, "legendgroup": "band"}
    traces = [
        line("Close", close, GREY, 2),
        *(
            line(run.label(key), models[key], colour, 1.6 if key == "lstm" else 1, key not in ("sma", "ema"))
            for key, colour in colours(models.columns).items()
        ),
        line("Foot of the band", band["lower"], BLUE, 0, showlegend=False, legendgroup="band"),
        line("90% band", band["upper"], BLUE, 0, **shaded),
    ]
    note = (
        "Each forecast is drawn at the bar that it describes. One that looks like the close moved to the "
        "right follows the price, and does not lead it."
    )
    if len(models) < len(scores.closes):
        note += f" The latest {MOST_POINTS:,} are here, and forecasts.csv has them all."
    opening = values(dates[-OPENING_BARS:])
    view: Spec = {"range": [opening[0], opening[-1]]} if len(dates) > OPENING_BARS else {}
    return Chart(
        "forecast", "Price and forecast", note, figure(dates, traces, amounts("Price", close), **view)
    )


def _spans(run: Run, spans: pd.DataFrame) -> Chart:
    spans = _at_target(run, spans.iloc[: -run.settings.horizon])
    frame = thinned(spans[["forecast"]].join(run.bars["close"]))
    span, shades = spans["span"][frame.index], {"train": "#9b7bd8", "validation": ORANGE, "test": BLUE}
    traces = [
        line("Close", frame["close"], GREY),
        line("Forecast", frame["forecast"], BLUE, 0, showlegend=False),  # for the tooltip
        *(
            line(SPAN_LABELS[name], frame["forecast"].where(span == name), shades[name], hoverinfo="skip")
            for name in span.unique()
        ),
    ]
    note = "The LSTM has seen the train span, so a close fit there says nothing. Only the test span counts."
    drawn = figure(frame.index, traces, amounts("Price", frame["close"]))
    return Chart("spans", "The single fit, span by span", note, drawn)


def _paths(run: Run, paths: pd.DataFrame) -> Iterator[Chart]:
    close = run.bars["close"]
    steps = pd.RangeIndex(-run.settings.horizon, run.settings.horizon + 1)
    notes = {
        "first": "Each step feeds on the forecasts before it, and sees none of the closes that followed.",
        "last": "The same from the last bar. These closes are not known yet.",
    }
    for (key, note), (origin, path) in zip(notes.items(), paths.iterrows(), strict=True):
        around = close.reset_index(drop=True).reindex(steps + close.index.get_loc(origin))
        forecast = pd.Series([close[origin], *path]).reindex(steps)
        traces = [
            line("Close", around, GREY),
            line("Forecast path", forecast, BLUE, 1.8, mode="lines+markers"),
        ]
        drawn = figure(steps, traces, amounts("Price", around), title={"text": "Bars ahead"})
        yield Chart(f"path-{key}", f"Forecast path from {moment(origin)}", note, drawn, "half")


def _gains(run: Run, returns: pd.DataFrame) -> pd.DataFrame:
    """Squared error saved on repeating the last close so far, as a share of that forecast's total."""
    actual = forward_returns(run.bars["close"], run.settings.horizon)[returns.index]
    saved = (returns.sub(actual, axis=0) ** 2).rsub(actual**2, axis=0)
    return _at_target(run, saved.cumsum() / (actual**2).sum())


def _skill(run: Run, scores: Scores) -> Chart:
    models = ["lstm", *["lstm_raw"] * run.settings.temper, "drift", *run.other_closes]
    made = scores.closes.index
    gains = _gains(run, np.log(scores.closes[models].div(run.bars["close"][made], axis=0)))
    frame = thinned(gains.assign(trust=run.forecasts.lines["trust"][made].to_numpy()), most=SUM_POINTS)
    traces = [
        line(run.label(key), frame[key], colour, 1.8 if key == "lstm" else 1.1)
        for key, colour in colours(models).items()
    ]
    note = "A line climbs while its forecasts beat the last close."
    note += " Skill is a steady climb above the long-run average."
    trust = None
    if run.settings.temper:
        note += " The lower panel is the trust that the LSTM had earned by then."
        trust = {"title": {"text": "Trust"}, "range": [0, 1.05], "dtick": 0.5, "hoverformat": ".2f"}
        below: Spec = {"yaxis": "y2", "showlegend": False, "fill": "tozeroy", "fillcolor": PALE_BLUE}
        traces.append(line("Trust", frame["trust"], BLUE, 1, **below))
    drawn = figure(frame.index, traces, shares("Error saved", 3), trust)
    return Chart("skill", "Skill over time", note, drawn, "tall" if trust else "wide")


def _years(skill: pd.Series, title: str) -> Iterator[Chart]:
    axis = {"title": {"text": title}, "hoverformat": ".3f"}
    drawn = figure(skill.index.astype(str), [bars(title, skill, BLUE)], axis, type="category")
    if skill.count() > 1:
        yield Chart(
            "years", f"{title} by year", "Above 0, returns tended to follow the forecasts.", drawn, "half"
        )


def _volatility(run: Run, scores: Scores) -> Chart:
    variances = _at_target(run, scores.volatilities[["lstm", "garch", "ewma"]] ** 2 / run.settings.horizon)
    squares = np.log(run.bars["close"]).diff() ** 2
    note = "Volatility is the size of a typical move, given here for a year."
    if len(variances) > 4 * VOLATILITY_POINTS:
        days = variances.index.normalize()  # whole ones, where they are many, to leave out the daily cycle
        units = days.factorize()[0] if days.nunique() > REALISED_BARS else np.arange(len(days))
        groups = units // max(1, units[-1] // VOLATILITY_POINTS)
        means = variances.assign(realised=squares).groupby(groups).mean()
        note += f" Each point is the average of about {len(variances) / len(means):,.0f} bars."
        variances = means.set_axis(variances.index[np.unique(groups, return_index=True)[1]])
    else:
        variances["realised"] = squares.rolling(REALISED_BARS, center=True, min_periods=1).mean()
        note += f" What happened is measured over the {REALISED_BARS} bars around each date."
    frame = np.sqrt(variances * scores.periods_per_year)
    traces = [
        line("What happened", frame["realised"], GREY, 0, fill="tozeroy", fillcolor=PALE_GREY),
        *(
            line(run.label(key), frame[key], colour, 1.4, key != "ewma")
            for key, colour in colours(["lstm", "garch", "ewma"]).items()
        ),
    ]
    drawn = figure(frame.index, traces, shares("Volatility a year", rangemode="tozero"))
    return Chart("volatility", "Volatility, forecast and actual", note, drawn)


def _ranking(run: Run, scores: Scores) -> Iterator[Chart]:
    daily, quantiles = scores.ranking.daily, scores.ranking.quantiles
    if daily.empty:
        return
    sums = thinned(daily.fillna(0).cumsum(), most=SUM_POINTS)
    traces = [line(run.label(key), sums[key], colour) for key, colour in colours(sums.columns).items()]
    note = (
        "A line climbs while its forecasts put the tickers in the right order, and wanders when they do not."
    )
    axis = {"title": {"text": "Rank correlation, summed"}, "hoverformat": ".2f"}
    yield Chart("skill", "Skill over time", note, figure(sums.index, traces, axis))
    yield from _years(scores.yearly_skill["rank_correlation"], "Rank correlation")
    traces = [
        bars("From the close", quantiles["from_close"], "#8fb4f2"),
        bars("From the open", quantiles["from_open"], BLUE),
    ]
    note = (
        "On each date the tickers are sorted into groups by their forecasts. Each bar is a group's average "
        "return, less that of all the tickers, before costs. Skill makes the bars rise to the right."
    )
    along: Spec = {"dtick": 1, "title": {"text": "Lowest forecasts to highest"}}
    drawn = figure(quantiles.index, traces, shares("Return", 3), **along)
    yield Chart("quantiles", "Return by forecast", note, drawn, "half")


def _losses(frame: pd.DataFrame, names: dict[str, str], **x_axis: Any) -> Spec:
    frame = thinned(frame[list(names)])
    dots: Spec = {"mode": "lines+markers", "marker": {"size": 3 if len(frame) > 30 else 6}}
    traces = [
        line(name, frame[column], colour, 1, **dots)
        for (column, name), colour in zip(names.items(), (ORANGE, BLUE), strict=True)
        if frame[column].notna().any()
    ]
    return figure(frame.index, traces, amounts("Loss", frame, ".3~g") | {"hoverformat": ".4~g"}, **x_axis)


def _epochs(epochs: pd.DataFrame) -> Chart:
    names = {"train_loss": "Training", "validation_loss": "Validation"}
    drawn = _losses(epochs, names, title={"text": "Epoch"}, **({"dtick": 1} if len(epochs) < 8 else {}))
    note = "The loss is the error that training lowers. An epoch is one pass over the training bars."
    return Chart("epochs", "Loss per epoch", note, drawn, "half")


def _refits(refits: pd.DataFrame) -> Chart:
    note = f"The loss is the error that training lowers. Each dot is one of the {len(refits):,} refits."
    drawn = _losses(refits, {"train_loss": "In training", "test_loss": "On the bars that followed"})
    return Chart("loss", "Loss at each refit", note, drawn, "half")


def _seeds(run: Run, scores: Scores) -> Chart:
    members = run.forecasts.members.loc[scores.closes.index]
    frame = thinned(_gains(run, members.assign(blend=run.forecasts.lines["raw_return"])), most=SUM_POINTS)
    traces = [
        line("Each network", frame[name], GREY, 1, legendgroup="networks", showlegend=not place)
        for place, name in enumerate(members)
    ]
    traces.append(line(run.label("lstm_raw"), frame["blend"], colours(["lstm_raw"])["lstm_raw"], 1.8))
    note = "The LSTM is a blend of networks that start from different random numbers. Their spread is chance."
    return Chart(
        "seeds", "Skill of each network", note, figure(frame.index, traces, shares("Error saved", 3)), "half"
    )
