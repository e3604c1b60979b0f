#include <algorithm>

#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "base/names.h"
#include "base/text.h"

namespace stepscope::detail::rules {
namespace {

bool is_conversion(const Key& key) {
  // The other two make their copy with `clone`, which must not count again.
  return key.name == "aten::_to_copy" || key.name == "aten::contiguous" ||
         key.name == "aten::reshape" || (key.name == "aten::clone" && key.top_level);
}

/// Those that run beside a kernel, as a prefetch does.
double hidden_copies_us(const Evidence& run) {
  double copying_us = 0;
  for (const StatisticsEntry* entry : run.entries) {
    copying_us += entry->key->kind == RangeKind::copy ? run.per_step_us(entry->device_ns.self) : 0;
  }
  const double exposed_us =
      run.device == nullptr ? std::max(run.step_us - run.kernel_us, 0.0) : run.parts.memcpy;
  return std::max(copying_us - exposed_us, 0.0);
}

}  // namespace

Result copies(const Evidence& run) {
  double all_us = 0;
  bool has_spike = false;
  std::map<std::pair<std::string_view, Shape>, double> kinds;
  for (const StatisticsEntry* entry : run.entries) {
    const Key& key = *entry->key;
    const Shape shape = key.inputs.empty() ? Shape() : key.inputs.front().shape;
    // A conversion of a number is dispatch, and one in the loader is the loader's.
    if (!is_conversion(key) || key.phase == kDataPhase || (!key.inputs.empty() && shape.empty())) {
      continue;
    }
    constexpr std::int64_t kLongerThanAViewNs = 20'000;
    const Statistics& calls = entry->statistics;
    const bool copies_on_host =
        calls.total_ns / std::max<std::int64_t>(calls.count, 1) > kLongerThanAViewNs;
    const std::int64_t host_ns = copies_on_host ? calls.total_ns : 0;
    const double time_us = run.per_step_us(run.kernel_us > 0 ? entry->device_ns.total : host_ns);
    all_us += time_us;
    has_spike =
        has_spike || (run.one_offs.is_spike_recorded && run.one_offs.may_be_spike(calls.max_ns));
    kinds[{key.name, shape}] += time_us;
  }
  all_us -= run.warm_up_us + hidden_copies_us(run) +
            (has_spike ? run.per_step_us(run.one_offs.spike_ns) : 0);
  if (!run.is_over(0.1, all_us)) {
    return std::nullopt;
  }
  const auto& [kind, time_us] =
      *std::ranges::max_element(kinds, {}, [](const auto& each) { return each.second; });
  return Finding{
      .id = "copies",
      .message = "Copying tensors, or converting their type, layout or device, takes " +
                 run.of_a_step(all_us) + ". The most, " + spoken_us(std::min(time_us, all_us)) +
                 ", is in " + std::string(kind.first) +
                 (kind.second.empty() ? "" : " of " + spoken_text(format_item(kind.second))) + ".",
      .change_in_cpp =
          "Convert once, before the loop or in the dataset, and keep each tensor in the type, "
          "layout and place in which it is used. Look for to(), contiguous() and clone().",
      .change_in_python =
          "Convert once, before the loop or in the dataset, and keep each tensor in the type, "
          "layout and place in which it is used. Look for to(), float(), contiguous() and clone().",
      .estimated_saving_us = all_us,
      .location = line_of_operator(run, kind.first)};
}

}  // namespace stepscope::detail::rules
