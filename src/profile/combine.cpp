#include <stepscope/profile.h>

#include <algorithm>
#include <stdexcept>

#include "profile/profile_data.h"
#include "profile/text.h"

namespace stepscope {
namespace detail {
namespace {

template <class T>
void extend(std::vector<T>& items, const std::vector<T>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

/// The higher peak stands, since the two were not alive together.
void add_memory(std::vector<MemoryUse>& devices, const MemoryUse& more) {
  const auto sum = std::ranges::find(devices, more.device, &MemoryUse::device);
  if (sum == devices.end()) {
    devices.push_back(more);
    return;
  }
  if (more.peak_bytes > sum->peak_bytes) {
    sum->peak_bytes = more.peak_bytes;
    sum->peak_step = more.peak_step;
    sum->alive_at_peak = more.alive_at_peak;
  }
  // Each capture counts live bytes from its own start, so their steps cannot be compared.
  sum->steps = more.steps.empty() ? sum->steps : more.steps;
  for (const auto& [name, memory] : more.layers) {
    LayerMemory& layer = sum->layers[name];
    layer.live_bytes += memory.live_bytes;
    layer.peak_bytes = std::max(layer.peak_bytes, memory.peak_bytes);
  }
}

}  // namespace

void append(ProfileData& sum, const ProfileData& more) {
  for (const auto flag : {&RunInfo::has_shapes, &RunInfo::has_tensor_lists, &RunInfo::has_stacks,
                          &RunInfo::has_memory, &RunInfo::has_device_memory, &RunInfo::has_flops,
                          &RunInfo::has_layers, &RunInfo::has_events}) {
    sum.run.*flag = sum.run.*flag || more.run.*flag;
  }
  sum.steps += more.steps;
  sum.recorded_steps += more.recorded_steps;
  sum.omits_earlier_cycles = sum.omits_earlier_cycles || more.omits_earlier_cycles;
  sum.observed_ranges += more.observed_ranges;
  sum.cost_ns += more.cost_ns;
  sum.writing_ns += more.writing_ns;
  if (more.run.source <= Source::summary && more.run.overhead_budget != sum.run.overhead_budget) {
    sum.run.overhead_budget = 0;  // The sum was under no one budget.
  }
  sum.step_log.merge(more.step_log);
  for (const auto& [name, count] : kLossNames) {
    sum.losses.*count += more.losses.*count;
  }
  add_new(sum.notices, more.notices);
  add_new(sum.unfit, more.unfit);
  add_new(sum.status.headlines, more.status.headlines);
  sum.status.state = std::max(sum.status.state, more.status.state);
  sum.is_thinned = sum.is_thinned || more.is_thinned;
  extend(sum.entries, more.entries);
  extend(sum.segments, more.segments);
  extend(sum.unstepped_starts_ns, more.unstepped_starts_ns);
  extend(sum.device.work, more.device.work);
  extend(sum.device.ranges, more.device.ranges);
  extend(sum.device.syncs, more.device.syncs);
  sum.phases.steps += more.phases.steps;
  for (const auto& [name, time_ns] : more.phases.time_ns) {
    sum.phases.time_ns[name] += time_ns;
  }
  for (const MemoryUse& use : more.memory) {
    add_memory(sum.memory, use);
  }
  if (more.layers && (!sum.layers || more.layers->size() > sum.layers->size())) {
    sum.layers = more.layers;
  }
  sum.metadata = more.metadata;
}

}  // namespace detail

Profile combine(const std::vector<Profile>& profiles) {
  if (profiles.empty()) {
    throw std::invalid_argument("stepscope: combine() was given no profiles; pass one or more");
  }
  if (profiles.size() == 1) {
    return profiles.front();
  }
  for (const Profile& profile : profiles) {
    detail::require_one_rank(profile.data(), "be combined");
  }
  auto sum = std::make_shared<detail::ProfileData>(profiles.front().data());
  std::for_each(profiles.begin() + 1, profiles.end(),
                [&](const Profile& later) { append(*sum, later.data()); });
  sort_device_work(sum->device);
  sum->key_storage = std::make_shared<std::vector<Profile>>(profiles);
  return Profile(std::move(sum));
}

}  // namespace stepscope
