"""`stepscope.profile` under the calls that programs make of `torch.profiler.profile`."""

import contextlib
import inspect
import json
import re
from pathlib import Path

import pytest
import torch
import torchvision

import stepscope
from command import zstd
from helpers import add, counts, row_of, steps_of
from stepscope import ProfilerAction, ProfilerActivity, profile, record_function
from stepscope.profiler import ExecutionTraceObserver, _ExperimentalConfig
from test_traces import load_with
from trace_rules import checked_trace, slice_names


def exported(profiler):
    profiler.export_chrome_trace("exported.0.pt.trace.json")
    return checked_trace(Path("exported.0.pt.trace.json"))


@pytest.mark.parametrize("name", ["profile", "schedule", "tensorboard_trace_handler"])
def test_torchs_arguments_and_defaults(name):
    ours = inspect.signature(getattr(stepscope, name)).parameters
    for parameter in inspect.signature(getattr(torch.profiler, name)).parameters.values():
        assert ours[parameter.name].kind == parameter.kind
        # Releases differ on whether a flag that is off is False or None.
        assert (ours[parameter.name].default or None) == (parameter.default or None)


def test_what_torch_2_16_added():
    with profile(with_modules=None, output_dir="run", trace_per="step") as prof:
        for _ in range(2):
            torch.ones(2)
            prof.step()
        prof.wait_for_exports()
        assert len(list(Path("run").rglob("*.pt.trace.json"))) == 2
    assert prof.take_pending_cuspy_export() is None
    assert len(prof.key_averages(include_python_functions=False)) == len(prof.key_averages())
    with pytest.raises(ValueError, match="include_python_functions is not supported"):
        prof.key_averages(include_python_functions=True)


@pytest.mark.parametrize("everything", [False, True])
def test_the_tensorboard_tutorials_loop(everything):
    from stepscope import profiler

    model = torchvision.models.resnet18()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
    images = torch.utils.data.TensorDataset(torch.randn(20, 3, 32, 32), torch.arange(20))
    with profiler.profile(
        schedule=profiler.schedule(wait=1, warmup=1, active=5, repeat=1),
        on_trace_ready=profiler.tensorboard_trace_handler("./log/resnet18"),
        record_shapes=True,
        profile_memory=everything,
        with_stack=everything,
        engine="kineto" if everything else "automatic",  # The module view reads torch's frames.
    ) as prof:
        for inputs, labels in torch.utils.data.DataLoader(images, batch_size=2):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()
            prof.step()

    (path,) = Path("log/resnet18").iterdir()
    assert slice_names(checked_trace(path)).count("aten::convolution") == 5 * 20
    seen = load_with("tensorboard", path.resolve())
    assert (seen["steps"], seen["convolutions"]) == (["2", "3", "4", "5", "6"], 5 * 20)
    assert ({"memory", "module"} <= set(seen["views"])) == everything


@pytest.mark.parametrize("ours", [profile, torch.profiler.profile])
@pytest.mark.parametrize("theirs", [stepscope, torch.profiler])
def test_the_parts_mix_with_torchs(ours, theirs):
    with ours(
        activities=[theirs.ProfilerActivity.CPU],
        schedule=theirs.schedule(wait=1, warmup=1, active=1),
        on_trace_ready=theirs.tensorboard_trace_handler("log", "me", use_gzip=True),
    ) as profiler:
        actions = []
        for _ in range(6):
            actions.append(profiler.current_action)
            with theirs.record_function("range"):
                add()
            profiler.step()
    cycle = [ProfilerAction.NONE, ProfilerAction.WARMUP, ProfilerAction.RECORD_AND_SAVE]
    assert actions == cycle * 2
    assert counts(profiler)["range"] == 1
    assert len(list(Path("log").glob("me.*.pt.trace.json.gz"))) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"execution_trace_observer": object()}, "execution_trace_observer"),
        ({"post_processing_timeout_s": 0}, "post_processing_timeout_s"),
        ({"experimental_config": _ExperimentalConfig(capture_overload_names=True)}, "only verbose"),
        ({"activities": [ProfilerActivity.XPU], "engine": "native"}, "XPU can be recorded only"),
        ({"store": "127.0.0.1:1"}, "use a TCPStore, a FileStore"),
        ({"activities": [{ProfilerActivity.CPU: ["x"]}]}, "filter"),
        ({"activities": []}, "activities is empty"),
        ({"activities": ProfilerActivity.CPU}, "use a list"),
        ({"sample_rate": -1}, "sample_rate is -1"),
        ({"engine": "fast"}, "use one of automatic, native, kineto"),
        ({"record_shape": True}, "no option 'record_shape'"),
        ({"record_shapes": "no"}, "True or False"),
        ({"record_values": True, "max_event_bytes": 0}, "record_values is for events"),
        ({"max_keys": -1}, "max_keys is -1"),
        ({"gzip": True}, "output_dir, which is not set"),
        ({"max_disk_bytes": 1000}, "max_disk_bytes is for the files in output_dir"),
        ({"schedule": 3}, "schedule is 3"),
        ({"on_trace_ready": "folder"}, "on_trace_ready is 'folder'"),
    ],
)
def test_what_cannot_be_honoured_raises(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        profile(**options)


@pytest.mark.parametrize(
    "setting",
    [
        {"enable_cuda_sync_events": True},
        {"performance_events": ["cycles"]},
        {"custom_profiler_config": "x"},
        {"profile_all_threads": True},
    ],
)
def test_an_experimental_setting_is_refused_by_name(setting):
    config = _ExperimentalConfig(verbose=True, **setting)
    with pytest.raises(ValueError, match=f"sets {next(iter(setting))}, and may"):
        profile(experimental_config=config, engine="kineto")


def operators_in_execution_trace(path):
    nodes = json.loads(Path(path).read_text())["nodes"]
    return [node["name"] for node in nodes if node["name"].startswith("aten::")]


def test_an_execution_trace_has_the_recorded_steps_as_in_torch(engine):
    def run(make, path, **options):
        observer = ExecutionTraceObserver().register_callback(path)
        with make(
            activities=[ProfilerActivity.CPU],
            schedule=stepscope.schedule(wait=1, warmup=1, active=2, repeat=2),
            on_trace_ready=lambda _: torch.rand(1),
            execution_trace_observer=observer,
            acc_events=True,
            **options,
        ) as profiler:
            for step in range(9):
                add(step)
                profiler.step()
        assert profiler.execution_trace_observer is observer
        assert not observer.is_registered
        return operators_in_execution_trace(path), counts(profiler)["aten::add"]

    adds = 2 + 3 + 6 + 7
    ours = run(profile, "ours.json", engine=engine)
    assert ours == run(torch.profiler.profile, "theirs.json") == (["aten::add"] * adds, adds)


def test_the_environment_asks_for_an_execution_trace_which_outlives_an_error(monkeypatch):
    monkeypatch.setenv("ENABLE_PYTORCH_EXECUTION_TRACE", "1")
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    profiler = profile()
    with contextlib.suppress(KeyError), profiler:
        add(2)
        raise KeyError
    path = profiler.execution_trace_observer.get_output_file_path()
    assert operators_in_execution_trace(path) == ["aten::add"] * 2


def test_an_export_named_zst_is_zstd_and_loads():
    with profile(record_shapes=True) as profiler:
        add(5000)
    profiler.export_chrome_trace("plain.json")
    profiler.export_chrome_trace("logs/trace.zst")
    assert zstd(Path("logs/trace.zst").read_bytes(), "-d") == Path("plain.json").read_bytes()
    assert counts(stepscope.load("logs")) == {"aten::add": 5000}


def test_calls_that_cannot_be_honoured_raise():
    with profile() as profiler:
        add()
    for call, message in [
        (lambda: profiler.layers(), "with_modules=True"),
        (lambda: profiler.export_stacks("x", "self_cuda_time_total"), "the metric"),
        (lambda: profiler.export_chrome_trace("x", use_python_export=True), "use_python_export"),
        (lambda: profiler.export_memory_timeline("x"), "export_memory_timeline"),
        (lambda: profiler.key_averages(group_by_input_shape=True), "record_shapes=True"),
        (lambda: profiler.key_averages(group_by_overload_name=True), "overload"),
        (lambda: profiler.key_averages().table(sort_by="speed"), "self_cpu_time_total"),
        (lambda: setattr(profiler, "with_stack", True), "with_stack is fixed"),
    ]:
        with pytest.raises((ValueError, RuntimeError, AttributeError), match=message):
            call()
    assert not profiler.with_stack
    assert not Path("x").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_device_warns_as_in_torch():
    with pytest.warns(UserWarning, match="CUDA is not available") as caught:
        profiler = profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA])
    with profiler:
        add()
    assert caught[0].filename == __file__
    assert "aten::add" in profiler.key_averages().table(sort_by="cuda_time_total")


def test_stacks(engine):
    def busy_function():
        torch.ones(300, 300) @ torch.ones(300, 300)

    config = _ExperimentalConfig(verbose=True)
    with profile(with_stack=True, experimental_config=config, engine=engine) as profiler:
        busy_function()
    assert "busy_function" in row_of(profiler, "aten::mm", group_by_stack_n=1).stack[0]
    assert "busy_function" in profiler.key_averages(group_by_stack_n=3).table()
    events = profiler.events()
    assert "busy_function" in events.table(max_width=1000)
    assert "busy_function" not in events.table(max_width=1000, max_src_column_width=8)
    profiler.export_chrome_trace("stacks.json")
    assert (
        "busy_function"
        in row_of(stepscope.load("stacks.json"), "aten::mm", group_by_stack_n=1).stack[0]
    )
    if engine == "kineto":
        assert any("busy_function" in name for name in slice_names(exported(profiler)))
    profiler.export_stacks("stacks.txt")
    assert re.search(r"busy_function;aten::matmul;aten::mm \d+\n", Path("stacks.txt").read_text())


def test_metadata():
    text = 'a "quote", a \\ and a\nline'
    profiler = profile(custom_trace_id_callback=lambda: "id-1")
    profiler.preset_metadata_json("preset", "[1, 2]")
    with profiler:
        profiler.add_metadata("text", text)
        profiler.add_metadata_json("object", '{"a": null}')
        with pytest.raises(ValueError, match="is not JSON"):
            profiler.add_metadata_json("broken", "{")
        with pytest.raises(ValueError, match="trace format uses"):
            profiler.add_metadata("traceEvents", "x")
        add()
    trace = exported(profiler)
    assert [trace[key] for key in ("preset", "text", "object")] == [[1, 2], text, {"a": None}]
    assert trace["trace_id"] == profiler.get_trace_id() == "id-1"


def test_each_cycle_has_its_own_trace_id():
    with profile(
        schedule=stepscope.schedule(wait=0, warmup=0, active=1),
        on_trace_ready=stepscope.tensorboard_trace_handler("log"),
    ) as profiler:
        for _ in range(3):
            add()
            profiler.step()
    assert len({json.loads(path.read_text())["trace_id"] for path in Path("log").iterdir()}) == 3


def test_toggling_collection(engine):
    with profile(engine=engine) as profiler:
        add(1)
        profiler.toggle_collection_dynamic(False, [ProfilerActivity.CPU])
        with record_function("hidden"):
            add(10)
        profiler.toggle_collection_dynamic(True, [ProfilerActivity.CPU])
        with pytest.warns(UserWarning, match="nothing changes"):
            profiler.toggle_collection_dynamic(False, [ProfilerActivity.CUDA])
        add(100)
    assert counts(profiler) == {"aten::add": 101}


@pytest.mark.parametrize("acc_events", [False, True])
def test_starting_again(acc_events):
    profiler = profile(acc_events=acc_events)
    with profiler:
        add(2)
    with profiler:
        torch.rand(1)
        add(3)
    adds = 5 if acc_events else 3
    assert counts(profiler)["aten::add"] == adds
    assert counts(profiler.events())["aten::add"] == adds
    if not acc_events:
        assert slice_names(exported(profiler)).count("aten::add") == adds
    profiler.profile().export_chrome_trace("all.0.pt.trace.json")
    names = slice_names(checked_trace(Path("all.0.pt.trace.json")))
    assert (names.count("aten::add"), names.count("aten::rand")) == (adds, 1)


def test_steps_before_start_and_after_stop_are_counted():
    profiler = profile(schedule=stepscope.schedule(wait=2, warmup=1, active=2), output_dir="out")
    profiler.step_num = 5
    for step in range(5, 15):
        if step == 7:
            profiler.start()
        add(step)
        profiler.step()
        if step == 11:
            profiler.stop()
    assert (profiler.step_num, steps_of(profiler.trace_files())) == (15, [8, 9])
    assert counts(profiler)["aten::add"] == 8 + 9


def test_a_trace_that_cannot_be_saved_does_not_stop_training():
    Path("log").write_text("a file is in the way")
    profiler = profile(
        schedule=stepscope.schedule(wait=0, warmup=0, active=1, repeat=2),
        on_trace_ready=stepscope.tensorboard_trace_handler("log"),
        acc_events=True,
    )
    profiler.start()
    for _ in range(2):
        add()
        with pytest.warns(RuntimeWarning, match="a trace was not saved"):
            profiler.step()
    with pytest.raises(OSError, match="log"):
        profiler.stop()
    assert counts(profiler)["aten::add"] == 2


def test_our_options_work_too():
    with profile(output_dir="out", worker_name="me", step_rows=True) as profiler:
        for _ in range(2):
            add()
            profiler.step()
    assert counts(profiler) == {"ProfilerStep*": 2, "aten::add": 2}
    assert [path.name for path in profiler.trace_files()] == [
        "me.0.pt.trace.json",
        "me.1.pt.trace.json",
    ]
