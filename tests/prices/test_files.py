import io
import random
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from lstm_signals import InputError, Settings
from lstm_signals.prices import read_dated_table
from tests.prices.comparing import assert_same_bars
from tests.series import random_bars

HEAD = "Date,Open,High,Low,Close,Volume\n"
ONE, TWO = "2024-01-12,10,12,9,11.5,1500\n", "2024-01-15,11,13,10,12.25,2000\n"
ROWS = ONE + TWO
FORMS = {
    "vendor names": "<DATE>,1. open,Daily_High,LOW ,Closing Price ($),Vol.\n" + ROWS,
    "titles and notes": 'Acme "5 inch\nAs of,2024-01-15\n\n'
    + HEAD
    + ONE
    + "\n,,,\n"
    + TWO
    + "Total,,,,,3500\nEnd",
    "field, ticker": "Price,Open,High,Low,Close,Volume\nTicker,A,A,A,A,A\nDate,,,,,\n" + ROWS,
    "ticker, field": "Ticker,A,A,A,A,A\nPrice,Open,High,Low,Close,Volume\nDate,,,,,\n" + ROWS,
    "reset index": HEAD + ",A,A,A,A,A\n" + ROWS,
    "ticker in names": ",IBM.Open,IBM.High,IBM.Low,IBM.Close,IBM.Volume\n" + ROWS,
    "adjusted only": "Date,Adj Open,Adj High,Adj Low,Adj Close,Adj Volume\n" + ROWS,
    "newest first": HEAD + TWO + ONE,
    "trailing separators": HEAD + ROWS.replace("\n", ",\n"),
    "tabs in UTF-16": (HEAD + ROWS).replace(",", "\t").encode("utf-16"),
    "old line ends": (HEAD + ROWS).replace("\n", "\r").encode("utf-8-sig"),
    "Windows": "Fecha;Último;Apertura;Máximo;Mínimo;Vol.\r\n12.01.2024;11,5 €;10;12;9;1,5K\r\n"
    "15.01.2024;12,25 €;11;13;10;2.000\r\n".encode("cp1252"),
    "currencies": HEAD + '01/12/24, $10, $12, $9, $11.5, "1,500"\n01/15/24, 11 USD, 13, 10, 12.25, 0.002M\n',
    "time apart": "Date,Time,Open,High,Low,Close,Volume\n"
    + ROWS.replace("-", "").replace("12,10", "12,0,10").replace("15,11", "15,0,11"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_bars(load, form):
    bars = load(FORMS[form])
    assert list(bars.index) == [datetime(2024, 1, 12), datetime(2024, 1, 15)]
    assert bars.to_numpy().tolist() == [[10, 12, 9, 11.5, 1500], [11, 13, 10, 12.25, 2000]]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["Jan 2, 2024", "Wed, 3rd January 2024"], ["2024-01-02", "2024-01-03"]),
        (["28-Dez-23", "2 janv. 2024"], ["2023-12-28", "2024-01-02"]),
        (["29.12.21", "30.12.21", "03.01.22"], ["2021-12-29", "2021-12-30", "2022-01-03"]),
        (["1704205800", "1704292200000"], ["2024-01-02", "2024-01-03"]),
        (["-86400000", "172800000000"], ["1969-12-31", "1975-06-24"]),
        (["45293", "45294"], ["2024-01-02", "2024-01-03"]),
        (["2024-03-29 00:00:00+01:00", "2024-04-02 00:00:00+02:00"], ["2024-03-29", "2024-04-02"]),
        (["1/13/2024 12:30 AM", "1/13/2024 12:30 PM"], ["2024-01-13 00:30", "2024-01-13 12:30"]),
        (["2024-11-03T01:30-04:00", "2024-11-03T01:30-05:00"], ["2024-11-03 05:30", "2024-11-03 06:30"]),
    ],
)
def test_dates_are_read_as_meant(load, written, meant):
    bars = load("date;close\n" + "".join(f"{day};10\n" for day in written))
    assert list(bars.index) == list(map(pd.Timestamp, meant))


@pytest.mark.parametrize(
    ("content", "message", "answer", "first"),
    [
        ("date,close\n01/02/2024,10\n01/03/2024,11", "line 2.*date_order", {"date_order": "dmy"}, "02-01"),
        ("date;close\n2024-01-12;0,010e3\n2024-01-15;1.5", "decimal", None, None),
        (
            "date;close\n2024-01-12;10,000\n2024-01-15;11,000",
            "line 2.*decimal",
            {"decimal": "comma"},
            "01-12",
        ),
        ("Wann,Auf,Zu\n2024-01-12,9,10", "columns close=", {"columns": "close=zu"}, "01-12"),
        ("2024-01-12,9,10\n2024-01-15,9,11", "no header", {"columns": "close=3"}, "01-12"),
        ("time,close\n1705244400,10\n1705330800,11", "timezone", {"timezone": "Asia/Tokyo"}, "01-15"),
        ("date,close\n2024-01-12,9\n2024-01-12,10", "line 3.*line 2", {"duplicates": "last"}, "01-12"),
        ("date,close\n2024-01-11,-1\n2024-01-12,10", "line 2.*start", {"start": "2024-01-12"}, "01-12"),
        (HEAD + ONE + TWO.replace("12.25", "halted"), "line 3: Close 'halted'", None, None),
        (HEAD + ONE + TWO.replace("12.25", "inf"), "line 3", None, None),
        (HEAD + ONE + TWO.replace("12.25", "\x1b[2J"), r"'\\x1b\[2J'", None, None),
        (HEAD + ONE + "2024-01-15,11,13,10,1", "line 3.*too few", None, None),
        (HEAD + ONE + TWO.replace("2000", "2,000"), "line 3.*too many", None, None),
        (HEAD + ONE + TWO.replace("01-15", "02-30"), "line 3.*valid date", None, None),
        (HEAD + ONE + ",1,1,1,1,1\n" + TWO, "line 3.*not a date", None, None),
        ('date,close,note\n2024-01-12,10,"a\n2024-01-15,11,b\n', "line 2.*quotation", None, None),
        ("date,close,close\n2024-01-12,9,10", "several close", {"columns": "close=3"}, "01-12"),
        (HEAD, "no rows", None, None),
        ("", "no rows", None, None),
    ],
)
def test_doubt_stops_the_load_and_the_flag_settles_it(load, content, message, answer, first):
    with pytest.raises(InputError, match=message):
        load(content)
    if answer:
        assert load(content, **answer)["close"].iloc[:1].to_dict() == {pd.Timestamp(f"2024-{first}"): 10}


def test_null_rows_duplicates_and_zero_opens_are_counted(load):
    bars = load(HEAD + "2024-01-11,null,null,null,null,null\n" + ONE + ONE + TWO.replace(",11,", ",0,"))
    assert bars["open"].fillna(-1).tolist() == [10, -1]
    assert bars.attrs["repairs"] == [
        "Dropped 1 row without a close.",
        "Took 1 open of zero as missing.",
        "Dropped 1 duplicate row.",
    ]


def test_a_column_that_goes_unread_is_reported(load):
    bars = load("Date,Auf,High,Low,Close,Volume\n" + ROWS)
    assert bars.attrs["repairs"] == ["Found no open among Auf. See --columns."]


def test_inputs_keep_their_names_signs_and_gaps(load):
    bars = load("Date,Close,Net flow\n2024-01-12,10,(1.5)\n2024-01-15,11,\n", inputs="net flow")
    np.testing.assert_equal(bars.to_numpy()[:, 3:], [[10, np.nan, -1.5], [11, np.nan, np.nan]])
    assert bars.columns[-1] == "net flow"


def test_workbooks_and_parquet_keep_their_numbers(load):
    bars, book = random_bars(30).round(3), io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame({"About": ["Prices"]}).to_excel(writer, sheet_name="Cover")
        bars.to_excel(writer, sheet_name="Bars", startrow=3, startcol=1)
    for content in (book.getvalue(), bars.to_parquet()):
        assert_same_bars(load(content), bars)
        with pytest.raises(InputError):
            load(content[:-200])


def test_too_many_rows_are_refused(load):
    with pytest.raises(InputError, match="limit is 10,000,000"):
        load(HEAD + "\n" * 10_000_001)


def test_a_table_of_forecasts_keeps_its_numeric_columns(tmp_path):
    (tmp_path / "f.csv").write_text("Date;Ticker;arima;gap\n15.01.2024;A;1,5;\n12.01.2024;A;2,5;-3\n")
    table = read_dated_table(tmp_path / "f.csv", Settings(columns="close=Zu"))
    assert table.fillna(0).to_dict("list") == {"arima": [2.5, 1.5], "gap": [-3, 0]}


def write_at_random(bars, rng):
    separator, marks = rng.choice(",;\t"), rng.choice([".,", ",.", ", ", ".'"])
    style = rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%Y", "%Y%m%d", "%Y-%m-%dT16:00:00+09:00"])
    number = rng.choice(["{:.2f}", "{:,.2f}", "${:,.2f}", "{:.2f} €"])
    names = rng.sample(["date", *bars.columns], 6)
    rows = [
        {name: number.format(v).translate(str.maketrans(".,", marks)) for name, v in bar.items()}
        | {"date": day.strftime(style)}
        for day, bar in bars.iterrows()
    ][:: rng.choice([1, -1])]
    spell = rng.choice([str.upper, str.title, "<{}>".format])
    cells = [list(map(spell, names))] + [[row[name] for name in names] for row in [*rows, rows[3]]]
    lines = [separator.join(f'"{c}"' if separator in c else c for c in row) for row in cells]
    lines = ["Société X, prices", ""][: rng.randrange(3)] + lines + ["", "Source: us"][: rng.randrange(3)]
    return (
        rng.choice(["\n", "\r\n"]).join(lines).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    )


@pytest.mark.parametrize("seed", range(30))
def test_known_bars_survive_any_mix_of_forms(load, seed):
    bars = (random_bars(25, seed) * 10).round(2)
    assert_same_bars(load(write_at_random(bars, random.Random(seed))), bars)


@pytest.mark.parametrize("seed", range(50))
def test_damage_never_gives_a_traceback(load, seed):
    rng = random.Random(seed)
    content = bytearray(write_at_random(random_bars(6, seed), rng))
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content))
        content[at : at + rng.choice([0, 1, 9])] = rng.choice(
            [b"", b'"', b"\n", b"\0", b",", b"-", b"9" * 30, b"\xff"]
        )
    try:
        assert (load(bytes(content))["close"] > 0).all()
    except InputError as error:
        assert str(error).isprintable()
