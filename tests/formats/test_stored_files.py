"""Files that released versions wrote must open, whole, for ever.

Each folder holds one format version's files, and in expected.json what they said when they were
written. Never change them. For a new version, add a folder.
"""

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


@pytest.mark.parametrize("name", STORED)
def test_a_stored_file_gives_the_figures_that_it_gave(name):
    assert trimmed(results_of(HERE / name), STORED[name]) == STORED[name]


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
