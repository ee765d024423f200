"""Yahoo, files, frames and the demo series, turned into checked, adjusted bars.

A source becomes a `Table` of cells (`files`, `header`), in which `layout` finds each series. `cleaning` reads
its `dates` and `numbers`, then `adjusting` and `resampling` finish the bars. `yahoo` feeds `snapshots`.
"""

from .bars import digest, largest_moves, to_csv
from .joining import Join
from .loading import as_bars, folder_name, load_prices, read_dated_table, sources, split_frame

__all__ = [
    "Join",
    "as_bars",
    "digest",
    "folder_name",
    "largest_moves",
    "load_prices",
    "read_dated_table",
    "sources",
    "split_frame",
    "to_csv",
]
