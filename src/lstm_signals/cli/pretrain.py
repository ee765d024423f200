"""`lstm-signals pretrain`: a vintage of LSTMs for each year, from many series."""

import argparse

from ..forecasting.models.pretrained.job import pretrain
from ..settings import Settings
from ..wording import counted, legible
from .progress import progress_bar, say

MOST_REASONS = 10
_SHOWN = {
    "bars": "Bars",
    "close_to_close_1": "Return",
    "open_to_open_5": "From the open",
    "variance_1": "Variance",
}


def run(settings: Settings, options: argparse.Namespace) -> int:
    given = {name: getattr(options, name) for name in ("out", "leave_out", "credit")}
    result = pretrain(settings, stages=progress_bar, **given)
    for name, reason in list(result.skipped.items())[: None if options.debug else MOST_REASONS]:
        say(legible(f"Skipped {name}: {reason}"))
    more = " --debug gives every reason." * (len(result.skipped) > MOST_REASONS and not options.debug)
    print(f"Trained on {result.series:,} series, and skipped {len(result.skipped):,} as unusable.{more}")
    print("The share of each forecast that had come true, out of sample, in the years before each vintage:")
    print(result.record[list(_SHOWN)].rename(columns=_SHOWN).to_string(float_format="{:.2f}".format))
    print(
        f"Made {counted(len(result.made), 'vintage')}. Use them with --pretrained "
        f"{legible(str(result.folder))}"
    )
    return 0
