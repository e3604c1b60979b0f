"""A name that `torch.profiler` has is ours too, or else the manual lists it."""

import itertools
import re

import pytest
import torch

import stepscope.profiler
from programs import ROOT
from public_names import names_in, parameters

RELEASE = ".".join(torch.__version__.split(".")[:2])
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*clears events")


def listed_in_the_manual():
    """Triples of owner, name, and whether the installed torch is said to have the name."""
    page = (ROOT / "docs" / "python.md").read_text()
    section = page.partition("### Names that only torch has")[2].partition("\n#")[0]
    for owners, names, releases in re.findall(r"^\| (.+) \| (.+) \| (.+) \|$", section, re.M)[1:]:
        for owner, name in itertools.product(owners.split(", "), re.findall("`([^`]+)`", names)):
            yield owner, name, releases == "all" or RELEASE in releases.split(", ")


@pytest.fixture(scope="module")
def missing():
    ours, theirs = names_in(stepscope.profiler), names_in(torch.profiler)
    # `profile` passes these on.
    passed_on = parameters(stepscope.Profile.key_averages)
    ours["`profile`"][1].update(f"key_averages({name})" for name in passed_on)

    def lacks(owner, name):
        thing, names = ours[owner]
        method, _, argument = name.partition("(")
        if argument:  # A method that is missing stands for its arguments too.
            return hasattr(thing, method) and name not in names
        return not hasattr(thing, name)

    return {
        (owner, name)
        for owner, (_, names) in theirs.items()
        for name in names
        if lacks(owner, name)
    }


def test_the_manual_lists_every_name_that_we_lack(missing):
    assert missing - {(owner, name) for owner, name, _ in listed_in_the_manual()} == set()


def test_the_manual_lists_no_name_that_we_have_or_torch_lacks(missing):
    listed = {(owner, name) for owner, name, applies in listed_in_the_manual() if applies}
    assert listed
    assert listed - missing == set()


def test_the_package_exports_what_the_module_does():
    for name in ("ExecutionTraceObserver", "kineto_available"):
        assert getattr(stepscope, name) is getattr(torch.profiler, name)
