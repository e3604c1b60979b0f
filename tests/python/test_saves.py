"""Which calls count as saving a checkpoint, for the adapters and `stepscope run` alike."""

import importlib
import json

import pytest

from helpers import run_script
from stepscope._watch import _SAVERS


@pytest.mark.parametrize(("module", "path"), _SAVERS)
def test_each_watched_function_exists(module, path):
    """A function that a library has renamed would be passed over with no word."""
    owner = importlib.import_module(module)
    for name in path.split("."):
        owner = vars(owner)[name]
    assert callable(owner)


def test_each_outermost_save_is_seen_once_and_works_as_before():
    result = run_script("""
        import contextlib, json, pickle, sys
        import torch
        from stepscope._watch import watch_saves

        calls = []

        @contextlib.contextmanager
        def while_saving():
            calls.append("begin")
            try:
                yield
            finally:
                calls.append("end")

        watch_saves(while_saving)
        assert not {"safetensors", "ignite", "torch.distributed.checkpoint"} & set(sys.modules)
        import safetensors.torch
        import torch.distributed.checkpoint
        from ignite.handlers import DiskSaver

        state = {"weight": torch.ones(2)}
        seen = {}
        for name, save in {
            "torch": lambda: torch.save(state, f="state.pt"),
            "failing": lambda: torch.save(state, "no/folder/state.pt"),
            "safetensors": lambda: safetensors.torch.save_file(state, "state.safetensors"),
            "distributed": lambda: torch.distributed.checkpoint.save(state, checkpoint_id="parts"),
            "ignite": lambda: DiskSaver("ignite")(state, "state.pt"),
            "pickle": lambda: pickle.dumps(state),
        }.items():
            with contextlib.suppress(*[RuntimeError] * (name == "failing")):
                save()
            seen[name], calls[:] = calls[:], []
        assert torch.load("ignite/state.pt")["weight"].equal(state["weight"])
        assert pickle.loads(pickle.dumps(torch.save)) is torch.save

        @torch.jit.script
        def keep(weight):
            torch.save(weight, "script.pt")

        assert "aten::save" in str(keep.graph)
        print(json.dumps(seen))
    """)
    seen = json.loads(result.stdout)
    assert seen.pop("pickle") == []
    assert list(seen.values()) == [["begin", "end"]] * 5
