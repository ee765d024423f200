"""Yahoo's chart service in this process: the real yfinance code runs, and no socket opens.

with fake_yahoo({"TSLA": Path("recorded.json"), "SPY": bars}) as yahoo:
    yahoo.faults = [RATE_LIMIT] * 2
    load_prices("TSLA")
"""

import atexit
import json
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qsl, unquote, urlsplit

import pandas as pd
import requests


def error_body(code, description):
    return json.dumps({"chart": {"result": None, "error": {"code": code, "description": description}}})


_COOKIES = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # yfinance keeps its files there open
atexit.register(_COOKIES.cleanup)

NO_NETWORK = requests.ConnectionError("no route")
RATE_LIMIT = (429, "Too Many Requests")
MAINTENANCE = (200, "<html>Will be right back</html>")
BLANK = (200, "")
SERVER_ERROR = (500, error_body("Internal Server Error", "Something went wrong"))
NOT_FOUND = (404, error_body("Not Found", "No data found, symbol may be delisted"))


def chart_body(bars, zone="America/New_York", closing="16:00:00"):
    """A reply with these bars, which may have `adj_close`, sent during or after the last bar's session."""
    daily = bars.index.is_normalized
    times = (bars.index + pd.Timedelta("9h30min" if daily else 0)).tz_localize(zone).as_unit("s").asi8
    day = bars.index[-1].normalize()
    start, end = (int((day + pd.Timedelta(t)).tz_localize(zone).timestamp()) for t in ("9h30min", closing))
    session = {"timezone": "", "gmtoffset": 0, "start": start, "end": end}
    values = {name: [None if pd.isna(v) else v for v in column.tolist()] for name, column in bars.items()}
    adjusted = values.pop("adj_close", values["close"])
    meta = {
        "instrumentType": "EQUITY",
        "currency": "USD",
        "exchangeTimezoneName": zone,
        "validRanges": ["1d", "1mo", "max"],
        "currentTradingPeriod": dict.fromkeys(("pre", "regular", "post"), session),
    }
    indicators = {"quote": [values], "adjclose": [{"adjclose": adjusted}]}
    result = {"meta": meta, "timestamp": times.tolist(), "indicators": indicators}
    return json.dumps({"chart": {"result": [result], "error": None}})


class FakeYahoo(requests.Session):
    """`series` maps a symbol to bars, a reply's body, or the path of a recorded one.

    Each chart request takes the next of `faults`, if any: an exception, or a status and a body. `outage` is
    one that lasts. `calls` lists the symbol and the query of each request, and `pauses` the waits between.
    """

    def __init__(self, series):
        super().__init__()
        self.series, self.faults, self.outage, self.calls, self.pauses = dict(series), [], None, [], []

    def send(self, request, **_):
        url = urlsplit(request.url)
        reply = requests.Response()
        reply.status_code, body = self.answer(unquote(url.path), dict(parse_qsl(url.query)))
        reply.url, reply._content = request.url, body.encode()
        return reply

    def answer(self, path, query):
        if "/chart/" not in path:
            return 200, "crumb" if "getcrumb" in path else "{}"
        symbol = path.rsplit("/", 1)[1]
        self.calls.append((symbol, query))
        if fault := self.faults.pop(0) if self.faults else self.outage:
            if isinstance(fault, Exception):
                raise fault
            return fault
        if (series := self.series.get(symbol)) is None:
            return NOT_FOUND
        if isinstance(series, pd.DataFrame):
            return 200, chart_body(series)
        return 200, series.read_text() if isinstance(series, Path) else series


@contextmanager
def fake_yahoo(series):
    """Send yfinance's requests to a `FakeYahoo`, and skip the pauses between retries."""
    import yfinance

    session, shared = FakeYahoo(series), yfinance.data.YfData()
    with (
        mock.patch.object(shared, "_session", session),
        mock.patch("lstm_signals.prices.yahoo.sleep", session.pauses.append),
    ):
        yfinance.set_tz_cache_location(_COOKIES.name)
        shared.cache_get.cache_clear()
        yield session
