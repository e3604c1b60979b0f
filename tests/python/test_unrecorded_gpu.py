"""A process that has a context on a GPU, of which only the host is recorded."""

import os
from pathlib import Path

from command import PROGRAM, data, stepscope
from helpers import built_library, run_script, write_script
from programs import marked_lines, run

NOTE = "these times are the host's"


def with_a_gpu():
    Path(built_library("cuda_stand_in")).rename("libcuda.so.1")
    return {**os.environ, "LD_LIBRARY_PATH": os.getcwd()}


def times_said(text):
    return " ".join(text.split()).count(NOTE)


def test_the_note_is_in_every_view_and_file():
    script = """
        import ctypes, torch, stepscope

        model = torch.nn.Linear(4, 4)

        def profile(folder, steps, **options):
            with stepscope.Profiler(activities=["cpu"], output_dir=folder, **options) as profiler:
                profiler.watch(model)
                for _ in range(max(steps, 1)):
                    model(torch.ones(4))
                    if steps:
                        profiler.step()
            print(profiler.key_averages().table(), profiler.layers().table())
            profiler.export_chrome_trace(f"{folder}.json")

        profile("cpu", 4)
        ctypes.CDLL("libcuda.so.1")
        profile("native", 4)
        profile("kineto", 4, engine="kineto")
        profile("unstepped", 0)
        """
    assert times_said(run_script(script, env=with_a_gpu()).stdout) == 2 * 3
    for name in ("cpu", "native", "kineto", "unstepped"):
        (summary,) = Path(name).glob("*.summary.json")
        for path in (name, summary, f"{name}/traces", f"{name}.json"):
            assert times_said(stepscope("table", path).stdout) == (name != "cpu"), path
    for view in (["analyze"], ["table", "--group-by-layer"], ["diff", "kineto"]):
        assert times_said(stepscope(*view, "native").stdout) == 1, view


def test_run_ends_with_the_note_and_samples_give_the_line_of_a_wait():
    script = """
        import ctypes, torch

        ctypes.CDLL("libcuda.so.1")
        model = torch.nn.Linear(4, 4)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        mask = torch.ones(2_000_000)  # So large that it takes as long as a wait for a GPU would.
        for _ in range(60):
            loss = model(torch.ones(4)).sum()
            mask.nonzero()  # line: wait
            loss.backward()
            optimizer.step()
        """
    result = run(PROGRAM, "run", "-o", "profile", "--", *write_script(script), env=with_a_gpu())
    assert times_said(result.stdout + result.stderr) == 1
    (finding,) = (
        each for each in data("analyze", "profile")["findings"] if each["id"] == "host-sync"
    )
    assert finding["location"]["line"] == marked_lines("script.py", "line")["wait"]
