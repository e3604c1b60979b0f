import csv
import random
import re
import struct

import pytest

from programs import BUILD, ROOT, run

EXAMPLES = BUILD / "examples"


def figures(pattern, text):
    return {int(step): float(value) for step, value in re.findall(pattern + r" ([\d.e-]+)", text)}


def test_the_demo_learns_and_prints_a_table_by_shape(demo):
    accuracy = figures(r"after (\d+) steps: accuracy", demo.output)
    assert list(accuracy) == [1, 2, 4, 8, 16, 32, 64]
    assert accuracy[1] < 0.5 < 0.9 < accuracy[64]
    assert re.search(r"aten::convolution_backward .* \[\[32, 16, 14, 14\]", demo.output)
    assert re.search(r"^      0 +Conv2d +\S+s +\S+s ", demo.output, re.MULTILINE)
    assert "Recorded steps: 5 of 64" in demo.output


def write_mnist(folder, prefix, count):
    """Files in MNIST's format, in which each class is one bright row."""
    labels = bytes(random.Random(count).choices(range(10), k=count))
    images = [bytes(56 * label) + b"\xff" * 56 + bytes(728 - 56 * label) for label in range(10)]
    (folder / f"{prefix}-labels-idx1-ubyte").write_bytes(struct.pack(">ii", 2049, count) + labels)
    (folder / f"{prefix}-images-idx3-ubyte").write_bytes(
        struct.pack(">iiii", 2051, count, 28, 28) + b"".join(images[label] for label in labels)
    )


def test_the_demo_reads_mnist_files(tmp_path):
    missing = run(EXAMPLES / "demo", tmp_path, cwd=tmp_path, status=2)
    assert "train-images-idx3-ubyte" in missing.stderr
    write_mnist(tmp_path, "train", 60_000)
    write_mnist(tmp_path, "t10k", 10_000)
    output = run(EXAMPLES / "demo", tmp_path, cwd=tmp_path).stdout
    assert figures(r"after (\d+) steps: accuracy", output)[64] > 0.9


def test_the_transformer_learns_any_text(tmp_path):
    output = run(EXAMPLES / "char_transformer", ROOT / "examples" / "demo.cpp").stdout
    loss = figures(r"after (\d+) steps: held-out loss", output)
    assert loss[64] < loss[1] - 1
    assert "Recorded steps: 15 of 64" in output

    (tmp_path / "short").write_text("too little")
    assert "too short" in run(EXAMPLES / "char_transformer", tmp_path / "short", status=2).stderr
    assert "cannot open" in run(EXAMPLES / "char_transformer", tmp_path / "no", status=2).stderr


def test_the_gan_learns_the_mean_and_splits_rows_by_phase():
    output = run(EXAMPLES / "gan").stdout
    assert 2 < float(re.search(r"generated mean: (\S+)", output)[1]) < 4
    assert re.search(r"^aten::.* (generator|discriminator)$", output, re.MULTILINE)
    assert "Recorded steps: 1000 of 1000" in output


def test_the_custom_hook_stops_training():
    output = run(EXAMPLES / "custom_hook").stdout
    loss = figures(r"step (\d+): loss", output)
    last = max(loss)
    assert list(loss) == list(range(9, last + 1, 10))
    assert loss[last] < 1e-4 < loss[last - 10]
    assert f"stopped after {last + 1} steps" in output


def test_the_built_in_hooks_log_stop_and_keep_the_best_model(tmp_path):
    result = run(EXAMPLES / "built_in_hooks", cwd=tmp_path)
    with (tmp_path / "run" / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    losses = [float(row["loss"]) for row in rows if row["split"] == "validation"]
    assert len(rows) == 21 * len(losses)
    assert losses[-3] == min(losses) == pytest.approx(float(result.stdout.split()[-1]), rel=1e-4)
    assert len(list((tmp_path / "run" / "checkpoints").glob("*.pt"))) == 2
    for text in ("20/20  100%", "stops training", "hook CheckpointHook", "Samples per second"):
        assert text in result.stderr
