#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/output_file.h"
#include "base/text_buffer.h"
#include "formats/trace/device_trace.h"
#include "formats/trace/trace_layout.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// What a trace says before its events.
struct TraceHeading {
  Losses losses{};
  std::vector<std::string> warnings{};
  std::shared_ptr<const Metadata> metadata{};
  LayerList layers{};
  bool names_run = false;   ///< A run folder's trace does; an export may cover several runs.
  bool is_thinned = false;  ///< Some of the run's recorded steps have no trace, on purpose.
  SampleSets samples{};
};

/// Writes the traces of one session. Each key is formatted once, so an event costs a few copies and
/// three numbers.
class ChromeTraceWriter {
 public:
  explicit ChromeTraceWriter(RunInfo run);

  [[nodiscard]] RunInfo& run() { return run_; }

  void write(OutputFile& file, const Segments& segments, const TraceHeading& heading,
             const DeviceActivity& device = {});

 private:
  /// The text before and after an event's own numbers.
  struct KeyText {
    const Key* key = nullptr;  ///< Ids repeat across the sessions of a combined profile.
    std::uint32_t id = 0;      ///< A key's address is used again once the key has been freed.
    std::string opening;
    std::string closing;
    std::string call_site;  ///< Made on first use.
  };

  KeyText& text_of(const Key& key);
  void write_heading(TextBuffer& out, const TraceHeading& heading) const;
  void write_track_names(TextBuffer& out, const std::vector<Track>& tracks) const;
  void write_events(TextBuffer& out, const Track& track, DeviceTraceWriter& device);
  void write_allocation(TextBuffer& out, const AllocationRecord& allocation) const;
  void write_flow(TextBuffer& out, const Flow& flow);

  RunInfo run_;
  std::int64_t base_unix_ns_;
  std::int64_t to_trace_time_ns_;
  std::vector<KeyText> key_texts_;  ///< By `Key::id`.
  std::vector<char> buffer_;
  // These run on across a session's files, so that the files can be joined.
  std::int64_t last_external_id_ = 0;
  std::int64_t last_flow_id_ = 0;
};

}  // namespace stepscope::detail
