"""Kinds of memory, the optimizer's time and the cost of compiling, from real runs."""

import contextlib

import pytest
import torch

import stepscope
from pages import HARD, PAGE, go, report_of, row_of, visit_all

KINDS = ["parameters", "gradients", "optimizer_state", "activations", "other"]


def train(failing_step=None):
    model = torch.nn.ModuleDict({HARD: torch.nn.Linear(512, 512, bias=False)})  # 1 MB.
    optimizer = torch.optim.Adam(model.parameters())
    with contextlib.suppress(RuntimeError), stepscope.Loop() as loop:
        loop.add(stepscope.FlightRecorderHook("run"))
        loop.add(stepscope.ProfilingHook(output_dir="run", profile_memory=True)).watch(model, "net")
        for step in loop.epoch(range(4)):
            model[HARD](torch.ones(1024, 512)).relu().sum().backward()
            optimizer.step()
            if step == failing_step:
                torch.empty(1 << 60, dtype=torch.uint8)
    return "run"


def test_memory_has_its_kinds_and_the_optimizer_its_time(open_page):
    page = open_page(report_of(train()))
    main = go(page, "Memory")
    assert "optimizer state 2.00 MB" in main.locator("section").first.inner_text()
    drawn = main.get_by_role("img", name="Host memory over step").locator("[data-part]")
    assert {"parameters", "gradients", "optimizer state", "forward", "backward"} <= {
        *drawn.evaluate_all("all => all.map(each => each.dataset.part)")
    }
    assert row_of(main, HARD)["Parameters"] == "1.00 MB"
    assert "test_memory_and_compiling.py:" in main.locator("table").nth(1).inner_text()
    optimizer = row_of(go(page, "Layers"), "optimizer")
    assert (optimizer["Forward"], optimizer["Optimizer"][0].isdigit()) == ("0 µs", True)
    visit_all(page)

    memory = stepscope.analyze("run").ranks[0].memory
    frame = memory.to_pandas()
    assert list(frame[KINDS].sum(axis=1)) == list(frame["peak_bytes"])
    assert memory[0].by_layer.to_pandas()["parameters"].sum() == 1 << 20
    assert list(memory[0].by_line[:0].to_pandas()) == ["file", "line", "function", *KINDS]


def test_running_out_of_memory_is_how_the_run_ended(open_page):
    page = open_page(report_of(train(failing_step=2)))
    assert page.inner_text("[data-figure=run] strong") == "Out of memory"
    assert "ran out of memory in step 2" in page.locator(".finding").first.inner_text()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_recompile_is_a_one_off_cost_and_no_saving(open_page):
    torch.compiler.reset()
    tagged = torch.compile(lambda values, tag: values.sin() * len(tag), backend="eager")
    with stepscope.Profiler() as profiler:
        for step in range(6):
            tagged(torch.ones(3), "a" * (1 + step // 2))
            profiler.step()
    stepscope.report(profiler, PAGE)
    text = open_page(PAGE).inner_text(".finding[data-id=recompile]")
    assert "One-off cost of" in text
    assert "Saves about" not in text
