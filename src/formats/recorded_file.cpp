#include "formats/recorded_file.h"

#include <algorithm>
#include <iterator>

#include "base/text.h"
#include "formats/headings.h"
#include "formats/json/decoding.h"
#include "formats/json/document_scanner.h"
#include "formats/json/refusal.h"
#include "formats/json_fields.h"
#include "formats/summary/summary_reader.h"
#include "formats/trace/categories.h"
#include "formats/trace/device_processes.h"
#include "formats/trace/event_relay.h"
#include "formats/trace/raw_trace.h"
#include "formats/trace/trace_assembly.h"

namespace stepscope::detail {
namespace {

[[noreturn]] void refuse_other_json(const Document& document, const std::string& damage) {
  const Metadata& members = document.members;
  if (members.contains("schema") && members.contains("nodes")) {
    throw Refusal(
        "it is an execution trace, which has no timings; use the file from export_chrome_trace");
  }
  if (document.is_cut_off || !damage.empty()) {
    throw Refusal((damage.empty() ? "it is cut off or malformed" : damage) + " before any event");
  }
  std::string keys;
  int count = 0;
  for (auto member = members.begin(); member != members.end() && count < 5; ++member, ++count) {
    keys += (keys.empty() ? "; its keys include " : ", ") + shortened(printable(member->first), 40);
  }
  throw Refusal("it is JSON, but neither a trace, with a \"traceEvents\" array, nor a summary" +
                keys);
}

void refuse_if_nothing_kept(const Document& document, const RawCounts& counts,
                            const std::string& damage) {
  if (counts.kept > 0) {
    return;
  }
  if (document.is_cut_off) {
    refuse_other_json(document, damage);
  }
  if (!counts.unknown_categories.empty() || counts.begins > 0) {
    throw Refusal("it is a Chrome trace, but none of its events are PyTorch's");
  }
  if (document.lost_elements + counts.incomplete > 0 ||
      (document.is_bare_array && counts.events == 0)) {
    throw Refusal("its array holds no whole trace event");
  }
}

std::vector<std::string> describe_damage(const Document& document, const RawCounts& counts,
                                         const std::string& damage, const char* noun) {
  std::vector<std::string> faults;
  const auto add = [&](std::int64_t count, const std::string& thing, const std::string& rest) {
    if (count > 0) {
      faults.push_back(counted(count, thing) + rest);
    }
  };
  const std::int64_t lost = document.lost_elements + counts.incomplete;
  const std::string tally = counted(counts.events, std::string("whole ") + noun) + " kept, " +
                            std::to_string(lost) + " lost";
  if (document.is_cut_off) {
    faults.push_back((damage.empty() ? "it is cut off" : damage) + ": " + tally +
                     ", and any after the cut");
  } else {
    if (lost > 0) {
      faults.push_back("at least " + counted(lost, std::string("damaged ") + noun) +
                       " lost; the rest are kept");
    }
    if (!damage.empty()) {
      faults.push_back(damage + ": " + tally);
    }
  }
  for (const std::string& key : document.broken_keys) {
    faults.push_back("malformed text skipped at the key \"" + shortened(valid_utf8(key), 40) + '"');
  }
  if (document.has_text_after_end) {
    faults.emplace_back("text after the end of the JSON was not read");
  }
  add(counts.bad_durations, "negative or overflowed duration", " set to 0");
  add(counts.begins, "range", " with separate begin and end events left out");
  add(counts.out_of_memory, "out-of-memory error", " recorded");
  add(counts.counter_readings, "counter reading", std::string(kCountersLeftOut));
  for (const auto& [process, count] : counts.unknown_processes) {
    add(count, "event",
        " of the process \"" + shortened(process, 40) +
            "\" left out: they are neither PyTorch's operators nor device work that we know");
  }
  for (const auto& [category, count] : counts.unknown_categories) {
    const std::string quoted = " category \"" + shortened(category, 40) + '"';
    if (is_counter_category(lower_case(category))) {
      add(count, "counter range", (" of the" + quoted).append(kCountersLeftOut));
    } else {
      add(count, "event", " of the unknown" + quoted + " left out");
    }
  }
  constexpr std::size_t kMostFaults = 20;
  faults.resize(std::min(faults.size(), kMostFaults));
  return faults;
}

/// A merged trace lists each rank's own top-level members, and the pids that were given to it.
std::vector<RecordedFile> split_merged(const Metadata& members, std::vector<RawTrack> tracks,
                                       KeyPool& keys, const ReadOptions& options) {
  const JsonValue merge = member_value(members, kMergeKey);
  check_version(merge, kMergeFormatVersion);
  std::vector<RecordedFile> files;
  for (const JsonValue& rank : items_of(member_of(merge, "ranks"))) {
    Metadata own{{"baseTimeNanoseconds", member_value(members, "baseTimeNanoseconds").dump()}};
    for (const auto& member : member_of(rank, "members").items()) {
      own.try_emplace(member.key(), member.value().dump());
    }
    std::vector<RawTrack> own_tracks;
    for (RawTrack& track : tracks) {
      if (const JsonValue& old = member_of(member_of(rank, "pids"), track.pid.c_str());
          !old.is_null()) {
        own_tracks.push_back(std::exchange(track, {}));
        own_tracks.back().pid = text_in(old);
      }
    }
    files.push_back(assemble_trace(std::move(own), std::move(own_tracks), keys, options));
    files.back().is_merged = true;
  }
  if (files.empty()) {
    throw Refusal(std::string("its key \"") + kMergeKey + "\" lists no ranks");
  }
  return files;
}

}  // namespace

std::vector<RecordedFile> read_recorded_file(ByteSourcePtr source,
                                             const std::filesystem::path& path,
                                             const std::shared_ptr<KeyPool>& keys,
                                             const ReadOptions& options) {
  source = decode_to_utf8(std::move(source));
  if (source->peek(1).empty() && !source->damage().empty()) {
    refuse_other_json({}, source->damage());
  }
  TextWindow window(*source, options.window_size);
  RawTrace trace(*keys);
  SummaryReader summary(*keys);
  EventRelay relay([&](const RawEvent& event) { trace.add(event); });
  const auto add_entry = [&](const RawEvent& entry) {
    relay.finish();  // Both use the keys.
    summary.add_entry(entry.members);
  };
  Document document = scan_document(
      window, {.event = [&](const RawEvent& event) { relay.add(event); }, .entry = add_entry});
  relay.finish();

  std::vector<RecordedFile> files;
  RawCounts& counts = trace.counts;
  if (document.has_events) {
    refuse_if_nothing_kept(document, counts, source->damage());
    sort_out_device_processes(trace, *keys);
    if (document.members.contains(kMergeKey)) {
      files = split_merged(document.members, std::move(trace.tracks), *keys, options);
    } else {
      files.push_back(
          assemble_trace(std::move(document.members), std::move(trace.tracks), *keys, options));
    }
  } else if (text_in(member_value(document.members, "format")) == kSummaryFormat) {
    const JsonValue unstreamed = member_value(document.members, "entries");
    for (const JsonValue& entry : items_of(unstreamed)) {
      summary.add_entry(entry);
    }
    document.members.erase("entries");
    counts = {.events = summary.whole_entries(), .incomplete = summary.broken_entries()};
    if (document.is_cut_off && counts.events == 0) {
      refuse_other_json(document, source->damage());
    }
    files.push_back(summary.finish(document.members));
  } else {
    refuse_other_json(document, source->damage());
  }

  std::vector<std::string> faults =
      describe_damage(document, counts, source->damage(), document.has_events ? "event" : "row");
  for (RecordedFile& file : files) {
    file.path = path;
    file.data.key_storage = keys;
  }
  ProfileData& first = files.front().data;
  first.losses.damaged_events += document.lost_elements + counts.incomplete;
  for (const std::string& fault : faults) {
    first.notices.push_back(path.string() + ": " + fault);
  }
  if (document.is_cut_off || !source->damage().empty()) {
    first.unfit.push_back(path.string() + ": " + faults.front());
  }
  return files;
}

}  // namespace stepscope::detail
