"""The charts of one run. A forecast is drawn at the bar that it describes, not the one it was made on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..evaluation.run import Run
from ..evaluation.scores import Scores
from ..evaluation.wording import counted, label, moment
from .figures import (
    BLUE,
    GREEN,
    INK,
    MUTED,
    PALE_BLUE,
    RED,
    Chart,
    Spec,
    colours,
    equity_chart,
    figure,
    line,
    scale,
    thinned,
    values,
)
from .tables import SPAN_LABELS, volatility_label

LATEST_BARS = 80
MOST_MARKS = 500
REALISED_BARS = 21
VOLATILITY_POINTS = 250
_SHARES = {"tickformat": "~%", "hoverformat": ".3%"}
_ORANGE = "#e0961b"


def run_charts(run: Run, scores: Scores) -> Iterator[Chart]:
    yield from _prices(run, scores)
    if run.forecasts.spans is not None:
        yield _spans(run, run.forecasts.spans)
    if run.forecasts.paths is not None:
        yield from _paths(run, run.forecasts.paths)
    yield equity_chart(run.ledgers, run.label, "Fills are optimistic." * (run.settings.fill == "close"))
    yield _skill(run, scores)
    yield _volatility(run, scores)
    if run.forecasts.epochs is not None:
        yield _epochs(run.forecasts.epochs)
    if run.forecasts.epochs is None or len(run.forecasts.refits) > 1:
        yield _refits(run.forecasts.refits)
    if run.forecasts.members.shape[1] > 1:
        yield _seeds(run, scores)


def _at_target(run: Run, made: pd.DataFrame) -> pd.DataFrame:
    """Rows dated by the bar they were made on, moved to the bar that they describe."""
    dates = run.bars.index
    return made.set_axis(dates[dates.get_indexer(made.index) + run.settings.horizon])


def _prices(run: Run, scores: Scores) -> Iterator[Chart]:
    band = run.forecasts.lines.loc[scores.closes.index, ["lower", "upper"]]
    models = scores.closes.drop(columns="lstm_raw")
    frame = _at_target(run, models.join(band)).join(
        run.bars["close"].iloc[run.first_scored + 1 :], how="right"
    )
    fills = run.ledgers["lstm"].fills
    position = fills["size"].cumsum()
    side = np.sign(position.where(position.abs() > 1e-9 * fills["size"].abs(), 0))
    fills = fills.assign(kind=np.select([side == side.shift(), fills["size"] > 0], ["Resize", "Buy"], "Sell"))

    def draw(rows: pd.DataFrame, fills: pd.DataFrame, close_up: bool, **x_axis: Any) -> Spec:
        traces = [
            line("Band, lower", rows["lower"], PALE_BLUE, 0, showlegend=False, legendgroup="band"),
            line("90% band", rows["upper"], PALE_BLUE, 0, legendgroup="band")
            | {"fill": "tonexty", "fillcolor": PALE_BLUE, "legendrank": 3},
            *(
                line(label(name), rows[name], colour, 1, close_up and name not in ("naive", "drift"))
                for name, colour in colours(models.columns[1:]).items()
            ),
            line("LSTM", rows["lstm"], BLUE, 1.6 if close_up else 1, legendrank=2),
            line("Close", rows["close"], INK, 1.6 if close_up else 1, legendrank=1),
            _marks(fills, "Resize", MUTED, "circle", 5, close_up),
            _marks(fills, "Buy", GREEN, "triangle-up", 9),
            _marks(fills, "Sell", RED, "triangle-down", 9),
        ]
        return figure(rows.index, traces, scale(rows["close"]), **x_axis)

    latest = frame.tail(LATEST_BARS)
    yield Chart(
        "latest",
        f"Price and forecast, the latest {counted(len(latest), 'bar')}",
        "Each forecast is drawn at the bar it describes. One that looks like the close moved to the right is "
        "close to no-change: it follows the price and does not lead it.",
        draw(latest, fills[fills["date"] >= latest.index[0]], True, **_trading_hours(latest.index)),
    )
    if len(frame) > len(latest):
        note = "Triangles mark where the LSTM strategy entered or left."
        if fills["kind"].value_counts().max() > MOST_MARKS:
            note += f" Only the latest {MOST_MARKS:,} fills of each kind are marked."
        if len(rows := thinned(frame)) < len(frame):
            note += " Long lines keep their highs and lows, not every bar."
        yield Chart("price", "Price and trades, the whole run", note, draw(rows, fills, False))


def _marks(fills: pd.DataFrame, kind: str, colour: str, symbol: str, size: int, shown: bool = True) -> Spec:
    fills = fills[fills["kind"] == kind].tail(MOST_MARKS)
    marker = {"color": colour, "symbol": symbol, "size": size}
    return line(
        kind, fills["price"], colour, 0, shown, mode="markers", marker=marker, x=values(fills["date"])
    )


def _trading_hours(dates: pd.DatetimeIndex) -> Spec:
    """An axis that skips the nights and weekends between intraday bars."""
    gaps = dates[1:] - dates[:-1]
    if dates.is_normalized or not len(gaps) or not (closed := gaps > 3 * gaps.min()).any():
        return {}
    edges = zip(dates[:-1][closed] + gaps.min(), dates[1:][closed], strict=True)
    ticks = dates[len(dates) // 10 :: max(1, len(dates) // 5)]
    return {
        "rangebreaks": [{"bounds": [str(start), str(end)]} for start, end in edges],
        "tickvals": values(ticks),
        "ticktext": ticks.strftime("%H:%M<br>%b %d").tolist(),
    }


def _spans(run: Run, spans: pd.DataFrame) -> Chart:
    spans = _at_target(run, spans.iloc[: -run.settings.horizon])
    parts = {name: spans["forecast"].where(spans["span"] == name) for name in spans["span"].unique()}
    frame = thinned(pd.DataFrame(parts).join(run.bars["close"]))
    shades = {"train": "#98a1ae", "validation": _ORANGE, "test": BLUE}
    traces = [line(SPAN_LABELS[name], frame[name], shades[name], 1.5) for name in parts]
    return Chart(
        "spans",
        "The single fit, span by span",
        "The network has seen the train span, so a close fit there says nothing. Only the test span counts.",
        figure(frame.index, [line("Close", frame["close"], INK, 1), *traces], scale(frame["close"])),
    )


def _paths(run: Run, paths: pd.DataFrame) -> Iterator[Chart]:
    close, ahead = run.bars["close"], pd.RangeIndex(run.settings.horizon + 1)
    notes = {
        "first": "Each step feeds on the forecasts before it, and sees none of the closes that followed.",
        "last": "The same from the last bar. These closes are not known yet.",
    }
    for (key, note), (origin, path) in zip(notes.items(), paths.iterrows(), strict=True):
        place = close.index.get_loc(origin)
        around = close.iloc[max(0, place - ahead[-1]) : place + len(ahead)]
        steps = pd.Index(close.index.get_indexer(around.index) - place)
        forecast = pd.Series([close[origin], *path])
        traces = [
            line("Close", around, INK, x=values(steps)),
            line("Forecast path", forecast, BLUE, 1.8, mode="lines+markers", marker={"size": 5}),
        ]
        drawn = figure(ahead, traces, scale(around), title={"text": "Bars ahead"})
        yield Chart(f"path-{key}", f"Recursive path from {moment(origin)}", note, drawn, "half")


def _gains(run: Run, returns: pd.DataFrame) -> pd.DataFrame:
    """Squared error saved on no-change so far, as a share of no-change's total."""
    close = run.bars["close"]
    actual = np.log(close.shift(-run.settings.horizon) / close)[returns.index]
    saved = (returns.sub(actual, axis=0) ** 2).rsub(actual**2, axis=0)
    return _at_target(run, saved.cumsum() / (actual**2).sum())


def _skill(run: Run, scores: Scores) -> Chart:
    models = ["lstm", *["lstm_raw"] * run.settings.temper, "drift", *run.other_closes]
    made = scores.closes.index
    gains = _gains(run, np.log(scores.closes[models].div(run.bars["close"][made], axis=0)))
    frame = thinned(gains.assign(trust=run.forecasts.lines["trust"][made].to_numpy()))
    traces = [
        line(label(name), frame[name], colour, 1.8 if name == "lstm" else 1.1, zorder=int(name == "lstm"))
        for name, colour in colours(models).items()
    ]
    note = "Squared error saved so far, as a share of no-change's total. Skill is a steady climb above drift."
    trust = None
    if run.settings.temper:
        note += " Below: the trust that the network had earned by then."
        trust = {"range": [0, 1.05], "dtick": 0.5, "hoverformat": ".2f"}
        traces.append(
            line("Trust", frame["trust"], MUTED, 1, yaxis="y2", fill="tozeroy", fillcolor=PALE_BLUE)
        )
    drawn = figure(frame.index, traces, _SHARES, trust)
    return Chart("skill", "Skill against no-change, accumulated", note, drawn, "tall" if trust else "wide")


def _volatility(run: Run, scores: Scores) -> Chart:
    variances = _at_target(run, scores.volatilities[["lstm", "garch", "ewma"]] ** 2 / run.settings.horizon)
    squares = np.log(run.bars["close"]).diff() ** 2
    if len(variances) > 4 * VOLATILITY_POINTS:
        days = variances.index.normalize()  # whole ones, where they are many, to leave out the daily cycle
        units = days.factorize()[0] if days.nunique() > REALISED_BARS else np.arange(len(days))
        groups = units // max(1, units[-1] // VOLATILITY_POINTS)
        means = variances.assign(realised=squares).groupby(groups).mean()
        note = f"Annualised. Each point is the mean over about {len(variances) / len(means):,.0f} bars."
        variances = means.set_axis(variances.index[np.unique(groups, return_index=True)[1]])
    else:
        variances["realised"] = squares.rolling(REALISED_BARS, center=True, min_periods=1).mean()
        note = f"Annualised. Realised volatility is measured over the {REALISED_BARS} bars around each date."
    frame = np.sqrt(variances * scores.periods_per_year)
    traces = [
        line("Realised", frame["realised"], "#c9ced6", 1, fill="tozeroy", fillcolor="#e9ecf1"),
        *(
            line(volatility_label(name), frame[name], colour, 1.4, name != "ewma")
            for name, colour in colours(["ewma", "garch", "lstm"]).items()
        ),
    ]
    axis = _SHARES | {"hoverformat": ".1%"}
    return Chart("volatility", "Forecast and realised volatility", note, figure(frame.index, traces, axis))


def _losses(frame: pd.DataFrame, names: dict[str, str], **x_axis: Any) -> Spec:
    frame = thinned(frame)
    dots: Spec = {"mode": "lines+markers", "marker": {"size": 3 if len(frame) > 30 else 6}}
    traces = [
        line(name, frame[column], colour, 1, **dots)
        for (column, name), colour in zip(names.items(), (_ORANGE, BLUE), strict=True)
        if frame[column].notna().any()
    ]
    axis = scale(frame) | {
        "hoverformat": ".4~g",
        "tickformat": ",.3~r" if np.nanmin(frame) > 1e-4 else ".1~e",
    }
    return figure(frame.index, traces, axis, **x_axis)


def _epochs(epochs: pd.DataFrame) -> Chart:
    names = {"train_loss": "Training", "validation_loss": "Validation"}
    drawn = _losses(epochs, names, title={"text": "Epoch"}, **({"dtick": 1} if len(epochs) < 8 else {}))
    note = "Mean squared error after each pass of the latest fit, in the network's own scaled units."
    return Chart("epochs", "Loss per epoch", note, drawn, "half")


def _refits(refits: pd.DataFrame) -> Chart:
    return Chart(
        "loss",
        "Loss at each refit",
        f"A dot per refit, {len(refits):,} in all: in training, and on the bars it went on to forecast.",
        _losses(refits, {"train_loss": "Training", "test_loss": "Out of sample"}),
        "half",
    )


def _seeds(run: Run, scores: Scores) -> Chart:
    members = run.forecasts.members.loc[scores.closes.index]
    frame = thinned(_gains(run, members.assign(blend=run.forecasts.lines["raw_return"])))
    traces = [
        line("Each network", frame[name], "#a9b2bf", 1, legendgroup="networks", showlegend=not place)
        for place, name in enumerate(members)
    ]
    traces.append(line("Together", frame["blend"], colours(["lstm_raw"])["lstm_raw"], 1.8))
    note = "Each network's own untempered skill against no-change, accumulated."
    if run.settings.temper:
        note += " They differ in weight decay and memory as well as in seed."
    return Chart("seeds", "Spread across seeds", note, figure(frame.index, traces, _SHARES), "half")
