"""`stepscope run`, on programs that know nothing of stepscope."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from command import PROGRAM, data, refusal, rows, stepscope
from jobs import on_a_small_disk, running
from programs import BUILD, run

TRAINER = BUILD / "tests" / "run" / "plain_trainer"
STEPS = 7
SCRIPT = """
    import torch
    model = torch.nn.Linear(4, 4)
    first = torch.optim.SGD([model.weight], lr=0.1)
    second = torch.optim.Adam([model.bias])
    loader = torch.utils.data.DataLoader(torch.ones(7, 4), num_workers=WORKERS)
    for batch in loader:
        torch.nn.functional.mse_loss(model(batch), batch).backward()
        first.step()
        second.step()
    model.weight.tanh()
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counts(path="profile"):
    return {key: row["count"] for key, row in rows(path).items()}


def write_script(workers=0):
    Path("train.py").write_text(textwrap.dedent(SCRIPT).replace("WORKERS", str(workers)))


def compile_cpp(source, *options):
    Path("source.cpp").write_text(source)
    run(os.environ.get("CXX", "c++"), "source.cpp", *options)


@pytest.mark.parametrize(
    "scenario", ["adagrad", "adam", "adamw", "rmsprop", "sgd", "lbfgs", "on-a-thread"]
)
def test_a_cpp_trainer_gets_its_steps_and_is_unharmed(scenario):
    assert "libstepscope" not in run("ldd", TRAINER).stdout
    output = stepscope("run", "--", TRAINER, scenario).stdout
    assert output.startswith(run(TRAINER, scenario).stdout)
    assert "aten::" in output.partition("Top operators")[2]
    found = counts()
    assert found["ProfilerStep*"] == found["aten::mse_loss"] == STEPS
    assert "aten::tanh" not in found
    assert len(list(Path("profile/traces").iterdir())) == STEPS


@pytest.mark.parametrize("scenario", ["adam-and-adam", "adam-and-sgd"])
def test_a_step_has_both_of_two_optimizers(scenario):
    stepscope("run", "--", TRAINER, scenario)
    found = counts()
    assert found["ProfilerStep*"] == found["aten::mse_loss"] == STEPS
    assert found["aten::sigmoid"] == STEPS


# The loss has a sum of its own.
@pytest.mark.parametrize(("marker", "steps"), [("aten::sum", 2 * STEPS), ("request *", STEPS)])
def test_a_marker_ends_the_steps_of_inference(marker, steps):
    stepscope("run", "-o", "out", "--step-marker", marker, "--gzip", "--", TRAINER, "infer")
    assert counts("out")["aten::mse_loss"] == STEPS
    assert counts("out")["ProfilerStep*"] == len(list(Path("out/traces").glob("*.gz"))) == steps


def test_with_no_step_the_table_is_of_the_whole_run():
    result = stepscope("run", "--", TRAINER, "infer")
    assert "--step-marker" in result.stderr
    assert counts()["aten::mse_loss"] == STEPS
    for path in ("profile", "profile/traces"):
        (rank,) = data("analyze", path)["ranks"]
        assert (rank["step_count"], rank["step_times"]) == (0, None)
    stepscope("report", "profile", "-o", "report.html")


def test_options_reach_the_profiler():
    options = ["--budget", "2%", "--trace-per", "none", "--with-flops", "--profile-memory"]
    stepscope("run", *options, "--", TRAINER, "219")
    assert data("table", "profile")["overhead_budget"] == 0.02
    assert not list(Path("profile").glob("traces/*"))
    assert rows("profile")["aten::mm"]["flops"] > 0
    assert rows("profile")["aten::mm"]["cpu_memory_usage"] > 0


def test_a_run_too_short_for_its_budget_keeps_its_step_times():
    stepscope("run", "--budget", "0.001%", "--", TRAINER, "sgd")
    (summary,) = Path("profile").glob("*.summary.json")
    assert json.loads(summary.read_text())["step_times"]["count"] == STEPS


def test_a_python_trainer_with_two_optimizers_and_loader_workers():
    write_script(workers=2)
    stepscope("run", "--", sys.executable, "train.py")
    found = counts()
    assert found["ProfilerStep*"] == found["aten::mse_loss"] == STEPS
    assert found["Optimizer.step#SGD.step"] == STEPS
    assert found["Optimizer.step#Adam.step"] == STEPS
    assert "aten::tanh" not in found
    assert len(list(Path("profile").glob("*.summary.json"))) == 1


def test_torchruns_ranks_are_followed_and_its_own_process_is_not():
    write_script()
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    stepscope("run", "--", *launcher, *loopback, "--local-addr", "127.0.0.1", "train.py")
    ranks = data("analyze", "profile")["ranks"]
    assert [(rank["rank"], rank["step_count"]) for rank in ranks] == [(0, STEPS), (1, STEPS)]


def test_a_program_without_libtorch_loads_nothing_more_and_keeps_its_status():
    script = 'cat /proc/self/maps; echo "$0"; exit 9'
    result = stepscope("run", "--", "sh", "-c", script, "[a,b] $HOME", status=9)
    alone = run("sh", "-c", script, status=9)

    def libraries(maps):
        return {Path(line.split()[-1]).name for line in maps.splitlines() if ".so" in line}

    assert libraries(result.stdout) - libraries(alone.stdout) == {"libstepscope_preload.so"}
    assert result.stdout.endswith("[a,b] $HOME\n")
    assert "no process was seen to load LibTorch" in result.stderr
    assert not Path("profile").exists()


def test_a_python_without_torch_keeps_its_own_sitecustomize():
    Path("sitecustomize.py").write_text("print('own')")
    code = "import sys; print('torch' in sys.modules)"
    environment = {**os.environ, "PYTHONPATH": "."}
    assert stepscope("run", "--", sys.executable, "-c", code, env=environment).stdout == (
        "own\nFalse\n"
    )


@pytest.mark.parametrize("fatal", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_is_passed_on_and_so_is_death_by_it(fatal):
    with running(PROGRAM, "run", "--every-step", "--", TRAINER, "wait", until="waiting") as command:
        command.send_signal(fatal)
        output = command.stdout.read().decode()
        assert command.wait() == -fatal
    assert output.startswith("The run did not finish: it died after 219 steps.")
    assert "Recorded steps: 219 of 219" in output
    assert counts()["aten::mse_loss"] == data("analyze", "profile")["ranks"][0]["step_count"] == 219


def test_a_signal_to_the_whole_group_reaches_the_program_once():
    code = (
        "import signal, time; calls = []; signal.signal(signal.SIGINT, lambda *_: calls.append(1));"
        "print('waiting', flush=True); time.sleep(1.5); print('signals', len(calls))"
    )
    command = [PROGRAM, "run", "--", sys.executable, "-c", code]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() == b"waiting\n"
        time.sleep(0.2)
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.read() == b"signals 1\n"


def test_only_the_first_steps_are_traced_unless_every_step_is_asked_for():
    ending = stepscope("run", "--", TRAINER, "219").stdout
    assert "profiler cost" not in ending  # A few milliseconds of steps say nothing of it.
    traced = {int(path.name.split(".")[-4]) for path in Path("profile/traces").iterdir()}
    assert traced >= {*range(100)}
    assert len(traced) < 160
    assert counts()["aten::mse_loss"] == len(traced)
    stepscope("run", "-o", "all", "--every-step", "--", TRAINER, "219")
    assert len(list(Path("all/traces").iterdir())) == 219


def test_the_table_is_printed_when_the_folder_is_gone():
    result = stepscope("run", "--", "sh", "-c", f"{TRAINER} 219; rm -r profile")
    assert " of 219: the first 100" in result.stdout
    assert "could not be kept in profile" in result.stderr


def test_the_table_is_printed_when_the_only_disk_is_full():
    fill = 'cat /dev/zero > disk/filler; TMPDIR=$PWD/disk "$@"'
    result = run(
        *on_a_small_disk("4m"),
        "sh",
        "-c",
        fill,
        "-",
        PROGRAM,
        "run",
        "-o",
        "disk/p",
        "--",
        TRAINER,
        "219",
    )
    assert " of 219: the first 100" in result.stdout
    assert "cannot write" in result.stderr


def test_each_command_is_one_run_whatever_it_starts():
    stepscope("run", "--", "sh", "-c", f"{TRAINER} sgd; {TRAINER} adam")
    assert counts()["ProfilerStep*"] == 2 * STEPS
    assert "Recorded steps: 7 of 7" in stepscope("run", "--", TRAINER, "sgd").stdout
    assert data("table", "profile")["run"]["count"] == 2
    assert counts()["ProfilerStep*"] == STEPS


def test_a_command_that_records_nothing_is_not_passed_off_as_the_run_before():
    stepscope("run", "--", TRAINER, "219")
    stepscope("run", "--", TRAINER, "no such scenario", status=-signal.SIGABRT)
    assert counts() == {}
    assert "has 0 steps" in refusal("diff", "profile", "profile", "--fail-above", "5%")


def test_a_cpp_program_that_exits_with_a_failure_did_not_finish():
    _loss, first, *_ = stepscope("run", "--", TRAINER, "fail", status=3).stdout.splitlines()
    assert first == "The run did not finish: it was interrupted after 7 steps."


@pytest.mark.parametrize("failure", ["KeyError", "SystemExit(1)"])
def test_a_python_program_that_raises_did_not_finish(failure):
    write_script()
    Path("train.py").write_text(Path("train.py").read_text() + f"raise {failure}")
    output = stepscope("run", "--", sys.executable, "train.py", status=1).stdout
    assert output.startswith("The run did not finish: it was interrupted after 7 steps.")
    gate = stepscope("diff", "profile", "profile", "--fail-above", "5%", status=2)
    assert "did not finish" in gate.stderr
    assert counts()["ProfilerStep*"] == STEPS


def test_another_release_of_libtorch_gets_a_message_and_an_unharmed_run():
    version = 'extern "C" unsigned long aoti_torch_abi_version() { return 0x0263UL << 48; }'
    compile_cpp(version, "-shared", "-fPIC", "-o", "libtorch_cpu.so")
    main = "int main() { return 5; }"
    compile_cpp(main, "-o", "other", "-L.", "-Wl,--no-as-needed,-rpath,$ORIGIN", "-ltorch_cpu")
    assert "and this is 2.99; rebuild" in stepscope("run", "--", "./other", status=5).stderr


def test_a_static_libtorch_gets_a_message_and_an_unharmed_run():
    # No static LibTorch is at hand, so this has only the class by which one is known.
    stand_in = "namespace c10 { struct TensorImpl { virtual ~TensorImpl() {} } tensor; }"
    compile_cpp(stand_in + "int main() { return 5; }", "-o", "static")
    assert "linked statically" in stepscope("run", "--", "./static", status=5).stderr


def test_an_installed_command_finds_its_shim():
    run("cmake", "--install", BUILD, "--prefix", "first")
    shutil.move("first", "moved")
    run("moved/bin/stepscope", "run", "--", TRAINER, "sgd")
    assert counts()["ProfilerStep*"] == STEPS


def test_mistakes_show_before_the_command_starts():
    touch = ["--", "touch", "ran"]
    assert "no command to run" in refusal("run")
    assert "such as 1%" in refusal("run", "--budget", "1", *touch)
    assert "keep only one" in refusal("run", "--budget", "1%", "--every-step", *touch)
    assert "self_cpu_time_total" in refusal("run", "--sort-by", "speed", *touch)
    assert "cannot write" in refusal("run", "-o", "/dev/null/profile", *touch)
    assert not Path("ran").exists()
    assert "cannot run ./missing" in stepscope("run", "--", "./missing", status=127).stderr
