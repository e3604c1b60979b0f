"""Forks, signals and exits, each in a child process."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from helpers import built_library, run_script, steps_of, write_script
from trace_rules import checked_trace, slice_names


def saved_steps():
    files = list(Path("out/traces").iterdir())
    for path in files:
        checked_trace(path)
    return sorted(steps_of(files))


@pytest.mark.parametrize("options", ["", "with_stack=True, profile_memory=True"])
def test_forked_loader_workers(options):
    result = run_script(f"""
        import json, torch, stepscope

        class Squares(torch.utils.data.Dataset):
            def __len__(self):
                return 8

            def __getitem__(self, index):
                with stepscope.record_function("in the worker"):
                    return torch.tensor(index).square()

        loader = torch.utils.data.DataLoader(
            Squares(), batch_size=2, num_workers=2, multiprocessing_context="fork", timeout=60)
        total = 0
        with stepscope.Loop() as loop:
            hook = loop.add(stepscope.ProfilingHook(output_dir="out", {options}))
            for epoch in range(3):
                for batch in loop.epoch(loader):
                    total += int(batch.sum())
        print(json.dumps([total, {{row.key: row.count for row in hook.key_averages()}}]))
    """)
    total, rows = json.loads(result.stdout)
    assert (total, rows["aten::sum"], rows["ProfilerStep*"]) == (3 * 140, 12, 12)
    assert "in the worker" not in rows
    assert saved_steps() == list(range(12))
    assert len(list(Path("out").glob("*.summary.json"))) == 1


def test_a_forked_child_that_leaves_the_block_writes_nothing(engine):
    result = run_script(f"""
        import os, sys, torch, stepscope

        handler = stepscope.tensorboard_trace_handler("log")
        with stepscope.profile(output_dir="out", on_trace_ready=handler, engine="{engine}") as prof:
            torch.ones(1)
            child = os.fork()
            if child == 0:
                torch.zeros(1)
                prof.step()
                sys.exit(7)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """)
    assert (result.stdout, saved_steps()) == ("7\n", [0])
    (path,) = Path("log").iterdir()
    assert "aten::zeros" not in slice_names(checked_trace(path))


TRAINERS = {
    "profile": """
        with stepscope.profile(output_dir="out", engine=ENGINE) as prof:
            for step in range(10**9):
                work(step)
                prof.step()
    """,
    "no block": """
        prof = stepscope.Profiler(output_dir="out", engine=ENGINE)
        prof.start()
        for step in range(10**9):
            work(step)
            prof.step()
    """,
    "loop": """
        class Ends(stepscope.Hook):
            def on_run_end(self, context):
                print("run ended")

        loop = stepscope.Loop()
        loop.add(Ends())
        loop.add(stepscope.ProfilingHook(output_dir="out", engine=ENGINE))
        for step in loop.epoch(range(10**9)):
            work(step)
    """,
}


def trainer(name, engine, at_step_3):
    return f"""
        import signal, sys, time, torch, stepscope
        signal.signal(signal.SIGINT, signal.default_int_handler)
        ENGINE = "{engine}"

        def work(step):
            torch.ones(2) + 1
            if step == 3:
                {at_step_3}
        """ + TRAINERS[name]


@pytest.mark.parametrize("name", TRAINERS)
def test_ctrl_c(name, engine):
    # Python handles a signal that comes just before a sleep only once that sleep is over.
    wait = "[time.sleep(0.05) for _ in range(10**4)]"
    source = trainer(name, engine, f"print('ready', flush=True); {wait}")
    with subprocess.Popen(
        write_script(source), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            child.send_signal(signal.SIGINT)
            output, errors = child.communicate(timeout=60)
        finally:
            child.kill()
    assert (child.returncode, errors.split()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")
    assert output == ("run ended\n" if name == "loop" else "")
    assert saved_steps() == [0, 1, 2, 3]
    (summary,) = Path("out").glob("*.summary.json")
    assert json.loads(summary.read_text())["recorded_steps"] == 4


@pytest.mark.parametrize("name", ["no block", "loop"])
def test_exit_while_recording(name):
    result = run_script(trainer(name, "native", "sys.exit(5)"), status=5)
    assert (result.stderr, saved_steps()) == ("", [0, 1, 2, 3])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV])
def test_a_fatal_signal_leaves_whole_files(number):
    die = f"prof.trace_files(); signal.raise_signal({number.value})"
    run_script(trainer("profile", "native", die), status=-number)
    assert saved_steps() == [0, 1, 2]


def test_a_disk_that_fills():
    result = run_script("""
        import resource, torch, stepscope

        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        try:
            with stepscope.profile(output_dir="out") as prof:
                for operators in (1, 5000, 1):
                    for _ in range(operators):
                        torch.empty(1)
                    prof.step()
        except OSError as error:
            print(error)
        print(prof.key_averages()[0].count)
    """)
    error, count = result.stdout.splitlines()
    assert "File too large" in error
    assert (count, saved_steps()) == ("5002", [0, 2])


def test_a_read_only_folder():
    result = run_script("""
        import os, tempfile, torch, stepscope

        if os.geteuid() == 0:  # Root may write anywhere.
            os.setuid(65534)
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o555)
            try:
                with stepscope.Profiler(output_dir=folder) as prof:
                    torch.empty(1)
            except PermissionError as error:
                print(folder in str(error))
        print(prof.key_averages()[0].key)
    """)
    assert result.stdout == "True\naten::empty\n"


def test_a_disk_slower_than_training_loses_counted_traces_and_no_figures():
    script = """
        import torch, stepscope

        options = {"max_event_bytes": 200_000, "thin_traces": False}
        with stepscope.Profiler(output_dir="out", **options) as prof:
            for _ in range(300):
                for _ in range(200):
                    torch.empty(1)
                prof.step()
        counts = {row.key: row.count for row in prof.key_averages()}
        print(counts["aten::empty"], prof.profile().losses().unwritten_traces)
    """
    result = run_script(script, env={**os.environ, "LD_PRELOAD": built_library("slow_disk")})
    calls, unwritten = map(int, result.stdout.split())
    assert (calls, unwritten + len(saved_steps())) == (60_000, 300)
    assert unwritten > 0


def test_exit_with_a_busy_daemon_thread():
    result = run_script("""
        import threading, time, torch, stepscope

        def work():
            with stepscope.Loop() as loop:
                loop.add(stepscope.ProfilingHook(output_dir="out"))
                for step in loop.epoch(range(10**9)):
                    torch.ones(1)
                    if step == 3:
                        ready.set()
                        time.sleep(600)

        ready = threading.Event()
        threading.Thread(target=work, daemon=True).start()
        ready.wait()
    """)
    assert (result.stderr, saved_steps()) == ("", [0, 1, 2, 3])


def test_the_rank_comes_from_torch_distributed():
    run_script("""
        import os, torch, stepscope

        def work(rank, profiler):
            os.environ["GLOO_SOCKET_IFNAME"] = "lo"
            torch.distributed.init_process_group(
                "gloo", init_method=f"file://{os.getcwd()}/group", rank=rank, world_size=2)
            with profiler:
                torch.distributed.all_reduce(torch.ones(1))
            torch.distributed.destroy_process_group()

        if __name__ == "__main__":
            torch.multiprocessing.spawn(work, (stepscope.profile(output_dir="out"),), nprocs=2)
    """)
    infos = [checked_trace(path)["distributedInfo"] for path in Path("out/traces").iterdir()]
    summaries = [json.loads(path.read_text()) for path in Path("out").glob("*.summary.json")]
    assert sorted((info["rank"], info["world_size"]) for info in infos) == [(0, 2), (1, 2)]
    assert sorted(summary["rank"] for summary in summaries) == [0, 1]
