"""Samples and call sites, through the package."""

import gc
import inspect
import json
import pickle
import sys
import time

import pytest
import torch

import stepscope
from helpers import ONES, add, run_script
from programs import run


def this_line():
    return inspect.currentframe().f_back.f_lineno


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(20_000))


def time_in(stacks, function):
    return sum(int(line.split()[-1]) for line in stacks.splitlines() if f":_{function}" in line)


def test_lines_of_a_hook_are_those_of_its_folder():
    with stepscope.Loop() as loop:
        hook = loop.add(stepscope.ProfilingHook(output_dir="run"))
        for _ in loop.epoch(range(10)):
            add()
            spin(0.12)
    lines = hook.lines()
    assert (lines[0].location.file, lines[0].location.function) == (__file__, "spin")
    assert str(lines[0].location) == f"{__file__}:{lines[0].location.line}"
    assert lines.sampled
    assert json.loads(stepscope.load("run").lines().to_json()) == json.loads(lines.to_json())
    (finding,) = [each for each in stepscope.analyze(hook).findings if each.id == "slow-code"]
    assert finding.location.function == "spin"


@pytest.mark.parametrize("module", [stepscope, torch.profiler])
def test_a_flame_graph_has_pure_python_once(module):
    with module.profile(with_stack=True) as profiler:
        add()
        with torch.profiler.record_function("outer"):
            spin(0.4)
    profiler.export_chrome_trace("trace.json")
    profile = stepscope.load("trace.json")
    stacks = profile.folded_stacks()
    rows = profile.key_averages()
    assert 250_000 < time_in(stacks, "spin") <= rows.self_cpu_time_total * 1.01
    assert profile.lines()[0].location.function == "spin"
    assert profile.lines().sampled == (module is stepscope)


def test_torchs_profile_takes_no_samples_unless_it_has_stacks():
    with stepscope.profile() as profiler:
        spin(0.1)
    assert profiler.lines().samples == 0


def test_a_call_site_is_the_line_of_the_call_and_backward_inherits_it():
    layer = torch.nn.Linear(4, 4)
    with stepscope.profile(with_stack=True) as profiler:
        line = this_line()
        hidden = layer(ONES)
        copy = hidden.clone()
        copy.sum().backward()
    assert profiler.profile().engine() == "native"
    rows = profiler.key_averages(group_by_line=True)
    lines = {(row.key, row.location.line - line) for row in rows}
    assert {
        ("aten::linear", 1),
        ("TBackward0", 1),
        ("aten::clone", 2),
        ("CloneBackward0", 2),
    } <= lines
    assert pickle.loads(pickle.dumps(rows[0])).location == rows[0].location
    assert f"{__file__}:{line + 2}" in rows.to_csv()


@pytest.mark.parametrize(
    ("file", "is_a_place"),
    [("<string>", False), ("<attrs generated init A>", False), ("<ipython-input-3-ab>", True)],
)
def test_code_from_a_string_has_the_line_that_called_it(file, is_a_place):
    made = eval(compile("lambda tensor: tensor.clone()", file, "eval"))
    with stepscope.profile(with_stack=True) as profiler:
        line, _ = this_line(), made(ONES)
    places = {str(row.location) for row in profiler.key_averages(group_by_line=True)}
    assert places == {f"{file}:1" if is_a_place else f"{__file__}:{line}"}


def test_a_program_given_with_dash_c_has_its_own_lines():
    program = """import stepscope, torch
def work(): torch.ones(1)
with stepscope.profile(with_stack=True) as profiler: work()
print(profiler.key_averages(group_by_line=True)[0].location)"""
    assert run(sys.executable, "-c", program).stdout == "<string>:2\n"


def test_frames_keep_their_names_when_the_compiler_is_imported_meanwhile():
    run_script(
        """
        import stepscope, torch
        def work():
            return torch.ones(3).neg()
        with stepscope.profile(with_stack=True) as profiler:
            import torch._dynamo
            work()
        rows = profiler.key_averages(group_by_stack_n=1)
        (stack,) = [row.stack for row in rows if row.key == "aten::neg"]
        assert stack[0].endswith("script.py(4): work"), stack
        """
    )


def test_collections_are_counted_exactly_and_the_callback_is_removed():
    callbacks = list(gc.callbacks)
    gc.disable()
    try:
        with stepscope.Profiler() as profiler:
            began = time.perf_counter()
            for _ in range(3):
                gc.collect()
            elapsed = time.perf_counter() - began
    finally:
        gc.enable()
    collected = profiler.lines().gc
    assert collected.collections == 3
    assert collected.longest_us <= collected.time_us <= elapsed * 1e6
    assert gc.callbacks == callbacks


def test_a_collection_whose_end_was_missed_does_not_mark_later_samples():
    with stepscope.Profiler():
        (callback,) = [each for each in gc.callbacks if "stepscope" in repr(each)]
    callback("start", {})
    gc.disable()
    try:
        with stepscope.Profiler() as profiler:
            spin(0.2)
    finally:
        gc.enable()
    assert profiler.lines()[0].location.function == "spin"
    assert profiler.lines()[0].callee != "(garbage collection)"


def test_it_samples_while_another_thread_never_lets_go_of_pythons_lock():
    run_script(
        """
        import ctypes, stepscope
        with stepscope.Profiler() as profiler:
            ctypes.PyDLL(None).usleep(500_000)
        row = profiler.lines()[0]
        assert row.location.line == 4 and row.waiting_us > row.running_us, profiler.lines()
        """
    )


def test_a_loaders_workers_are_sampled_with_no_folder():
    run_script(
        """
        import stepscope, torch
        class Slow(torch.utils.data.Dataset):
            def __len__(self):
                return 100
            def __getitem__(self, index):
                return sum(range(1_000_000))
        with stepscope.Profiler() as profiler:
            for _ in torch.utils.data.DataLoader(Slow(), num_workers=2):
                profiler.step()
        busiest = max(profiler.lines(), key=lambda row: row.running_us)
        assert busiest.location.line == 7, profiler.lines()
        """
    )
