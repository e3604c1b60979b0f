#include "formats/summary/summary_reader.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <ranges>
#include <utility>

#include "formats/headings.h"
#include "formats/json/refusal.h"
#include "formats/json/tokens.h"
#include "formats/json_fields.h"
#include "formats/samples_json.h"
#include "formats/summary/compile_log_json.h"
#include "formats/summary/run_sums_json.h"
#include "formats/summary/summary_figures.h"
#include "formats/summary/summary_memory.h"
#include "formats/summary/totals_json.h"

namespace stepscope::detail {
namespace {

constexpr std::int64_t kLongestNs = std::int64_t{1} << 55U;

std::int64_t time_in(const JsonValue& value, std::int64_t most = kLongestNs) {
  return std::clamp<std::int64_t>(integer_in(value), 0, most);
}

/// An object that has been parsed already, in the form in which entries stream by.
class MembersOf {
 public:
  explicit MembersOf(const JsonValue& object) {
    for (auto member = object.begin(); object.is_object() && member != object.end(); ++member) {
      const std::string& key = texts_.emplace_back(JsonValue(member.key()).dump());
      members_.push_back({.key = unquoted(key), .value = texts_.emplace_back(member->dump())});
    }
  }

  [[nodiscard]] const std::vector<Member>& members() const { return members_; }

 private:
  std::deque<std::string> texts_;
  std::vector<Member> members_;
};

/// Null if the entry has no name or kind.
const Key* key_from(const JsonValue& entry, KeyPool& keys) {
  const std::optional<RangeKind> kind = kind_named(text_in(member_of(entry, "kind")));
  if (!kind || !member_of(entry, "name").is_string()) {
    return nullptr;
  }
  const Key* caller = nullptr;
  if (entry.contains("location")) {
    caller = keys.call_site(texts_in(member_of(entry, "stack")), member_of(entry, "location"));
  } else {
    for (const JsonValue& frame : std::views::reverse(items_of(member_of(entry, "stack")))) {
      caller = keys.frame(text_in(frame), caller);
    }
  }
  const std::string name = text_in(member_of(entry, "name"));
  return keys.add(
      {.kind = *kind,
       .in_validation = is_set(member_of(entry, "validation")),
       .top_level = is_set(member_of(entry, "top_level")),
       .overflow = is_set(member_of(entry, "overflow")),
       .is_compiled_region = names_compiled_region(name),
       .name = name,
       .phase = text_in(member_of(entry, "phase")),
       .inputs = inputs_from(member_of(entry, "input_dims"), member_of(entry, "input_types")),
       .caller = caller,
       .in_backward = is_set(member_of(entry, "backward")),
       .outside_steps = is_set(member_of(entry, "outside_steps")),
       .off_host = is_set(member_of(entry, "off_host")),
       .layer = text_in(member_of(entry, "layer")),
       .ranges = texts_in(member_of(entry, "ranges")),
       .work = work_from(member_of(entry, "call_flops"), member_of(entry, "call_bytes"))});
}

StepLog::SystemSample system_sample_from(const JsonValue& json) {
  StepLog::SystemSample sample{.step = count_in(member_of(json, "step"))};
  const JsonValue& figures = member_of(json, "figures");
  for (auto figure = figures.begin(); figures.is_object() && figure != figures.end(); ++figure) {
    sample.figures[figure.key()] = amount_in(*figure);
  }
  return sample;
}

OtherTimes other_times_from(const JsonValue& json) {
  const auto time = [&](const char* key) { return time_in(member_of(json, key)); };
  return {.setup_ns = time("setup_ns"),
          .between_steps_ns = time("between_steps_ns"),
          .teardown_ns = time("teardown_ns"),
          .validation = {.count = count_in(member_of(json, "validation_passes")),
                         .time_ns = time("validation_ns")},
          .checkpoints = {.count = count_in(member_of(json, "checkpoints")),
                          .time_ns = time("checkpoints_ns")},
          .checkpoints_between_steps_ns = time("checkpoints_between_steps_ns")};
}

StepLog step_log_from(const JsonValue& json) {
  std::optional<Statistics> statistics =
      SummaryFigures(MembersOf(json).members()).statistics(false);
  if (!statistics || statistics->total_ns > kLongestNs) {
    return {};
  }
  StepLog log{.statistics = std::move(*statistics),
              .slowest_step = count_in(member_of(json, "slowest_step"))};
  std::int64_t left_ns = log.statistics.total_ns;
  for (const JsonValue& span : items_of(member_of(json, "spans"))) {
    if (items_of(span).size() >= 4 && count_in(span[1]) > 0 &&
        log.spans.size() < StepLog::kMostSpans) {
      log.spans.push_back({.first_step = count_in(span[0]),
                           .steps = count_in(span[1]),
                           .total_ns = time_in(span[2], left_ns),
                           .max_ns = time_in(span[3])});
      left_ns -= log.spans.back().total_ns;
    }
  }
  for (const JsonValue& time :
       items_of(member_of(json, "latest_ns")) | std::views::take(StepLog::kLatestKept)) {
    log.latest_ns.push_back(time_in(time));
  }
  for (const JsonValue& pass : items_of(member_of(json, "passes"))) {
    if (items_of(pass).size() >= 2) {
      log.passes.add({.step = count_in(pass[0]), .time_ns = time_in(pass[1])});
    }
  }
  for (const JsonValue& step :
       items_of(member_of(json, "slowest")) | std::views::take(StepLog::kSlowestKept)) {
    if (items_of(step).size() >= 2) {
      log.slowest.push_back({.step = count_in(step[0]), .time_ns = time_in(step[1])});
    }
  }
  for (const JsonValue& sample : items_of(member_of(json, "system"))) {
    log.system.add(system_sample_from(sample));
  }
  return log;
}

}  // namespace

void SummaryReader::add_entry(const JsonValue& entry) {
  add_entry(MembersOf(entry).members());
}

void SummaryReader::add_entry(const std::vector<Member>& members) {
  key_text_ = "{";
  for (const Member& member : members) {
    if (!SummaryFigures::is_figure(member.key)) {
      key_text_.append(key_text_.size() > 1 ? ",\"" : "\"")
          .append(member.key)
          .append("\":")
          .append(member.value);
    }
  }
  const auto [known, is_new] = keys_->summary_keys().try_emplace(key_text_ += '}');
  if (is_new) {
    known->second = key_from(parse_leniently(key_text_), *keys_);
  }
  const SummaryFigures figures(members);
  std::optional<Statistics> statistics = figures.statistics(true);
  if (known->second == nullptr || !statistics) {
    ++broken_;
    return;
  }
  const auto time_in = [&](const char* key) {
    return std::clamp<std::int64_t>(figures.integer(key), 0, kLongestNs);
  };
  const Amount device_ns{.total = time_in("device_ns"), .self = time_in("self_device_ns")};
  total_ns_ += static_cast<double>(
      std::max({statistics->total_ns, statistics->self_ns, device_ns.total, device_ns.self}));
  if (total_ns_ > static_cast<double>(kLargestNumber) / 2) {
    throw Refusal("its durations add up to more than the limit of 70 years");
  }
  const std::int64_t id = figures.integer("thread");
  std::shared_ptr<ThreadInfo>& thread = threads_[id];
  thread = thread ? thread : std::make_shared<ThreadInfo>(ThreadInfo{.id = id});
  entries_.push_back({.key = known->second,
                      .thread = thread,
                      .statistics = std::move(*statistics),
                      .device_ns = device_ns,
                      .device_memory = {.total = figures.bytes("device_net_bytes"),
                                        .self = figures.bytes("self_device_net_bytes")},
                      .steps = figures.steps()});
}

RecordedFile SummaryReader::finish(const Metadata& members) {
  JsonValue heading = JsonValue::object();
  for (const auto& [key, json] : members) {
    heading[key] = key == "samples" ? JsonValue() : parse_leniently(json);
  }
  check_version(heading, kSummaryFormatVersion);
  for (const JsonValue& thread : items_of(heading["threads"])) {
    if (const auto known = threads_.find(integer_in(member_of(thread, "id")));
        known != threads_.end()) {
      known->second->name = text_in(member_of(thread, "name"));
    }
  }

  RecordedFile file{.names_rank = true, .written_by_us = true};
  ProfileData& data = file.data;
  data.run = {.engine = text_in(heading["engine"]),
              .host = text_in(heading["host"]),
              .pid = integer_in(heading["pid"]),
              .rank = count_in(heading["rank"]),
              .has_shapes = is_set(heading["record_shapes"]),
              .has_tensor_lists = true,
              .has_stacks = is_set(heading["with_stack"]),
              .has_memory = is_set(heading["profile_memory"]),
              .has_step_rows = is_set(heading["step_rows"]),
              .start_ns = integer_in(heading["start_unix_ns"]),
              .source = Source::summary,
              .has_device_memory = is_set(heading["device_memory"]),
              .overhead_budget = std::min(amount_in(heading["overhead_budget"]), 1.0),
              .world_size = count_in(heading["world_size"]),
              .clock_offset_ns = integer_in(heading["clock_offset_ns"])};
  data.steps = count_in(heading["steps"]);
  data.recorded_steps = count_in(heading["recorded_steps"]);
  data.observed_ranges = count_in(heading["observed_events"]);
  data.cost_ns = time_in(heading["estimated_cost_ns"]);
  data.writing_ns = time_in(heading["writing_ns"]);
  const JsonValue& unbudgeted = heading["unbudgeted"];
  data.unbudgeted = {.count = count_in(member_of(unbudgeted, "steps")),
                     .time_ns = time_in(member_of(unbudgeted, "time_ns"))};
  data.unbudgeted_cost_ns = std::min(time_in(member_of(unbudgeted, "cost_ns")), data.cost_ns);
  data.step_log = step_log_from(heading["step_times"]);
  data.step_log.other = other_times_from(heading["other_times"]);
  read_run_sums(heading, data);
  data.step_rule = text_in(heading["step_rule"]);
  read_losses(heading, data);
  read_attribution(heading, data);
  read_identity(heading, file);
  const auto* state = std::ranges::find(kRunStateNames, text_in(heading["state"]));
  if (state != kRunStateNames.end()) {
    data.status.state = static_cast<RunState>(state - kRunStateNames.begin());
  }
  file.names_state = state != kRunStateNames.end();
  read_totals(heading, data);
  data.compiler = compile_log_from(heading["compiler"]);
  if (const auto samples = members.find("samples"); samples != members.end()) {
    data.samples = samples_from(samples->second);
  }
  std::ranges::transform(items_of(heading["memory"]), std::back_inserter(data.memory), memory_from);
  data.entries = std::move(entries_);

  // The least that the run can have lasted.
  std::int64_t steps_ns = 0;
  for (const StatisticsEntry& entry : data.entries) {
    steps_ns += entry.key->kind == RangeKind::step ? entry.statistics.total_ns : 0;
  }
  steps_ns = data.run.has_requests ? 0 : std::max(steps_ns, data.step_log.statistics.total_ns);
  file.end_ns = std::max(data.run.start_ns + steps_ns, integer_in(heading["as_of_unix_ns"]));
  data.as_of_ns = file.end_ns;
  return file;
}

}  // namespace stepscope::detail
