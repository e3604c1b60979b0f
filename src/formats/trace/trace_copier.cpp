#include "formats/trace/trace_copier.h"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/json/decoding.h"
#include "formats/json/document_scanner.h"
#include "formats/json/tokens.h"
#include "formats/json_fields.h"
#include "formats/trace/raw_trace.h"

namespace stepscope::detail {
namespace {

/// These join events to each other, and are unique only within a file.
bool is_id_argument(std::string_view key) {
  constexpr auto kKeys = std::to_array<std::string_view>(
      {"External id", "external id", "correlation", "wait_on_cuda_event_record_corr_id",
       "Python id", "Python parent id"});
  return std::ranges::find(kKeys, key) != kKeys.end();
}

}  // namespace

void TraceCopier::open_event() {
  *out_ << (std::exchange(is_first_, false) ? "\n{" : ",\n{");
}

void TraceCopier::name_processes(const ProcessMap& processes) {
  const auto name = [&](std::int64_t pid, const std::string& text) {
    for (const std::string& rest :
         {R"("process_name","args":{"name":)" + json_string(processes.label + text),
          R"("process_sort_index","args":{"sort_index":)" + std::to_string(pid)}) {
      open_event();
      *out_ << R"("ph":"M","pid":)" << pid << R"(,"tid":0,"ts":0,"name":)" << rest << "}}";
    }
  };
  for (const auto& [old_pid, pid] : processes.new_pids) {
    name(pid, old_pid);
  }
  name(processes.other_pid, "markers");
}

void TraceCopier::copy(const RecordedFile& file, ByteSourcePtr source,
                       const ProcessMap* processes) {
  id_offset_ = highest_id_;
  source = decode_to_utf8(std::move(source));
  TextWindow window(*source);
  scan_document(window,
                {.event = [&](const RawEvent& event) { copy_event(event, file, processes); },
                 .strict = true});
}

void TraceCopier::copy_event(const RawEvent& event, const RecordedFile& file,
                             const ProcessMap* processes) {
  const EventFields fields = fields_of(event);
  const bool is_metadata = fields.phase == R"("M")";
  const std::optional<std::int64_t> time_ns = parse_nanoseconds(fields.start);
  if (fields.phase.empty() ||
      (!is_metadata && (!time_ns || (time_ns == 0 && file.has_zeroed_times)))) {
    return;
  }
  std::string pid(fields.pid);
  if (processes != nullptr) {
    const auto known = processes->new_pids.find(track_label(fields.pid));
    const bool is_known = known != processes->new_pids.end();
    if (is_metadata && (!is_known || fields.name == R"("process_sort_index")")) {
      return;
    }
    pid = std::to_string(is_known ? known->second : processes->other_pid);
  }

  open_event();
  *out_ << R"("pid":)" << (pid.empty() ? "0" : pid) << R"(,"ts":)";
  // Markers can lie long before the first real event.
  out_->microseconds(std::clamp(time_ns.value_or(0) + file.base_ns, base_ns_, kLargestNumber) -
                     base_ns_);
  for (const auto& [key, value] : event.members) {
    if (key != "pid" && key != "ts") {
      *out_ << ",\"" << key << "\":";
      key == "id" ? write_id(value) : void(*out_ << value);
    }
  }
  if (event.has_arguments) {
    const bool names_process =
        processes != nullptr && is_metadata && fields.name == R"("process_name")";
    copy_arguments(event, names_process ? processes->label : "");
  }
  *out_ << "}";
}

void TraceCopier::copy_arguments(const RawEvent& event, const std::string& name_prefix) {
  const char* separator = "";
  *out_ << R"(,"args":{)";
  for (const auto& [key, value] : event.arguments) {
    *out_ << std::exchange(separator, ",") << "\"" << key << "\":";
    if (is_id_argument(key)) {
      write_id(value);
    } else if (key == "name" && value.starts_with('"')) {
      *out_ << "\"" << name_prefix << value.substr(1);
    } else {
      *out_ << value;
    }
  }
  *out_ << "}";
}

/// 0 and -1 mean "none".
void TraceCopier::write_id(std::string_view token) {
  constexpr std::int64_t kHighestUsualId = std::int64_t{1} << 40U;
  const std::int64_t id = parse_integer(token).value_or(0);
  if (id <= 0 || id > kHighestUsualId) {
    *out_ << token;
    return;
  }
  highest_id_ = std::max(highest_id_, id + id_offset_);
  *out_ << id + id_offset_;
}

}  // namespace stepscope::detail
