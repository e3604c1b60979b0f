#include "formats/summary/summary_writer.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <utility>

#include "base/json_output.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/text_buffer.h"
#include "formats/json_fields.h"
#include "formats/samples_json.h"
#include "formats/summary/compile_log_json.h"
#include "formats/summary/run_sums_json.h"
#include "formats/summary/summary_memory.h"
#include "formats/summary/totals_json.h"
#include "tables/lines.h"
#include "tables/table.h"

namespace stepscope::detail {
namespace {

Json other_times_json(const OtherTimes& other) {
  return {{"setup_ns", other.setup_ns},
          {"between_steps_ns", other.between_steps_ns},
          {"teardown_ns", other.teardown_ns},
          {"validation_passes", other.validation.count},
          {"validation_ns", other.validation.time_ns},
          {"checkpoints", other.checkpoints.count},
          {"checkpoints_ns", other.checkpoints.time_ns},
          {"checkpoints_between_steps_ns", other.checkpoints_between_steps_ns}};
}

Json step_times_json(const StepLog& log) {
  const Statistics& statistics = log.statistics;
  const auto timed_json = [](const StepLog::Timed& each) { return Json{each.step, each.time_ns}; };
  return {{"count", statistics.count},
          {"total_ns", statistics.total_ns},
          {"min_ns", std::min(statistics.min_ns, statistics.max_ns)},
          {"max_ns", statistics.max_ns},
          {"histogram", statistics.histogram.buckets()},
          {"slowest_step", log.slowest_step},
          {"spans", array_of(log.spans,
                             [](const StepLog::Span& span) {
                               return Json{span.first_step, span.steps, span.total_ns, span.max_ns};
                             })},
          {"latest_ns", log.latest_ns},
          {"passes", array_of(log.passes.items(), timed_json)},
          {"slowest", array_of(log.slowest, timed_json)},
          {"system", array_of(log.system.items(), [](const StepLog::SystemSample& sample) {
             return Json{{"step", sample.step}, {"figures", sample.figures}};
           })}};
}

Json heading_json(const ProfileData& data, const std::string& worker) {
  std::map<std::int64_t, std::string> thread_names;
  for (const StatisticsEntry& entry : data.entries) {
    thread_names.try_emplace(entry.thread->id, entry.thread->name);
  }
  Json threads = Json::array();
  for (const auto& [id, name] : thread_names) {
    threads.push_back({{"id", id}, {"name", name}});
  }
  Json heading{{"format", kSummaryFormat},
               {"format_version", kSummaryFormatVersion},
               {"worker", worker},
               {"host", data.run.host},
               {"pid", data.run.pid},
               {"rank", data.run.rank},
               {"engine", data.run.engine},
               {"world_size", data.run.world_size},
               {"clock_offset_ns", data.run.clock_offset_ns},
               {"record_shapes", data.run.has_shapes},
               {"with_stack", data.run.has_stacks},
               {"profile_memory", data.run.has_memory},
               {"device_memory", data.run.has_device_memory},
               {"step_rows", data.run.has_step_rows},
               {"start_unix_ns", data.run.start_ns + data.run.unix_offset_ns},
               {"as_of_unix_ns", data.as_of_ns + data.run.unix_offset_ns},
               {"state", stepscope::name_of(data.status.state)},
               {"thinned", data.is_thinned},
               {"steps", data.steps},
               {"recorded_steps", data.recorded_steps},
               {"observed_events", data.observed_ranges},
               {"estimated_cost_ns", data.cost_ns},
               {"threads", std::move(threads)}};
  heading.update(losses_json(data.losses, make_footer(data, {}, !data.entries.empty()).warnings));
  heading.update(attribution_json(data.run, data.layers));
  heading.update(identity_json(data.run));
  if (data.run.overhead_budget > 0) {
    heading["overhead_budget"] = data.run.overhead_budget;
    heading["measured_overhead"] = or_null(measured_overhead(data));
    heading["unbudgeted"] = {{"steps", data.unbudgeted.count},
                             {"time_ns", data.unbudgeted.time_ns},
                             {"cost_ns", data.unbudgeted_cost_ns}};
  }
  heading["writing_ns"] = data.writing_ns;
  heading["step_times"] = step_times_json(data.step_log);
  heading["other_times"] = other_times_json(data.step_log.other);
  write_run_sums(heading, data);
  if (!data.step_rule.empty()) {
    heading["step_rule"] = valid_utf8(data.step_rule);
  }
  write_totals(heading, data.totals);
  if (!data.compiler.empty()) {
    heading["compiler"] = compile_log_json(data.compiler);
  }
  heading["memory"] = array_of(data.memory, memory_use_json);
  return heading;
}

void write_value(TextBuffer& out, std::int64_t number) {
  out << number;
}

void write_value(TextBuffer& out, std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  std::ranges::all_of(text, is_plain) ? out << "\"" << text << "\"" : out << json_string(text);
}

void write_value(TextBuffer& out, std::pair<std::uint32_t, std::uint64_t> bucket) {
  out << "[" << bucket.first << "," << static_cast<std::int64_t>(bucket.second) << "]";
}

template <class T>
void write_list(TextBuffer& out, const std::vector<T>& items, const auto& write_item) {
  out << "[";
  for (const T& item : items) {
    out << (&item == items.data() ? "" : ",");
    write_item(item);
  }
  out << "]";
}

template <class T>
void write_value(TextBuffer& out, const std::vector<T>& items) {
  write_list(out, items, [&](const T& item) { write_value(out, item); });
}

/// Straight to text: a budget pays for each refresh, and building JSON objects takes ten times as
/// long.
void write_entry(TextBuffer& out, const StatisticsEntry& entry, const RunInfo& run) {
  const Key& key = *entry.key;
  const Statistics& statistics = entry.statistics;
  const auto member = [&](std::string_view name) -> TextBuffer& {
    return out << ",\"" << name << "\":";
  };
  const auto flag = [&](std::string_view name, bool is_set) {
    member(name) << (is_set ? "true" : "false");
  };
  write_value(out << "{\"name\":", key.name);
  write_value(member("kind"), kind_name(key.kind));
  member("thread") << entry.thread->id;
  write_value(member("phase"), key.phase);
  flag("validation", key.in_validation);
  flag("top_level", key.top_level);
  flag("overflow", key.overflow);
  write_list(member("input_dims"), key.inputs, [&](const Input& input) {
    input.list.empty() ? write_value(out, input.shape) : write_value(out, input.list);
  });
  write_list(member("input_types"), key.inputs,
             [&](const Input& input) { write_value(out, input.type); });
  member("count") << statistics.count;
  member("total_ns") << statistics.total_ns;
  member("self_ns") << statistics.self_ns;
  member("min_ns") << statistics.min_ns;
  member("max_ns") << statistics.max_ns;
  if (!entry.steps.empty()) {
    member("first_step") << entry.steps.first;
    member("last_step") << entry.steps.last;
  }
  write_value(member("histogram"), statistics.histogram.buckets());
  if (run.has_memory) {
    member("net_bytes") << statistics.memory.net.total;
    member("self_net_bytes") << statistics.memory.net.self;
    member("allocated_bytes") << statistics.memory.allocated.total;
    member("self_allocated_bytes") << statistics.memory.allocated.self;
    member("peak_bytes") << statistics.memory.peak;
  }
  if (entry.device_ns.total != 0) {
    member("device_ns") << entry.device_ns.total;
    member("self_device_ns") << entry.device_ns.self;
  }
  if (run.has_device_memory) {
    member("device_net_bytes") << entry.device_memory.total;
    member("self_device_net_bytes") << entry.device_memory.self;
  }
  if (key.in_backward) {
    flag("backward", true);
  }
  if (key.outside_steps) {
    flag("outside_steps", true);
  }
  if (run.has_layers) {
    write_value(member("layer"), key.layer);
    write_value(member("ranges"), key.ranges);
  }
  if (key.work) {
    // A folded key has means, which need their fractions to give exact totals.
    const auto figure = [&](double value) {
      return key.overflow ? Json(value) : count_json(value);
    };
    member("call_flops") << json_text(figure(key.work->flops));
    member("call_bytes") << json_text(figure(key.work->bytes));
    flag("off_host", key.off_host);
  }
  if (key.caller != nullptr) {
    write_value(member("stack"), key.stack());
    if (key.caller->site) {
      member("location") << json_text(location_json(key.location()));
    }
  }
  out << "}";
}

}  // namespace

void write_summary(const TextSink& sink, const ProfileData& data, const std::string& worker) {
  std::string heading = json_text(heading_json(data, worker));
  heading.pop_back();  // The entries follow one by one, so they never all exist as JSON at once.

  std::vector<char> storage;
  TextBuffer out(sink, storage);
  out << heading;
  if (!data.samples.empty()) {
    out << ",\n\"samples\":" << samples_json(data.samples);
  }
  out << ",\n\"entries\":[";
  std::string_view separator = "\n";
  for (const StatisticsEntry& entry : data.entries) {
    write_entry(out << std::exchange(separator, ",\n"), entry, data.run);
  }
  out << "\n]}\n";
  out.flush();
}

void save_summary(const std::filesystem::path& path, const ProfileData& data,
                  const std::string& worker) {
  OutputFile file(path, {.keeps_disk_reserve = true});
  write_summary(sink_for(file), data, worker);
  file.commit();
}

std::string summary_text(const ProfileData& data, const std::string& worker) {
  std::string text;
  write_summary([&](std::string_view piece) { text += piece; }, data, worker);
  return text;
}

void save_summary(const std::filesystem::path& path, std::string_view text) {
  OutputFile file(path, {.keeps_disk_reserve = true});
  file.write(text);
  file.commit();
}

void mark_interrupted(const std::filesystem::path& summary) {
  Json json = Json::parse(std::ifstream(summary));
  if (json["state"] == stepscope::name_of(RunState::finished)) {
    json["state"] = stepscope::name_of(RunState::interrupted);
    OutputFile file(summary, {});
    file.write(json_text(json) + '\n');
    file.commit();
  }
}

}  // namespace stepscope::detail
