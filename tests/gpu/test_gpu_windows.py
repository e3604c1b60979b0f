"""Kineto sets CUPTI up anew for each window, and later windows have been seen to lose kernels."""

import functools

import pytest

from gpu_scripts import result_of

WINDOWS = 300


@functools.cache
def after_many_windows(device, profiler):
    return result_of("windows", device, profiler, WINDOWS)


@pytest.mark.parametrize("profiler", [pytest.param("kineto", marks=pytest.mark.quick), "native"])
def test_every_kernel_is_present_or_counted_as_lost(device, profiler):
    ours = after_many_windows(device, profiler)
    assert ours["windows"] == WINDOWS
    missing = ours["launched"] - ours["present"]
    assert 0 <= missing <= ours["dropped"], ours
    assert missing > 0 or ours["dropped"] == 0, ours


def test_no_more_kernels_are_lost_than_torch_loses(device, engine):
    ours, theirs = (after_many_windows(device, each) for each in (engine, "torch"))
    assert ours["present"] >= theirs["present"] > 0
