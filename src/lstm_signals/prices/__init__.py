"""Yahoo, files, frames and the demo series, turned into checked, adjusted bars.

A source becomes a `Table` of cells (`files`, `header`), in which `layout` finds each series. `cleaning` reads
its `dates` and `numbers`, and `yahoo` feeds `snapshots`. The values of every source then pass through
`judging`, which turns to `adjusting`, `dividends`, `prints`, `leaks`, `splits` and `resampling`.
"""

from .adjusting import unadjusted_close
from .bars import digest, largest_moves, to_csv
from .joining import Join
from .loading import as_bars, files_in, folder_name, load_prices, read_dated_table, sources, split_frame
from .yahoo import RateLimitError

__all__ = [
    "Join",
    "RateLimitError",
    "as_bars",
    "digest",
    "files_in",
    "folder_name",
    "largest_moves",
    "load_prices",
    "read_dated_table",
    "sources",
    "split_frame",
    "to_csv",
    "unadjusted_close",
]
