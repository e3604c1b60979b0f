"""Training-loop hooks for PyTorch, and an operator profiler cheap enough to leave on."""

import atexit

from . import _torch_check

_torch_check.load_extension()

from ._analysis import Analysis, Diff, analyze, diff, report
from ._build_info import VERSION
from ._C import (
    Batches,
    Checkpoint,
    Context,
    Event,
    EventList,
    GarbageCollection,
    Guard,
    Incident,
    KeyAverage,
    KeyAverages,
    LayerRow,
    LayerTree,
    LineRow,
    Lines,
    Location,
    LogFile,
    Loop,
    LoopDriver,
    LoopPosition,
    Losses,
    MergeResult,
    Peak,
    Profile,
    RangeTime,
    RunStatus,
    Schedule,
    StepHistory,
    StepSpan,
    StepTimes,
    TimeStatistics,
    Timings,
    Trainer,
    Trigger,
    after,
    before,
    combine,
    doubling,
    every,
    latest_checkpoint,
    load,
    measure_peak,
    merge,
    once,
)
from ._C import finish_all_loops as _finish_all_loops
from ._flight_recorder_hook import FlightRecorderHook
from ._frames import Rows
from ._hook import Hook
from ._hooks import (
    CheckpointHook,
    CsvLogHook,
    EarlyStoppingHook,
    LambdaHook,
    MetricGoal,
    NanGuardHook,
    ProgressHook,
    SystemMonitorHook,
    TensorBoardHook,
    TimerHook,
)
from ._profiling_hook import ProfilingHook
from ._ranges import Scope
from ._recording import report_uncaught_exception as _report_uncaught_exception
from ._report import Report
from ._standalone import Profiler
from .profiler import (
    ExecutionTraceObserver,
    ProfilerAction,
    ProfilerActivity,
    kineto_available,
    profile,
    record_function,
    schedule,
    supported_activities,
    tensorboard_trace_handler,
)

__version__ = VERSION
__all__ = [
    "Analysis",
    "Batches",
    "Checkpoint",
    "CheckpointHook",
    "Context",
    "CsvLogHook",
    "Diff",
    "EarlyStoppingHook",
    "Event",
    "EventList",
    "ExecutionTraceObserver",
    "FlightRecorderHook",
    "GarbageCollection",
    "Guard",
    "Hook",
    "Incident",
    "KeyAverage",
    "KeyAverages",
    "LambdaHook",
    "LayerRow",
    "LayerTree",
    "LineRow",
    "Lines",
    "Location",
    "LogFile",
    "Loop",
    "LoopDriver",
    "LoopPosition",
    "Losses",
    "MergeResult",
    "MetricGoal",
    "NanGuardHook",
    "Peak",
    "Profile",
    "Profiler",
    "ProfilerAction",
    "ProfilerActivity",
    "ProfilingHook",
    "ProgressHook",
    "RangeTime",
    "Report",
    "Rows",
    "RunStatus",
    "Schedule",
    "Scope",
    "StepHistory",
    "StepSpan",
    "StepTimes",
    "SystemMonitorHook",
    "TensorBoardHook",
    "TimeStatistics",
    "TimerHook",
    "Timings",
    "Trainer",
    "Trigger",
    "after",
    "analyze",
    "before",
    "combine",
    "diff",
    "doubling",
    "every",
    "kineto_available",
    "latest_checkpoint",
    "load",
    "measure_peak",
    "merge",
    "once",
    "profile",
    "record_function",
    "report",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]

# Hooks must get their ends while Python can still run them.
atexit.register(_finish_all_loops)
atexit.register(_report_uncaught_exception)  # It runs first.
