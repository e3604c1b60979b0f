#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/json_output.h"
#include "formats/json_string.h"
#include "model/profile_data.h"

// The pieces that traces and summaries share.

namespace stepscope::detail {

inline constexpr int kTraceFormatVersion = 1;
inline constexpr int kSummaryFormatVersion = 1;
inline constexpr int kMergeFormatVersion = 1;
inline constexpr std::string_view kSummaryFormat = "stepscope-summary";
inline constexpr const char* kMergeKey = "stepscopeMerge";
/// What the inputs of a merge had lost.
inline constexpr const char* kLossesKey = "stepscopeLosses";
inline constexpr const char* kSamplesKey = "stepscopeSamples";

/// In place of the kind's name, on a phase that nobody marked.
inline constexpr std::string_view kInferredSpan = "inferred";

/// By `DeviceSync::Kind`.
inline constexpr auto kSyncNames = std::to_array<std::string_view>(
    {"Context Sync", "Stream Sync", "Event Sync", "Stream Wait Event"});

std::string_view category_of(RangeKind kind);

/// A collective's arguments, each after a comma; empty for other keys.
std::string collective_members(const Key& key);

std::string_view kind_name(RangeKind kind);
std::optional<RangeKind> kind_named(std::string_view name);

/// The `losses`, all `warnings` for people, and as `notices` those that are not said afresh from
/// the counts and keys. Readers take the notices, so that a warning's wording is no part of a
/// format.
Json losses_json(const Losses& losses, const std::vector<std::string>& warnings);
std::vector<std::string> notices_among(std::vector<std::string> warnings, const Losses& losses);
/// What a summary and a run folder's trace both say of the run that they belong to.
Json identity_json(const RunInfo& run);
/// What a trace and a summary both say of a run's FLOPs and layers.
Json attribution_json(const RunInfo& run, const LayerList& layers);
/// A key's layer, ranges and work in a trace, each after a comma.
std::string attribution_members(const Key& key);

/// For each input its shape or, for a tensor list, the list of its shapes.
Json input_dims_json(const Key& key);
Json input_types_json(const Key& key);

}  // namespace stepscope::detail
