"""Real models with more shapes than max_keys."""

import re
from collections import Counter

import pytest
import torch
from torch import nn

import stepscope

WIDTH = 16
HOT_LENGTH = 300
HOT_STEPS = 200


def train(lengths, **options):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(WIDTH, 1, 32, dropout=0, batch_first=True)
    model = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
    profiler = stepscope.Profiler(with_flops=True, **options)
    profiler.watch(model, "net")
    with profiler:
        for length in lengths:
            model.zero_grad()
            model(torch.randn(1, length, WIDTH)).sum().backward()
            profiler.step()
    return profiler


def totals(source, **grouping):
    """What does not depend on the machine's speed."""
    rows = source.key_averages(**grouping)
    return {(row.key, row.layer, row.phase): (row.count, row.flops) for row in rows}


def calls_of_hot_shapes(source):
    return Counter(
        {
            (row.key, str(row.input_shapes)): row.count
            for row in source.key_averages(group_by_input_shape=True)
            if any(HOT_LENGTH in shape for shape in row.input_shapes)
        }
    )


def test_a_length_that_comes_last_has_all_its_calls(tmp_path):
    lengths = [*range(8, 257, 2), *[HOT_LENGTH] * HOT_STEPS]
    profiler = train(lengths, output_dir=tmp_path, trace_per="none")
    unlimited = train(lengths, max_keys=10**7, max_event_bytes=0)
    assert unlimited.profile().losses().unkeyed_calls == 0
    hot = calls_of_hot_shapes(unlimited)
    assert (
        hot["aten::addmm", str([[32], [HOT_LENGTH, WIDTH], [WIDTH, 32], [], []])] == 4 * HOT_STEPS
    )

    for profile in profiler.profile(), stepscope.load(tmp_path):
        assert profile.losses().unkeyed_calls > 0
        assert calls_of_hot_shapes(profile) == hot
        for grouping in {}, {"group_by_layer": True, "group_by_phase": True}:
            assert totals(profile, **grouping) == totals(unlimited, **grouping)
        assert [(row.name, row.forward_flops, row.backward_flops) for row in profile.layers()] == [
            (row.name, row.forward_flops, row.backward_flops) for row in unlimited.layers()
        ]
        rows = profile.key_averages(group_by_input_shape=True)
        assert len(rows) <= 20_000
        assert any(row.key == "aten::addmm" and row.other_shapes for row in rows)
        table = rows.table(row_limit=-1)
        assert re.search(r"aten::addmm .* \(other shapes\)", table)
        assert "at least" not in next(line for line in table.splitlines() if "FLOPs:" in line)

    [rank] = stepscope.analyze(tmp_path).to_dict()["ranks"]
    unshaped = [row for row in rank["work"]["operators"] if not row["input_shapes"]]
    assert {row["other_shapes"] for row in unshaped} == {True}


def test_traces_have_every_shape_and_add_up_to_the_table(tmp_path, engine):
    lengths = range(8, 20)
    profiler = train(lengths, output_dir=tmp_path, max_keys=100, engine=engine)
    traces = stepscope.load(tmp_path / "traces")
    assert traces.losses().unkeyed_calls == 0
    products = Counter(
        event.input_shapes[1][0] for event in traces.events() if event.name == "aten::addmm"
    )
    assert set(products) == set(lengths)
    assert len(set(products.values())) == 1
    live = {row.key: row for row in profiler.key_averages()}
    for row in traces.key_averages():
        assert (live[row.key].count, live[row.key].flops) == (row.count, row.flops)
        assert live[row.key].cpu_time_total == pytest.approx(row.cpu_time_total)


def test_stacks_and_cycles_keep_their_totals():
    options = {"with_stack": True, "acc_events": False, "schedule": stepscope.Schedule(active=2)}
    few = train(range(8, 14), max_keys=50, **options)
    unlimited = train(range(8, 14), max_keys=10**7, **options)
    assert few.profile().losses().unkeyed_calls > 0
    assert totals(few) == totals(unlimited)
    assert totals(few.whole_profile()) == totals(unlimited.whole_profile())
    rows = few.key_averages(group_by_stack_n=50)
    assert any("test_many_shapes.py" in frame for row in rows for frame in row.stack)
