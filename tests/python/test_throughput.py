"""Throughput, MFU and the split of wall time, against arithmetic."""

import json
import math
import os
import time
from collections import Counter
from pathlib import Path

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode
from transformers import GPT2Config, GPT2LMHeadModel

import stepscope
from command import data
from command import stepscope as command
from helpers import built_library, run_script, write_script
from stepscope._batches import UNKNOWN, count_batch

SQUARE = torch.ones(64, 64)
PRODUCT_FLOPS = 2 * 64**3
PARTS = ("training", "setup", "compiling", "validation", "checkpoints", "stalls", "other")


def rank_of(source):
    (rank,) = stepscope.analyze(source).to_dict()["ranks"]
    return rank


def per_step(throughput, rate):
    return rate / throughput["per_second"]["steps"]


def test_rates_cover_the_steps_that_are_not_recorded():
    schedule = stepscope.schedule(wait=0, warmup=1, active=2, repeat=1)
    options = {"with_mfu": True, "peak": stepscope.Peak(1e9), "output_dir": "profile"}
    with stepscope.Loop() as loop:
        hook = loop.add(stepscope.ProfilingHook(schedule=schedule, **options))
        for step in loop.epoch(range(20)):
            SQUARE @ SQUARE
            loop.count("tokens", step)
            loop.count("tokens", torch.tensor(1))
            loop.log("loss", math.nan if step == 19 else -step)
            with loop.validation():
                SQUARE @ SQUARE
                loop.count("tokens", 1000)
    rank = rank_of(hook)
    throughput = rank["throughput"]
    assert throughput["per_second"]["steps"] == pytest.approx(1e6 / rank["step_times"]["mean"])
    assert per_step(throughput, throughput["per_second"]["tokens"]) == pytest.approx(10.5)
    assert per_step(throughput, throughput["flops_per_second"]) == pytest.approx(PRODUCT_FLOPS)
    assert throughput["mfu"] == pytest.approx(throughput["flops_per_second"] / 1e9)
    assert [point["loss"] for point in rank["loss"]] == [*range(0, -19, -1), None]
    assert "FLOP" not in hook.key_averages().table()

    saved = rank_of("profile")
    for field in ("throughput", "wall_time", "loss", "peak_resident_bytes"):
        assert saved[field] == rank[field]
    assert "tokens/s" in command("analyze", "profile").stdout
    assert "FLOP" in command("table", "profile", "--with-flops").stdout
    halved = data("analyze", "profile", "--peak-flops", "2e9")["ranks"][0]["throughput"]
    assert halved["mfu"] == pytest.approx(throughput["mfu"] / 2)


def test_the_open_step_adds_no_flops_and_no_counts():
    with stepscope.Profiler(with_flops=True) as profiler:
        SQUARE @ SQUARE
        profiler.count("samples", 3)
        profiler.step()
        SQUARE @ SQUARE
        profiler.count("samples", 3)
        throughput = rank_of(profiler)["throughput"]
    assert per_step(throughput, throughput["flops_per_second"]) == pytest.approx(PRODUCT_FLOPS)
    assert per_step(throughput, throughput["per_second"]["samples"]) == pytest.approx(3)
    assert (throughput["mfu"], throughput["peak_source"]) == (None, "")


def test_a_trace_of_torchs_has_throughput_without_its_last_stub():
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=100)
    with torch.profiler.profile(schedule=schedule, record_shapes=True) as profiler:
        for _ in range(5):
            for _ in range(50):
                SQUARE @ SQUARE
            profiler.step()
    profiler.export_chrome_trace("trace.json")
    rank = rank_of("trace.json")
    throughput = rank["throughput"]
    assert throughput["per_second"]["steps"] == pytest.approx(1e6 / rank["mean_step_us"]["total"])
    assert per_step(throughput, throughput["flops_per_second"]) == pytest.approx(50 * PRODUCT_FLOPS)


def test_wall_time_is_split_in_unrecorded_steps_too():
    compiled = torch.compile(lambda x: x + 1, backend=lambda graph, _: time.sleep(0.3) or graph)
    with stepscope.Loop() as loop:
        hook = loop.add(stepscope.ProfilingHook(schedule=lambda _: "none"))
        checkpoints = stepscope.CheckpointHook(
            "saved", save=lambda path: time.sleep(0.2) or path.write_text("x"), save_at_end=False
        )
        loop.add(checkpoints, trigger=stepscope.every(25))
        with loop.validation():
            time.sleep(0.1)
        for step in loop.epoch(range(30)):
            if step == 15:
                compiled(SQUARE)
            time.sleep(0.4 if step == 20 else 0.001)
    rank = rank_of(hook)
    wall = {part: rank["wall_time"][f"{part}_us"] / 1e6 for part in PARTS}
    assert sum(wall.values()) == pytest.approx(rank["wall_time"]["total_us"] / 1e6)
    least = {"compiling": 0.3, "validation": 0.1, "checkpoints": 0.2, "stalls": 0.3, "other": 0}
    assert [part for part, seconds in least.items() if wall[part] < seconds] == []
    steps_per_second = rank["throughput"]["per_second"]["steps"]
    assert steps_per_second == pytest.approx(30 / (wall["training"] + wall["stalls"]))
    assert rank_of(hook)["wall_time"] == rank["wall_time"]


def test_distilgpt2_has_the_flops_that_torch_counts():
    model = GPT2LMHeadModel(GPT2Config(n_layer=6))  # distilgpt2's architecture.
    assert model.num_parameters() == 81_912_576
    tokens = torch.arange(16).view(1, 16)
    with FlopCounterMode(display=False) as counter:
        model(tokens, labels=tokens).loss.backward()
    expected = {
        str(op).replace(".", "::"): flops for op, flops in counter.flop_counts["Global"].items()
    }
    model.zero_grad()
    with stepscope.Profiler(with_mfu=True) as profiler:
        model(tokens, labels=tokens).loss.backward()
        profiler.step()
    rank = rank_of(profiler)
    ours = Counter()
    for row in rank["work"]["operators"]:
        ours[row["op"]] += row["flops"]
    # torch sees the products inside attention, where we count the outer operator.
    ours["aten::bmm"] += ours.pop("aten::scaled_dot_product_attention")
    assert expected.keys() == {"aten::mm", "aten::addmm", "aten::bmm"}
    assert {op: ours[op] for op in expected} == expected
    throughput = rank["throughput"]
    assert per_step(throughput, throughput["flops_per_second"]) == pytest.approx(sum(ours.values()))
    assert 0 < throughput["uncounted_share"] < 1


def test_a_known_gpu_gives_the_peak_of_the_type_in_use():
    Path(built_library("cuda_stand_in")).rename("libcuda.so.1")
    script = """
        import ctypes, json, torch, stepscope

        ctypes.CDLL("libcuda.so.1")
        for device in ("meta", "cpu"):  # The first stands for a GPU.
            square = torch.ones(64, 64, device=device, dtype=torch.bfloat16)
            with stepscope.Profiler(with_mfu=True, output_dir=device) as profiler:
                square @ square
                profiler.step()
        """
    run_script(script, env={**os.environ, "LD_LIBRARY_PATH": os.getcwd()})
    throughput = rank_of("meta")["throughput"]
    assert throughput["peak_source"] == "NVIDIA H100 80GB HBM3, bfloat16"
    assert throughput["mfu"] == pytest.approx(throughput["flops_per_second"] / 989.4e12)
    assert rank_of("cpu")["throughput"]["mfu"] is None


IDS = torch.ones(3, 5, dtype=torch.long)
MASK = torch.tensor([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0], [1, 0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("batch", "samples", "tokens"),
    [
        (IDS, 3, UNKNOWN),
        ([IDS, {"labels": torch.ones(3), "names": ["a", "b", "c"]}, torch.tensor(1)], 3, UNKNOWN),
        ({"input_ids": IDS}, 3, 15),
        ({"input_ids": IDS, "attention_mask": MASK}, 3, 8),
        ({"input_ids": IDS, "attention_mask": torch.ones(3, 1, 5, 5)}, 3, 15),
        ({"input_ids": IDS, "attention_mask": MASK.to("meta")}, 3, 15),
        ((IDS.T, torch.ones(3)), UNKNOWN, UNKNOWN),
        (torch.tensor(1), UNKNOWN, UNKNOWN),
        (None, UNKNOWN, UNKNOWN),
    ],
)
def test_a_batch_is_counted_only_as_far_as_it_shows(batch, samples, tokens):
    with stepscope.Profiler() as profiler:
        assert count_batch(batch) == (samples, tokens)
    assert len(profiler.key_averages()) == 0


@pytest.mark.parametrize("prepare", ["loader", "accelerate.Accelerator(cpu=True).prepare(loader)"])
def test_run_counts_the_training_batches_of_an_unchanged_program(prepare):
    script = f"""
        import torch
        {"import accelerate" if "accelerate" in prepare else ""}

        rows = [
            {{"input_ids": torch.ones(6), "attention_mask": torch.arange(6) <= index % 6}}
            for index in range(125)
        ]
        model = torch.nn.Linear(6, 4, bias=False)
        optimizer = torch.optim.SGD(model.parameters(), 0.0)
        loader = held_out = torch.utils.data.DataLoader(rows, batch_size=2)
        loader = {prepare}
        steps = samples = tokens = 0
        while steps < 150:
            model.train()
            for batch in loader:
                model(batch["input_ids"]).sum().backward()
                optimizer.step()
                samples += len(batch["input_ids"])
                tokens += int(batch["attention_mask"].sum())
                if (steps := steps + 1) == 150:
                    break
            model.eval()
            with torch.no_grad():
                for batch in held_out:
                    model(batch["input_ids"])
        open("truth", "w").write(str([samples, tokens]))
        """
    output = command("run", "--peak-flops", "1e9", "--", *write_script(script)).stdout
    throughput = rank_of("profile")["throughput"]
    counted = [
        150 * per_step(throughput, throughput["per_second"][n]) for n in ("samples", "tokens")
    ]
    assert counted == pytest.approx(json.loads(Path("truth").read_text()))
    assert throughput["mfu"] > 0
    assert all(word in output for word in ("tokens/s", "MFU", "Training took"))
