#pragma once

#include "formats/json/json_value.h"
#include "formats/recorded_file.h"

// What a file says before or after its events.

namespace stepscope::detail {

/// Null if it is absent.
JsonValue member_value(const Metadata& members, const char* key);

/// Throws `Refusal` if `heading` has a `format_version` that this release does not know.
void check_version(const JsonValue& heading, int newest);

/// A count that is safe to add to others.
std::int64_t count_in(const JsonValue& value);

/// Takes `losses`, `warnings` and `thinned` from one of our own headings.
void read_losses(const JsonValue& heading, ProfileData& data);

/// Takes the layers, the peak, and whether layers and FLOPs were recorded.
void read_attribution(const JsonValue& heading, ProfileData& data);

/// Takes what tells the run of a summary, or of a run folder's trace, from other runs.
void read_identity(const JsonValue& heading, RecordedFile& file);

/// All but the events.
RecordedFile read_trace_heading(Metadata members);

}  // namespace stepscope::detail
