#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "files/output_file.h"
#include "files/text_buffer.h"
#include "files/trace_layout.h"
#include "profile/profile_data.h"

namespace stepscope::detail {

/// Writes the traces of one capture. Each key is formatted once, so an event costs a few copies and
/// three numbers.
class ChromeTraceWriter {
 public:
  explicit ChromeTraceWriter(RunInfo run);

  /// `losses` and `warnings` go into the file's metadata.
  void write(OutputFile& file, const Segments& segments, const Losses& losses,
             const std::vector<std::string>& warnings);

 private:
  /// The text before and after an event's own numbers.
  struct KeyText {
    std::string opening;
    std::string closing;
  };

  const KeyText& text_of(const Key& key);
  void write_metadata(TextBuffer& out, const Losses& losses,
                      const std::vector<std::string>& warnings) const;
  void write_track_names(TextBuffer& out, const std::vector<Track>& tracks) const;
  void write_events(TextBuffer& out, const Track& track);
  void write_flow(TextBuffer& out, const Flow& flow);

  RunInfo run_;
  std::int64_t base_unix_ns_;
  std::int64_t to_trace_time_ns_;
  std::vector<KeyText> key_texts_;  ///< By `Key::id`.
  std::vector<char> buffer_;
  // These run on across a capture's files, so that the files can be joined.
  std::int64_t last_external_id_ = 0;
  std::int64_t last_flow_id_ = 0;
};

}  // namespace stepscope::detail
