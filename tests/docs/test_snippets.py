"""The manual's Python and commands. test_package.py has its C++, and test_page.py its tutorial."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from command import PROGRAM
from jobs import ALWAYS_ON, running
from manual import PAGES, blocks
from programs import BUILD, ROOT, run

PYTHON = blocks("python")
SHELL = {name: code for name, code in blocks("sh").items() if re.search(r"stepscope \w", code)}
ENVIRONMENT = {
    **os.environ,
    "PATH": os.pathsep.join([str(PROGRAM.parent), os.path.dirname(sys.executable), os.defpath]),
    "GLOO_SOCKET_IFNAME": "lo",
    "PET_STANDALONE": "1",
    "PET_LOCAL_ADDR": "127.0.0.1",
}
SCRIPT = """
import torch
weight = torch.ones(2, requires_grad=True)
optimizer = torch.optim.SGD([weight])
for _ in range(3):
    weight.argmax()
    optimizer.step()
"""


@pytest.mark.parametrize("name", PYTHON)
def test_python_prints_its_result(name, capsys):
    exec(PYTHON[name], {"__name__": "example"})
    results = r"aten::\w+|hook \w+Hook|Linear|stragglers: \[\]|\d tokens/s|stepscope/step_seconds"
    assert re.search(results, capsys.readouterr().out)


def shell(line, **options):
    return run("bash", "-c", line, env=ENVIRONMENT, **options)


@pytest.fixture
def users_files(demo):
    for folder in ("profile", "logs", "before", "after", "main", "branch"):
        shutil.copytree(demo.traces.parent, folder)
    shell("stepscope merge logs -o trace.json.gz")
    for script in ("train.py", "serve.py"):
        Path(script).write_text(SCRIPT)
    Path("train").write_text(f"#!/bin/sh\nexec {BUILD}/examples/custom_hook\n")
    Path("train").chmod(0o755)


@pytest.mark.usefixtures("users_files")
@pytest.mark.parametrize("name", [name for name in SHELL if not name.startswith("tutorial")])
def test_each_command_gives_output(name):
    for line in SHELL[name].splitlines():
        if re.match("stepscope (top|capture|recover)", line):
            with running(ALWAYS_ON, "paced-recorder", "profile"):
                result = shell(line)
        else:
            result = shell(line)
        written = re.search(r"(?:-o|>) (\S+\.\S+)", line)
        assert Path(written[1]).stat().st_size if written else result.stdout, line


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(
            r"(?<!&)\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()
        ):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_in(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert broken == []
