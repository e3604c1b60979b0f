#include "formats/flight/status.h"

#include <algorithm>
#include <memory>
#include <ranges>

#include "base/json_output.h"
#include "base/live_lock.h"
#include "formats/flight/reading.h"
#include "formats/frames_json.h"
#include "formats/json/decoding.h"
#include "formats/json_fields.h"

namespace stepscope::detail {
namespace {

constexpr std::string_view kStatusFormat = "stepscope-status";
constexpr std::int64_t kStatusFormatVersion = 1;

/// A damaged figure must not overflow a sum or a difference.
std::int64_t bounded(std::int64_t figure, std::int64_t least = 0) {
  return std::clamp(figure, least, (std::int64_t{1} << 62U) - 1);
}

std::int64_t figure_at(const JsonValue& object, const char* key, std::int64_t least = 0) {
  return bounded(integer_in(member_of(object, key), least), least);
}

std::vector<std::int64_t> ranks_from(const JsonValue& json) {
  std::vector<std::int64_t> ranks;
  for (const JsonValue& rank : items_of(json)) {
    ranks.push_back(bounded(integer_in(rank)));
  }
  return ranks;
}

Json group_json(const GroupLog& group) {
  const auto collective = [](const EnteredCollective& each) {
    return Json::array({each.number, each.name, each.step, each.elements});
  };
  return {{"name", group.name},
          {"size", group.size},
          {"ranks", group.ranks},
          {"entered", group.entered},
          {"recent", array_of(group.recent, collective)}};
}

GroupLog group_from(const JsonValue& json) {
  GroupLog group{.name = text_in(member_of(json, "name")),
                 .size = figure_at(json, "size"),
                 .ranks = ranks_from(member_of(json, "ranks")),
                 .entered = figure_at(json, "entered")};
  for (const JsonValue& each : items_of(member_of(json, "recent"))) {
    group.recent.push_back({.number = bounded(integer_in(item_at(each, 0))),
                            .name = text_in(item_at(each, 1)),
                            .step = bounded(integer_in(item_at(each, 2)), -1),
                            .elements = bounded(integer_in(item_at(each, 3)))});
  }
  std::ranges::sort(group.recent, {}, &EnteredCollective::number);
  return group;
}

Json stall_json(const Stall& stall) {
  return {{"since_unix_ns", stall.since_ns},
          {"noticed_unix_ns", stall.noticed_ns},
          {"norm_ns", stall.norm_ns},
          {"during", kAsideNames.at(static_cast<std::size_t>(stall.aside))}};
}

std::vector<ThreadStack> threads_from(const JsonValue& json) {
  std::vector<ThreadStack> threads;
  for (const JsonValue& thread : items_of(json)) {
    threads.push_back({.id = figure_at(thread, "thread"),
                       .name = text_in(member_of(thread, "thread_name")),
                       .is_loop = is_set(member_of(thread, "loop")),
                       .is_running = is_set(member_of(thread, "running")),
                       .frames = frames_from(member_of(thread, "frames"))});
  }
  return threads;
}

void read_ring_parts(const ReadAt& read, const FlightHeader& header, WorkerStatus& status) {
  std::array<char, kFlightNamesAt - kFlightStackAt> stack{};
  read(kFlightStackAt, stack);
  // It is not mended, since one that was half written would be a mixture of two.
  status.threads = threads_from(JsonValue::parse(text_of(stack), nullptr, false));
  status.has_only_a_sample = true;
  const auto table = std::make_unique<FlightCollectives>();
  read(chunk_at(header.chunk_count, header.chunk_count),
       {reinterpret_cast<char*>(table.get()), sizeof(FlightCollectives)});
  status.groups = groups_in(*table);
}

}  // namespace

std::string threads_json(const std::vector<ThreadStack>& threads) {
  return json_text(array_of(threads, [](const ThreadStack& thread) {
    return Json{{"thread", thread.id},
                {"thread_name", thread.name},
                {"loop", thread.is_loop},
                {"running", thread.is_running},
                {"frames", Json::parse(frames_json(thread.frames))}};
  }));
}

std::string status_text(const WorkerStatus& status) {
  const RunInfo& run = status.run;
  Json json{{"format", kStatusFormat},
            {"format_version", kStatusFormatVersion},
            {"host", run.host},
            {"pid", run.pid},
            {"rank", run.rank},
            {"world_size", run.world_size},
            {"state", kFateNames.at(static_cast<std::size_t>(status.fate))},
            {"as_of_unix_ns", status.as_of_ns},
            {"step", status.step},
            {"in_step", status.in_step},
            {"stall", status.stall ? stall_json(*status.stall) : Json()},
            {"error", status.error},
            {"threads", Json::parse(threads_json(status.threads))},
            {"sampled", status.has_only_a_sample},
            {"groups", array_of(status.groups, group_json)}};
  json.update(identity_json(run));
  return json_text(json) + '\n';
}

WorkerStatus status_from(std::string_view text) {
  const JsonValue json = parse_leniently(text);
  if (text_in(member_of(json, "format")) != kStatusFormat) {
    throw Refusal(text.empty() ? "it is empty" : "it is no status file, or is damaged");
  }
  if (figure_at(json, "format_version") > kStatusFormatVersion) {
    throw Refusal("it is from a newer stepscope");
  }
  WorkerStatus status{.run = {.engine = "native",
                              .host = text_in(member_of(json, "host")),
                              .pid = figure_at(json, "pid"),
                              .rank = figure_at(json, "rank"),
                              .start_ns = figure_at(json, "profiler_start_ns"),
                              .world_size = figure_at(json, "world_size"),
                              .command_id = text_in(member_of(json, "command_id")),
                              .job_id = text_in(member_of(json, "job_id"))},
                      .fate = named(kFateNames, member_of(json, "state"), Fate::unknown),
                      .as_of_ns = figure_at(json, "as_of_unix_ns"),
                      .step = figure_at(json, "step", -1),
                      .in_step = is_set(member_of(json, "in_step")),
                      .error = text_in(member_of(json, "error")),
                      .threads = threads_from(member_of(json, "threads")),
                      .has_only_a_sample = is_set(member_of(json, "sampled"))};
  if (const JsonValue& stall = member_of(json, "stall"); stall.is_object()) {
    status.stall = {.since_ns = figure_at(stall, "since_unix_ns"),
                    .noticed_ns = figure_at(stall, "noticed_unix_ns"),
                    .norm_ns = figure_at(stall, "norm_ns"),
                    .aside = named(kAsideNames, member_of(stall, "during"), Aside::none)};
  }
  std::ranges::transform(items_of(member_of(json, "groups")), std::back_inserter(status.groups),
                         group_from);
  return status;
}

WorkerStatus read_status_file(const std::filesystem::path& path) {
  try {
    ReadProgress progress;
    const ByteSourcePtr source = decode_to_utf8(open_file(path, progress));
    std::string text;
    std::vector<char> piece(std::size_t{1} << 16U);
    while (const std::size_t size = source->read(piece)) {
      if (text.append(piece.data(), size).size() > kLargestValue) {
        throw Refusal("it has over 64 MiB, so it is no status file");
      }
    }
    WorkerStatus status = status_from(text);
    status.worker = path.stem();
    return status;
  } catch (...) {
    rethrow_for_file(path);
  }
}

std::string group_line(const GroupLog& group) {
  return json_text(Json::array({group.name, group.size, group.ranks})) + '\n';
}

std::vector<GroupLog> groups_in(const FlightCollectives& table) {
  std::vector<GroupLog> groups;
  std::string_view lines(table.groups.data(),
                         std::min<std::size_t>(table.group_bytes, table.groups.size()));
  for (std::size_t end = 0;
       groups.size() < table.entered.size() && (end = lines.find('\n')) != std::string_view::npos;
       lines.remove_prefix(end + 1)) {
    const JsonValue line = parse_leniently(lines.substr(0, end));
    groups.push_back({.name = text_in(item_at(line, 0)),
                      .size = bounded(integer_in(item_at(line, 1))),
                      .ranks = ranks_from(item_at(line, 2)),
                      .entered = bounded(table.entered[groups.size()])});
  }
  for (const FlightCollective& each : table.recent) {
    if (each.group < groups.size() && each.number > 0 &&
        each.number <= groups[each.group].entered) {
      groups[each.group].recent.push_back({.number = each.number,
                                           .name = text_of(each.name),
                                           .step = bounded(each.step, -1),
                                           .elements = bounded(each.elements)});
    }
  }
  for (GroupLog& group : groups) {
    std::ranges::sort(group.recent, {}, &EnteredCollective::number);
  }
  return groups;
}

std::optional<WorkerStatus> read_status_of_ring(const std::filesystem::path& path) {
  const bool is_running = is_live(path);  // First, so that a dead process's last words are read.
  return read_flight_file(path, [&](const ReadAt& read) -> std::optional<WorkerStatus> {
    const FlightHeader header = read_flight_header(read);
    if (header.format_version < 2) {
      return std::nullopt;
    }
    const auto position = FlightPosition::from(bounded(header.position));
    WorkerStatus status{.worker = path.stem(),
                        .run = run_of(header),
                        .fate = is_running ? Fate::running : Fate::died,
                        .as_of_ns = bounded(header.heartbeat_unix_ns),
                        .step = position.step,
                        .in_step = position.in_step};
    status.run.start_ns += std::exchange(status.run.unix_offset_ns, 0);
    if (header.has_wait_status != 0) {
      status.wait_status = static_cast<std::uint16_t>(header.wait_status);
    }
    if (header.has_finished != 0) {
      status.fate = status.wait_status.value_or(0) == 0 ? Fate::finished : Fate::failed;
    }
    constexpr std::int64_t kLongestSilenceNs = 5'000'000'000;
    if (const std::int64_t silent_ns = silence_ns(header);
        is_running && silent_ns > kLongestSilenceNs) {
      status.stall = {.since_ns = status.as_of_ns,
                      .noticed_ns = status.as_of_ns + kLongestSilenceNs,
                      .is_stopped = true};
      status.as_of_ns += silent_ns;
    }
    read_ring_parts(read, header, status);
    return status;
  });
}

}  // namespace stepscope::detail
