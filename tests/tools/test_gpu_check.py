"""The stages and the report of `./dev test-gpu`, with small commands in the real stages' place."""

import getpass
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from gpu_check import digest_of_files, is_chosen, pytest_command, run_stages
from gpu_report import KEPT_CHARACTERS, report_text, without_names
from gpu_stages import CUT_OFF, FAILED, NOT_RUN, PASSED, Results, Stage
from programs import ROOT, run


def stage(name, script="", inputs="a", **options):
    return Stage(name, [["sh", "-c", f"echo {name} >>ran; {script}"]], inputs, **options)


def call(*stages, has_device=True):
    """The exit status, the stages that ran, and each one's outcome."""
    Path("ran").write_text("")
    results = Results(Path("stages"))
    status = run_stages(stages, results, has_device, lambda: None)
    return status, Path("ran").read_text().split(), [results.of(each).outcome for each in stages]


def report(*stages):
    return report_text({}, stages, Results(Path("stages")), {})


def test_only_a_stage_that_has_not_passed_on_these_inputs_runs_again():
    build, failing, last = stage("build"), stage("tests-a", "test -e mended"), stage("tests-b")
    everything = ["build", "tests-a", "tests-b"]
    assert call(build, failing, last) == (1, everything, [PASSED, FAILED, PASSED])
    Path("mended").touch()
    assert call(build, failing, last) == (0, ["tests-a"], [PASSED] * 3)
    assert call(build, failing, last) == (0, [], [PASSED] * 3)
    assert call(stage("build", inputs="b"))[1] == ["build"]
    assert call(build)[1] == ["build"], "the other source's build took its place"


def test_nothing_is_tested_without_a_build_or_without_a_gpu():
    assert call(stage("build", "false"), stage("tests-a")) == (1, ["build"], [FAILED, NOT_RUN])
    without_gpu = call(stage("build"), stage("tests-a"), has_device=False)
    assert without_gpu == (2, ["build"], [PASSED, NOT_RUN])
    assert call(stage("build"), has_device=False)[0] == 0


def test_a_hang_a_crash_and_a_missing_program_each_cost_one_stage():
    stages = [
        stage("build"),
        stage("tests-hang", "sleep 600", time_limit=0.1),
        stage("tests-crash", "kill -KILL $$"),
        Stage("tests-missing", [["./no-such-program"]], "a"),
        stage("tests-last"),
    ]
    assert call(*stages)[2] == [PASSED, FAILED, FAILED, FAILED, PASSED]
    for cause in ("its limit of 0.1 s", "died of signal 9", "no-such-program could not be started"):
        assert cause in report(*stages)


def test_tests_that_were_cut_off_go_on_after_the_last_that_passed():
    Path("test_made_up.py").write_text(
        "import os\n"
        "def test_a(): open('ran', 'a').write('first ')\n"
        "def test_a_too(): os.path.exists('mended') or os._exit(1)\n"
    )
    command = pytest_command(Path("test_made_up.py"), Path("passed").absolute(), Path("scratch"))
    environment = {"PYTHONPATH": str(ROOT / "tools"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    tests = Stage("tests-a", [command], "a", environment)
    assert call(tests) == (1, ["first"], [FAILED])
    Path("mended").touch()
    assert call(tests) == (0, [], [PASSED])
    assert "1 passed, 1 deselected" in report(tests)
    run(*command, env=os.environ | environment)  # With none left to run, it has still passed.


def test_the_report_has_failures_and_figures_but_not_the_rest():
    stages = [
        stage("build", "echo compiling"),
        stage("tests-a", "echo first error; seq 100000; echo summary; false"),
        stage("benchmark-a", "echo 0.78 is MISSED"),
    ]
    call(*stages)
    text = report(*stages)
    assert all(part in text for part in ("first error", "summary", "0.78 is MISSED"))
    assert "compiling" not in text
    assert len(text) < 3 * KEPT_CHARACTERS


def test_names_of_the_user_the_host_and_their_folders_are_left_out(monkeypatch):
    monkeypatch.setenv("HOME", "/data/ada")
    monkeypatch.setenv("LOGNAME", "ada")
    monkeypatch.setattr(socket, "gethostname", lambda: "node7.lab.example")
    text = (
        "-I/data/ada/code/include /data/ada/.cache /home/bob/lib /tmp/pytest-of-ada "
        "node7_41.summary.json node7.lab.example adam readable"
    )
    assert without_names(text, {"checkout": Path("/data/ada/code")}) == (
        "-I<checkout>/include <home>/.cache <home>/lib /tmp/pytest-of-<user> "
        "<host>_41.summary.json <host> adam readable"
    )


def test_a_source_is_known_by_its_content():
    for copy in ("one", "other"):
        Path(copy, "__pycache__").mkdir(parents=True)
        Path(copy, "__pycache__", "a.pyc").write_text(copy)
        Path(copy, "a.cpp").write_text("int a;")
    assert digest_of_files([Path("one")]) == digest_of_files([Path("other")])
    Path("other/a.cpp").write_text("int b;")
    assert digest_of_files([Path("one")]) != digest_of_files([Path("other")])


def test_a_stage_is_chosen_by_its_name_or_its_first_words():
    names = ["build", "tests-nccl", "tests-host", "benchmark-always-on-mlp"]
    assert [name for name in names if is_chosen(name, ["tests"])] == names[1:3]
    assert [name for name in names if is_chosen(name, ["build", "tests-n"])] == ["build"]
    ended = run(ROOT / "dev", "test-gpu", "--stage", "test", status=2)
    assert "there is no stage test;" in ended.stderr


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
def test_the_command_leaves_a_report_however_it_ends(ending):
    # A machine whose torch is broken, and whose CMake fails or never ends.
    Path("torch.py").write_text("raise ImportError")
    wait = "while echo waiting; do sleep 0.05; done" if ending else "exit 1"
    Path("cmake").write_text(
        '#!/bin/sh\ntest "$1" = --version && exit\n'
        f'echo "$@" $HOME; touch {Path.cwd()}/began; {wait}'
    )
    Path("cmake").chmod(0o755)
    here = str(Path.cwd())
    environment = {"PATH": f"{here}:{os.environ['PATH']}", "PYTHONPATH": here, "TOKEN": "s3cret"}
    command = [ROOT / "dev", "test-gpu", ".", "--folder", "out", "--report", "report.txt"]
    with subprocess.Popen(command, env=os.environ | environment) as process:
        while ending and process.poll() is None and not Path("began").exists():
            time.sleep(0.01)
        if ending:
            process.send_signal(ending)
    assert process.returncode == (-ending if ending == signal.SIGKILL else 1)
    text = Path("report.txt").read_text()
    assert f"{'build':32}{CUT_OFF if ending else FAILED}" in text
    assert f"{'tests-graphs':32}{NOT_RUN}" in text
    assert "torch sees no GPU" in text
    assert ending == signal.SIGKILL or "-S <checkout> -B <build>" in text
    for private in (str(ROOT), here, f"{Path.home()}\n", f"/{getpass.getuser()}/", "s3cret"):
        assert private not in text
