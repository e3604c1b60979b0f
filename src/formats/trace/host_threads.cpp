#include "formats/trace/host_threads.h"

#include <algorithm>
#include <map>
#include <set>

#include "accounting/ordered_events.h"
#include "formats/json/tokens.h"
#include "formats/json_fields.h"
#include "formats/trace/callers.h"
#include "formats/trace/trace_layout.h"
#include "model/flops/claims.h"

namespace stepscope::detail {
namespace {

constexpr std::string_view kThreadWord = "thread ";

/// Our extra tracks hold a thread's ranges that do not nest, and are named after it.
void rejoin_extra_tracks(std::vector<RawTrack>& tracks) {
  std::map<std::pair<std::string_view, std::string_view>, RawTrack*> by_id;
  for (RawTrack& track : tracks) {
    by_id.try_emplace({track.pid, track.tid}, &track);
  }
  for (RawTrack& extra : tracks) {
    const std::string_view suffix =
        extra.name.ends_with(kInferredTrackSuffix) ? kInferredTrackSuffix : kExtraTrackSuffix;
    if (!extra.name.starts_with(kThreadWord) || !extra.name.ends_with(suffix)) {
      continue;
    }
    extra.name.resize(extra.name.size() - suffix.size());
    const std::string rest = extra.name.substr(std::min(kThreadWord.size(), extra.name.size()));
    const std::string tid = rest.substr(0, rest.find(' '));
    if (const auto own = by_id.find({extra.pid, tid});
        own != by_id.end() && own->second != &extra) {
      std::vector<RawSlice>& slices = own->second->slices;
      slices.insert(slices.end(), extra.slices.begin(), extra.slices.end());
      extra.slices.clear();
    }
  }
}

/// "python" from "thread 12 (python)".
std::string thread_name_in(const RawTrack& track) {
  const std::string opening = std::string(kThreadWord) + track.tid + " (";
  if (track.name.starts_with(opening) && track.name.ends_with(')')) {
    return track.name.substr(opening.size(), track.name.size() - opening.size() - 1);
  }
  return track.name.empty() && !parse_integer(track.tid) ? track.tid : track.name;
}

/// torch numbers ranges as they begin, and we as they end.
void sort_slices(std::vector<RawSlice>& slices, bool numbered_at_end) {
  const auto before = [numbered_at_end](const RawSlice& left, const RawSlice& right) {
    if (const auto order = outer_first(&left.record) <=> outer_first(&right.record); order != 0) {
      return order < 0;
    }
    const bool left_is_call = left.record.key->kind == RangeKind::runtime;
    if (left_is_call != (right.record.key->kind == RangeKind::runtime)) {
      return left_is_call;
    }
    return numbered_at_end ? left.id < right.id : left.id > right.id;
  };
  if (!std::ranges::is_sorted(slices, before)) {
    std::ranges::stable_sort(slices, before);
  }
}

void restore(EventRecord& record, RecordedFile& file, KeyPool& keys, const ReadOptions& options) {
  const Key& key = *record.key;
  RunInfo& run = file.data.run;
  run.has_shapes = run.has_shapes || !key.inputs.empty();
  run.has_stacks = run.has_stacks || key.kind == RangeKind::frame || key.caller != nullptr;
  if (key.kind == RangeKind::frame && options.python_frames_as_rows) {
    record.key = keys.with_kind(&key, RangeKind::op);
  } else if (!file.written_by_us) {
    run.has_layers =
        run.has_layers || (key.kind == RangeKind::frame && names_module_frame(key.name));
    // torch's traces do not say which ranges are async, but those of collectives always are.
    record.async =
        record.async || (is_operator_or_user_range(key.kind) && names_collective(key.name));
  } else if (key.name.starts_with(kImpostorPrefix) &&
             passes_for_a_step(std::string_view(key.name).substr(kImpostorPrefix.size()))) {
    record.key = keys.without_name_prefix(&key, kImpostorPrefix.size());
  }
}

void assign_flops(std::vector<EventRecord>& events, KeyPool& keys) {
  std::vector<FlopClaim> claims;
  for (std::size_t index = 0; index < events.size(); ++index) {
    const EventRecord& event = events[index];
    if (const Key* key = event.key->kind == RangeKind::op ? keys.with_work(event.key) : event.key;
        key->work) {
      claims.push_back({.index = index, .end_ns = event.end_ns, .flops = key->work->flops});
    }
  }
  settle_claims(claims);
  for (const FlopClaim& claim : claims) {
    if (claim.is_granted) {
      events[claim.index].key = keys.with_work(events[claim.index].key);
    }
  }
}

/// Traces do not give torch's id of a thread, which backward nodes use. One thread is usual.
void guess_forward_thread(std::vector<HostThread>& threads) {
  ThreadInfo* busiest = nullptr;
  std::int64_t most = 0;
  std::uint64_t torch_id = 0;
  for (const HostThread& thread : threads) {
    std::int64_t forwards = 0;
    for (const EventRecord& event : *thread.events) {
      torch_id = torch_id == 0 ? event.forward_thread : torch_id;
      forwards += event.sequence >= 0 && event.forward_thread == 0 ? 1 : 0;
    }
    if (forwards > most) {
      most = forwards;
      busiest = thread.info.get();
    }
  }
  if (busiest != nullptr) {
    busiest->torch_id = torch_id;
  }
}

}  // namespace

std::vector<HostThread> make_host_threads(std::vector<RawTrack>& tracks, RecordedFile& file,
                                          KeyPool& keys, const ReadOptions& options) {
  rejoin_extra_tracks(tracks);
  std::vector<HostThread> threads;
  std::set<std::int64_t> taken_ids;
  std::int64_t spare_id = kFirstExtraTrack - 1;
  std::size_t most_slices = 0;
  for (RawTrack& track : tracks) {
    if (track.slices.empty() && track.allocations.empty()) {
      continue;
    }
    std::optional<std::int64_t> id = parse_integer(track.tid);
    while (!id || !taken_ids.insert(*id).second) {
      id = spare_id--;
    }
    if (track.slices.size() > most_slices && track.pid != "0") {
      most_slices = track.slices.size();
      file.data.run.pid = parse_integer(track.pid).value_or(0);
    }
    HostThread& thread = threads.emplace_back(HostThread{
        .info = std::make_shared<ThreadInfo>(ThreadInfo{.id = *id, .name = thread_name_in(track)}),
        .events = std::make_shared<std::vector<EventRecord>>(),
        .allocations = std::move(track.allocations)});
    std::vector<RawSlice> slices = std::move(track.slices);
    sort_slices(slices, file.written_by_us);
    thread.events->reserve(slices.size());
    thread.ids.reserve(slices.size());
    for (RawSlice& slice : slices) {
      restore(slice.record, file, keys, options);
      thread.events->push_back(slice.record);
      thread.ids.push_back(slice.id);
    }
    if (!file.written_by_us) {
      assign_flops(*thread.events, keys);
    }
    for (AllocationRecord& allocation : thread.allocations) {
      allocation.thread = *id;
      file.data.run.has_memory = true;
      file.data.run.has_device_memory = file.data.run.has_device_memory || allocation.device >= 0;
    }
  }
  guess_forward_thread(threads);
  if (file.data.run.has_stacks) {
    assign_callers(threads, keys, !file.written_by_us);
  }
  return threads;
}

}  // namespace stepscope::detail
