"""`lstm-signals cache`: where the refits are kept, and how much room they take."""

import argparse

from .. import storage
from ..forecasting.cache import Cache
from ..settings import Settings


def run(settings: Settings, options: argparse.Namespace) -> int:
    cache = Cache()
    if options.action == "clear":
        cache.trim(0)
    sizes = [size for _, size, _ in cache.entries()]
    print(f"Cache      {cache.folder}")
    print(f"           {len(sizes):,} entries, {sum(sizes) / 1e6:,.1f} MB of {cache.limit / 1e6:,.0f} MB")
    print(f"Snapshots  {storage.snapshot_folder()} (never cleared)")
    return 0
