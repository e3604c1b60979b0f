#include "analysis/findings/evidence.h"

#include <algorithm>
#include <cmath>

#include "accounting/completed_phases.h"
#include "accounting/loader_threads.h"
#include "accounting/step_time.h"
#include "analysis/steps/step_history.h"
#include "base/names.h"
#include "base/text.h"
#include "model/host_times.h"

namespace stepscope::detail {
namespace {

std::vector<SampleView> samples_of_training(const SampleSets& sets) {
  std::vector<SampleView> samples = view_samples(sets);
  const bool has_steps =
      std::ranges::any_of(sets, [](const auto& set) { return set->totals.steps > 0; });
  std::erase_if(samples, [&](const SampleView& sample) {
    const SampleContext& context = *sample.context;
    return context.is_idle || (has_steps && context.when != When::step) ||
           context.phase == kValidationName || context.phase == kCompilationPhase;
  });
  return samples;
}

}  // namespace

Evidence::Evidence(const ProfileData& profile, const StepTotals& sums, const RankAnalysis& analysed,
                   const CompileLog& job)
    : data(&profile),
      totals(&sums),
      rank(&analysed),
      has_only_host_times(detail::has_only_host_times(profile)),
      step_log(step_log_of(profile, analysed)),
      one_offs(find_one_offs(profile, sums, step_log, job)),
      counted_steps(
          static_cast<double>(std::max<std::int64_t>({data->recorded_steps, rank->step_count, 1}))),
      samples(samples_of_training(profile.samples)) {
  const PhaseTotals usual = completed_phases(sums.usual_phases(), profile);
  const PhaseTotals& first = sums.first_step_phases;
  const bool skips_first = usual.steps < sums.phases.steps;
  const auto steps = static_cast<double>(std::max<std::int64_t>(usual.steps, 1));
  for (const auto& [name, time_ns] : usual.time_ns) {
    phases[name] = to_microseconds(time_ns) / steps;
  }
  const StepTime time = StepTime::of_phases(usual.time_ns);
  step_us = to_microseconds(time.recurring_ns()) / steps;
  if (skips_first) {
    const double first_us = to_microseconds(StepTime::of_phases(first.time_ns).recurring_ns());
    warm_up_us =
        std::max(first_us - (step_us * static_cast<double>(first.steps)), 0.0) / counted_steps;
  }

  const DeviceTotals& on_device = sums.device.steps > 0 ? sums.device : sums.first_step_device;
  if (on_device.steps > 0 && !on_device.devices.empty()) {
    device = &on_device;
    for (const auto& [name, part] : kStepParts) {
      parts.*part = on_device.parts_us.*part / static_cast<double>(on_device.steps);
    }
    // A step lasts until the device has run its work, which may be long after the host is done.
    step_us = std::max(step_us + parts.total - (to_microseconds(time.whole_ns) / steps), 0.0);
  }

  const std::set<std::int64_t> loaders = find_loader_threads(profile);
  for (const StatisticsEntry& entry : data->entries) {
    const Key& key = *entry.key;
    if (key.is_training() && (is_on_device(key.kind) || !loaders.contains(entry.thread->id))) {
      entries.push_back(&entry);
      recorded.add(entry.steps);
      kernel_us += key.kind == RangeKind::kernel ? per_step_us(entry.device_ns.self) : 0;
    }
  }
  take_off_one_offs(steps);
}

void Evidence::take_off_one_offs(double steps) {
  const auto take_off = [steps](double& time_us, std::int64_t one_off_ns) {
    time_us = std::max(time_us - (to_microseconds(one_off_ns) / steps), 0.0);
  };
  take_off(step_us, one_offs.compiling_in_rows_ns + one_offs.awaiting_compilers_ns);
  take_off(parts.communication, one_offs.awaiting_compilers_ns);
  if (const auto phase = phases.find(name_of(Phase::communication)); phase != phases.end()) {
    take_off(phase->second, one_offs.awaiting_compilers_ns);
  }
  if (!one_offs.is_spike_recorded) {
    return;
  }
  take_off(step_us, one_offs.spike_ns);
  std::set<std::string, std::less<>> suspects;
  for (const StatisticsEntry* entry : entries) {
    if (one_offs.may_be_spike(entry->statistics.max_ns)) {
      suspects.insert(is_span(entry->key->kind) ? phase_name(*entry->key) : entry->key->phase);
    }
  }
  for (auto& [name, time_us] : phases) {
    if (suspects.contains(name) && one_offs.may_be_spike(std::llround(1000 * time_us * steps))) {
      take_off(time_us, one_offs.spike_ns);
      take_off(parts.data_loader, name == kDataPhase ? one_offs.spike_ns : 0);
    }
  }
}

bool Evidence::ran_only_once(const StatisticsEntry& entry) const {
  const StepRange own = entry.steps;
  return own.first == own.last && recorded.last > recorded.first &&
         (own.first == recorded.first || one_offs.has_compiled_in(own.first, 1));
}

double Evidence::phase_us(std::string_view name) const {
  const auto phase = phases.find(name);
  return phase != phases.end() ? phase->second : 0;
}

std::string Evidence::of_a_step(double time_us) const {
  return spoken_us(time_us) + " a step (" + spoken_share(time_us, step_us) + ")";
}

double time_past_dispatch_ns(const Statistics& calls) {
  // An optimizer reads hundreds of numbers from the host's own tensors, which takes next to no
  // time.
  const double usual_ns = std::min(calls.percentile_ns(50), static_cast<double>(kDispatchNs));
  return std::max(
      static_cast<double>(calls.total_ns) - (static_cast<double>(calls.count) * usual_ns), 0.0);
}

std::string spoken_us(double time_us) {
  return format_duration(std::chrono::duration<double, std::micro>(time_us));
}

std::string spoken_share(double part, double whole) {
  return format_fixed(whole > 0 ? 100 * part / whole : 0, 0) + "%";
}

std::string spoken_text(std::string_view name) {
  constexpr std::size_t kWidest = 80;
  return shortened(printable(name), kWidest);
}

}  // namespace stepscope::detail
