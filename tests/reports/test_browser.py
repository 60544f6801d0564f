import shutil
from pathlib import Path

import pytest

from formulations import Results
from formulations.reports.files import write_reports
from tests.support import ROOT, make_trials, write_results

playwright = pytest.importorskip("playwright.sync_api")

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=OFFLINE)


def open_report(browser, results, width):
    """Open a copy of the report elsewhere, and check that it fetches nothing and raises no error."""
    write_reports(results)
    address = Path(shutil.copy(results.path / "report.html", "alone.html")).resolve().as_uri()
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda description: events.append(description))
    page.on("request", lambda request: request.url.startswith((address, "data:")) or events.append(request))
    page.goto(address)
    assert events == []
    return page


@pytest.mark.parametrize("width", [360, 1400])
def test_the_reference_report(browser, width):
    page = open_report(browser, Results(shutil.copytree(ROOT / "results" / "reference", "copy")), width)
    finding = page.locator("p").first
    assert finding.inner_text().startswith("For lad, use lad-dual on ")
    assert finding.bounding_box()["y"] < 200
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_long_page_has_a_table_of_contents(browser):
    page = open_report(
        browser, write_results([t for i in range(9) for t in make_trials("a", 1.0, instance=f"m={i}")]), 800
    )
    page.locator("nav a", has_text="m=7").click()
    assert page.locator("h3:target").inner_text() == "p on highs, m=7"
    assert (
        open_report(browser, write_results(make_trials("a", 1.0), "short"), 800).locator("nav").count() == 0
    )


def test_markup_in_a_name_is_shown_and_not_run(browser):
    name = '"><img src=x onerror=alert(1)>'
    page = open_report(
        browser,
        write_results(make_trials(name, 1.0, instance=name) + make_trials("b", 3.0, instance=name)),
        800,
    )
    assert page.locator("td").first.inner_text() == name
    assert page.locator("img").count() == 1
