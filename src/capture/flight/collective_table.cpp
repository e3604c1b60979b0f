#include "capture/flight/collective_table.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "capture/session/process.h"
#include "formats/flight/status.h"

namespace stepscope::detail {
namespace {

class CollectiveTable {
 public:
  [[nodiscard]] bool is_inherited() const { return generation_ != fork_generation(); }

  void add(const std::string& group, std::string_view name, std::int64_t step,
           std::int64_t elements, const std::function<GroupLog()>& describe) {
    const std::scoped_lock lock(mutex_);
    if (group.empty() && has_named_group_) {
      return;
    }
    if (!group.empty() && !std::exchange(has_named_group_, true) && !indices_.empty()) {
      // What the ranges showed was a collective that had begun before we looked.
      indices_.clear();
      own_ = {};
      copy_to_ring();
    }
    auto index = indices_.find(group);
    if (index == indices_.end()) {
      const std::string line = indices_.size() < own_.entered.size() ? group_line(describe()) : "";
      if (line.empty() || line.size() > own_.groups.size() - own_.group_bytes) {
        return;
      }
      own_.group_bytes += line.copy(&own_.groups[own_.group_bytes], line.size());
      index = indices_.emplace(group, static_cast<std::uint32_t>(indices_.size())).first;
      copy_to_ring();
    }
    FlightCollective entry{.number = ++own_.entered[index->second],
                           .step = step,
                           .elements = elements,
                           .group = index->second,
                           .name = {}};
    name.copy(entry.name.data(), entry.name.size());
    const std::size_t place = own_.count++ % own_.recent.size();
    own_.recent[place] = entry;
    if (ring_) {
      FaultGuard::admit_thread();
      FlightCollectives& copy = ring_->collectives();
      copy.recent[place] = entry;
      copy.entered[entry.group] = entry.number;
      copy.count = own_.count;
    }
  }

  void mirror(std::shared_ptr<FlightRing>& ring) {
    const std::scoped_lock lock(mutex_);
    ring_.swap(ring);
    if (own_.count > 0) {
      copy_to_ring();
    }
  }

  auto read(const auto& reader) {
    const std::scoped_lock lock(mutex_);
    return reader(own_);
  }

 private:
  void copy_to_ring() {
    if (ring_) {
      FaultGuard::admit_thread();
      ring_->collectives() = own_;
    }
  }

  std::uint32_t generation_ = fork_generation();
  std::mutex mutex_;
  FlightCollectives own_{};
  std::map<std::string, std::uint32_t> indices_;
  bool has_named_group_ = false;
  std::shared_ptr<FlightRing> ring_;
};

constinit std::atomic<std::int64_t> collectives_step{-1};

CollectiveTable& own_table() {
  // Never destroyed, since collectives may run during exit.
  static constinit CollectiveTable* table = nullptr;
  const std::scoped_lock lock(fork_safe_mutex());
  if (table == nullptr || table->is_inherited()) {
    table = new CollectiveTable;
  }
  return *table;
}

}  // namespace

void note_collective(const std::string& group, std::string_view name, std::int64_t elements,
                     const std::function<GroupLog()>& describe) {
  own_table().add(group, name, collectives_step.load(std::memory_order_relaxed), elements,
                  describe);
}

void note_collective_range(std::string_view name) {
  name.remove_prefix(name.find(':') + 1);
  if (!name.starts_with("send") && !name.starts_with("recv")) {
    note_collective("", name, 0, [] { return GroupLog(); });
  }
}

void set_collectives_step(std::int64_t step) {
  collectives_step.store(step, std::memory_order_relaxed);
}

void mirror_collectives(std::shared_ptr<FlightRing> ring) {
  own_table().mirror(ring);
}

std::vector<GroupLog> entered_collectives() {
  return own_table().read(groups_in);
}

std::uint64_t count_collectives() {
  return own_table().read([](const FlightCollectives& table) { return table.count; });
}

}  // namespace stepscope::detail
