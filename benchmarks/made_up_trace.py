"""Writes a GPU training trace of any size, laid out as Kineto lays out its own."""

import json
import random
from pathlib import Path
from typing import Any, TextIO

PID = 4242
OPERATORS_IN_A_STEP = 600
NAMES = ["convolution", "addmm", "add_", "mul", "relu_", "native_batch_norm", "sum", "copy_"]


class TraceWriter:
    def __init__(self, out: TextIO) -> None:
        self.out = out
        self.chance = random.Random(0)
        self.host_us = self.device_us = 4.4e12
        self.last_id = 0

    def write(
        self,
        phase: str,
        category: str,
        name: str,
        start_us: float,
        rest: str,
        *,
        on_device: bool = False,
    ) -> None:
        pid, tid = (0, 7) if on_device else (PID, PID)
        self.out.write(
            f'  {{\n    "ph": "{phase}", "cat": "{category}", "name": "{name}", "pid": {pid}, '
            f'"tid": {tid},\n    "ts": {start_us:.3f}, {rest}\n  }},\n'
        )

    def slice(
        self, category: str, name: str, start_us: float, length_us: float, arguments: dict[str, Any]
    ) -> None:
        rest = f'"dur": {length_us:.3f},\n    "args": {json.dumps(arguments)}'
        self.write(
            "X", category, name, start_us, rest, on_device=category.startswith(("kernel", "gpu"))
        )

    def host_slice(self, category: str, name: str, start_us: float, **more: Any) -> int:
        self.last_id += 1
        ids = {"External id": self.last_id, "Record function id": 0, "Ev Idx": self.last_id}
        self.slice(category, name, start_us, self.host_us - start_us, {**ids, **more})
        return self.last_id

    def wait(self, longest_us: float) -> float:
        """Returns when the wait began."""
        began = self.host_us
        self.host_us += self.chance.uniform(1, longest_us)
        return began

    def launch(self, name: str, is_copy: bool) -> None:
        link = {"External id": self.last_id + 1, "correlation": self.last_id + 1}
        began = self.wait(12)
        call = "cudaMemcpyAsync" if is_copy else "cudaLaunchKernel"
        self.slice("cuda_runtime", call, began, self.host_us - began, {**link, "cbid": 211})
        start_us = max(self.device_us + 1, self.host_us + 2)
        self.device_us = start_us + self.chance.uniform(2, 70)
        work: dict[str, Any] = {**link, "device": 0, "context": 1, "stream": 7}
        if is_copy:
            work |= {"bytes": 4096, "memory bandwidth (GB/s)": self.chance.uniform(1, 20)}
            category, name = "gpu_memcpy", "Memcpy HtoD (Pinned -> Device)"
        else:
            work |= {
                "queued": 0,
                "registers per thread": 32,
                "shared memory": 0,
                "blocks per SM": 4.5,
            }
            work |= {"warps per SM": 18.0, "grid": [490, 1, 1], "block": [128, 1, 1]}
            work |= {"est. achieved occupancy %": 28}
            category = "kernel"
        self.slice(category, name, start_us, self.device_us - start_us, work)
        flow = f'"id": {link["correlation"]}'
        self.write("s", "ac2g", "ac2g", began, flow)
        self.write("f", "ac2g", "ac2g", start_us, flow + ', "bp": "e"', on_device=True)

    def operator(self, number: int) -> None:
        name, layer = NAMES[number % len(NAMES)], number % 53
        inputs = {
            "Input type": ["float", "float"],
            "Input Dims": [[32, 16 * layer, 56, 56], [layer]],
        }
        outer = self.wait(5)
        for helper in ("aten::empty", "aten::as_strided", "aten::view"):
            self.host_slice("cpu_op", helper, self.wait(3), **inputs)
            self.wait(2)
        inner = self.wait(5)
        functor = f"at::native::{name}_functor<float, {layer % 9}>, at::detail::Array<char*, 3> "
        self.launch(
            f"void at::native::vectorized_kernel<4, {functor}>(int, {functor})", name == "copy_"
        )
        self.wait(3)
        self.host_slice("cpu_op", f"aten::_{name}", inner, **inputs)
        self.wait(3)
        self.host_slice("cpu_op", f"aten::{name}", outer, **inputs)
        self.wait(8)

    def step(self, number: int) -> None:
        began = self.wait(20)
        self.host_slice("user_annotation", "enumerate(DataLoader)#_Iter.__next__", self.wait(2000))
        for index in range(OPERATORS_IN_A_STEP):
            self.operator(index)
        self.host_us = max(self.host_us, self.device_us) + 5
        self.host_slice("user_annotation", f"ProfilerStep#{number}", began)
        self.wait(5)


def write_trace(path: Path, megabytes: int) -> None:
    device = {
        "id": 0,
        "name": "made up",
        "totalGlobalMem": 2**36,
        "computeMajor": 8,
        "computeMinor": 0,
    }
    with path.open("w", encoding="utf-8") as out:
        out.write('{\n"schemaVersion": 1,\n"distributedInfo": {"rank": 0},\n')
        out.write(f'"deviceProperties": [{json.dumps(device)}],\n"traceEvents": [\n')
        out.write(f'  {{"ph": "M", "name": "process_name", "pid": {PID}, "tid": 0, "ts": 0, ')
        out.write('"args": {"name": "python"}},\n')
        writer = TraceWriter(out)
        number = 0
        while out.tell() < megabytes * 10**6:
            writer.step(number)
            number += 1
        out.write('  {"ph": "i", "s": "g", "name": "Record Window End", "pid": "", "tid": "", ')
        out.write(f'"ts": {writer.host_us:.3f}}}\n]}}\n')
