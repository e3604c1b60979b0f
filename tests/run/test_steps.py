"""How `stepscope run` finds steps, validation and requests in loops of many shapes."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from command import PROGRAM, data, refusal, rows, stepscope
from jobs import running
from programs import BUILD, run
from trace_rules import checked_trace

TRAINER = BUILD / "tests" / "run" / "plain_trainer"
LOOPS = Path(__file__).with_name("python_loops.py")
STEPS = 30


def counts(*options, path="profile"):
    return {key: row["count"] for key, row in rows(path, *options).items()}


def by_phase(name, path="profile"):
    options = ["--group-by-phase", "--include-setup", "--include-validation"]
    table = data("table", path, *options)["rows"]
    return {row["phase"]: row["count"] for row in table if row["key"] == name}


def rank(path="profile"):
    (only,) = data("analyze", path)["ranks"]
    return only


def phases():
    return {phase["name"]: phase["time_us"] for phase in rank()["mean_phases"]}


def test_setup_and_teardown_are_in_no_step_and_are_not_lost():
    ending = stepscope("run", "--", TRAINER, "slow-setup").stdout
    assert ending.startswith("A step is one iteration: a backward pass and an update.")
    assert "set-up" in ending
    for path in ("profile", "profile/traces"):
        found = counts(path=path)
        assert found["ProfilerStep*"] == STEPS
        assert found["aten::randn"] == found["aten::mse_loss"] == found["aten::item"] == STEPS
        assert not {"aten::erf", "aten::tanh"} & set(found)
        assert by_phase("aten::erf", path) == {"set-up": 1}
        assert by_phase("aten::tanh", path) == {"teardown": 1}
        assert rank(path)["setup_us"] >= 300_000
    assert rank()["teardown_us"] > 0
    flame = stepscope("stacks", "profile").stdout
    assert "aten::mse_loss" in flame
    assert "aten::erf" not in flame


def test_so_they_are_when_they_have_more_operators_than_the_logs_hold():
    stepscope("run", "--trace-per", "none", "--", TRAINER, "long-ends")
    assert counts()["ProfilerStep*"] == counts()["aten::randn"] == STEPS
    assert by_phase("aten::erf") == {"set-up": 300_000}
    assert by_phase("aten::erfc") == {"teardown": 300_000}


@pytest.mark.parametrize("options", [[], ["--step-marker", "iteration"]])
def test_a_step_with_more_operators_than_the_logs_hold_is_whole(options):
    stepscope("run", "--trace-per", "none", *options, "--", TRAINER, "long-steps")
    assert counts()["ProfilerStep*"] == counts()["aten::mse_loss"] == 4
    assert by_phase("aten::erfc") == {"forward": 4 * 400_000}
    assert by_phase("aten::erf") == {"set-up": 300_000}


@pytest.mark.parametrize(
    ("scenario", "steps", "before"), [("long-own-update", 2, "set-up"), ("long-no-update", 0, "")]
)
def test_with_no_optimizer_there_is_a_set_up_only_if_a_long_step_ends(scenario, steps, before):
    stepscope("run", "--", TRAINER, scenario)
    for path in ("profile", "profile/traces"):
        assert rank(path)["step_count"] == steps
        assert counts(path=path)["aten::erfc"] == 2 * 300_000
        assert ("aten::erf" in counts(path=path)) == (steps == 0)
    assert by_phase("aten::erf") == {before: 1}


def test_so_is_one_with_as_many_in_its_fetch():
    stepscope("run", "--trace-per", "none", "--", sys.executable, LOOPS, "long_fetches")
    assert counts()["ProfilerStep*"] == 2
    assert by_phase("aten::erfc") == {"data": 2 * 300_000}


def test_a_long_program_that_never_updates_has_its_operators_in_the_table():
    stepscope("run", "--budget", "100%", "--trace-per", "none", "--", TRAINER, "infer-long")
    assert counts()["aten::argmax"] == 300_000
    assert "ProfilerStep*" not in counts()


@pytest.mark.parametrize("start_method", ["spawn", "fork"])
def test_a_rank_that_no_launcher_names_keeps_its_set_up(start_method):
    stepscope("run", "--", sys.executable, LOOPS, "ranks", start_method)
    for path in ("profile", "profile/traces"):
        ranks = data("analyze", path)["ranks"]
        assert [(each["rank"], each["step_count"]) for each in ranks] == [(0, STEPS), (1, STEPS)]
        assert min(each["setup_us"] for each in ranks) >= 1_000_000
        assert by_phase("aten::erf", path) == {"set-up": 2}


def test_validation_inside_an_accumulation_is_not_in_its_steps_time():
    stepscope("run", "--", sys.executable, LOOPS, "leftover_batches")
    assert rank()["validation"]["count"] == 3
    for path in ("profile", "profile/traces"):
        found = rank(path)
        assert found["mean_step_us"]["total"] == pytest.approx(
            found["step_times"]["mean"], rel=0.01
        )
        for step in found["steps"]:
            *parts, total = step["parts_us"].values()
            training = [each["time_us"] for each in step["phases"] if each["name"] != "validation"]
            assert total == pytest.approx(sum(parts)) == pytest.approx(sum(training))


def test_a_first_step_that_makes_buffers_begins_where_the_others_do():
    stepscope("run", "--", sys.executable, LOOPS, "lazy")
    assert counts()["aten::exp"] == STEPS
    assert by_phase("aten::erf") == {"set-up": 1}


def test_an_attack_is_part_of_the_step_or_the_test_pass_that_it_serves():
    stepscope("run", "--", sys.executable, LOOPS, "adversarial")
    assert (rank()["step_count"], rank()["validation"]["count"]) == (STEPS, 3)
    assert by_phase("aten::exp") == {"forward": 10 * STEPS, "validation": 10 * 3 * 4}


def test_zeroing_a_gradient_is_no_update():
    stepscope("run", "--", sys.executable, LOOPS, "saliency")
    assert rank()["step_count"] == 0


def test_a_frameworks_checkpoint_of_several_files_is_one():
    pytest.importorskip("accelerate")
    stepscope("run", "--", sys.executable, LOOPS, "accelerated")
    assert rank()["checkpoints"]["count"] == 3


@pytest.mark.parametrize("options", [[], ["--budget", "50%"]])
def test_updates_through_data_are_the_optimizers(options):
    stepscope("run", *options, "--", sys.executable, LOOPS, "through_data")
    table = data("table", "profile")
    assert table["steps"] == STEPS
    assert by_phase("aten::sub_")["optimizer"] == 4 * table["recorded_steps"]
    for trace in Path("profile/traces").iterdir():
        checked_trace(trace)


@pytest.mark.parametrize(
    ("scenario", "losses"),
    [
        ("replaced", STEPS),
        ("always-new", STEPS),
        ("occasional", STEPS + STEPS // 5),
        ("accumulate", 3 * STEPS),
        ("own-update", STEPS),
        ("thread-an-epoch", STEPS),
    ],
)
def test_an_iteration_is_one_step(scenario, losses):
    stepscope("run", "--", TRAINER, scenario)
    assert counts()["ProfilerStep*"] == rank()["step_count"] == STEPS
    assert by_phase("aten::mse_loss") == {"forward": losses}
    assert set(phases()) >= {"forward", "backward", "optimizer"}
    assert rank()["validation"]["count"] == 0


@pytest.mark.parametrize("scenario", ["replaced", "occasional", "no-grad-test"])
def test_under_a_budget_every_step_is_timed_and_recorded_ones_are_whole(scenario):
    stepscope("run", "--budget", "50%", "--", TRAINER, scenario)
    table = data("table", "profile")
    assert table["steps"] == pytest.approx(STEPS, abs=1 if scenario == "occasional" else 0)
    found = counts()
    assert found["ProfilerStep*"] == table["recorded_steps"] >= 1
    assert found["aten::mse_loss"] == found["MseLossBackward0"] >= table["recorded_steps"]
    assert rank()["validation"]["count"] == (3 if scenario == "no-grad-test" else 0)


@pytest.mark.parametrize(
    ("scenario", "batches"),
    [("no-grad-test", 4), ("inference-test", 4), ("teacher-and-test", 4), ("long-test", 40_000)],
)
def test_a_test_pass_is_validation_and_so_is_the_last(scenario, batches):
    options = ["--trace-per", "none"] if batches > 4 else []
    stepscope("run", *options, "--", TRAINER, scenario)
    assert counts()["ProfilerStep*"] == counts()["aten::mse_loss"] == STEPS
    assert by_phase("aten::argmax") == {"validation": 3 * batches}
    assert rank()["validation"]["count"] == 3
    assert rank()["validation"]["time_us"] >= 600_000
    assert "validation" not in phases()
    if batches == 4:
        assert by_phase("aten::argmax", "profile/traces") == {"validation": 3 * batches}
        for trace in Path("profile/traces").iterdir():
            checked_trace(trace)


def test_a_warm_up_and_the_making_of_a_new_model_are_in_no_step():
    stepscope("run", "--", TRAINER, "folds")
    assert counts()["ProfilerStep*"] == counts()["aten::mse_loss"] == STEPS
    assert by_phase("aten::erf") == {"set-up": 1, "between steps": 2}
    assert by_phase("aten::argmax") == {"validation": 3}


def test_a_loader_of_the_programs_own_is_unexplained_and_not_forward():
    assert "unexplained" in stepscope("run", "--", TRAINER, "own-loader").stdout
    assert by_phase("aten::exp") == {"": STEPS}
    assert phases()["remainder"] >= 5000 * (STEPS - 1) / STEPS


def test_each_request_is_a_step_of_its_own_thread():
    ending = stepscope("run", "--request", "request", "--", TRAINER, "serve").stdout
    assert "Latency: median" in ending
    assert "Slowest requests:" in ending
    for path in ("profile", "profile/traces"):
        found = counts(path=path)
        assert found["ProfilerStep*"] == found["request"] == found["aten::argmax"] == 4 * STEPS
        assert "aten::erf" not in found
        assert len(rank(path)["steps"]) == 4 * STEPS
        assert min(step["parts_us"]["total"] for step in rank(path)["steps"]) >= 1000
        assert by_phase("aten::mm", path) == {"forward": 4 * STEPS}
    # The step is as long as its range, so the time between requests is not in it.
    table = rows("profile")
    assert table["ProfilerStep*"]["p50"] == pytest.approx(table["request"]["p50"], rel=0.2)
    assert rank()["slowest_steps"][0]["time_us"] == rank()["step_times"]["max"]
    stepscope("report", "profile", "-o", "report.html")


def test_a_servers_forked_worker_has_its_layers():
    stepscope("run", "--request", "request", "--", sys.executable, LOOPS, "forked_server")
    assert counts()["request"] == counts()["aten::relu"] == rank()["step_count"] == STEPS
    assert "Sequential.1" in [layer["name"] for layer in rank()["layers"]]


def test_requests_may_overlap_on_one_thread_and_end_on_another():
    stepscope("run", "--request", "req*", "--", TRAINER, "interleaved")
    for path in ("profile", "profile/traces"):
        assert counts(path=path)["ProfilerStep*"] == counts(path=path)["aten::argmax"] == STEPS
    for trace in Path("profile/traces").iterdir():
        checked_trace(trace)


def test_under_a_budget_every_request_is_timed():
    # A budget starts with 100 s of its share, which at 0.1% may pay for all of these requests.
    stepscope("run", "--request", "request", "--budget", "0.02%", "--", TRAINER, "serve-long")
    table = data("table", "profile")
    assert table["steps"] == 4000
    assert counts()["aten::argmax"] == counts()["ProfilerStep*"] == table["recorded_steps"] < 4000


def test_a_marker_on_several_threads_points_to_request():
    result = stepscope("run", "--step-marker", "request", "--", TRAINER, "serve")
    assert "use --request request" in result.stderr
    assert "only one" in refusal("run", "--step-marker", "a", "--request", "a", "--", "true")
    assert "named typo" in stepscope("run", "--request", "typo", "--", TRAINER, "serve").stderr
    assert counts()["aten::argmax"] == 4 * STEPS


@pytest.mark.parametrize("target", ["command", "program"])
def test_a_program_with_no_steps_is_in_top_and_has_its_table_after_a_signal(target):
    with running(PROGRAM, "run", "--", TRAINER, "infer-and-wait", until="waiting") as command:
        deadline = time.monotonic() + 60
        while not (summaries := list(Path("profile").glob("*.summary.json"))):
            assert time.monotonic() < deadline
        while "aten::mm" not in stepscope("top", "profile", "--once", status=None).stdout:
            assert time.monotonic() < deadline
        (summary,) = summaries
        program = json.loads(summary.read_text())["pid"]
        os.kill(command.pid if target == "command" else program, signal.SIGTERM)
        output = command.stdout.read().decode()
        assert command.wait() == -signal.SIGTERM
    assert "aten::mm" in output
    assert counts()["aten::argmax"] == STEPS


def test_with_no_steps_a_budget_records_a_part():
    result = stepscope(
        "run", "--budget", "0.1%", "--trace-per", "none", "--", TRAINER, "infer-long"
    )
    assert 0 < counts()["aten::argmax"] < 300_000
    assert "only a part of the run" in result.stdout


HOST = """
#include <dlfcn.h>
int main(int count, char** words) {
  void* plugin = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<int (*)(int, char**)>(dlsym(plugin, "train"))(count - 1, words + 1);
}
"""


@pytest.mark.parametrize("scenario", ["slow-setup", "infer"])
def test_a_libtorch_from_dlopen_is_profiled_from_its_first_operator(scenario):
    Path("host.cpp").write_text(HOST)
    run(os.environ.get("CXX", "c++"), "host.cpp", "-o", "host", "-ldl")
    stepscope("run", "-o", "linked", "--", TRAINER, scenario)
    stepscope("run", "--", "./host", TRAINER.with_name("libplain_training.so"), scenario)
    assert counts() == counts(path="linked")
    assert counts("--include-setup") == counts("--include-setup", path="linked")


@pytest.mark.parametrize(
    ("loop", "losses", "passes"),
    [
        ("in_backward", STEPS, 0),
        ("wrapped_and_replaced", STEPS, 0),
        ("gan", 2 * STEPS, 3),
        ("acting", STEPS, 0),
        ("full_batch", STEPS, STEPS),
        ("compiled", STEPS, 3),
        ("loader_only_for_tests", STEPS, 3),
        ("sharpness_aware", 2 * STEPS, 3),
        ("forgot_no_grad", STEPS, 3),
        ("overflowing", STEPS, 0),
        ("through_data", STEPS, 3),
        ("assigning_data", STEPS, 0),
        ("mixed_precision", STEPS, 3),
        ("adjoint", STEPS, 0),
        ("never_back_to_train_mode", STEPS, 3),
    ],
)
def test_a_python_iteration_is_one_step(loop, losses, passes):
    stepscope("run", "--", sys.executable, LOOPS, loop)
    assert counts()["ProfilerStep*"] == rank()["step_count"] == STEPS
    assert counts()["aten::mse_loss"] == losses
    assert rank()["validation"]["count"] == passes
    assert set(by_phase("aten::argmax")) == ({"validation"} if passes else set())
    assert set(phases()) >= {"forward", "backward"}
    found = {finding["id"] for finding in data("analyze", "profile")["findings"]}
    assert ("grad-in-validation" in found) == (loop == "forgot_no_grad")


def test_the_ending_fits_a_small_terminal_and_gives_the_reports_command():
    small = {**os.environ, "LINES": "24", "COLUMNS": "80"}
    ending = stepscope("run", "-o", "it's", "--", TRAINER, "own-loader", env=small).stdout
    assert len(ending.splitlines()) < 24
    assert max(map(len, ending.splitlines())) <= 80
    command = ending.partition("The whole report: stepscope")[2]
    headless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    assert "no display" in run("sh", "-c", f"{PROGRAM} {command}", env=headless).stderr
    assert Path("report.html").exists()
    assert "Self CPU %" in stepscope("run", "--row-limit", "5", "--", TRAINER, "sgd").stdout
