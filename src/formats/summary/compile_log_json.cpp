#include "formats/summary/compile_log_json.h"

#include <algorithm>

#include "base/text.h"
#include "formats/headings.h"
#include "tables/lines.h"

namespace stepscope::detail {
namespace {

/// About 13 days, so that no sum of a log's times can overflow.
constexpr std::int64_t kLongestCompileNs = std::int64_t{1} << 50U;

Json recompile_json(const Recompile& recompile) {
  return {{"compile_id", recompile.compile_id},
          {"function", recompile.function},
          {"guard", recompile.guard},
          {"kind", kGuardKindNames[static_cast<std::size_t>(recompile.kind)]},
          {"location", location_json(recompile.location)},
          {"step", recompile.step},
          {"earlier_steps", recompile.earlier_steps},
          {"count", recompile.count},
          {"time_ns", recompile.time_ns},
          {"hit_limit", recompile.hit_limit}};
}

Json graph_break_json(const GraphBreak& graph_break) {
  return {{"reason", graph_break.reason},
          {"location", location_json(graph_break.location)},
          {"in_library", location_json(graph_break.in_library)},
          {"compile_ids", graph_break.compile_ids},
          {"function", location_json(graph_break.function)},
          {"skips_function", graph_break.skips_function}};
}

std::string short_text_in(const JsonValue& value) {
  return shortened(text_in(value), CompileLog::kWidestText);
}

std::int64_t compile_time_in(const JsonValue& value) {
  return std::clamp<std::int64_t>(integer_in(value), 0, kLongestCompileNs);
}

std::optional<Location> place_in(const JsonValue& json) {
  if (!json.is_object()) {
    return std::nullopt;
  }
  return Location{.file = text_in(member_of(json, "file")),
                  .line = count_in(member_of(json, "line")),
                  .function = text_in(member_of(json, "function"))};
}

Recompile recompile_from(const JsonValue& json) {
  const JsonValue& step = member_of(json, "step");
  return {.compile_id = short_text_in(member_of(json, "compile_id")),
          .function = short_text_in(member_of(json, "function")),
          .guard = short_text_in(member_of(json, "guard")),
          .kind = named(kGuardKindNames, member_of(json, "kind"), GuardKind::other),
          .location = place_in(member_of(json, "location")),
          .step = integer_in(step, -1) < 0 ? Recompile::kUnknownStep : count_in(step),
          .earlier_steps = count_in(member_of(json, "earlier_steps")),
          .count = std::max<std::int64_t>(count_in(member_of(json, "count")), 1),
          .time_ns = compile_time_in(member_of(json, "time_ns")),
          .hit_limit = is_set(member_of(json, "hit_limit"))};
}

GraphBreak graph_break_from(const JsonValue& json) {
  std::vector<std::string> ids = texts_in(member_of(json, "compile_ids"));
  ids.resize(std::min(ids.size(), CompileLog::kMostIdsOfABreak));
  return {.reason = short_text_in(member_of(json, "reason")),
          .location = place_in(member_of(json, "location")),
          .in_library = place_in(member_of(json, "in_library")),
          .compile_ids = std::move(ids),
          .function = place_in(member_of(json, "function")).value_or(Location()),
          .skips_function = is_set(member_of(json, "skips_function"))};
}

}  // namespace

Json compile_log_json(const CompileLog& log) {
  return {{"recompiles", array_of(log.recompiles, recompile_json)},
          {"graph_breaks", array_of(log.breaks, graph_break_json)},
          {"steps", array_of(log.steps, [](const CompilingStep& step) {
             return Json::array({step.step, step.time_ns});
           })}};
}

CompileLog compile_log_from(const JsonValue& json) {
  CompileLog log;
  for (const JsonValue& item : items_of(member_of(json, "recompiles"))) {
    if (item.is_object() && log.recompiles.size() < CompileLog::kMostRecompiles) {
      log.add(recompile_from(item));
    }
  }
  for (const JsonValue& item : items_of(member_of(json, "graph_breaks"))) {
    if (item.is_object()) {
      log.add(graph_break_from(item));
    }
  }
  for (const JsonValue& item : items_of(member_of(json, "steps"))) {
    log.add(CompilingStep{.step = count_in(item_at(item, 0)),
                          .time_ns = compile_time_in(item_at(item, 1))});
  }
  return log;
}

}  // namespace stepscope::detail
