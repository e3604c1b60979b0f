import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="./dev test installs Playwright")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    """Opens a file. The test fails if the page logs anything, or asks for anything else."""
    context = browser.new_context(viewport={"width": 1280, "height": 800}, offline=True)
    context.set_default_timeout(20_000)
    faults = []

    def open_file(path, ready="main[data-view]"):
        page = context.new_page()
        address = path.absolute().as_uri()

        def on_request(request):
            if request.url != address and not request.url.startswith(("data:", "blob:")):
                faults.append(request.url)

        page.on("request", on_request)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.goto(address)
        page.wait_for_selector(ready)
        return page

    yield open_file
    context.close()
    assert faults == []
