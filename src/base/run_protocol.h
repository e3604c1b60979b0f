#pragma once

// What `stepscope run`, the shim and the profiler inside a process agree on.

namespace stepscope::injected {

// Environment variables. The command sets or removes every one.
inline constexpr const char* kScratchVariable = "STEPSCOPE_RUN_SCRATCH";
/// A second scratch folder, in memory, for when the first one's disk is full.
inline constexpr const char* kSpareScratchVariable = "STEPSCOPE_RUN_SPARE_SCRATCH";
inline constexpr const char* kOutputVariable = "STEPSCOPE_RUN_OUTPUT_DIR";
/// The command's id. It also ends each worker's name.
inline constexpr const char* kTagVariable = "STEPSCOPE_RUN_TAG";
inline constexpr const char* kMarkerVariable = "STEPSCOPE_RUN_STEP_MARKER";
inline constexpr const char* kRequestVariable = "STEPSCOPE_RUN_REQUEST";
inline constexpr const char* kBudgetVariable = "STEPSCOPE_RUN_BUDGET";
inline constexpr const char* kSampleRateVariable = "STEPSCOPE_RUN_SAMPLE_RATE";
inline constexpr const char* kPeakFlopsVariable = "STEPSCOPE_RUN_PEAK_FLOPS";
inline constexpr const char* kPrometheusVariable = "STEPSCOPE_RUN_PROMETHEUS_FILE";
// These are on if set.
inline constexpr const char* kStackVariable = "STEPSCOPE_RUN_WITH_STACK";
inline constexpr const char* kHostOnlyVariable = "STEPSCOPE_RUN_HOST_ONLY";
inline constexpr const char* kNoSourceVariable = "STEPSCOPE_RUN_NO_SOURCE";
inline constexpr const char* kNoTracesVariable = "STEPSCOPE_RUN_NO_TRACES";
inline constexpr const char* kEveryStepVariable = "STEPSCOPE_RUN_EVERY_STEP";
inline constexpr const char* kGzipVariable = "STEPSCOPE_RUN_GZIP";
inline constexpr const char* kMemoryVariable = "STEPSCOPE_RUN_PROFILE_MEMORY";
inline constexpr const char* kFlopsVariable = "STEPSCOPE_RUN_WITH_FLOPS";

// Notes: files in the scratch folder, each left by the first process that it is true of.
inline constexpr const char* kStartedNote = "started";
inline constexpr const char* kSeveralNote = "several-started";
inline constexpr const char* kSteppedNote = "stepped";
inline constexpr const char* kRefusedNote = "refused";
inline constexpr const char* kLateNote = "late";
inline constexpr const char* kReplacedNote = "replaced";
inline constexpr const char* kMarkerThreadsNote = "marker-on-several-threads";

}  // namespace stepscope::injected
