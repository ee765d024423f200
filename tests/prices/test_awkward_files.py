"""Files that are packed, in other encodings, or that mark missing values in their own way."""

import bz2
import gzip
import io
import lzma
import zipfile

import openpyxl
import pandas as pd
import pytest

from lstm_signals import InputError, load_prices

HEAD = "Date,Open,High,Low,Close,Volume\n"
SMALL = b"Date,Close\n2024-03-04,30\n2024-03-05,30.2\n"


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def feather(text):
    pd.read_csv(io.BytesIO(text)).to_feather(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("BRK.B.csv.gz", gzip.compress),
        ("BRK.B.csv.bz2", bz2.compress),
        ("BRK.B.csv.xz", lzma.compress),
        ("BRK.B.zip", lambda text: zipped(prices=text)),
        ("BRK.B.feather", feather),
    ],
)
def test_packed_files_are_read_by_their_name_alone(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(SMALL))
    bars = load_prices(str(tmp_path / name))
    assert (bars.attrs["name"], bars["close"].tolist()) == ("BRK.B", [30, 30.2])
    (tmp_path / name).write_bytes(pack(SMALL)[:-12])
    with pytest.raises(InputError, match=r"Cannot unpack|damaged"):
        load_prices(tmp_path / name)


def test_archives_of_several_files_or_too_many_bytes_are_refused(load, monkeypatch):
    with pytest.raises(InputError, match="holds 2 files"):
        load(zipped(a=SMALL, b=SMALL))
    monkeypatch.setattr("lstm_signals.prices.files.MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        load(gzip.compress(SMALL * 100))


@pytest.mark.parametrize("cell", ["XFD1048576", "S1000000"])
def test_a_stray_cell_far_out_is_refused_before_the_sheet_is_read(load, monkeypatch, cell):
    book = openpyxl.Workbook()
    book.active.append(["Date", "Close"])
    book.active[cell] = 1
    book.save(content := io.BytesIO())
    monkeypatch.setattr("python_calamine.CalamineWorkbook", None)
    with pytest.raises(InputError, match="stray cell"):
        load(content.getvalue())


def test_a_stray_cell_in_an_open_document_is_refused_likewise(load, monkeypatch):
    filled = '<table:table-cell office:value-type="float" office:value="1"/>'
    sheet = (
        '<table:table table:name="S"><table:table-row table:number-rows-repeated="50000"><table:table-cell/>'
        f'</table:table-row><table:table-row><table:table-cell table:number-columns-repeated="999"/>{filled}'
    )
    monkeypatch.setattr("python_calamine.CalamineWorkbook", None)
    with pytest.raises(InputError, match="row 50,001 and column 1,000"):
        load(zipped(**{"mimetype": "", "content.xml": sheet}))


@pytest.mark.parametrize(("header", "encoding"), [("日期,收盘价", "gbk"), ("日付,終値", "shift_jis")])
def test_another_encoding_is_asked_for_and_read(load, header, encoding):
    content = f"{header}\n2024-03-04,30\n2024-03-05,30.2\n".encode(encoding)
    with pytest.raises(InputError, match="file's encoding"):
        load(content)
    assert load(content, encoding=encoding)["close"].tolist() == [30, 30.2]
    with pytest.raises(InputError, match="encoding cannot be"):
        load(content, encoding="hex")


@pytest.mark.parametrize("label", ["Gmt time", "Date"])
def test_days_that_begin_on_the_evening_before_need_their_zone(load, label):
    content = f"{label},Close\n" + "".join(f"{day}.06.2024 23:00:00.000,50\n" for day in range(16, 21))
    for wrong in (None, "America/New_York"):
        with pytest.raises(InputError, match="timezone"):
            load(content, timezone=wrong)
    assert list(load(content, timezone="Europe/London").index.day_of_week) == [0, 1, 2, 3, 4]


def test_rows_of_zeros_are_dropped_and_counted(load):
    bars = load(HEAD + "2024-03-04,30,31,29,30,900\n2024-03-05,0,0,0,0,0\n2024-03-06,30,31,29,30.4,900\n")
    assert (bars["close"].tolist(), bars.attrs["repairs"]) == ([30, 30.4], ["Dropped 1 row of zeros."])


def test_interactive_brokers_zone_names_and_missing_volumes(load):
    content = HEAD + "".join(f"20240304 09:{minute}:00 US/Eastern,30,31,29,30,-1\n" for minute in (30, 35))
    bars = load(content)
    assert (bars.index[0], bars["volume"].count()) == (pd.Timestamp("2024-03-04 09:30"), 0)
    assert load(content, timezone="Europe/London").index[0] == pd.Timestamp("2024-03-04 14:30")


def test_latest_is_a_close(load):
    assert load("Time,Open,Latest\n2024-03-05,30,30.2\n2024-03-04,30,29\n")["close"].tolist() == [29, 30.2]


def test_a_negative_adjusted_close_names_the_flag_that_does_without_it(load):
    content = "Date,Close,Adj Close\n2024-03-04,30,-2.0\n2024-03-05,30.2,-2.01\n2024-03-06,30.4,30.4\n"
    with pytest.raises(InputError, match="adjust splits"):
        load(content)
    assert load(content, adjust="splits")["close"].tolist() == [30, 30.2, 30.4]


@pytest.mark.parametrize("dates", [("1709510400", "1709596800"), ("2024.03.04,00:00", "2024.03.05,00:00")])
def test_the_example_for_a_file_without_a_header_reads_it(load, dates):
    content = f"{dates[0]},30,31,29,30,5,2\n{dates[1]},30,31,29,30.2,5,2\n"
    with pytest.raises(InputError, match="no header") as stop:
        load(content)
    bars = load(content, columns=str(stop.value).rpartition("columns ")[2].split())
    assert bars.loc["2024-03-05"].tolist() == [30, 31, 29, 30.2, 5]


@pytest.mark.parametrize("spike", ["30,3000,29,3000,900", "60.4,60.4,60.4,60.4,0"])
def test_a_spike_in_five_rows_is_one_bad_bar(load, spike):
    rows = ["30,31,29,30,900", "30,31,29,30.2,900", spike, "29.7,30,26,26.2,900", "26.2,27,26,26.4,900"]
    bars = load(HEAD + "".join(f"2024-03-0{day},{row}\n" for day, row in enumerate(rows, 4)))
    assert bars["close"].tolist() == [30, 30.2, 26.2, 26.4]
    assert bars.attrs["repairs"][0].startswith("Dropped 1 bar with a bad close")
