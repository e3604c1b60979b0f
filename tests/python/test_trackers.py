"""Our metrics in hooks' logs, in frameworks' loggers, and in Prometheus's format."""

import csv
import json
import math
import os
import sys
import threading
import time
from pathlib import Path

import lightning
import pytest
import torch
from ignite.engine import Engine
from lightning.pytorch.loggers import CSVLogger
from torch.utils.data import DataLoader

import stepscope
from command import stepscope as command
from helpers import Journal, run_script, write_script
from stepscope.ignite import StepscopeHandler
from stepscope.lightning import StepscopeCallback, StepscopeProfiler

SQUARE = torch.ones(64, 64)
PEAK = stepscope.Peak(1e12)
NAMES = {
    f"stepscope/{name}"
    for name in (
        "step_seconds",
        "data_wait_seconds",
        "steps_per_second",
        "tokens_per_second",
        "flops_per_second",
        "mfu",
        "peak_memory_bytes",
        "overhead",
    )
}


@pytest.fixture
def trackers():
    if "STEPSCOPE_TRACKERS" not in os.environ:
        pytest.skip("the packages of trackers.txt are absent; ./dev test installs them")
    return os.environ["STEPSCOPE_TRACKERS"]


def rows_in(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def slow_batches(count):
    for step in range(count):
        time.sleep(0.002)
        yield step


def test_a_logger_gets_each_step_that_its_trigger_picks():
    with stepscope.Loop() as loop:
        loop.add(stepscope.ProfilingHook(with_mfu=True, peak=PEAK))
        loop.add(stepscope.CsvLogHook("log.csv"), trigger=stepscope.every(4))
        for step in loop.epoch(slow_batches(12)):
            SQUARE @ SQUARE
            loop.count("tokens", step)
    rows = rows_in("log.csv")
    assert [row["step"] for row in rows] == ["3", "7", "11"]
    for row in rows:
        ours = {name.removeprefix("stepscope/"): float(row[name]) for name in NAMES}
        assert 0.002 <= ours["data_wait_seconds"] <= ours["step_seconds"]
        assert ours["tokens_per_second"] * ours["step_seconds"] == pytest.approx(int(row["step"]))
        assert ours["mfu"] * ours["step_seconds"] * 1e12 == pytest.approx(2 * 64**3)
        assert ours["peak_memory_bytes"] > SQUARE.nbytes


def test_log_metrics_turns_them_off():
    with stepscope.Loop() as loop:
        loop.add(stepscope.ProfilingHook(log_metrics=False))
        journal = loop.add(Journal())
        loop.step().end()
    assert journal.metrics == [{}]


def test_each_call_of_take_metrics_covers_the_steps_since_the_last():
    with stepscope.Profiler() as profiler:
        for tokens in (10, 1000):
            assert profiler.take_metrics() == {}
            for _ in range(3):
                profiler.count("tokens", tokens)
                profiler.step()
            metrics = profiler.take_metrics()
            counted = metrics["stepscope/tokens_per_second"] * metrics["stepscope/step_seconds"]
            assert counted == pytest.approx(tokens)


TEXTS = [{"input_ids": torch.ones(8), "attention_mask": torch.arange(8) < 5}] * 12


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 1)

    def training_step(self, batch, index):
        return self.layer(batch["input_ids"]).square().mean()

    def validation_step(self, batch, index):
        pass

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


@pytest.mark.parametrize("adapter", [StepscopeCallback, StepscopeProfiler])
def test_lightnings_logger_gets_them(adapter):
    ours = adapter(peak=PEAK)
    place = {"callbacks": [ours]} if adapter is StepscopeCallback else {"profiler": ours}
    logger = CSVLogger("logs")
    trainer = lightning.Trainer(
        accelerator="cpu",
        max_epochs=2,
        logger=logger,
        log_every_n_steps=3,
        enable_checkpointing=False,
        enable_progress_bar=False,
        **place,
    )
    trainer.fit(Model(), DataLoader(TEXTS, batch_size=2), DataLoader(TEXTS, batch_size=12))
    rows = rows_in(Path(logger.log_dir, "metrics.csv"))
    assert [row["step"] for row in rows] == ["2", "5", "8", "11"]
    for row in rows:
        assert all(row[name] for name in NAMES)
        tokens = float(row["stepscope/tokens_per_second"]) * float(row["stepscope/step_seconds"])
        assert tokens == pytest.approx(10)
    assert "convert_input" not in vars(trainer.precision_plugin)
    if adapter is StepscopeCallback:
        assert len(stepscope.analyze(ours.profiling_hook).ranks[0].loss) == 12


def test_ignite_has_them_in_its_state_and_an_own_count_stands():
    handler = StepscopeHandler()
    engine = Engine(lambda engine, batch: handler.count("tokens", 7) or 0.5)
    handler.attach(engine)
    engine.run(DataLoader(TEXTS, batch_size=2))
    metrics = engine.state.metrics
    seconds = metrics["stepscope/step_seconds"]
    assert metrics["stepscope/samples_per_second"] * seconds == pytest.approx(2)
    assert metrics["stepscope/tokens_per_second"] * seconds == pytest.approx(7)


def test_mlflow_gets_them_from_a_transformers_trainer_and_the_console_does_not(trackers):
    script = """
        import json, mlflow, torch, stepscope
        from stepscope.transformers import StepscopeCallback
        from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

        model = GPT2LMHeadModel(GPT2Config(vocab_size=8, n_embd=8, n_layer=1, n_head=1))
        ids = torch.arange(8)
        texts = [{"input_ids": ids, "labels": ids, "attention_mask": (ids < 5).long()}] * 36
        arguments = TrainingArguments(
            "out", use_cpu=True, report_to="mlflow", logging_steps=3, num_train_epochs=1,
            per_device_train_batch_size=2, gradient_accumulation_steps=2, save_strategy="no",
            disable_tqdm=True,
        )
        callback = StepscopeCallback(peak=stepscope.Peak(1e12))
        Trainer(model, arguments, train_dataset=texts, callbacks=[callback]).train()
        mlflow.end_run()
        logged = mlflow.get_run(mlflow.last_active_run().info.run_id).data.metrics
        losses = stepscope.analyze(callback.profiling_hook).ranks[0].loss
        json.dump([logged, [point.step for point in losses]], open("logged.json", "w"))
        """
    path = os.pathsep.join([os.environ["PYTHONPATH"], trackers])
    settings = {"PYTHONPATH": path, "MLFLOW_TRACKING_URI": Path("mlruns").absolute().as_uri()}
    output = run_script(script, env={**os.environ, **settings}).stdout
    logged, steps_with_loss = json.loads(Path("logged.json").read_text())
    assert logged.keys() >= NAMES | {"loss"}
    tokens = logged["stepscope/tokens_per_second"] * logged["stepscope/step_seconds"]
    assert tokens == pytest.approx(20)
    assert steps_with_loss == [2, 5, 8]
    assert "'loss'" in output
    assert "stepscope/" not in output


@pytest.fixture
def parse(trackers, monkeypatch):
    """With Prometheus's parser, from text to each sample by its name without "stepscope_"."""
    monkeypatch.setattr(sys, "path", [*sys.path, trackers])
    from prometheus_client.parser import text_string_to_metric_families

    def samples_in(text):
        families = list(text_string_to_metric_families(text))
        assert {family.type for family in families} == {"counter", "gauge"}
        samples = (sample for family in families for sample in family.samples)
        return {sample.name.removeprefix("stepscope_"): sample for sample in samples}

    return samples_in


def test_the_prometheus_file_is_always_whole_and_parses(parse):
    path = Path("new", "train.prom")
    versions, has_ended = set(), threading.Event()

    def scrape():
        while not has_ended.wait(0.001):
            versions.add(path.read_text())

    with stepscope.Loop() as loop:
        loop.add(stepscope.ProfilingHook(prometheus_file=path, with_mfu=True, peak=PEAK))
        for step in loop.epoch(slow_batches(10_000)):
            if step == 0:
                (scraper := threading.Thread(target=scrape)).start()
            SQUARE @ SQUARE
            loop.count('a "name"\\\n\x1b', 2)
            loop.log("loss", float("nan"))
            if len(versions) >= 3:
                break
    has_ended.set()
    scraper.join()
    assert all(text.endswith("\n") and "wall_seconds_total" in parse(text) for text in versions)
    last = parse(path.read_text())
    assert (last["running"].value, last["steps_total"].value) == (0, step + 1)
    assert last["mfu"].value > 0
    assert math.isnan(last["loss"].value)
    assert last["counted_total"].value == 2 * (step + 1)
    assert last["counted_total"].labels == {"run": "train", "rank": "0", "name": r'a "name"\\n\x1b'}
    assert list(path.parent.iterdir()) == [path]


def test_a_prometheus_file_that_cannot_be_written_is_refused_at_the_start():
    Path("file").touch()
    with pytest.raises(OSError, match="cannot write"):
        stepscope.Profiler(prometheus_file="file/train.prom").start()
    refusal = command("run", "--prometheus-file", ".", "--", "true", status=2)
    assert "names no file" in refusal.stderr


def test_each_rank_under_run_has_a_prometheus_file(parse):
    script = """
        import os, torch, torch.distributed as dist

        os.environ["GLOO_SOCKET_IFNAME"] = "lo"

        def train(rank):
            dist.init_process_group("gloo", init_method="file://" + __file__ + ".store",
                                    rank=rank, world_size=2)
            model = torch.nn.Linear(4, 1)
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for batch in torch.utils.data.DataLoader(torch.ones(20, 4), batch_size=4):
                model(batch).sum().backward()
                optimizer.step()
            dist.barrier()

        torch.multiprocessing.start_processes(train, nprocs=2, start_method="fork")
        """
    command("run", "--prometheus-file", "metrics/job.prom", "--", *write_script(script))
    files = sorted(Path("metrics").iterdir())
    assert [file.name for file in files] == ["job.rank0.prom", "job.rank1.prom"]
    for rank, file in enumerate(files):
        counted = parse(file.read_text())["counted_total"]
        assert counted.labels == {"run": "job", "rank": str(rank), "name": "samples"}
        assert counted.value == 20
