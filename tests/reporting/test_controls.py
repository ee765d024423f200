"""What a reader can do with any chart or table, by mouse, touch and keyboard."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from lstm_signals.reporting.figures import growth_chart, thinned
from lstm_signals.reporting.rendering import _templates
from lstm_signals.reporting.text_table import Column, tabulate

PAGE = """{% extends "base.html" %}{% import "parts.html" as parts %}
{% block content %}{{ parts.chart(chart) }}{{ parts.table(table, "some") }}{% endblock %}"""
DATES = pd.bdate_range("2015-01-01", "2022-12-30")
RETURNS = pd.DataFrame({"fast": 0.003, "slow": 0.0001}, DATES)
VALUE = 100 * (1 + RETURNS).cumprod()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    gains = pd.DataFrame({"gain": [0.09, np.nan, -0.5, 12.0, *[0.1] * 8]}, [f"T{n}" for n in range(12)])
    chart, table = (
        growth_chart(RETURNS, 100, str, "Value", ["slow"]),
        tabulate(gains, "Ticker", [Column("gain", "Gain", "+.1%")]),
    )
    path = tmp_path_factory.mktemp("controls") / "page.html"
    path.write_text(_templates().from_string(PAGE).render(chart=chart, table=table), encoding="utf-8")
    return path


def dates_shown(page):
    return tuple(map(pd.Timestamp, page.evaluate("document.querySelector('.plot').layout.xaxis.range")))


def assert_fits(page, lines):
    """The value axis holds these lines between the dates shown, with little to spare, and has labels."""
    page.evaluate("new Promise(resume => requestAnimationFrame(() => setTimeout(resume)))")
    axis = page.evaluate("document.querySelector('.plot').layout.yaxis")
    values = VALUE.loc[slice(*dates_shown(page)), lines].to_numpy()
    values, (low, high) = np.log10(values) if axis["type"] == "log" else values, axis["range"]
    assert low < values.min() < values.max() < high < low + 1.2 * np.ptp(values)
    assert 3 <= len(set(page.locator(".ytick text").all_text_contents())) <= 12


def tooltip(page):
    expect(page.locator(".hoverlayer .legend")).to_be_visible()
    return page.locator(".hoverlayer text").all_text_contents()


def assert_one_days_value(texts):
    date, value = texts[0].split()[-1], texts[1].split()[-1].replace(",", "")
    assert float(value) == pytest.approx(VALUE.at[date, "fast"], rel=1e-4)
    assert len(value.replace(".", "")) == 5
    return date


def test_a_drag_zooms_and_the_value_axis_follows(path, visit):
    page = visit(path, "desktop", timezone_id="Pacific/Honolulu")
    assert_fits(page, ["fast"])
    box = page.locator(".plot").bounding_box()
    page.mouse.move(box["x"] + 500, box["y"] + 60)
    assert_one_days_value(tooltip(page))
    page.mouse.down()
    page.mouse.move(box["x"] + 540, box["y"] + 160, steps=4)
    page.mouse.up()
    start, end = dates_shown(page)
    assert 60 < (end - start).days < 180
    assert_fits(page, ["fast"])
    page.wait_for_timeout(400)  # or the drag would count as a first click
    page.mouse.dblclick(box["x"] + 300, box["y"] + 100, delay=30)
    assert dates_shown(page) == (DATES[0], DATES[-1])


@pytest.mark.parametrize(("device", "hand"), [("desktop", "keyboard"), ("phone", "touch")])
def test_touch_and_keyboard_can_zoom_show_a_line_and_read_a_value(path, visit, device, hand):
    page = visit(path, device)

    def use(role, name):
        control = page.get_by_role(role, name=name, exact=True)
        control.tap() if hand == "touch" else control.press("Space")

    use("button", "1Y")
    assert dates_shown(page) == (pd.Timestamp("2021-12-30"), DATES[-1])
    assert_fits(page, ["fast"])
    use("button", "Zoom in")
    use("button", "Earlier")
    assert [date.month for date in dates_shown(page)] == [3, 9]
    assert_fits(page, ["fast"])

    plot = page.locator(".plot")
    plot.tap(position={"x": 200, "y": 100}) if hand == "touch" else plot.press("ArrowLeft")
    assert "2022-03" < assert_one_days_value(tooltip(page)) < "2022-10"

    use("checkbox", "slow")
    assert_fits(page, ["fast", "slow"])
    assert page.locator(".ytitle").text_content() == "Value (log scale)"
    use("checkbox", "Log scale")
    assert_fits(page, ["fast", "slow"])
    assert page.locator(".ytitle").text_content() == "Value"


def test_a_table_sorts_by_value_with_gaps_last_and_filters(path, visit, device):
    page = visit(path, device)

    def names():
        return page.locator("tbody tr:visible th").all_inner_texts()

    for first in (["T3", "T4"], ["T2", "T0"]):
        page.get_by_role("button", name="Gain").click()
        assert names()[:2] + names()[-1:] == [*first, "T1"]
    page.get_by_role("button", name="Ticker").press("Enter")
    page.fill("input[type=search]", "t1")
    assert names() == ["T1", "T10", "T11"]


def test_the_theme_follows_the_system_until_the_reader_chooses(path, visit):
    page = visit(path, color_scheme="dark")

    def brightness(selector, part):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{part}")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert brightness("body", "backgroundColor") < 40 < 140 < brightness(".ytick text", "fill")
    page.get_by_role("checkbox", name="Dark").tap()
    assert brightness("body", "backgroundColor") > 240 > 100 > brightness(".ytick text", "fill")


def test_thinning_keeps_the_ends_the_extremes_and_the_rows_asked_for():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50_000, 3)))
    thin = thinned(frame, [7, 8])
    assert len(thin) <= 8000
    assert {0, 7, 8, 49_999, *frame.idxmax(), *frame.idxmin()} <= set(thin.index)
