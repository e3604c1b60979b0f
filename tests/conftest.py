import os
import signal
from types import SimpleNamespace

import pytest

from programs import BUILD, run

os.environ.setdefault("KINETO_LOG_LEVEL", "6")
# Two tests run at once, and threads that spin would take the other's core.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("HF_HUB_OFFLINE", "1")
# A shell starts background jobs with SIGINT ignored, which every child process would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["native", "kineto"])
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    output = run(BUILD / "examples" / "demo", cwd=folder).stdout
    return SimpleNamespace(output=output, traces=folder / "profile" / "traces")
