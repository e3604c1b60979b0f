from types import SimpleNamespace

import pytest

from programs import BUILD, run


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    output = run(BUILD / "examples" / "demo", cwd=folder).stdout
    return SimpleNamespace(output=output, traces=folder / "profile" / "traces")
