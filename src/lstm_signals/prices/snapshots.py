"""Downloads kept on disk, and extended so that the ratios between stored bars never change."""

import hashlib
import json
import re
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from .. import storage
from ..errors import DownloadError, InputError, LSTMSignalsError
from ..settings.prices import PriceSettings
from ..wording import counted
from . import yahoo
from .bars import FIELDS, PRICES, digest

FORMAT = 1
NOISE = 2e-4
"""Yahoo's adjusted prices differ by about 1e-5 between downloads. A greater change is a revision."""


@dataclass(frozen=True)
class Snapshot:
    bars: pd.DataFrame
    """Adjusted but unchecked, in the exchange's zone; with `own_close`, and any `dividend` still to add."""
    fetched: pd.Timestamp
    due: pd.Timestamp
    """When Yahoo may have another bar."""


def current(symbol: str, client: yahoo.Client, settings: PriceSettings) -> tuple[Snapshot, list[str], bool]:
    """The snapshot, refreshed if need be; what happened to it; and whether a refresh failed."""
    from filelock import FileLock

    if not re.fullmatch(yahoo.SYMBOL, symbol):
        raise InputError(
            f"{symbol[:60]!r} is not a Yahoo symbol, such as BRK-B or ^GSPC. For a file, use --csv."
        )
    interval = yahoo.served_interval(settings.interval)
    path = storage.snapshot_folder() / f"{interval}-{settings.adjust}-{symbol}.parquet"
    if settings.offline:
        if (stored := _read(path)) is None:
            raise InputError(f"There is no readable snapshot {path.name}. Run once without --offline.")
        return stored, [f"Used the snapshot of {stored.fetched.date()} without asking Yahoo for more."], False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            return _refreshed(path, symbol, interval, client, settings)
    except OSError as error:
        raise LSTMSignalsError(
            f"Cannot keep a snapshot in {path.parent}: {error.strerror}."
            " Set LSTM_SIGNALS_HOME to another folder."
        ) from None


def _refreshed(
    path: Path, symbol: str, interval: str, client: yahoo.Client, settings: PriceSettings
) -> tuple[Snapshot, list[str], bool]:
    stored, moment = _read(path), yahoo.now()
    if days := yahoo.DAYS_SERVED.get(interval):
        first = moment.date() - timedelta(days)
        first = min(first, stored.bars.index[0].date()) if stored else first
        if any(day and day < first for day in (settings.start, settings.end)):
            raise InputError(
                f"Yahoo serves {interval} bars for the last {days} days only; {symbol} can start on {first}."
                " Use a later --start and --end, a longer --interval, or a file with --csv."
            )
    if stored:
        last = stored.bars["close"].last_valid_index().date()
        complete = max(last - timedelta(interval != "1d"), stored.fetched.date() - timedelta(3))
        if stored.fetched <= moment < stored.due or (settings.end and settings.end <= complete):
            return stored, [], False
    try:
        bars, due = client.download(symbol, interval, settings.adjust)
    except (DownloadError, InputError) as error:
        if stored is None:
            raise
        cause = str(error).split(". ")[0]
        return stored, [f"Used the old snapshot of {stored.fetched.date()}. {cause}."], True

    repairs, own_close = [], bars["own_close"]
    bars, change = extend(stored.bars, bars) if stored else (bars, "The snapshot was unreadable")
    bars = bars.assign(own_close=own_close)  # unlike the prices, a dividend does not rescale it
    if change and path.exists():
        kept = path.with_suffix(f".until-{moment:%Y%m%dT%H%M%S}.parquet")
        storage.write_atomically(kept, path.read_bytes())
        repairs.append(f"{change}, so the history was replaced and forecasts may change. Kept {kept.name}.")
    bars.attrs = {"format": FORMAT, "fetched": moment.isoformat(), "due": due.isoformat()}
    bars.attrs["checksum"] = _checksum(bars)
    storage.write_atomically(path, bars.to_parquet())
    return Snapshot(bars, moment, due), repairs, False


def extend(stored: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, str | None]:
    """The stored bars, scaled to the new ones and followed by them; or else the new ones, and the reason."""
    stored = stored.tz_convert(new.index.tz).loc[: stored["close"].last_valid_index()]
    old, fresh = stored.dropna(subset="close"), new.dropna(subset="close")
    money = stored.columns.drop("volume")
    common = old.index.intersection(fresh.index)
    if common.empty:
        return new, "Yahoo's bars no longer reach back to the snapshot"
    ratios = (fresh.loc[common] / old.loc[common]).replace([0, np.inf, -np.inf], np.nan)
    # The last common close is the anchor, so that the first new return is Yahoo's own.
    factor = ratios["close"].iloc[-1]
    moved = (ratios[PRICES] / factor - 1).abs().gt(NOISE).any(axis=1)
    if moved.any():  # if the anchor is what moved, count against the rest
        moved = (ratios[PRICES] / ratios["close"].median() - 1).abs().gt(NOISE / 2).any(axis=1)
    # A bar that Yahoo leaves out stays; one that it adds in between changes two returns.
    added = fresh.loc[old.index[0] : old.index[-1]].index.difference(old.index)
    revised = common[moved.to_numpy()].union(added)
    if not revised.empty or not factor > 0:
        first = revised[0] if len(revised) else common[-1]
        head = stored[stored.index < new.index[0]].copy()  # older than Yahoo still serves
        head[money] *= ratios["close"].iloc[0]
        head["volume"] *= np.nan_to_num(ratios["volume"].head(20).median(), nan=1)
        change = f"Yahoo revised {counted(max(1, len(revised)), 'bar')} from {first.date()} on"
        return pd.concat([head, new]), change
    later = new[new.index > stored.index[-1]]
    if later["close"].isna().all() and abs(factor - 1) < NOISE:
        return stored, None
    stored[money] *= factor
    stored["volume"] *= np.nan_to_num(ratios["volume"].tail(250).median(), nan=1)
    return pd.concat([stored, later]), None


def _checksum(bars: pd.DataFrame) -> str:
    facts = (digest(bars), list(bars.columns), str(bars.index.tz), bars.attrs["fetched"], bars.attrs["due"])
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def _read(path: Path) -> Snapshot | None:
    """None if the file is missing or damaged."""
    try:
        bars = pd.read_parquet(path)
        version = bars.attrs["format"]
        if version == FORMAT:
            # The first release wrote three attrs and no checksum.
            if bars.attrs["checksum"] != _checksum(bars) if len(bars.attrs) > 3 else list(bars) != FIELDS:
                return None
            fetched, due = (pd.Timestamp(bars.attrs[name]).tz_convert("UTC") for name in ("fetched", "due"))
            return Snapshot(bars.reindex(columns=[*FIELDS, "own_close", "dividend"]), fetched, due)
    except Exception:  # damage surfaces as many kinds of error
        return None
    raise InputError(f"{path} has format {version!r}, from a later release. Upgrade, or move the file away.")
