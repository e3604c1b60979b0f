"""What the overview answers with no click and no scrolling."""

import math
import time
from pathlib import Path

import pytest
import torch

import stepscope
from jobs import hung_job
from made_up import SUMMARY, cpu_events, event, gpu_events, save, trace_of
from pages import HARD, column, go, report_of, settle, visit_all

STEPS = 8
PEAK = stepscope.Peak(flops_per_second=1e9)


def augment():
    time.sleep(0.03)


def train(folder, counts, loss_of=lambda step: 4 - step / 4, **options):
    model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.Linear(512, 2))
    optimizer = torch.optim.Adam(model.parameters())
    with stepscope.Loop() as loop:
        loop.add(stepscope.ProfilingHook(output_dir=folder, **options)).watch(model, "net")
        for step in loop.epoch(range(STEPS)):
            augment()
            optimizer.zero_grad()
            model(torch.ones(64, 512)).sum().backward()
            optimizer.step()
            loop.log("loss", loss_of(step))
            for name, amount in counts.items():
                loop.count(name, amount)
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    options = {"profile_memory": True, "with_flops": True, "peak": PEAK}
    return train(tmp_path_factory.mktemp("run"), {"tokens": 6400, "samples": 64}, **options)


def figures(page):
    """The lines of each figure: its label, its value and its details."""
    tiles = page.locator("[data-figure]").all()
    return {tile.get_attribute("data-figure"): tile.inner_text().splitlines() for tile in tiles}


def number_before(unit, text):
    return float(text.removesuffix(unit).split()[-1].replace(",", ""))


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (1440, 900)])
def test_all_answers_are_in_sight(trained, open_page, width, height):
    page = open_page(report_of(trained))
    page.set_viewport_size({"width": width, "height": height})
    settle(page)
    assert list(figures(page)) == ["run", "step-time", "throughput", "compute", "memory", "loss"]
    for selector in (
        ".tiles",
        ".finding >> nth=0",
        "section:has-text('Where a step goes')",
        "[aria-label='Step time over the run']",
        "[aria-label='Loss over the run']",
        "[data-list=layers]",
        "[data-list=source]",
    ):
        box = page.locator(selector).bounding_box()
        assert box["y"] + box["height"] <= height, selector
    visit_all(page)


def test_the_figures_are_those_of_the_analysis(trained, open_page):
    rank = stepscope.analyze(trained).ranks[0]
    page = open_page(report_of(trained))
    shown = figures(page)
    assert shown["run"][1] == "Finished"
    assert number_before("ms", shown["step-time"][1]) == pytest.approx(
        rank.step_times.p50 / 1000, rel=0.01
    )
    assert number_before("tokens/s", shown["throughput"][1]) == pytest.approx(
        rank.throughput.per_second.tokens, rel=0.01
    )
    assert shown["compute"][:2] == ["MFU", f"{rank.throughput.mfu:.1%}"]
    assert number_before("MB", shown["memory"][1]) == pytest.approx(
        rank.memory[0].peak_bytes / 2**20, rel=0.01
    )
    assert shown["loss"][1:] == ["2.25", "at step 7", "4 at step 0"]
    # The slower layer comes first. On a busy machine that may be the small one.
    times = {row.name: row.forward_us + row.backward_us + row.optimizer_us for row in rank.layers}
    names = page.locator("[data-list=layers] .name").all_inner_texts()
    assert names == sorted(["net.0", "net.1"], key=times.get, reverse=True)
    assert "time.sleep(0.03)" in page.locator("[data-list=source] .line").first.inner_text()
    assert "training" in page.inner_text("section:has-text('wall time')")


def test_a_jobs_throughput_is_one_ranks_and_their_sum(open_page):
    for rank in (0, 1):
        train("job", {HARD: 100 * (rank + 1)}, rank=rank, world_size=2)
    rates = [vars(each.throughput.per_second)[HARD] for each in stepscope.analyze("job").ranks]
    page = open_page(report_of("job"))
    page.get_by_label("Rank", exact=True).select_option("1")
    page.get_by_text("Throughput, rank 1").wait_for()
    _, own, total, _ = figures(page)["throughput"]
    assert number_before(f"{HARD}/s", own) == pytest.approx(rates[1], rel=0.01)
    assert total.startswith("sum of ranks")
    assert number_before(f"{HARD}/s", total) == pytest.approx(sum(rates), rel=0.01)
    assert "resident" in figures(page)["memory"][2]
    assert column(go(page, "Ranks"), 4)[1] == own.split()[0]


def test_a_loss_that_is_not_finite_is_said_and_marked(open_page):
    page = open_page(report_of(train("run", {}, lambda step: -step if step < 6 else math.nan)))
    settle(page)
    assert figures(page)["loss"][1] == "not finite"
    assert page.locator("[aria-label='Loss over the run'] .marker").count() == 2
    visit_all(page)


@pytest.mark.parametrize(
    ("make", "ending"),
    [
        (lambda: save("a.summary.json", SUMMARY | {"state": "interrupted"}), "Interrupted"),
        (lambda: save("run/a.summary.json", SUMMARY | {"state": "running"}).parent, "Died"),
        (lambda: hung_job("hung"), "Hung"),
        (lambda: save("trace.json", trace_of(cpu_events())), "Only a trace"),
    ],
    ids=["exception", "death", "hang", "trace"],
)
def test_it_says_how_the_run_ended(open_page, make, ending):
    shown = figures(open_page(report_of(make())))
    assert shown["run"][1] == ending
    assert not {"loss", "memory"} & {*shown}


def test_a_rate_that_leaves_much_uncounted_is_a_lower_bound(open_page):
    events = [*cpu_events(), *(event("aten::sort", 1000 * step + 50, 40) for step in (1, 2, 3))]
    _, rate, _, uncounted = figures(open_page(report_of(save("a.json", trace_of(events)))))[
        "compute"
    ]
    assert rate.startswith("≥ ")
    assert uncounted == "no formula for 56.7% of time"


def test_kernels_stand_in_for_missing_layers(open_page):
    page = open_page(report_of(save(Path("trace.json"), trace_of(gpu_events()))))
    assert page.locator("[data-list=kernels] li").first.text_content() == "gemm100 µs66.7%"


def test_it_says_once_that_a_gpu_was_not_recorded(open_page):
    launch = event("cudaLaunchKernel", 1012, 3, "cuda_runtime", correlation=1)
    page = open_page(report_of(save("host.json", trace_of([*cpu_events(), launch]))))
    assert page.inner_text("main").count("these times are the host's") == 1
