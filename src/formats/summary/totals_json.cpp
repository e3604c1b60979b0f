#include "formats/summary/totals_json.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "formats/headings.h"

namespace stepscope::detail {
namespace {

Json phases_json(const PhaseTotals& totals) {
  return {{"steps", totals.steps}, {"time_ns", totals.time_ns}};
}

Json device_json(const DeviceTotals& totals) {
  if (totals.steps == 0) {
    return {};
  }
  Json parts;
  for (const auto& [name, part] : kStepParts) {
    parts[name] = totals.parts_us.*part;
  }
  return {{"steps", totals.steps},
          {"parts_us", std::move(parts)},
          {"blocking_calls", totals.blocking_calls},
          {"idle_after_blocking_ns", totals.idle_after_blocking_ns},
          {"product_ns", totals.product_ns},
          {"tensor_core_ns", totals.tensor_core_ns},
          {"devices", totals.devices}};
}

Json collectives_json(const CollectiveLog& log) {
  Json groups = Json::object();
  for (const auto& [group, periods] : log.process_groups) {
    groups[group] = array_of(periods, [](const auto& entry) {
      const CollectiveLog::Period& period = entry.second;
      Json numbers{entry.first, period.steps, period.calls, period.time_ns};
      std::ranges::copy(period.call_ns, std::back_inserter(numbers));
      return numbers;
    });
  }
  return {{"shift", log.shift}, {"process_groups", std::move(groups)}};
}

/// Small enough that no sum over a file's figures overflows.
std::int64_t figure_in(const JsonValue& value) {
  return std::clamp<std::int64_t>(integer_in(value), 0, std::int64_t{1} << 55U);
}

void for_each_member(const JsonValue& object, const auto& visit) {
  for (auto member = object.begin(); object.is_object() && member != object.end(); ++member) {
    visit(member.key(), *member);
  }
}

AmountsByName amounts_from(const JsonValue& object) {
  AmountsByName amounts;
  for_each_member(object, [&](const std::string& name, const JsonValue& value) {
    amounts[name] = figure_in(value);
  });
  return amounts;
}

PhaseTotals phases_from(const JsonValue& json) {
  return {.steps = count_in(member_of(json, "steps")),
          .time_ns = amounts_from(member_of(json, "time_ns"))};
}

DeviceTotals device_from(const JsonValue& json) {
  DeviceTotals totals{
      .steps = count_in(member_of(json, "steps")),
      .blocking_calls = amounts_from(member_of(json, "blocking_calls")),
      .idle_after_blocking_ns = figure_in(member_of(json, "idle_after_blocking_ns")),
      .product_ns = figure_in(member_of(json, "product_ns")),
      .tensor_core_ns = figure_in(member_of(json, "tensor_core_ns"))};
  for (const auto& [name, part] : kStepParts) {
    totals.parts_us.*part = amount_in(member_of(member_of(json, "parts_us"), name));
  }
  for (const JsonValue& device : items_of(member_of(json, "devices"))) {
    totals.devices.insert(count_in(device));
  }
  return totals;
}

CollectiveLog collectives_from(const JsonValue& json) {
  constexpr std::int64_t kLargestShift = 47;
  CollectiveLog log{
      .shift = static_cast<int>(std::min(count_in(member_of(json, "shift")), kLargestShift))};
  for_each_member(member_of(json, "process_groups"), [&](const std::string& group,
                                                         const JsonValue& list) {
    for (const JsonValue& item : items_of(list) | std::views::take(CollectiveLog::kMostPeriods)) {
      if (const JsonValue::array_t& numbers = items_of(item);
          numbers.size() >= 4 && count_in(numbers[1]) > 0) {
        CollectiveLog::Period& period =
            log.process_groups[group][count_in(numbers[0])] = {.steps = count_in(numbers[1]),
                                                               .calls = count_in(numbers[2]),
                                                               .time_ns = figure_in(numbers[3])};
        std::transform(numbers.begin() + 4, numbers.end(), std::back_inserter(period.call_ns),
                       figure_in);
      }
    }
  });
  return log;
}

}  // namespace

void write_totals(Json& heading, const StepTotals& totals) {
  heading["phases"] = phases_json(totals.phases);
  heading["evidence"] = {{"first_step_phases", phases_json(totals.first_step_phases)},
                         {"early_phases", phases_json(totals.early_phases)},
                         {"device", device_json(totals.device)},
                         {"first_step_device", device_json(totals.first_step_device)},
                         {"collectives", collectives_json(totals.collectives)},
                         {"flops", totals.flops},
                         {"validation_nodes", totals.validation_nodes},
                         {"validation_runs_backward", totals.validation_runs_backward}};
}

void read_totals(const JsonValue& heading, ProfileData& data) {
  const JsonValue& evidence = member_of(heading, "evidence");
  data.has_only_phase_totals = !evidence.is_object();
  data.totals = {
      .phases = phases_from(member_of(heading, "phases")),
      .first_step_phases = phases_from(member_of(evidence, "first_step_phases")),
      .early_phases = phases_from(member_of(evidence, "early_phases")),
      .device = device_from(member_of(evidence, "device")),
      .first_step_device = device_from(member_of(evidence, "first_step_device")),
      .collectives = collectives_from(member_of(evidence, "collectives")),
      .validation_nodes = count_in(member_of(evidence, "validation_nodes")),
      .validation_runs_backward = is_set(member_of(evidence, "validation_runs_backward")),
      .flops = amount_in(member_of(evidence, "flops"))};
}

}  // namespace stepscope::detail
