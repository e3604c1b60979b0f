"""One rank of a gloo job on loopback, for test_ranks.py. Its argument is the scenario, as JSON."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

import stepscope


def wait_for_every_summary():
    """Rank 0 fetches on a timer, so no count of steps is sure to be enough."""
    deadline = time.monotonic() + 60
    while len(list(Path("disk0").glob("*.summary.json"))) < world_size:
        assert time.monotonic() < deadline, "a rank's summary never reached rank 0's disk"
        time.sleep(0.05)


scenario = json.loads(sys.argv[1])
rank, world_size = scenario["rank"], scenario["world_size"]
torch.set_num_threads(1)
if "port" in scenario:
    store = dist.TCPStore("127.0.0.1", scenario["port"], is_master=False)
else:
    store = dist.FileStore(scenario["path"], world_size)
dist.init_process_group("gloo", store=store, rank=rank, world_size=world_size)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
inputs = torch.ones(8, 64)
for _ in range(2):
    model(inputs).sum().backward()

options = {"output_dir": "shared" if scenario.get("shares_disk") else f"disk{rank}"}
if scenario.get("uses_store", True):
    options |= {"store": "default", "store_timeout": scenario.get("timeout", 30)}
profiler = stepscope.Profiler(**options)
seen = {}
if rank != scenario.get("absent"):
    profiler.start()
for step in range(scenario.get("steps", 30)):
    time.sleep(scenario.get("step_seconds", 0.03) * (2 if rank == scenario.get("slow") else 1))
    if rank == scenario.get("dies") and step == 20:
        os.kill(os.getpid(), signal.SIGKILL)
    try:
        model(inputs).sum().backward()
    except RuntimeError:
        break  # A peer has died.
    if profiler.running():
        profiler.step()
    if rank == 0 and "store" in options and not seen.get("stragglers_during") and step > 20:
        seen["stragglers_during"] = stepscope.analyze(profiler.job_profile()).stragglers
    if rank == 0 and scenario.get("watches") and step == 10:
        wait_for_every_summary()
        seen["top"] = subprocess.check_output(["stepscope", "top", "disk0"], text=True)
if rank == scenario.get("late"):
    while not Path("result.json").exists():
        time.sleep(0.05)
if profiler.running():
    with contextlib.suppress(OSError if scenario.get("watches") else ()):
        profiler.stop()

if rank == 0 and "store" in options:
    job = profiler.job_profile()
    seen["analysis"] = json.loads(stepscope.analyze(job).to_json())
    seen["counts"] = {row.key: row.count for row in job.key_averages()}
if rank == 0:
    Path("result.json").write_text(json.dumps(seen))
os._exit(0)  # gloo's own shutdown may wait for a peer that is gone.
