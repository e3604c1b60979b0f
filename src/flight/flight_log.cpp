#include "flight/flight_log.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/live_lock.h"
#include "base/text.h"
#include "formats/flight/reading.h"
#include "formats/frames_json.h"
#include "formats/json/json_value.h"
#include "formats/json/refusal.h"
#include "formats/json_fields.h"
#include "formats/trace/trace_layout.h"
#include "run_folder/run_layout.h"

namespace stepscope::detail {
namespace {

std::optional<Key> key_on_line(std::string_view names, std::size_t offset) {
  if (offset >= names.size() || (offset > 0 && names[offset - 1] != '\n')) {
    return std::nullopt;
  }
  const JsonValue line = parse_leniently(names.substr(offset, names.find('\n', offset) - offset));
  const JsonValue::array_t& fields = items_of(line);
  const std::optional<RangeKind> kind =
      fields.size() == 4 ? kind_named(text_in(fields[0])) : std::nullopt;
  if (!kind || *kind == RangeKind::step || *kind == RangeKind::device_range) {
    return std::nullopt;
  }
  return Key{
      .kind = *kind, .name = text_in(fields[1]), .inputs = inputs_from(fields[2], fields[3])};
}

class Decoder {
 public:
  explicit Decoder(const FlightSnapshot& snapshot) : snapshot_(&snapshot) {
    const FlightHeader& header = snapshot.header;
    log_.run = run_of(header);
    log_.losses.damaged_events = snapshot.damaged;
    log_.losses.dropped_device_records =
        std::clamp<std::int64_t>(header.dropped_device_records, 0, INT32_MAX);
  }

  FlightLog decode() && {
    choose_start();
    for (const SnapshotRun& run : snapshot_->runs) {
      add_run(run);
    }
    for (auto& [id, track] : log_.threads) {
      std::ranges::stable_sort(track.events, {}, [](const FlightEvent& event) {
        return std::tuple(event.start_ns, -event.end_ns, event.step < 0);
      });
      for (const FlightEvent& event : track.events) {
        if (event.step >= 0) {
          log_.steps.push_back({.event = event, .thread = id});
        }
      }
    }
    std::ranges::sort(log_.steps, {}, [](const FlightStep& step) { return step.event.start_ns; });
    std::ranges::sort(log_.samples, {}, [](const FlightSample& each) { return each.time.end_ns; });
    mark_validation();
    add_warnings();
    return std::move(log_);
  }

 private:
  /// A step whose first operators were overwritten is left out, unless it is the last.
  void choose_start() {
    std::set<std::int64_t> starts;
    for (const SnapshotRun& run : snapshot_->runs) {
      for (const auto& [record, has_ended] : run.ranges) {
        if (!has_ended) {
          in_slots_.insert(identity_of(record));
        }
        if ((record.label & FlightLabel::kStep) != 0 && record.start_ns >= snapshot_->from_ns) {
          starts.insert(record.start_ns);
        }
      }
    }
    from_ns_ = snapshot_->from_ns;
    if (!starts.empty() && *starts.begin() <= snapshot_->header.lost_until_ns) {
      const auto whole = starts.upper_bound(snapshot_->header.lost_until_ns);
      last_step_is_partial_ = whole == starts.end();
      from_ns_ = last_step_is_partial_ ? *starts.rbegin() : *whole;
    }
    for (const SnapshotRun& run : snapshot_->runs) {
      for (const auto& [record, has_ended] : run.ranges) {
        if (has_ended) {
          in_slots_.erase(identity_of(record));
        }
      }
    }
  }

  static std::pair<std::int64_t, std::uint64_t> identity_of(const FlightRecord& record) {
    const bool is_step = (record.label & FlightLabel::kStep) != 0;
    return {record.start_ns,
            record.label & ~(FlightLabel::kAsync | (is_step ? FlightLabel::kLacksOperators : 0))};
  }

  const Key* keep(Key key) {
    key.id = static_cast<std::uint32_t>(log_.keys->size());
    return &log_.keys->emplace_back(std::move(key));
  }

  const Key* key_for(std::uint64_t label) {
    if ((label & FlightLabel::kStep) != 0) {
      return step_key_;
    }
    const auto [known, is_new] = keys_.try_emplace(FlightLabel::name_in(label));
    if (is_new) {
      std::optional<Key> key = key_on_line(snapshot_->names, known->first);
      known->second = key ? keep(*std::move(key)) : nullptr;
    }
    return known->second;
  }

  void add_run(const SnapshotRun& run) {
    for (const auto& [record, has_ended] : run.ranges) {
      if (has_ended ? record.end_ns <= from_ns_ : !in_slots_.contains(identity_of(record))) {
        continue;
      }
      const Key* key = key_for(record.label);
      if (key == nullptr || run.thread.id == 0 || run.thread.id >= kFirstExtraTrack ||
          is_on_device(key->kind) != (run.thread.id < 0)) {
        ++log_.losses.damaged_events;
        continue;
      }
      if (key->kind == RangeKind::frame) {
        log_.samples.push_back({.time = {record.start_ns, record.end_ns},
                                .thread = run.thread.id,
                                .frames = frames_from(parse_leniently(key->name))});
        continue;
      }
      FlightTrack& track = log_.threads[run.thread.id];
      if (!track.thread) {
        track.thread = std::make_shared<ThreadInfo>(
            ThreadInfo{.id = run.thread.id, .name = text_of(run.thread.name)});
      }
      const bool is_open = !has_ended || (record.end_ns > snapshot_->until_ns && run.thread.id > 0);
      log_.losses.cut_ranges += is_open ? 1 : 0;
      track.events.push_back(
          {.key = key,
           .start_ns = record.start_ns,
           .end_ns = is_open ? snapshot_->until_ns : record.end_ns,
           .step = key == step_key_ ? FlightLabel::number_in(record.label) : -1,
           .is_open = is_open,
           .is_async = (record.label & FlightLabel::kAsync) != 0,
           .lacks_operators =
               key == step_key_ && (record.label & FlightLabel::kLacksOperators) != 0,
           .correlation = key->kind == RangeKind::runtime || is_on_device(key->kind)
                              ? FlightLabel::number_in(record.label)
                              : 0});
    }
  }

  void mark_validation() {
    std::map<std::int64_t, std::int64_t> starts_by_end;
    for (const auto& [id, track] : log_.threads) {
      for (const FlightEvent& event : track.events) {
        if (event.key->kind == RangeKind::validation) {
          starts_by_end[event.end_ns] = event.start_ns;
        }
      }
    }
    std::unordered_map<const Key*, const Key*> twins;
    for (auto& [id, track] : log_.threads) {
      for (FlightEvent& event : track.events) {
        const auto pass = starts_by_end.lower_bound(event.start_ns);
        if (event.step >= 0 || pass == starts_by_end.end() || pass->second > event.start_ns) {
          continue;
        }
        const Key*& twin = twins[event.key];
        if (twin == nullptr) {
          Key key = *event.key;
          key.in_validation = true;
          twin = keep(std::move(key));
        }
        event.key = twin;
      }
    }
  }

  void add_warnings() {
    const auto warn = [&](bool applies, std::string warning) {
      if (applies) {
        log_.warnings.push_back(std::move(warning));
      }
    };
    const FlightHeader& header = snapshot_->header;
    warn(snapshot_->is_cut_off, "the flight file is cut off, so operators may be missing");
    warn(log_.losses.damaged_events > 0,
         counted(log_.losses.damaged_events, "damaged record") + " of the flight file left out");
    warn(last_step_is_partial_, "the ring no longer held the start of step " +
                                    std::to_string(log_.last_step()) + "; raise ring_bytes");
    warn(header.names_are_full != 0,
         "the flight file's names were full, so some shapes and range names are missing");
    warn(header.unseen_threads > 0,
         counted(header.unseen_threads, "thread") +
             " not recorded: a ring takes 256 at a time, or one for each 6 KiB of ring_bytes");
  }

  const FlightSnapshot* snapshot_;
  FlightLog log_;
  const Key* step_key_ = keep({.kind = RangeKind::step, .name = std::string(kStepName)});
  std::unordered_map<std::size_t, const Key*> keys_;
  std::set<std::pair<std::int64_t, std::uint64_t>> in_slots_;  ///< And in no chunk.
  std::int64_t from_ns_ = 0;
  bool last_step_is_partial_ = false;
};

}  // namespace

FlightLog decode_flight(const FlightSnapshot& snapshot) {
  return Decoder(snapshot).decode();
}

FlightLog read_flight(const std::filesystem::path& path, const FlightWindow& window) {
  const bool is_running = is_live(path);
  FlightLog log = read_flight_file(path, [&](const ReadAt& read) {
    FlightSnapshot snapshot = take_snapshot(read, window);
    // A process that is stopped gives no sign of life, and its open ranges go on all the same.
    if (const FlightHeader& header = snapshot.header; is_running && !window.until_ns) {
      snapshot.until_ns =
          std::max(snapshot.until_ns, std::min(header.heartbeat_ns, snapshot.until_ns) +
                                          std::min(silence_ns(header), kLatestFlightNs));
    }
    return decode_flight(snapshot);
  });
  log.is_live = is_running && is_live(path);
  return log;
}

}  // namespace stepscope::detail
