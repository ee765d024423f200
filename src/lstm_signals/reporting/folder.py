"""Writing a run's files into a folder, all or none, without harm to anything else in it.

A manifest lists the files that we wrote, with their hashes; any other file is the user's. New files are
staged in a draft folder and moved in, the manifest last. Until that move, the draft can undo the others.
"""

import contextlib
import ctypes
import hashlib
import itertools
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from filelock import FileLock

from ..errors import InputError
from ..wording import legible

MANIFEST = ".lstm-signals.json"
DRAFT = ".lstm-signals-draft"
ACCOUNT_FILES = ("returns.csv", "fills.csv", "trades.csv", "weights.csv")
RUN_FILES = ("summary.json", "settings.toml", "bars.csv", "forecasts.csv", *ACCOUNT_FILES)
PAGES = ("report.html", "tearsheet.html")
SETTINGS_HEADER = (
    "# Written by lstm-signals. To repeat: lstm-signals backtest --config settings.toml --out .\n"
)
"""Settings are meant to be edited and run again, so a changed file that still starts with this is ours."""

type Place = str | os.PathLike[str]


def check(folder: Place, names: Iterable[str] = (*RUN_FILES, *PAGES)) -> None:
    """Refuse a place where these files could not be written, or would replace the user's own."""
    with _working_in(folder) as place:
        nearest = next(path for path in (place, *place.parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{legible(str(nearest))} is a file, not a folder. Choose another --out.")
        tempfile.TemporaryFile(dir=nearest).close()
        _refuse_others(place, names, _ours(place))


def write(folder: Place, files: Mapping[str, bytes]) -> Path:
    """Replace an earlier run's files with these. Other files, and folders within, stay as they are."""
    check(folder, files)
    with _working_in(folder) as place:
        place.mkdir(parents=True, exist_ok=True)
        earlier = _ours(place)
        with _out_of_sight(place, earlier) as hidden:
            try:
                _replace(hidden, earlier, files)
            finally:
                _settle(hidden)
    return Path(folder)


def keep(folder: Place) -> Path:
    """Copy the run in `folder`, and those in its folders, to the first free `NAME-run1`, `NAME-run2`..."""
    with _working_in(folder) as place:
        copies = (Path(f"{folder}-run{number}") for number in itertools.count(1))
        kept = next(
            copy
            for copy in copies
            if not os.path.lexists(copy) or (copy.is_dir() and _listed(copy) == _listed(place))
        )
        if not kept.exists():
            for run in (place, *(manifest.parent for manifest in place.glob(f"*/{MANIFEST}"))):
                (draft := _twin(place) / run.relative_to(place)).mkdir()
                for name in (*_ours(run), MANIFEST):
                    shutil.copy2(run / name, draft)
            shutil.move(_twin(place), kept)
    return kept


def remove(folder: Place) -> None:
    """Delete the files of the run in `folder`, and the folder itself if that leaves it empty."""
    with _working_in(folder) as place:
        if (place / MANIFEST).is_file():
            for name in (*_ours(place), MANIFEST):
                (place / name).unlink()
            if not any(place.iterdir()):
                place.rmdir()


@contextlib.contextmanager
def _working_in(folder: Place) -> Iterator[Path]:
    """Take turns with other runs, clear up after one that was killed, and explain the system's refusals."""
    user = _hash(os.fsencode(Path.home()))[:8]
    try:
        place = Path(folder).resolve()
        with FileLock(Path(tempfile.gettempdir(), f"lstm-signals-{user}.lock")):
            shutil.rmtree(_twin(place), ignore_errors=True)
            _settle(place)
            yield place
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot write to {legible(str(folder))}: {reason}. Choose another --out.") from None


def _listed(folder: Path) -> dict[str, str]:
    try:
        listed = dict(json.loads((folder / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}
    return {name: digest for name, digest in listed.items() if name == Path(name).name}


def _ours(folder: Path) -> list[str]:
    def unchanged(path: Path, digest: str) -> bool:
        content = path.read_bytes()
        return _hash(content) == digest or content.startswith(SETTINGS_HEADER.strip().encode())

    listed = _listed(folder).items()
    return [name for name, digest in listed if (folder / name).is_file() and unchanged(folder / name, digest)]


def _refuse_others(folder: Path, names: Iterable[str], ours: list[str]) -> None:
    for name in names:
        if name not in ours and os.path.lexists(folder / name):
            whose = (
                "has been changed since a run wrote it" if name in _listed(folder) else "is not from a run"
            )
            raise InputError(
                f"{legible(str(folder / name))} {whose}, and would be overwritten. "
                "Move it, or choose another --out."
            )


def _replace(folder: Path, earlier: list[str], files: Mapping[str, bytes]) -> None:
    new, old = folder / DRAFT / "new", folder / DRAFT / "old"
    new.mkdir(parents=True)
    old.mkdir()
    manifest = json.dumps({name: _hash(content) for name, content in files.items()}, indent=2) + "\n"
    for name, content in {**files, MANIFEST: manifest.encode()}.items():
        (new / name).write_bytes(content)
    for name in earlier:
        (folder / name).replace(old / name)
    for name in (*files, MANIFEST):
        (new / name).replace(folder / name)


def _settle(folder: Path) -> None:
    """Remove the draft, first undoing its moves if they did not finish. Safe to interrupt and repeat."""
    new, old = folder / DRAFT / "new", folder / DRAFT / "old"
    if (new / MANIFEST).is_file():
        for name in _listed(new):
            if not (new / name).exists() and (folder / name).exists():
                (folder / name).replace(new / name)
        for path in list(old.iterdir()):
            path.replace(folder / path.name)
        (new / MANIFEST).unlink()
    shutil.rmtree(folder / DRAFT, ignore_errors=True)


@contextlib.contextmanager
def _out_of_sight(folder: Path, earlier: list[str]) -> Iterator[Path]:
    """Where the folder is while it changes. A twin of the earlier run stands in for it, if one can.

    So not even a kill between two moves shows a mixture, and a shell that is in the folder stays in it.
    """
    twin, names, swapped = _twin(folder), {*earlier, MANIFEST}, False
    if sys.platform == "linux" and {path.name for path in folder.iterdir()} == names:
        with contextlib.suppress(OSError):
            twin.mkdir()
            for name in names:
                (twin / name).hardlink_to(folder / name)
            swapped = _exchange(folder, twin)
    try:
        yield twin if swapped else folder
    finally:
        if swapped and not _exchange(folder, twin):
            raise OSError("the folder could not be moved back")
        shutil.rmtree(twin, ignore_errors=True)


def _twin(folder: Path) -> Path:
    return folder.parent / f"{DRAFT}-{_hash(os.fsencode(folder.name))[:8]}"


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, if the system can."""
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    return rename is not None and rename(here, bytes(first), here, bytes(second), exchange) == 0


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
