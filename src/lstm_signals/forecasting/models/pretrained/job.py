"""Pretraining from top to bottom: read the files, then make each vintage that the folder lacks."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .... import storage
from ....errors import InputError
from ....prices import files_in
from ....progress import Stages, unreported, unreported_stage
from ....settings import Settings, SettingsLike, as_settings, scopes
from ....settings.base import flag
from ....workers import open_workers
from ...features import Wide, names_of
from . import training
from .corpus import assemble, survey
from .tasks import TASKS
from .vintages import MANIFEST, Design, Manifest, Vintages, years_of

MOST_TRADED = 1000
FEWEST_BARS = 1000
"""The first vintage is that of the first year with this many bars before it."""


@dataclass(frozen=True, kw_only=True)
class Pretraining:
    """A finished folder of vintages.

    Attributes
    ----------
    record
        A row per vintage: the `bars` that it could learn from, and for each task the slope that outcomes had
        on the earlier vintages' forecasts. 1 means that they came true in full, and 0 not at all.
    made
        The years that this call trained. The others were in the folder already.
    series, skipped
        How many series were trained on, and why each unusable one was.
    """

    folder: Path
    record: pd.DataFrame
    made: list[int]
    series: int
    skipped: dict[str, str]


def pretrain(
    settings: SettingsLike = None,
    *,
    out: str | os.PathLike[str],
    leave_out: float = 0,
    credit: str = "",
    stages: Stages = unreported_stage,
    **changes: Any,
) -> Pretraining:
    """Train LSTMs across the series in `csv`, with a vintage for each year, for the setting `pretrained`.

    Parameters
    ----------
    settings
        A `Settings` or the path of a TOML file. Further keyword arguments change single settings.
    out
        The folder to write. Vintages that are there already stay as they are, so the same call resumes an
        interrupted job, or adds the years that newer bars allow.
    leave_out
        The share of the series, chosen by name, that are never trained on, so that they can test the result.
    credit
        Where the prices came from, to keep with the weights.
    stages
        Called with the name of each stage, for a context that yields a function of work done and work in all.
    """
    scopes.refuse_unused(changes, scopes.PRETRAINING, "pretrain")
    chosen, folder = as_settings(settings, **changes), Path(out)
    if not chosen.csv or not 0 <= leave_out < 1:
        raise InputError("pretrain needs --csv, a folder of prices, and a --leave-out from 0 to below 1.")
    files = files_in(chosen.csv)
    earlier = Vintages.read(folder) if (folder / MANIFEST).exists() else None
    storage.check_writable(folder)
    reading = Settings(**chosen.model_dump(include=set(scopes.PRETRAINING) - {"workers"}))
    with open_workers(reading.replace(workers=chosen.workers), len(files)) as workers:
        with stages("Reading") as progress:
            listings, skipped = survey(files, reading, workers, progress)
        if not listings:
            raise InputError("No file is usable. {}: {}".format(*next(iter(skipped.items()))))
        design = _design(next(iter(listings.values())).interval, chosen, leave_out, earlier)
        trained_on = earlier.manifest.trained_on if earlier else ()
        if 2 * len(listings.keys() & trained_on) < len(trained_on):
            raise InputError(f"The vintages in {folder} were trained on other series. Choose another --out.")
        with stages("Features") as progress:
            corpus, names, failed = assemble(listings, design, reading, workers, progress)
    del listings

    blank = Manifest(credit="", command="", design=design, vintages={}, trained_on=())
    kept = earlier.manifest if earlier else blank
    notes = {"credit": credit or kept.credit, "command": _command(reading, leave_out)}
    vintages = Vintages(
        folder, kept.model_copy(update=notes | {"trained_on": tuple(sorted({*names, *kept.trained_on}))})
    )
    years = np.where(corpus.chosen, years_of(corpus.times), 10**6)
    evidence: dict[int, np.ndarray] = {}
    first = max(kept.vintages) + 1 if kept.vintages else int(np.sort(years)[:FEWEST_BARS][-1]) + 1
    wanted = list(range(first, years_of(corpus.times).max() + 1))
    if not kept.vintages and (not wanted or len(years) < FEWEST_BARS):
        raise InputError(f"A vintage needs {FEWEST_BARS:,} bars from before the last bar's year. Give more.")
    with stages("Vintages") as given:
        progress = given or unreported
        for done, year in enumerate(wanted):
            progress(done, len(wanted))
            recent = range(year - training.RECORD_YEARS, year)
            rows = np.flatnonzero(years < year)
            evidence |= {
                one: training.evidence(corpus, vintages, one) for one in recent if one not in evidence
            }
            before = vintages.weights(year - 1) if vintages.manifest.vintages else None
            weights = training.train(corpus, rows, design, year, before)
            vintages = vintages.add(
                year, weights, len(rows), training.slopes([evidence[one] for one in recent])
            )
            progress(done + 1, len(wanted))

    record = {year: [one.bars, *one.slopes] for year, one in vintages.manifest.vintages.items()}
    columns = ["bars", *(f"{task.name}_{task.bars}" for task in TASKS)]
    table = pd.DataFrame.from_dict(record, "index", columns=columns).rename_axis("vintage")
    return Pretraining(folder=folder, record=table, made=wanted, series=len(names), skipped=skipped | failed)


def _design(interval: str, settings: Settings, leave_out: float, earlier: Vintages | None) -> Design:
    chosen = {
        "interval": interval,
        "seed": settings.seed,
        "most_traded": settings.most_traded or MOST_TRADED,
        "leave_out": leave_out,
    }
    if not earlier:
        networks = {"layers": training.LAYERS, "window": training.WINDOW, "features_version": Wide.version}
        return Design.model_validate(chosen | networks | {"features": names_of(Wide)})
    for name, value in chosen.items():
        if (before := getattr(earlier.design, name)) != value:
            raise InputError(
                f"The vintages in {earlier.folder} have {flag(name)} {before}, not {value}. Choose "
                "another --out."
            )
    return earlier.design


def _command(settings: Settings, leave_out: float) -> str:
    """One that makes the same vintages from the same files."""
    words = ["lstm-signals", "pretrain", "--csv", "FOLDER", "--out", "DIR"]
    values = settings.model_dump(mode="json", exclude_defaults=True, exclude={"csv"})
    for name, value in (values | {"leave_out": leave_out}).items():
        items = [f"{key}={item}" for key, item in value.items()] if isinstance(value, dict) else value
        words += [flag(name), *map(str, items if isinstance(items, list) else [items])]
    return shlex.join(words)
