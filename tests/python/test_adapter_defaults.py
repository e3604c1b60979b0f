"""What the adapters do about a device when they are given no options."""

import pytest
from ignite.engine import Engine

import stepscope
from made_up import cpu_events, gpu_events, save, trace_of
from stepscope import ignite, lightning, transformers

ADAPTERS = [
    ignite.StepscopeHandler,
    lightning.StepscopeCallback,
    lightning.StepscopeProfiler,
    transformers.StepscopeCallback,
]


@pytest.mark.parametrize("make", ADAPTERS)
@pytest.mark.parametrize("options", [{}, {"activities": None}])
def test_the_activities_are_left_to_the_process(make, options, monkeypatch):
    given = []
    make_hook = stepscope._C.ProfilingHook
    monkeypatch.setattr(
        stepscope._C, "ProfilingHook", lambda *each: given.append(each[0]) or make_hook(*each)
    )
    make(**options)
    assert given[-1].get("activities") is None
    assert given[-1]["memory_steps"] > 0


@pytest.mark.parametrize("make", ADAPTERS)
def test_the_defaults_suit_the_kineto_engine(make):
    assert make(engine="kineto").profiling_hook.profile().engine() == "kineto"


@pytest.mark.parametrize(
    ("events", "key"), [(gpu_events, "self_device_time_total"), (cpu_events, "self_cpu_time_total")]
)
def test_tables_are_sorted_by_device_time_if_there_is_any(events, key, monkeypatch):
    profile = stepscope.load(save("t.json", trace_of(events())))
    monkeypatch.setattr(
        stepscope.ProfilingHook,
        "key_averages",
        lambda _, **options: profile.key_averages(**options),
    )
    rows = profile.key_averages()
    handler = ignite.StepscopeHandler().attach(Engine(lambda *_: None))
    assert handler.get_results(20) == rows.table(sort_by=key, row_limit=20)
    assert handler.get_results(20, "count") == rows.table(sort_by="count", row_limit=20)
    profiler = lightning.StepscopeProfiler()
    profiler._has_results = True
    assert rows.table(sort_by=key, row_limit=20) in profiler.summary()
