"""Training-loop hooks for PyTorch, and an operator profiler cheap enough to leave on."""

import atexit

from . import _torch_check

_torch_check.load_extension()

from ._build_info import VERSION
from ._C import (
    Batches,
    Context,
    Event,
    EventList,
    Guard,
    KeyAverage,
    KeyAverages,
    Loop,
    LoopDriver,
    Losses,
    Profile,
    Schedule,
    StepTimes,
    Trainer,
    Trigger,
    after,
    before,
    combine,
    doubling,
    every,
    once,
)
from ._C import finish_all_loops as _finish_all_loops
from ._hook import Hook
from ._profiling_hook import ProfilingHook
from ._ranges import Scope
from ._standalone import Profiler
from .profiler import (
    ProfilerAction,
    ProfilerActivity,
    profile,
    record_function,
    schedule,
    supported_activities,
    tensorboard_trace_handler,
)

__version__ = VERSION
__all__ = [
    "Batches",
    "Context",
    "Event",
    "EventList",
    "Guard",
    "Hook",
    "KeyAverage",
    "KeyAverages",
    "Loop",
    "LoopDriver",
    "Losses",
    "Profile",
    "Profiler",
    "ProfilerAction",
    "ProfilerActivity",
    "ProfilingHook",
    "Schedule",
    "Scope",
    "StepTimes",
    "Trainer",
    "Trigger",
    "after",
    "before",
    "combine",
    "doubling",
    "every",
    "once",
    "profile",
    "record_function",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]

# Hooks must get their ends while Python can still run them.
atexit.register(_finish_all_loops)
