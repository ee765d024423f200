"""Which column is which, told from its name."""

import os
import re
import unicodedata
from collections.abc import Iterable

from ..errors import InputError
from ..settings.prices import PriceSettings, input_file
from ..wording import listing, printable
from .bars import FIELDS
from .table import Table

# Where a table has several names of one role, the earliest here wins.
_NAMES = {
    "date": "date datetime tradedate tradingdate exchangedate pricedate observationdate fecha datum data"
    " дата 日期 日付 timestamp opentime gmttime localtime tsevent day dt time zeit unix unixtime t",
    "time": "time hora heure uhrzeit zeit время",
    "open": "open opening first ouv ouverture apertura abertura eroffnung eroffnungskurs erster otwarcie"
    " откр 开盘 开盘价 始値 o",
    "high": "high hi highest max maximum plushaut haut maximo maxima massimo hoch tageshoch hoog najwyzszy"
    " макс 最高 最高价 高値 h",
    "low": "low lo lowest min minimum plusbas bas minimo minima tief tagestief laag najnizszy"
    " мин 最低 最低价 安値 l",
    "close": "close closing closelast cloture cierre fechamento chiusura schluss schlusskurs slot zamkniecie"
    " 收盘 收盘价 終値 last latest dernier ultimo zuletzt letzter settle settlement"
    " price kurs cours precio цена nav c",
    "volume": "volume tickvolume tickvol vol volumen volumeto totalvolume totaltradedquantity sharestraded"
    " stuck stucke wolumen объем 成交量 出来高 v",
    "adj_close": "adjclose adjustedclose adjusted closeadj closeadjusted adjclosing adjustedclosing adj",
    **{f"adj_{role}": f"adj{role} adjusted{role}" for role in ("open", "high", "low", "volume")},
    "split": "stocksplits stocksplit splitfactor splitratio splitcoefficient splits split",
    "dividend": "dividends dividend dividendamount divcash exdividend cashdividend dividende dividendo div",
    "ticker": "ticker tickers symbol symbols stock tic instrument security code tscode isin company name",
}
_RANKED = {role: names.split() for role, names in _NAMES.items()}
_ROLES = {name: role for role, names in reversed(_RANKED.items()) for name in names}
GIVE_ENCODING = "give the file's --encoding, such as gbk, shift_jis or cp1251."
_FILLER = {"price", "prices", "daily", "px", "usd", "eur", "gbp", "utc"}


def normalised(label: str) -> str:
    """A label without case, accents, numbering, units or punctuation: '4. Closing Price ($)' is 'closing'."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", label[:200]) if not unicodedata.combining(c))
    words = re.findall(r"[^\W_]+|%", re.sub(r"^\s*\d+\.\s|(?<=\w)\s*[(\[].*[)\]]", "", letters).casefold())
    name = "".join([word for word in words if word not in _FILLER] or words[:1])
    name = name.removesuffix("price") or name
    # Brackets usually hold a unit, but some change the meaning.
    return f"adj{name}" if re.search(r"(?i)[(\[]adj", letters) else f"{name}%" if "%" in label else name


def role_of(label: str) -> str | None:
    return _ROLES.get(normalised(label))


def header_score(labels: Iterable[str], settings: PriceSettings) -> int:
    """How many different roles these labels name."""
    given = {name.strip().casefold(): role for role, name in settings.columns.items()}
    return len({given.get(label.casefold()) or role_of(label) for label in labels} - {None})


def locate(table: Table, name: str, flag: str, among: list[int]) -> int:
    """The column that a user means, by its label or by its number from 1."""
    for spelling in (str.strip, lambda label: label.strip().casefold()):
        for column in among:
            if spelling(table.labels[column]) == spelling(name):
                return column
    if name.isdecimal() and len(name) < 9 and int(name) - 1 in among:
        return int(name) - 1
    raise InputError(f"{table.origin} has no column {name!r}, which {flag} names. {known_labels(table)}")


def find_roles(
    table: Table, settings: PriceSettings, among: list[int], wanted: Iterable[str]
) -> dict[str, int]:
    """The column of each wanted role that has one: as --columns says, or else by its name."""
    given = {role: name for role in wanted if (name := settings.columns.get(role))}
    roles = {role: locate(table, name, "--columns", among) for role, name in given.items()}
    taken = {name.casefold() for name in settings.columns.values() if name}
    # A lone letter names a role only as part of o, h, l, c; otherwise it may be a ticker.
    names = {c: normalised(table.labels[c]) for c in among if table.labels[c].casefold() not in taken}
    if not {"o", "h", "l", "c"} <= set(names.values()) and len(among) > 2:
        names = {column: name for column, name in names.items() if len(name) > 1}
    for role in wanted:
        ranked = _RANKED[role]
        # Whoever names the close wants that column, not another one's adjustment of it.
        if role in settings.columns or (role == "adj_close" and "close" in settings.columns):
            continue
        free = [c for c in names if c not in roles.values()]
        others = [c for c in free if table.labels[c] not in settings.inputs]
        for pool in (others, free) if role in (*FIELDS, "adj_close", "split") else (others,):
            found = next(filter(None, ([c for c in pool if names[c] == name] for name in ranked)), [])
            if role == "volume" and not found:  # counted in a named asset, such as 'Volume BTC'
                found = [c for c in pool if re.fullmatch(r"(?i:volume)[ _][A-Z]{3,5}", table.labels[c])][:1]
            if role != "ticker" and any(not table.cells[c].equals(table.cells[found[0]]) for c in found[1:]):
                raise InputError(
                    f"{table.origin} has several {role} columns: {listing([table.labels[c] for c in found])}."
                    f" Pick one by its number, as in --columns {role}={found[0] + 1}."
                )
            if found:
                roles[role] = found[0]
                break
    return roles


def find_inputs(table: Table, settings: PriceSettings, among: list[int]) -> dict[str, int]:
    for name in settings.inputs:
        if name in ("date", *FIELDS) or role_of(name) in ("adj_close", "split"):
            raise InputError(f"--inputs cannot be {printable(name)}: the bars are already made from it.")
    labels = {name: own_label(name, table.labels) for name in settings.inputs}
    return {name: locate(table, label, "--inputs", among) for name, label in labels.items() if label}


def own_label(name: str, labels: Iterable[str]) -> str | None:
    """What an input is called among these labels, or None if it has yet to be joined from its file."""
    if not input_file(name):
        return name
    # A TOML file puts its own folder in front.
    return max((x for x in labels if f"{os.sep}{name}".endswith(os.sep + x)), key=len, default=None)


def known_labels(table: Table) -> str:
    labels = list(dict.fromkeys(filter(None, table.labels)))
    if not labels:
        return "It has no header, so count columns from 1."
    foreign = table.place == "line" and not "".join(labels).isascii()
    return f"Its columns are {listing(labels)}." + f" If these are garbled, {GIVE_ENCODING}" * foreign
