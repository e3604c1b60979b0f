"""What the views share: figures for each step, the colours of phases, and one time axis."""

import json
from pathlib import Path

import pytest

from made_up import BASE_NS, cpu_events, event, gpu_events, layered_trace, save, trace_of
from pages import column, go, report_of, row_of, settle

COLOURS_OF_PARTS = """all => all.map(each => {
    const style = getComputedStyle(each);
    return [each.dataset.part, each instanceof SVGElement ? style.fill : style.backgroundColor];
})"""
COLOURS_OF_CANVAS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const found = new Set();
    for (let at = 0; at < data.length; at += 4) {
        found.add(`rgb(${data[at]}, ${data[at + 1]}, ${data[at + 2]})`);
    }
    return [...found];
}"""


def test_tables_switch_between_totals_and_figures_for_each_step(open_page):
    trace = layered_trace()
    trace["traceEvents"].append(event("aten::rare", 1091, 6))
    page = open_page(report_of(save("trace.json", trace)))
    main = go(page, "Operators")
    totals = row_of(main, "aten::sort")
    assert (totals["Calls"], totals["Self"]) == ("3", "30.0 µs")
    main.get_by_role("button", name="Per step").click()
    assert row_of(main, "aten::sort") == totals | {
        "Calls": "1",
        "Self": "10.0 µs",
        "Total": "10.0 µs",
    }
    assert row_of(main, "aten::rare")["Calls"] == "0.33"
    assert row_of(go(page, "Layers"), "head")["Forward"] == "24.0 µs"
    main.get_by_role("button", name="Total of 3 steps").first.click()
    assert row_of(main, "head")["Forward"] == "72.0 µs"


def test_the_empty_step_that_torch_adds_is_not_divided_by(open_page):
    events = [*gpu_events(), event("ProfilerStep#4", 3400, 1, "user_annotation")]
    page = open_page(report_of(save("trace.json", trace_of(events))))
    go(page, "Kernels").get_by_role("button", name="Per step").first.click()
    assert row_of(page.locator("main"), "gemm")["Total"] == "100 µs"
    assert row_of(go(page, "Operators"), "aten::mm")["Calls"] == "1"


def job_with_own_phases():
    """The ranks have different phases, so colours given in order of size would differ."""
    for rank, phases in enumerate([{"augment": 5, "log": 3}, {"log": 9}]):
        trace = layered_trace()
        trace["distributedInfo"]["rank"] = rank
        for step in (1, 2, 3):
            start = 1000 * step
            for name, length in phases.items():
                trace["traceEvents"].append(
                    event(name, start, length, "user_annotation", Span="phase")
                )
                start += length
        save(f"job/{rank}.pt.trace.json", trace)
    return report_of("job")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_phase_has_one_colour_everywhere(open_page, scheme):
    page = open_page(job_with_own_phases())
    page.emulate_media(color_scheme=scheme)
    seen = set()
    for rank in ("1", "0"):
        page.get_by_label("Rank", exact=True).select_option(rank)
        for view in ("Ranks", "Overview"):
            parts = go(page, view).locator("[data-part]").evaluate_all(COLOURS_OF_PARTS)
            seen |= {(name, colour) for name, colour in parts}
    phases = {"forward", "augment", "log", "remainder"}
    colours = [colour for name, colour in seen if name in phases]
    assert len(colours) == len({*colours}) == len(phases)
    main = go(page, "Timeline")
    main.get_by_label("Show", exact=True).select_option(label="step 2")
    settle(page)
    painted = main.locator("canvas").evaluate(COLOURS_OF_CANVAS)
    assert {dict(seen)[name] for name in phases - {"remainder"}} <= {*painted}


def test_stacked_ranks_share_one_time_axis(open_page):
    for rank, late_ns in enumerate([0, 250_001]):
        events = [*cpu_events(), event(f"only on {rank}", 2020, 5)]
        save(f"job/{rank}.pt.trace.json", trace_of(events, rank, BASE_NS + late_ns))
    page = open_page(report_of("job"))
    main = go(page, "Timeline")
    assert main.locator(".shown").inner_text() == "2.10 ms in view"
    main.get_by_label("Stack ranks").check()
    main.get_by_text("2.35 ms in view").wait_for()
    main.get_by_label("Show", exact=True).select_option(label="step 2")
    assert main.locator(".shown").inner_text() == "364 µs in view"  # 350, and its margins.
    main.get_by_label("Find an event").fill("only on 1")
    page.keyboard.press("Enter")
    assert "on rank 1: thread 9" in main.locator(".selection").inner_text()

    with page.expect_download() as download:
        main.get_by_role("button", name="Save for Perfetto").click()
    saved = json.loads(Path(download.value.path()).read_text())["traceEvents"]
    first, second = (each for each in saved if each["name"].startswith("only on"))
    assert second["ts"] - first["ts"] == pytest.approx(250.001)
    assert first["pid"] != second["pid"]
    assert column(go(page, "Ranks"), 1) == ["0", "1"]


def test_stacked_ranks_start_folded_and_a_click_or_a_search_unfolds_one(open_page):
    for rank in range(8):
        save(f"job/{rank}.pt.trace.json", trace_of(gpu_events(), rank))
    main = go(open_page(report_of("job")), "Timeline")
    main.get_by_label("Stack ranks").check()
    main.get_by_text("Press a rank's name").wait_for()

    def height():
        return main.locator(".tracks > div").bounding_box()["height"]

    folded = height()
    assert folded < 600
    main.locator("canvas").click(position={"x": 40, "y": 34})
    unfolded = height()
    main.locator("canvas").click(position={"x": 40, "y": 34})
    assert height() == folded < unfolded
    main.get_by_label("Find an event").fill("gemm")
    main.get_by_label("Find an event").press("Enter")
    assert height() == unfolded
