"""Files that released versions wrote must open, whole, for ever.

Each folder holds one format version's files, and in expected.json what they said when they were
written. Never change them. For a new version, add a folder.
"""

import copy
import gzip
import json
import shutil
from pathlib import Path

import pytest

from command import data, refusal, stepscope
from made_up import save
from stepscope import latest_checkpoint

HERE = Path(__file__).parent
GROUPINGS = ["--group-by-input-shape", "--group-by-phase", "--include-validation"]
STORED = {
    f"{listing.parent.name}/{name}": expected
    for listing in HERE.glob("*/expected.json")
    for name, expected in json.loads(listing.read_text()).items()
}


def results_of(path):
    if path.name.endswith(".flight.gz"):
        save(path.stem, gzip.decompress(path.read_bytes()))
        path = stepscope("recover", ".").stdout.split()[-1]
    return {"table": data("table", path, *GROUPINGS), "analyze": data("analyze", path)}


def trimmed(found, expected):
    """Leaves out the fields that later releases have added."""
    if isinstance(expected, dict):
        return {key: trimmed(found[key], value) for key, value in expected.items()}
    if isinstance(expected, list) and len(found) == len(expected):
        return list(map(trimmed, found, expected))
    return round(found, 3) if isinstance(found, float) else found


def with_phases_of(stored, results):
    """A call whose phase was unknown may have one now. Its figures must still add up the same."""
    results = copy.deepcopy(results)
    known = {(row["key"], row["phase"]) for row in stored["table"]["rows"]}
    sums = {}
    for row in results["table"]["rows"]:
        phase = row["phase"] if (row["key"], row["phase"]) in known else ""
        figures = sums.setdefault(json.dumps([row["key"], row["input_shapes"], phase]), {})
        for field in stored["table"]["rows"][0].keys() - {"key", "input_shapes", "phase"}:
            figures[field] = round(figures.get(field, 0) + (row[field] or 0), 3)
    results["table"]["rows"] = sums
    for rank in results["analyze"]["ranks"]:
        parts = [layer for layer in rank["layers"] if layer["name"].startswith("(unassigned).")]
        later = [layer for layer in rank["layers"] if layer["name"].endswith(".(self)")]
        rank["layers"] = [layer for layer in rank["layers"] if layer not in parts + later]
        rank["unassigned_us"] = round(sum(layer["forward_us"] for layer in parts), 3)
    return results


@pytest.mark.parametrize("name", STORED)
def test_a_stored_file_gives_the_figures_that_it_gave(name):
    expected = with_phases_of(STORED[name], STORED[name])
    found = with_phases_of(STORED[name], results_of(HERE / name))
    assert found["table"]["rows"] == expected["table"]["rows"]
    assert trimmed(found, expected) == expected


def test_a_stored_checkpoint_index_gives_its_epoch_and_a_damaged_one_is_named(capfd):
    latest = latest_checkpoint(HERE / "checkpoints_v1")
    assert (latest.steps_done, latest.epoch, latest.batches_done) == (3, 1, 0)
    (index,) = shutil.copytree(HERE / "checkpoints_v1", Path("damaged")).glob(".stepscope/*")
    index.write_text("{")
    assert latest_checkpoint("damaged").steps_done == 3
    assert f"{index}: " in capfd.readouterr().err


def test_later_additions_and_wording_change_nothing():
    summary = json.loads((HERE / "v1" / "run" / "w.summary.json").read_text())
    before = data("table", save("s.json", summary))
    summary |= {"later": {"entries": []}, "warnings": ["reworded"]}
    for entry in summary["entries"]:
        entry["later"] = [1]
    for span in summary["step_times"]["spans"]:
        span.append(0)
    assert data("table", save("s.json", summary)) == before


def test_a_long_runs_cost_is_whole_and_a_trace_has_none():
    summary = json.loads((HERE / "v1" / "run" / "w.summary.json").read_text())
    day_ns = 86_400 * 10**9
    table = data("table", save("s.json", summary | {"estimated_cost_ns": day_ns}))
    assert table["estimated_cost"] == day_ns / 1000
    assert data("table", HERE / "v1" / "run" / "traces")["estimated_cost"] is None
    assert "a summary has no Python frames" in refusal("table", "s.json", "--python-frames")
