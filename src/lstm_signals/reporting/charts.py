"""The charts of one run. A forecast is drawn at the bar that it describes, not the one it was made on."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..evaluation.run import Run
from ..evaluation.scores import Scores
from ..evaluation.wording import counted, label, moment
from .figures import (
    BLUE,
    GREEN,
    INK,
    MOST_POINTS,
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
MOST_FILLS = 1000
REALISED_BARS = 21
_SHARES = {"tickformat": "~%", "hoverformat": ".3%"}
_ORANGE = "#e0961b"


def run_charts(run: Run, scores: Scores) -> Iterator[Chart]:
    yield from _prices(run, scores)
    if run.forecasts.spans is not None:
        yield _spans(run, run.forecasts.spans)
    if run.forecasts.paths is not None:
        yield from _paths(run, run.forecasts.paths)
    yield equity_chart(run.ledgers, run.custom_name, "Fills are optimistic." * (run.settings.fill == "close"))
    yield _skill(run, scores)
    yield _volatility(run, scores)
    if run.forecasts.epochs is not None:
        yield _epochs(run.forecasts.epochs)
    if run.forecasts.epochs is None or len(run.forecasts.refits) > 1:
        yield _refits(run.forecasts.refits)
    yield _seeds(run, scores)


def _at_target(run: Run, made: pd.DataFrame) -> pd.DataFrame:
    """Rows dated by the bar they were made on, moved to the bar that they describe."""
    dates = run.bars.index
    return made.set_axis(dates[dates.get_indexer(made.index) + run.settings.horizon])


def _prices(run: Run, scores: Scores) -> Iterator[Chart]:
    band = run.forecasts.lines.loc[scores.closes.index, ["lower", "upper"]]
    models = scores.closes.drop(columns="lstm_raw")
    frame = _at_target(run, models.join(band)).join(run.bars["close"])
    fills = run.ledgers["lstm"].fills

    def draw(rows: pd.DataFrame, fills: pd.DataFrame, baselines: bool, **x_axis: object) -> Spec:
        traces = [
            line("Band, lower", rows["lower"], PALE_BLUE, 0, showlegend=False, legendgroup="band"),
            line("90% band", rows["upper"], PALE_BLUE, 0, legendgroup="band")
            | {"fill": "tonexty", "fillcolor": PALE_BLUE, "legendrank": 3},
            *(
                line(label(name), rows[name], colour, 1, baselines and name not in ("naive", "drift"))
                for name, colour in colours(models.columns[1:]).items()
            ),
            line("LSTM", rows["lstm"], BLUE, 1.6 if baselines else 1, legendrank=2),
            line("Close", rows["close"], INK, 1.6 if baselines else 1, legendrank=1),
            _fill_marks("Buy", fills[fills["size"] > 0], GREEN, "triangle-up", 9 if baselines else 6),
            _fill_marks("Sell", fills[fills["size"] < 0], RED, "triangle-down", 9 if baselines else 6),
        ]
        return figure(rows.index, traces, scale(rows["close"]), **x_axis)

    latest = frame.tail(LATEST_BARS)
    yield Chart(
        "latest",
        f"Price and forecast, the latest {counted(len(latest), 'bar')}",
        "Each forecast is drawn at the bar it describes. One that looks like the close moved to the right is "
        "close to no-change: it follows the price and does not lead it.",
        draw(latest, fills[fills["date"] >= latest.index[0]], True, rangebreaks=_closures(latest.index)),
    )
    if len(frame) > len(latest):
        note = "Triangles are the LSTM strategy's fills, changes of size among them."
        if len(fills) > MOST_FILLS:
            note += f" The latest {MOST_FILLS:,} of {len(fills):,} are marked."
        if len(rows := thinned(frame)) < len(frame):
            note += " Long lines keep their highs and lows, not every bar."
        yield Chart(
            "price", "Price and trades, the whole run", note, draw(rows, fills.tail(MOST_FILLS), False)
        )


def _fill_marks(name: str, fills: pd.DataFrame, colour: str, symbol: str, size: int) -> Spec:
    marker = {"color": colour, "symbol": symbol, "size": size}
    return line(name, fills["price"], colour, mode="markers", marker=marker, x=values(fills["date"]))


def _closures(dates: pd.DatetimeIndex) -> list[Spec]:
    """The nights and weekends between intraday bars, for the axis to skip."""
    gaps = dates[1:] - dates[:-1]
    if dates.is_normalized or not len(gaps):
        return []
    closed = gaps > 3 * gaps.min()
    edges = zip(dates[:-1][closed] + gaps.min(), dates[1:][closed], strict=True)
    return [{"bounds": [str(start), str(end)]} for start, end in edges]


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
    models = ["lstm", *["lstm_raw"] * run.settings.temper, "drift", *run.outside]
    made = scores.closes.index
    gains = _gains(run, np.log(scores.closes[models].div(run.bars["close"][made], axis=0)))
    frame = thinned(gains.assign(trust=run.forecasts.lines["trust"][made].to_numpy()))
    traces = [
        line(label(name), frame[name], colour, 1.8 if name == "lstm" else 1.1, zorder=int(name == "lstm"))
        for name, colour in colours(models).items()
    ]
    traces.append(line("Trust", frame["trust"], MUTED, 1, yaxis="y2", fill="tozeroy", fillcolor=PALE_BLUE))
    return Chart(
        "skill",
        "Skill against no-change, accumulated",
        "Squared error saved so far, as a share of no-change's total. Skill is a steady climb away from "
        "drift. Below: the trust that the network had earned by then.",
        figure(frame.index, traces, _SHARES, {"range": [0, 1.05], "dtick": 0.5, "hoverformat": ".2f"}),
        "tall",
    )


def _volatility(run: Run, scores: Scores) -> Chart:
    variances = _at_target(run, scores.volatilities[["lstm", "garch", "ewma"]] ** 2 / run.settings.horizon)
    squares = np.log(run.bars["close"]).diff() ** 2
    if len(variances) > MOST_POINTS:
        group = len(variances) // 500
        means = variances.assign(realised=squares).groupby(np.arange(len(variances)) // group).mean()
        variances = means.set_axis(variances.index[::group])
        note = f"Annualised. Each point is the mean over {group:,} bars."
    else:
        variances["realised"] = squares.rolling(REALISED_BARS, center=True, min_periods=1).mean()
        note = f"Annualised. Realised volatility is measured over the {REALISED_BARS} bars around each date."
    frame = np.sqrt(variances * scores.periods_per_year)
    traces = [
        line("Realised", frame["realised"], "#c9ced6", 1, fill="tozeroy", fillcolor="#e9ecf1"),
        *(
            line(volatility_label(name), frame[name], colour, 1, name != "ewma")
            for name, colour in colours(["ewma", "garch", "lstm"]).items()
        ),
    ]
    axis = _SHARES | {"hoverformat": ".1%"}
    return Chart("volatility", "Forecast and realised volatility", note, figure(frame.index, traces, axis))


def _losses(frame: pd.DataFrame, names: dict[str, str], **x_axis: object) -> Spec:
    frame = thinned(frame)
    dots = {"mode": "lines+markers", "marker": {"size": 3 if len(frame) > 30 else 6}}
    traces = [
        line(name, frame[column], colour, 1, **dots)
        for (column, name), colour in zip(names.items(), (_ORANGE, BLUE), strict=True)
        if frame[column].notna().any()
    ]
    axis = scale(frame) | {"hoverformat": ".4~g", "tickformat": ".3~g"}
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
        f"A dot per refit, {len(refits):,} in all: its loss in training, and on the bars it went on to forecast.",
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
    note = "Each network's untempered skill against no-change. Their spread is what the seed alone decides."
    if len(traces) > 1:
        traces.append(line("Together", frame["blend"], colours(["lstm_raw"])["lstm_raw"], 1.8))
    else:
        note = "With one network there is no spread to see. Raise --networks to learn what the seed decides."
    return Chart("seeds", "Spread across seeds", note, figure(frame.index, traces, _SHARES), "half")
