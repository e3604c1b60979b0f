"""Reports and diffs inside a host page, as a notebook shows them."""

from pathlib import Path

import pytest
import torch
from IPython.core.formatters import DisplayFormatter

import stepscope
from made_up import cpu_events, event, gpu_events, save, trace_of
from pages import HARD, PAGE


def notebook(open_page, *results):
    """Gives the host page and a frame for each result. Jupyter also sets a cell's innerHTML."""
    PAGE.write_text("<!doctype html><meta charset=utf-8><link rel=icon href=data:,><h1>Host</h1>")
    page = open_page(PAGE, ready="h1")
    for result in results:
        page.evaluate(
            "html => { document.body.appendChild(document.createElement('div')).innerHTML = html }",
            DisplayFormatter().format(result)[0]["text/html"],
        )
    frames = [each.content_frame() for each in page.query_selector_all("iframe")]
    for frame in frames:
        frame.wait_for_selector("main[data-view]")
    return page, frames


def test_two_reports_on_one_page_switch_views_apart(open_page):
    with stepscope.Profiler() as profiler:
        torch.ones(3).sum()
    trace = save("trace.json", trace_of(gpu_events()))
    page, (live, traced) = notebook(
        open_page, stepscope.report(profiler), stepscope.report(trace, "saved.html")
    )
    address = page.url
    assert "Live profile" in live.inner_text("[data-figure=run]")
    live.get_by_role("link", name="Top operators").click()
    assert "aten::sum" in live.inner_text("main[data-view=Operators]")
    assert traced.get_attribute("main", "data-view") == "Overview"

    traced.get_by_role("link", name="Timeline").click()
    traced.locator("canvas").press("w")
    assert traced.inner_text(".shown") == "1.20 ms in view"
    with page.expect_download():
        traced.get_by_role("button", name="Save for Perfetto").click()
    assert live.get_attribute("main", "data-view") == "Operators"
    assert (page.url, page.inner_text("body").strip()) == (address, "Host")


def test_names_stay_text_and_the_host_is_out_of_reach(open_page):
    name = f'"></iframe>&amp;{HARD}'
    trace = save("trace.json", trace_of([*cpu_events(), event(name, 1050, 5)]))
    page, (report, diff) = notebook(
        open_page, stepscope.report(trace, title=name), stepscope.diff(trace, trace)
    )
    assert report.inner_text("h1") == name
    assert name in report.text_content("[data-list=operators]")
    assert "Mean step" in diff.inner_text("main")
    assert page.locator("img").count() + report.locator("img").count() == 0
    assert page.evaluate("document.querySelector('iframe').contentDocument") is None


def test_a_report_is_written_only_when_asked():
    trace = save("trace.json", trace_of(cpu_events()))
    report = stepscope.report(trace)
    assert list(Path().iterdir()) == [trace]
    assert len(repr(report)) < 80
    report.save(PAGE)
    assert PAGE.read_text() == report.to_html()
    with pytest.raises(ValueError, match="would replace its input"):
        report.save(trace)
