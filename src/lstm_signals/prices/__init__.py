"""Yahoo, files, frames and the demo series, turned into checked, adjusted bars.

A source becomes a `Table` of cells (`files`, `header`), in which `layout` finds each series. `cleaning` reads
its `dates` and `numbers`, and `yahoo` feeds `snapshots`. The values of every source then pass through
`judging`, which turns to `adjusting`, `dividends`, `prints`, `leaks`, `splits` and `resampling`.
"""

from .adjusting import unadjusted_close
from .bars import FIELDS, digest, forward_returns, largest_moves, quotes, times_of
from .dated_tables import read_dated_table
from .files import files_in
from .joining import Join
from .loading import as_bars, load_prices, sources, split_frame
from .yahoo import RateLimitError

__all__ = [
    "FIELDS",
    "Join",
    "RateLimitError",
    "as_bars",
    "digest",
    "files_in",
    "forward_returns",
    "largest_moves",
    "load_prices",
    "quotes",
    "read_dated_table",
    "sources",
    "split_frame",
    "times_of",
    "unadjusted_close",
]
