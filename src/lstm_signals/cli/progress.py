"""What a command says while it works. All of it goes to standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping

import rich.progress
from rich.console import Console

from ..wording import legible


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def report_failures(failures: Mapping[str, object]) -> int:
    """Returns the exit status."""
    for name, reason in failures.items():
        say(legible(f"Error: {name}: {reason}"))
    return 3 if failures else 0


@contextlib.contextmanager
def progress_bar(label: str, epochs: int | None = None) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of the work done and the work in all. With `epochs`, it first counts the fits."""
    columns = rich.progress.BarColumn(), rich.progress.MofNCompleteColumn(), rich.progress.TimeElapsedColumn()
    bar = rich.progress.Progress(label, *columns, console=Console(stderr=True), redirect_stdout=False)
    task = bar.add_task("")

    def report(done: int, total: int) -> None:
        if epochs and not done and not bar.live.is_started:
            fits = total // epochs
            say(f"This takes {fits} fit{'s' * (fits != 1)} of {epochs} epoch{'s' * (epochs != 1)}.")
        bar.update(task, completed=done, total=total)
        if done < total:
            bar.start()
        elif bar.live.is_started:
            bar.stop()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
