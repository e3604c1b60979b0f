#include "model/host_times.h"

#include <algorithm>
#include <map>

#include "model/range_names.h"

namespace stepscope::detail {
namespace {

/// These have no form for the CPU.
bool needs_a_gpu(const Key& key) {
  const std::string_view name = key.name;
  if (key.kind == RangeKind::op &&
      (name.starts_with("aten::cudnn_") || name.starts_with("aten::miopen_"))) {
    return !name.ends_with("_is_acceptable");
  }
  return is_operator_or_user_range(key.kind) && only_queues_a_kernel(key);
}

}  // namespace

bool has_only_host_times(const ProfileData& data) {
  if (!data.ranks.empty()) {
    return std::ranges::any_of(
        data.ranks, [](const Profile& rank) { return has_only_host_times(rank.data()); });
  }
  const auto has_row = [&](auto matches) {
    return std::ranges::any_of(data.entries,
                               [&](const StatisticsEntry& entry) { return matches(*entry.key); });
  };
  if (!data.device.work.empty() || has_row([](const Key& key) {
        return is_on_device(key.kind) && key.kind != RangeKind::device_range;
      })) {
    return false;
  }
  if (has_row(is_launch_call)) {
    return true;
  }
  // torch lists a machine's GPUs, and may call the runtime, even for a program that uses none.
  const bool has_device_blocks = std::ranges::any_of(
      data.memory, [](const MemoryUse& use) { return use.device && use.peak_bytes > 0; });
  return !data.run.records_device && !data.entries.empty() &&
         (!data.run.gpu.empty() || has_device_blocks || has_row(needs_a_gpu));
}

void move_work_off_host(ProfileData& data) {
  struct Storage {
    std::shared_ptr<const void> earlier;
    std::map<const Key*, Key> copies;
  };
  const auto storage = std::make_shared<Storage>();
  for (StatisticsEntry& entry : data.entries) {
    if (entry.key->work) {
      Key& copy = storage->copies.try_emplace(entry.key, *entry.key).first->second;
      copy.off_host = true;
      entry.key = &copy;
    }
  }
  storage->earlier = std::move(data.key_storage);
  data.key_storage = storage;
}

}  // namespace stepscope::detail
