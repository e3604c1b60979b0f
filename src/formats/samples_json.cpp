#include "formats/samples_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "formats/frames_json.h"
#include "formats/headings.h"
#include "formats/json/json_value.h"
#include "formats/json_fields.h"

namespace stepscope::detail {
namespace {

/// Straight to text, since it is written every second and a tree of values takes ten times as long.
void append_list(std::string& out, const char* name, const auto& items, const auto& append_item) {
  out += fmt::format(",\"{}\":[", name);
  for (const auto& item : items) {
    append_item(std::back_inserter(out), item);
    out += ',';
  }
  out.resize(out.size() - (out.back() == ',' ? 1 : 0));
  out += ']';
}

std::string gc_text(const GcTotals& gc) {
  return fmt::format("[{},{},{}]", gc.collections, gc.time_ns, gc.longest_ns);
}

void append_samples(std::string& out, const Samples& samples, WithSource wanted) {
  const SampleTotals& totals = samples.totals;
  out +=
      fmt::format(R"({{"exact":{},"unrooted":{},"steps":{},"steps_ns":{},"gc":{},"gc_in_steps":{})",
                  samples.is_exact, totals.unrooted, totals.steps, totals.steps_ns,
                  gc_text(totals.gc), gc_text(totals.gc_in_steps));
  out += R"(,"frames":)" + frames_json(samples.frames);
  append_list(out, "stacks", std::span(samples.stacks).subspan(1),
              [](auto to, auto stack) { fmt::format_to(to, "[{},{}]", stack.outer, stack.frame); });
  append_list(out, "contexts", samples.contexts, [](auto to, const SampleContext& context) {
    fmt::format_to(
        to,
        R"({{"thread":{},"phase":{},"range":{},"when":"{}","loop":{},"recorded":{},"idle":{}}})",
        json_string(context.thread), json_string(context.phase), json_string(context.range),
        kWhenNames[static_cast<std::size_t>(context.when)], context.on_loop_thread,
        context.is_recorded, context.is_idle);
  });
  append_list(out, "rows", samples.rows, [](auto to, const Samples::Row& row) {
    fmt::format_to(to, "[{},{},{},{},{}]", row.stack, row.context, row.time.running_ns,
                   row.time.waiting_ns, row.time.samples);
  });
  if (wanted == WithSource::yes) {
    append_list(out, "source", samples.source, [](auto to, const auto& file) {
      fmt::format_to(to, R"({{"file":{},"lines":{}}})", json_string(file.first),
                     json_text(Json(file.second)));
    });
  }
  out += '}';
}

/// A damaged figure must not overflow the sums of many.
std::int64_t sample_figure_in(const JsonValue& value) {
  return std::clamp<std::int64_t>(integer_in(value), 0, std::int64_t{1} << 55U);
}

GcTotals gc_from(const JsonValue& json) {
  return {.collections = sample_figure_in(item_at(json, 0)),
          .time_ns = sample_figure_in(item_at(json, 1)),
          .longest_ns = sample_figure_in(item_at(json, 2))};
}

void read_stacks(const JsonValue& json, Samples& samples) {
  samples.frames = frames_from(member_of(json, "frames"));
  constexpr std::size_t kDeepest = 2048;
  std::vector<std::size_t> depths{0};
  for (const JsonValue& stack : items_of(member_of(json, "stacks"))) {
    const auto outer = static_cast<std::size_t>(sample_figure_in(item_at(stack, 0)));
    const auto frame = static_cast<std::size_t>(sample_figure_in(item_at(stack, 1)));
    if (outer >= depths.size() || frame >= samples.frames.size() || depths[outer] == kDeepest) {
      break;
    }
    depths.push_back(depths[outer] + 1);
    samples.stacks.push_back(
        {.outer = static_cast<std::uint32_t>(outer), .frame = static_cast<std::uint32_t>(frame)});
  }
}

void read_rows(const JsonValue& json, Samples& samples) {
  for (const JsonValue& context : items_of(member_of(json, "contexts"))) {
    samples.contexts.push_back({.thread = text_in(member_of(context, "thread")),
                                .phase = text_in(member_of(context, "phase")),
                                .range = text_in(member_of(context, "range")),
                                .when = named(kWhenNames, member_of(context, "when"), When::aside),
                                .on_loop_thread = is_set(member_of(context, "loop")),
                                .is_recorded = is_set(member_of(context, "recorded")),
                                .is_idle = is_set(member_of(context, "idle"))});
  }
  std::int64_t left = std::int64_t{1} << 57U;
  for (const JsonValue& row : items_of(member_of(json, "rows"))) {
    const std::int64_t stack = sample_figure_in(item_at(row, 0));
    const std::int64_t context = sample_figure_in(item_at(row, 1));
    const SampledTime time{.running_ns = sample_figure_in(item_at(row, 2)),
                           .waiting_ns = sample_figure_in(item_at(row, 3)),
                           .samples = sample_figure_in(item_at(row, 4))};
    if (context < std::ssize(samples.contexts) && time.total_ns() + time.samples <= left) {
      left -= time.total_ns() + time.samples;
      // The time stays, even if its stack is damaged.
      samples.rows.push_back(
          {.stack = stack < std::ssize(samples.stacks) ? static_cast<std::uint32_t>(stack) : 0,
           .context = static_cast<std::uint32_t>(context),
           .time = time});
    }
  }
}

Samples read_samples(const JsonValue& json) {
  Samples samples{.totals = {.unrooted = sample_figure_in(member_of(json, "unrooted")),
                             .steps = sample_figure_in(member_of(json, "steps")),
                             .steps_ns = sample_figure_in(member_of(json, "steps_ns")),
                             .gc_in_steps = gc_from(member_of(json, "gc_in_steps")),
                             .gc = gc_from(member_of(json, "gc"))},
                  .is_exact = is_set(member_of(json, "exact"))};
  read_stacks(json, samples);
  read_rows(json, samples);
  for (const JsonValue& file : items_of(member_of(json, "source"))) {
    auto& lines = samples.source[text_in(member_of(file, "file"))];
    for (const JsonValue& line : items_of(member_of(file, "lines"))) {
      lines[sample_figure_in(item_at(line, 0))] = text_in(item_at(line, 1));
    }
  }
  return samples;
}

}  // namespace

std::string samples_json(const SampleSets& sets, WithSource wanted) {
  std::string out = "[";
  for (const auto& samples : sets) {
    out += out.size() > 1 ? "," : "";
    append_samples(out, *samples, wanted);
  }
  return out + ']';
}

SampleSets samples_from(std::string_view json) {
  const JsonValue all = parse_leniently(json);
  SampleSets sets;
  for (const JsonValue& samples : items_of(all)) {
    sets.push_back(std::make_shared<const Samples>(read_samples(samples)));
  }
  return sets;
}

}  // namespace stepscope::detail
