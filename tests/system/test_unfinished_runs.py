"""Runs that hang, are killed or throw: every view says so, and gives the same number of steps."""

import json
import re
import shutil
import signal
from pathlib import Path

import pytest

from command import data, rows, stepscope
from jobs import ALWAYS_ON, running, wait_until
from programs import run


def steps_in_each_view():
    table = data("table", "run")
    return {
        table["steps"],
        table["recorded_steps"],
        rows("run")["ProfilerStep*"]["count"],
        data("analyze", "run")["ranks"][0]["step_count"],
        int(re.search(r"^w +0 +\w+ +(\d+)", stepscope("top", "run").stdout, re.MULTILINE)[1]),
        data("diff", "run", "run", "--warmup-steps", 0)["runs"][0]["steps"],
    }


def assert_each_view_starts_with(words):
    for view in ("table run", "table run --format markdown", "analyze run", "diff run run"):
        assert words in stepscope(*view.split()).stdout.splitlines()[0], view
    for view in ("table run --format csv", "stacks run", "merge run -o m", "report run -o r"):
        assert words in stepscope(*view.split()).stderr.splitlines()[0], view
    for view in ("table", "analyze"):
        assert words in data(view, "run")["warnings"][0]
    for source in ("run", "m"):
        gate = stepscope("diff", source, source, "--fail-above", "5%", status=2).stderr
        assert f"the gate cannot judge {source}" in gate


@pytest.mark.parametrize("fatal", [signal.SIGKILL, signal.SIGTERM])
def test_a_run_that_hangs_and_is_then_killed(fatal):
    with running(ALWAYS_ON, "219", "run", until="waiting") as child:
        wait_until(lambda: data("table", "run")["steps"] == 219)
        wait_until(Path("run/traces/w.218.pt.trace.json").exists)
        assert steps_in_each_view() == {219}
        assert_each_view_starts_with("has not finished: it is still running, after 219 steps")
        child.send_signal(fatal)
        child.wait()
    assert steps_in_each_view() == {219}
    assert_each_view_starts_with("did not finish: it died after 219 steps")
    assert stepscope("top", "run").stdout.startswith("The run did not finish")
    copy = shutil.copy("run/w.summary.json", "copy.json")
    assert data("table", copy)["run"]["state"] == "died"


def test_views_agree_on_a_run_that_is_killed_in_full_flow():
    with running(ALWAYS_ON, "paced-every-trace", "run"):
        wait_until(Path("run/traces/w.30.pt.trace.json").exists)
    (steps,) = steps_in_each_view()
    assert steps > 30


def test_the_traces_folder_alone_says_that_its_run_died():
    with running(ALWAYS_ON, "paced-every-trace", "run"):
        wait_until(Path("run/traces/w.30.pt.trace.json").exists)
    assert data("table", "run/traces")["run"] == data("table", "run")["run"]
    gate = stepscope("diff", "run/traces", "run/traces", "--fail-above", "5%", status=2)
    assert "the run did not finish: it died after" in gate.stderr


def test_a_run_that_an_exception_ends():
    run(ALWAYS_ON, "throw", "run", status=2)
    assert steps_in_each_view() == {31}
    assert_each_view_starts_with("did not finish: it was interrupted after 31 steps")


def test_a_killed_run_whose_summary_names_no_state_has_all_of_its_traces():
    """As the first release left one: a summary of the first step, a lock's file, and traces."""
    run(ALWAYS_ON, "throw", "run", status=2)
    path = Path("run/w.summary.json")
    summary = json.loads(path.read_text()) | {"steps": 1, "recorded_steps": 1, "step_times": {}}
    for key in ("state", "as_of_unix_ns", "profiler_start_ns", "thinned"):
        del summary[key]
    path.write_text(json.dumps(summary | {"entries": []}))
    assert data("table", "run")["run"]["state"] == "finished"
    Path("run/.w.live").touch()
    assert steps_in_each_view() == {31}
    assert rows("run")["aten::add"]["count"] == 31 * 50
    assert "died after 31 steps" in stepscope("table", "run").stdout
