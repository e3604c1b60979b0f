"""The report, driven in Chromium."""

import json
import re
import time
from pathlib import Path

import pytest
import torch

import stepscope
from command import TRACES, needs_traces, refusal
from command import stepscope as command
from jobs import hung_job
from made_up import SUMMARY, cpu_events, event, gpu_events, layered_trace, save, trace_of
from pages import HARD, PAGE, column, findings, go, report_of, settle, visit_all
from programs import BUILD, run


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    run(BUILD / "examples" / "slow_trainer", folder / "before")
    run(BUILD / "examples" / "slow_trainer", folder / "after", "--fixed")
    return folder


def test_every_view_says_which_run_it_is_and_that_it_did_not_finish(open_page):
    for number, state in enumerate(["finished", "running"]):
        start = {"start_unix_ns": SUMMARY.get("start_unix_ns", 0) + number * 10**12}
        save(f"reused/{number}.summary.json", SUMMARY | start | {"state": state})
    page = open_page(report_of("reused"))
    assert "anything to fix" not in page.locator("main").inner_text()
    for view in ("Operators", "Overview"):
        go(page, view)
        which, unfinished = page.locator(".headline").all_inner_texts()
        assert which.startswith("This is run 2 of 2")
        assert unfinished.startswith("The run did not finish")


def test_a_report_has_only_its_own_runs_incidents(open_page):
    for bad_step in (3, 7):
        with stepscope.Loop() as loop:
            loop.add(stepscope.FlightRecorderHook("reused"))
            loop.add(stepscope.ProfilingHook(output_dir="reused"))
            for step in loop.epoch(range(9)):
                loop.log("loss", float("nan") if step == bad_step else 1)
    for options, shown in [([], ["7"]), (["--run", 1], ["3"]), (["--run", "all"], ["3", "7"])]:
        text = open_page(report_of("reused", *options)).locator("main").inner_text()
        assert re.findall(r"\.(\d+)\.pt\.trace", text) == shown


def test_a_hang_heads_the_report_of_a_folder_with_only_flight_files(open_page):
    page = open_page(report_of(hung_job("hung")))
    assert findings(page) == ["hang"]
    first = page.locator(".finding").first.inner_text()
    assert "The job hung" in first
    assert "hanging_job.py:36" in first
    visit_all(page)


def test_the_tutorial_goes_from_a_report_to_a_diff(tutorial, open_page):
    page = open_page(tutorial / "before.html")
    assert findings(page)[0] == "data-loader"
    assert "grad-in-validation" in findings(page)
    settle(page)
    assert page.locator(".marker").count() == 3
    assert visit_all(page) == [
        "Overview",
        "Source",
        "Operators",
        "Layers",
        "Timeline",
        "Memory",
        "System",
    ]
    assert not {"data-loader", "grad-in-validation"} & {
        *findings(open_page(report_of(tutorial / "after")))
    }

    PAGE.write_text(
        command("diff", tutorial / "before", tutorial / "after", "--format", "html").stdout
    )
    page = open_page(PAGE)
    assert "95% interval" in page.inner_text("main")
    before = page.locator("tbody tr").count()
    page.get_by_label("Show changes within noise too").check()
    assert page.locator("tbody tr").count() >= max(before, 17)


def test_operators_sort_search_and_group(tutorial, open_page):
    page = open_page(
        report_of(tutorial / "before", "--peak-flops", "1e11", "--peak-bandwidth", "1e10")
    )
    main = go(page, "Operators")
    rows = stepscope.load(tutorial / "before").key_averages()
    assert column(main, 1)[0] == max(rows, key=lambda row: row.self_cpu_time_total).key
    main.get_by_role("button", name="Calls").click()
    assert column(main, 2)[0] == f"{max(row.count for row in rows):,}"
    main.get_by_label("Search operators").fill("CONV2D")
    assert column(main, 1) == ["aten::conv2d"]
    main.get_by_label("Group by").select_option("shape")
    assert len(column(main, 1)) > 1
    assert all(shapes.startswith("[[32, ") for shapes in column(main, 2))
    main.get_by_label("Group by").select_option("dtype")
    assert column(main, 2)[0].startswith("float, float")
    assert main.locator("svg circle").count() > 5
    assert main.locator(".roof").count() == 1


def test_layers_fold_and_zoom_and_memory_has_its_curves(tutorial, open_page):
    page = open_page(tutorial / "before.html")
    main = go(page, "Layers")
    rows = main.locator("tbody tr").count()
    main.locator(".twisty").first.press("Enter")
    assert main.locator("tbody tr").count() < rows
    boxes = main.locator(".flame").first.locator("button")
    label = boxes.nth(1).inner_text()
    boxes.nth(1).press("Enter")
    assert boxes.first.inner_text() == label

    main = go(page, "Memory")
    for chart in ("Host memory over time", "Host memory by step"):
        assert main.get_by_role("img", name=chart).count() == 1
    assert "alive at the peak" in main.inner_text()
    assert "The process's memory" in go(page, "System").inner_text()


def test_the_timeline_zooms_to_one_operator_and_saves_a_trace(open_page):
    page = open_page(report_of(save("trace.json", trace_of(gpu_events()))))
    main = go(page, "Timeline")
    canvas, shown = main.locator("canvas"), main.locator(".shown")
    assert shown.inner_text() == "2.40 ms in view"
    whole = canvas.screenshot()
    canvas.press("w")
    assert shown.inner_text() == "1.20 ms in view"
    zoomed = canvas.screenshot()
    canvas.hover()
    page.mouse.down()
    page.mouse.move(100, 300)
    page.mouse.up()
    assert len({whole, zoomed, canvas.screenshot()}) == 3

    main.get_by_label("Show", exact=True).select_option(label="step 2")
    settle(page)
    canvas.click(position={"x": 600, "y": 52})
    assert "ProfilerStep#2" in main.locator(".selection").inner_text()
    main.get_by_label("Find an event").fill("gemm")
    page.keyboard.press("Enter")
    assert "kernel on device 0, stream 7: 100 µs" in main.locator(".selection").inner_text()
    assert shown.inner_text() == "301 µs in view"

    with page.expect_download() as download:
        main.get_by_role("button", name="Save for Perfetto").click()
    saved = json.loads(Path(download.value.path()).read_text())["traceEvents"]
    assert [each["dur"] for each in saved if each["name"] == "gemm"] == [100.25] * 3
    assert {each["cat"] for each in saved if each["ph"] == "s"} == {"ac2g", "fwdbwd"}


def test_it_works_by_keyboard_and_in_the_dark(open_page):
    page = open_page(report_of(save("trace.json", layered_trace())))

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    assert background() == light
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector("main[data-view=Operators]")
    assert page.evaluate("document.activeElement.textContent") == "Operators"


def test_names_stay_text(open_page):
    trace = layered_trace(f"net.{HARD}")
    trace["traceEvents"].append(event(HARD, 1091, 5))
    page = open_page(report_of(save("trace.json", trace), "--title", HARD))
    assert page.inner_text("h1") == HARD
    for view in ("Operators", "Layers"):
        assert HARD in go(page, view).text_content()
    visit_all(page)
    assert page.locator("img").count() == 0


@pytest.mark.parametrize(
    ("content", "views"),
    [
        (SUMMARY, ["Overview", "Operators"]),
        (trace_of([event("aten::mm", 1, 0)]), ["Overview", "Operators", "Timeline"]),
        (trace_of([]), []),
    ],
    ids=["summary", "one event", "no event"],
)
def test_only_views_with_data_are_shown(open_page, content, views):
    page = open_page(report_of(save("file.json", content)))
    assert "What the profile could not see" in page.inner_text("main")
    assert visit_all(page) == views


def test_a_large_trace_says_what_was_summarised(open_page):
    events = cpu_events(steps=610, length=999)
    events += [
        event("aten::add", 1000 * step + 50 + index, 0.1 + index / 2000)
        for step in range(1, 611)
        for index in range(900)
    ]
    page = open_page(report_of(save("trace.json", trace_of(events))))
    text = page.inner_text("main")
    assert re.search(r"The timeline has (49\d{4}|500000) of 550220 events: all of steps 306-", text)
    assert "Each bar of the breakdown is the mean of 3 steps." in text
    assert "549,000" in go(page, "Operators").inner_text()
    assert go(page, "Timeline").locator(".shown").inner_text() == "610 ms in view"


def test_of_many_ranks_all_are_compared_and_eight_shown_in_full(open_page):
    for rank in range(20):
        save(f"job/{rank}.summary.json", {**SUMMARY, "rank": rank})
    page = open_page(report_of("job"))
    assert "All 20 ranks are compared, and 8 are shown in full" in page.inner_text("main")
    assert "15 of 20 rows" in go(page, "Ranks").inner_text()


def test_python_reports_a_live_profiler_with_its_incidents(open_page):
    with stepscope.Loop() as loop:
        flight = loop.add(stepscope.FlightRecorderHook("run", min_extra_time=60))
        hook = loop.add(stepscope.ProfilingHook(output_dir="run"))
        for step in range(5):
            with loop.step():
                torch.ones(2) + 1
                time.sleep(0.001)
                if step == 3:
                    flight.save(HARD)
    for source, options in [(hook, {"incidents_from": "run"}), ("run", {})]:
        stepscope.report(source, PAGE, **options)
        page = open_page(PAGE)
        settle(page)
        assert page.locator(".marker").count() == 1
        assert HARD in page.inner_text("main")
    PAGE.write_text(stepscope.diff(hook, "run").to_html())
    assert "Within noise" in open_page(PAGE).inner_text("main")


def test_a_report_that_cannot_be_made_leaves_files_alone():
    trace = save("trace.json", trace_of(cpu_events()))
    assert "would replace its input" in refusal("report", trace, "-o", trace)
    PAGE.write_text("earlier")
    assert "cannot read" in refusal("report", "missing.json", "-o", PAGE)
    assert (PAGE.read_text(), json.loads(trace.read_text())) == ("earlier", trace_of(cpu_events()))


@needs_traces
def test_the_published_resnet_waits_for_data_until_it_has_workers(open_page):
    page = open_page(report_of(TRACES / "resnet50_workers_0.pt.trace.json.gz"))
    assert findings(page)[0] == "data-loader"
    assert visit_all(page) == ["Overview", "Source", "Operators", "Timeline", "Memory", "Kernels"]
    assert "Tesla V100" in page.inner_text("main")
    assert "data-loader" not in findings(
        open_page(report_of(TRACES / "resnet50_workers_4.pt.trace.json.gz"))
    )


@needs_traces
def test_the_published_job_shows_its_straggler_first(open_page):
    page = open_page(report_of(TRACES / "dlrm_8_ranks"))
    assert "straggler" in findings(page)
    assert page.get_by_label("Rank", exact=True).input_value() == "7"
    assert column(go(page, "Ranks"), 1)[0] == "7"
    page.get_by_label("Rank", exact=True).select_option("1")
    assert "Kernels" in visit_all(page)


@needs_traces
@pytest.mark.parametrize("name", ["bert_h100", "ddp_nccl", "gpu_only", "rocm_train", "cpu_only"])
def test_every_view_of_a_published_trace_draws(open_page, name):
    assert "Timeline" in visit_all(open_page(report_of(TRACES / f"{name}.json.gz")))


def test_the_source_view_has_a_flame_graph_and_the_hot_line_as_text(open_page):
    source = Path("job.py").absolute()
    source.write_text(
        f"import time\n\ndef slow():\n    while time.thread_time() < END:  # {HARD}\n"
        "        sum(range(100_000))\n",
        encoding="utf-8",
    )
    scope = {"END": time.thread_time() + 1.2}
    exec(compile(source.read_text(encoding="utf-8"), source, "exec"), scope)
    with stepscope.Profiler(output_dir="run"):
        scope["slow"]()
    source.unlink()

    page = open_page(report_of("run"))
    assert f"{source}:5" in page.locator(".finding[data-id=slow-code]").inner_text()
    main = go(page, "Source")
    assert column(main, 1)[0] == "job.py:5"
    assert "sum(range(100_000))" in main.locator(".excerpt .hot").first.inner_text()
    assert HARD in main.locator(".excerpt").first.inner_text()
    main.locator(".flame").get_by_role("button", name="slow", exact=True).click()
    assert main.locator(".flame button").first.inner_text() == "slow"
    visit_all(page)

    main = go(open_page(report_of("run", "--no-source")), "Source")
    assert column(main, 1)[0] == "job.py:5"
    assert main.locator(".excerpt").count() == 0
