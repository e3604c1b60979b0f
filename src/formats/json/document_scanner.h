#pragma once

#include <stepscope/profile.h>

#include <cstdint>
#include <string>
#include <vector>

#include "formats/json/array_scanner.h"

namespace stepscope::detail {

struct DocumentSinks {
  EventSink event{};
  /// For a summary's entries. If they come before its `format`, they are a member like any other.
  EventSink entry{};
  /// Every value of every event is strict JSON. It is several times slower.
  bool strict = false;
};

/// What a file has beside its events or entries.
struct Document {
  Metadata members{};
  bool has_events = false;
  bool is_bare_array = false;
  bool is_cut_off = false;
  bool has_text_after_end = false;
  std::int64_t lost_elements = 0;
  std::vector<std::string> broken_keys{};
};

/// Reads a JSON file's top level. Throws `Refusal` as soon as it is plainly no trace or summary.
Document scan_document(TextWindow& window, const DocumentSinks& sinks);

}  // namespace stepscope::detail
