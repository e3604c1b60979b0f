#include "formats/trace/raw_trace.h"

#include <algorithm>

#include "formats/json/json_value.h"
#include "formats/json/refusal.h"
#include "formats/json/tokens.h"

namespace stepscope::detail {
namespace {

using Role = SliceMeaning::Role;

/// Anything longer is a counter that overflowed.
constexpr std::int64_t kLongestSliceNs = std::int64_t{365} * 24 * 3600 * 1'000'000'000;
constexpr std::int64_t kMostBytes = std::int64_t{1} << 42U;

std::int64_t integer_or(std::string_view token, std::int64_t fallback) {
  return token.empty() ? fallback : parse_integer(token).value_or(fallback);
}

std::int32_t small_id(std::string_view token) {
  return static_cast<std::int32_t>(integer_or(token, -1));
}

std::int64_t bytes_in(std::string_view token, std::int64_t fallback) {
  return std::clamp(integer_or(token, fallback), -kMostBytes, kMostBytes);
}

float figure_in(std::string_view token) {
  constexpr int kDecimals = 6;
  const auto scaled = parse_scaled(token, kDecimals);
  return scaled ? static_cast<float>(static_cast<double>(*scaled) / 1e6) : -1;
}

}  // namespace

std::string track_label(std::string_view token) {
  const auto number = parse_integer(token);
  return number ? std::to_string(*number) : text_in(parse_leniently(token));
}

void RawTrace::add(const RawEvent& event) {
  const EventFields fields = fields_of(event);
  if (fields.phase.size() != 3) {
    constexpr std::int64_t kMostBeforeAnyEvent = 1000;
    if (++counts.incomplete > kMostBeforeAnyEvent && counts.events == 0) {
      throw Refusal("its array does not hold trace events");
    }
    return;
  }
  ++counts.events;
  const char phase = fields.phase[1];
  if (fields.name == R"("[memory]")" || fields.name == R"("[memory note]")") {
    add_allocation(fields, arguments_of(event));
  } else if (fields.name == R"("[OutOfMemory]")") {
    ++counts.out_of_memory;
  } else if (phase == 'X') {
    add_slice(fields, arguments_of(event));
  } else if (phase == 'M' && fields.name == R"("thread_name")") {
    track_of(fields).name = text_in(parse_leniently(arguments_of(event).name));
  } else if (phase == 'M' && fields.name == R"("process_name")") {
    process_names[track_label(fields.pid)] = text_in(parse_leniently(arguments_of(event).name));
  } else if (phase == 'C') {
    // Our own counter only repeats the allocations, for viewers.
    counts.counter_readings += fields.name.starts_with(R"("memory on )") ? 0 : 1;
  } else if (phase == 'B') {
    ++counts.begins;
  }
}

RawTrack& RawTrace::track_of(const EventFields& fields) {
  const std::string_view last = spelling_;
  if (last.size() == fields.pid.size() + 1 + fields.tid.size() && last.starts_with(fields.pid) &&
      last[fields.pid.size()] == '\0' && last.ends_with(fields.tid)) {
    return tracks[last_track_];
  }
  spelling_.assign(fields.pid).append(1, '\0').append(fields.tid);
  auto known = tracks_by_spelling_.find(spelling_);
  if (known == tracks_by_spelling_.end()) {
    const auto [place, is_new] = tracks_by_label_.try_emplace(
        {track_label(fields.pid), track_label(fields.tid)}, tracks.size());
    if (is_new) {
      tracks.push_back({.pid = place->first.first, .tid = place->first.second});
    }
    known = tracks_by_spelling_.emplace(spelling_, place->second).first;
  }
  last_track_ = known->second;
  return tracks[last_track_];
}

std::int64_t RawTrace::duration_of(const EventFields& fields) {
  const std::int64_t duration_ns = parse_nanoseconds(fields.duration).value_or(-1);
  if (duration_ns < 0 || duration_ns > kLongestSliceNs) {
    ++counts.bad_durations;
    return 0;
  }
  total_duration_ns_ += duration_ns;
  if (total_duration_ns_ > kLargestNumber / 2) {
    throw Refusal("its durations add up to more than the limit of 70 years");
  }
  return duration_ns;
}

void RawTrace::add_slice(const EventFields& fields, const EventArguments& arguments) {
  const SliceMeaning& meaning = keys_->meaning_of(fields, arguments);
  if (meaning.role == Role::ignored) {
    return;
  }
  if (meaning.role == Role::unknown) {
    ++counts.unknown_categories[meaning.key->name];
    return;
  }
  const std::optional<std::int64_t> start_ns = parse_nanoseconds(fields.start);
  if (!start_ns || *start_ns > kLargestNumber - kLongestSliceNs || fields.name.empty() ||
      fields.name == "null" || fields.duration.empty()) {
    ++counts.incomplete;
    return;
  }
  ++counts.kept;
  const std::int64_t end_ns = *start_ns + duration_of(fields);
  RawTrack& track = track_of(fields);
  std::int64_t correlation = integer_or(arguments.correlation, -1);
  const StreamId stream = meaning.role == Role::host
                              ? StreamId{}
                              : StreamId{small_id(arguments.device), small_id(arguments.stream)};
  if (meaning.role == Role::sync) {
    track.syncs.push_back({.sync = {.kind = meaning.sync,
                                    .stream = stream,
                                    .event_stream = small_id(arguments.awaited_stream)},
                           .correlation = correlation,
                           .event_correlation = integer_or(arguments.awaited_correlation, -1)});
  } else if (meaning.role == Role::device) {
    // The legacy exporter writes an operator's time on the device straight after the operator.
    correlation = fields.category.empty() ? last_legacy_id_ : correlation;
    track.work.push_back({.work = {.key = meaning.key,
                                   .start_ns = *start_ns,
                                   .end_ns = end_ns,
                                   .stream = stream,
                                   .bytes = bytes_in(arguments.bytes, -1),
                                   .occupancy_percent = figure_in(arguments.occupancy),
                                   .blocks_per_sm = figure_in(arguments.blocks_per_sm)},
                          .correlation = correlation});
  } else {
    const RangeKind kind = meaning.key->kind;
    const auto forward_thread = static_cast<std::uint64_t>(integer_or(arguments.forward_thread, 0));
    last_legacy_id_ = counts.events;
    track.has_categories = track.has_categories || !unquoted(fields.category).empty();
    track.slices.push_back(
        {.record = {.key = keys_->with_values(meaning.key, arguments),
                    .start_ns = *start_ns,
                    .end_ns = end_ns,
                    .sequence =
                        kind == RangeKind::step ? meaning.step : integer_or(arguments.sequence, -1),
                    .forward_thread =
                        short_thread_id(forward_thread) & EventRecord::kForwardThreadMask,
                    .async = arguments.async == "true",
                    .has_children = arguments.async == "true" && arguments.has_children == "true"},
         .id = kind == RangeKind::runtime ? correlation
                                          : integer_or(arguments.external_id, counts.events)});
    if (kind == RangeKind::runtime && !arguments.size.empty()) {
      track.call_bytes.emplace_back(correlation, bytes_in(arguments.size, -1));
    }
  }
}

void RawTrace::add_allocation(const EventFields& fields, const EventArguments& arguments) {
  const std::optional<std::int64_t> time_ns = parse_nanoseconds(fields.start);
  if (!time_ns || arguments.bytes.empty()) {
    ++counts.incomplete;
    return;
  }
  ++counts.kept;
  // torch's types for the CPU, MKLDNN and IDEEP.
  const std::int64_t type = integer_or(arguments.device_type, 0);
  const bool on_host = type == 0 || type == 2 || type == 5;
  track_of(fields).allocations.push_back(
      {.time_ns = *time_ns,
       .bytes = bytes_in(arguments.bytes, 0),
       .address = integer_or(arguments.address, 0),
       .total_allocated = bytes_in(arguments.total_allocated, 0),
       .total_reserved = bytes_in(arguments.total_reserved, 0),
       .device = on_host ? -1 : std::max<std::int64_t>(integer_or(arguments.device, 0), 0)});
  block_members_.read(arguments, track_of(fields).allocations.back());
}

}  // namespace stepscope::detail
