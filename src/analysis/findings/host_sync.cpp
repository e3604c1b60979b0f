#include <algorithm>
#include <map>

#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "base/text.h"
#include "model/range_names.h"
#include "model/roles.h"

namespace stepscope::detail::rules {
namespace {

Finding host_sync_in(const Evidence& run, std::string_view op, const std::string& evidence) {
  return {.id = "host-sync",
          .message = spoken_text(op) + evidence,
          .change_in_cpp =
              "Add losses up on the device, and call item() once in many steps. Copy from pinned "
              "memory, with non_blocking set.",
          .change_in_python =
              "Add losses up on the device, and call item() once in many steps. Copy with "
              "pin_memory=True and to(device, non_blocking=True).",
          .location = line_of_wait(run, op)};
}

Result host_sync_by_device(const Evidence& run) {
  const AmountsByName& calls = run.device->blocking_calls;
  const std::int64_t steps = run.device->steps;
  const double idle_us = run.per_device_step_us(run.device->idle_after_blocking_ns);
  const auto most = std::ranges::max_element(calls, {}, &AmountsByName::value_type::second);
  if (most == calls.end() || most->second < steps || !run.is_over(0.02, idle_us)) {
    return std::nullopt;
  }
  Finding finding =
      host_sync_in(run, most->first,
                   " makes the host wait for the device " + counted(most->second / steps, "time") +
                       " a step. After such waits the device has nothing queued, and idles for " +
                       run.of_a_step(idle_us) + ".");
  finding.estimated_saving_us = idle_us;
  return finding;
}

/// The host's times show the wait, but not how long the device idles after it.
Result host_sync_by_host(const Evidence& run) {
  struct Waits {
    double calls = 0;
    double time_us = 0;
  };
  std::map<std::string_view, Waits> by_operator;
  for (const StatisticsEntry* entry : run.entries) {
    if (reads_from_device(entry->key->name) && entry->key->phase != name_of(Phase::data) &&
        !run.ran_only_once(*entry)) {
      Waits& waits = by_operator[entry->key->name];
      waits.calls += static_cast<double>(entry->statistics.count);
      waits.time_us += time_past_dispatch_ns(entry->statistics) / 1000 / run.counted_steps;
    }
  }
  // A step that is still open counts among the steps, and may not have come to its wait.
  std::erase_if(by_operator,
                [&](const auto& each) { return each.second.calls < run.counted_steps - 1; });
  const auto most = std::ranges::max_element(by_operator, {},
                                             [](const auto& each) { return each.second.time_us; });
  if (most == by_operator.end() || !run.is_over(0.1, most->second.time_us - run.warm_up_us)) {
    return std::nullopt;
  }
  return host_sync_in(run, most->first,
                      " takes " + run.of_a_step(std::min(most->second.time_us, run.step_us)) +
                          ". On a GPU it waits for all queued work, and leaves the GPU with none. "
                          "Record the GPU to see how long it then idles.");
}

}  // namespace

Result host_sync(const Evidence& run) {
  if (run.device != nullptr) {
    return host_sync_by_device(run);
  }
  return run.has_only_host_times ? host_sync_by_host(run) : std::nullopt;
}

}  // namespace stepscope::detail::rules
