"""What the tests of the report do with a page."""

import re
from pathlib import Path

from command import stepscope as command

PAGE = Path("report.html")
HARD = '</script><img src=x onerror=alert(1)>"\\é<!--'


def report_of(path, *options):
    command("report", path, "-o", PAGE, *options)
    return PAGE


def settle(page):
    for _ in range(3):
        page.evaluate("new Promise(requestAnimationFrame)")


def go(page, view):
    page.get_by_role("link", name=view, exact=True).click()
    page.wait_for_selector(f"main[data-view={view}]")
    settle(page)
    return page.locator("main")


def visit_all(page):
    views = page.locator("nav a").all_inner_texts()
    for view in views:
        main = go(page, view)
        assert not re.search(r"NaN|undefined|Infinity|\bnull\b|\[object", main.inner_html()), view
        assert main.locator(".chart").count() == main.locator(".chart svg").count()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), view
    return views


def findings(page):
    return page.locator(".finding").evaluate_all("all => all.map(each => each.dataset.id)")


def column(main, index):
    return main.locator("table").first.locator(f"tbody td:nth-child({index})").all_inner_texts()


def row_of(main, name):
    table = main.locator("table").first
    cells = table.locator("tbody tr", has_text=name).first.locator("td").all_inner_texts()
    return dict(zip(table.locator("th").all_inner_texts(), cells, strict=True))
