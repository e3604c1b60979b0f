"""Rows and events as Python values, and in Jupyter."""

import copy
import csv
import gc
import io
import json
import pickle
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
import torch
from IPython.core.formatters import DisplayFormatter

import stepscope
from helpers import add, counts, row_of
from trace_rules import checked_trace, slice_names

HARD_NAMES = ['a"b\\c', "two\nlines", "é", "</script><b>", "=1+1", "\x1b[31mred", "x" * 200]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def profiler():
    with stepscope.Profiler() as profiler, stepscope.Scope("outer"):
        add(3)
        torch.ones(2, 5).t()
    return profiler


def test_rows_are_a_list(profiler):
    rows = profiler.key_averages()
    keys = [row.key for row in rows]
    assert len(rows) == len(keys) > 3
    assert [rows[0].key, rows[-1].key] == [keys[0], keys[-1]]
    assert [row.key for row in rows[::-2]] == keys[::-2]
    assert rows.total_average().count == sum(row.count for row in rows)
    assert rows.self_cpu_time_total == pytest.approx(sum(row.self_cpu_time_total for row in rows))
    with pytest.raises(IndexError):
        rows[len(rows)]


@pytest.mark.parametrize("by", ["input_shape", "dtype", "tensor_list", "phase", "thread"])
def test_tables_built_twice_agree(profiler, by):
    first, second = (profiler.key_averages(**{f"group_by_{by}": True}) for _ in range(2))
    assert first.table() == second.table()
    assert sum(row.count for row in first if row.key == "aten::add") == 3


def test_dicts_and_frames(profiler):
    rows = profiler.key_averages(group_by_input_shape=True)
    dicts = json.loads(json.dumps(rows.to_dicts()))
    frame = rows.to_pandas().set_index("key")
    (row,) = [row for row in dicts if row["key"] == "aten::add"]
    assert (row["count"], row["input_shapes"]) == (3, [[4], [4], []])
    assert frame.loc["aten::add", "cpu_time_total"] == row["cpu_time_total"] > 0
    assert list(profiler.events().to_pandas()["name"]).count("aten::add") == 3
    assert "self_cpu_time_total" in stepscope.Profiler().key_averages().to_pandas().columns


def test_rows_are_values(profiler):
    for rows in (profiler.key_averages(), profiler.events()):
        assert rows[0] == rows[0] != rows[1]
        assert len({*rows, *rows}) == len(rows)
        assert [vars(row) for row in pickle.loads(pickle.dumps(rows))] == rows.to_dicts()
        assert vars(copy.deepcopy(rows)[0]) == rows[0].to_dict()
        assert re.fullmatch(r"[\d.]+[mu]?s", rows[0].self_cpu_time_total_str)
        assert rows.total_average().count == len(profiler.events())
        assert not hasattr(rows[0], "speed")
    rows.export_chrome_trace("a.0.pt.trace.json")
    assert slice_names(checked_trace(Path("a.0.pt.trace.json"))).count("aten::add") == 3


def test_events_outlive_their_profiler():
    with stepscope.Profiler() as profiler, stepscope.Scope("outer"):
        add(2)
    child = profiler.events()[1]
    del profiler
    gc.collect()
    parent = child.cpu_parent
    assert (parent.name, [event.name for event in parent.cpu_children]) == (
        "outer",
        ["aten::add"] * 2,
    )
    assert parent.time_range.start <= child.time_range.start <= parent.time_range.end


def test_torchs_table_arguments(profiler):
    table = profiler.key_averages(True).table(
        "cpu_time_total", 1, header="Title", time_unit="s", max_shapes_column_width=9
    )
    assert "Title" in table
    assert "outer" in table
    assert "aten::" not in table
    assert f" {row_of(profiler, 'outer').cpu_time_total / 1e6:.3f}s " in table


def test_names_stay_text_everywhere():
    with stepscope.Profiler() as profiler:
        for name in HARD_NAMES:
            with stepscope.record_function(name):
                pass
    rows = profiler.key_averages()
    assert list(counts(profiler)) == HARD_NAMES
    assert [row["key"] for row in json.loads(rows.to_json())["rows"]] == HARD_NAMES
    assert "'=1+1" in [row[0] for row in csv.reader(io.StringIO(rows.to_csv()))]
    assert "\x1b" not in rows.table() + repr(rows) + repr(rows[5])
    profiler.export_chrome_trace("a.0.pt.trace.json")
    assert slice_names(checked_trace(Path("a.0.pt.trace.json"))) == HARD_NAMES
    for shown in (rows, profiler.events()):
        page = Page(DisplayFormatter().format(shown)[0]["text/html"])
        assert "table" in page.tags
        assert not {"b", "script"} & page.tags
        assert "</script><b>" in page.texts


def test_a_name_that_is_not_utf8():
    with stepscope.Profiler() as profiler, stepscope.Scope(b"a\xc0b"):
        pass
    assert counts(profiler) == {"a\ufffdb": 1}
    assert "a\ufffdb" in profiler.table() + profiler.key_averages().table()
