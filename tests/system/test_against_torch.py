"""Our recorder inside a Python process, with torch.profiler as the judge of the table rules."""

import ctypes
import json

import pytest
import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

from programs import BUILD


@pytest.fixture(scope="module")
def our_rows():
    shim = ctypes.CDLL(str(BUILD / "tests" / "libprofiler_shim.so"))
    shim.stop_profiler.restype = ctypes.c_char_p

    def rows_for(work):
        shim.start_profiler()
        try:
            work()
        finally:
            rows = json.loads(shim.stop_profiler())["rows"]
        return sorted((row["key"], row["input_shapes"], row["count"]) for row in rows)

    return rows_for


MODELS = {
    "mlp": lambda: (nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 2)), torch.randn(4, 8)),
    "cnn": lambda: (
        nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2)),
        torch.randn(2, 1, 8, 8),
    ),
    "lstm": lambda: (nn.LSTM(10, 20, 2), torch.randn(5, 3, 10)),
    "transformer": lambda: (nn.TransformerEncoderLayer(8, 2, 16), torch.randn(5, 3, 8)),
    "sparse": lambda: (nn.Embedding(10, 4, sparse=True), torch.arange(6)),
}


@pytest.mark.parametrize("name", MODELS)
def test_rows_equal_torchs(name, our_rows):
    model, inputs = MODELS[name]()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def train():
        for _ in range(3):
            optimizer.zero_grad()
            with torch.profiler.record_function("forward"):
                outputs = model(inputs)[0]
            (outputs.sum() + torch.arange(3).sum()).backward()
            optimizer.step()

    train()
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True, acc_events=True
    ) as profile:
        train()
    rows = profile.key_averages(group_by_input_shape=True)
    assert our_rows(train) == sorted((row.key, row.input_shapes, row.count) for row in rows)


def test_symbolic_shapes_are_not_pinned(our_rows):
    graphs = []

    def trace():
        graph = make_fx(lambda x: torch.cat([x, x * 2]).sum(0), tracing_mode="symbolic")(
            torch.ones(5, 7)
        )
        graphs.append((graph.print_readable(print_output=False), str(graph.shape_env.guards)))

    trace()
    rows = our_rows(trace)
    assert graphs[0] == graphs[1]
    assert "[5, 7]" not in graphs[1][0]
    assert any(key == "aten::mul" and shapes[0] == [] for key, shapes, _ in rows)
