#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/text_buffer.h"
#include "formats/json/event_parser.h"
#include "formats/recorded_file.h"

namespace stepscope::detail {

/// Where a rank's processes go in a timeline of several ranks.
struct ProcessMap {
  std::string label{};
  std::map<std::string, std::int64_t> new_pids{};
  /// For the processes that hold only markers, counters and the like.
  std::int64_t other_pid = 0;
};

/// Streams files' events into one array, on one time base and with ids that do not collide.
class TraceCopier {
 public:
  TraceCopier(TextBuffer& out, std::int64_t base_ns) : out_(&out), base_ns_(base_ns) {}

  void name_processes(const ProcessMap& processes);
  /// Without `processes`, pids stay as they are.
  void copy(const RecordedFile& file, ByteSourcePtr source, const ProcessMap* processes);

 private:
  void copy_event(const RawEvent& event, const RecordedFile& file, const ProcessMap* processes);
  void copy_arguments(const RawEvent& event, const std::string& name_prefix);
  void write_id(std::string_view token);
  void open_event();

  TextBuffer* out_;
  std::int64_t base_ns_;
  bool is_first_ = true;
  std::int64_t id_offset_ = 0;
  std::int64_t highest_id_ = 0;
};

}  // namespace stepscope::detail
