import shutil

import pytest
from playwright.sync_api import sync_playwright

DEVICES = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True},
}
DRAWN = "[...document.querySelectorAll('.plot')].every(plot => !plot.checkVisibility() || plot.dataset.drawn)"


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is absent")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def visit(browser):
    """Opens a file, and fails the test on any complaint, outside request or sideways scrolling."""
    pages, faults = [], []

    def visit(path, device="phone", **options):
        page = browser.new_page(**DEVICES[device], **options)
        page.set_default_timeout(20_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("request", lambda sent: sent.url.startswith(("file:", "data:")) or faults.append(sent.url))
        page.goto(path.as_uri())
        page.wait_for_function(f"() => {DRAWN}")
        pages.append(page)
        return page

    yield visit
    for page in pages:
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        page.close()
    assert not faults
