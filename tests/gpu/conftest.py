import os

import pytest
import torch


@pytest.fixture(autouse=True)
def device(request):
    """The GPU, or the CPU as its stand-in, so that a mistake in a test shows without a GPU.

    With no GPU only the tests marked `quick` run, unless `./dev test-gpu --device cpu` asks.
    """
    asked = os.environ.get("STEPSCOPE_TEST_DEVICE")
    if asked == "cuda" or (asked is None and torch.cuda.is_available()):
        return "cuda"
    if request.node.get_closest_marker("gpu_only"):
        pytest.skip("it needs a GPU")
    if asked is None and not request.node.get_closest_marker("quick"):
        pytest.skip("there is no GPU")
    return "cpu"
