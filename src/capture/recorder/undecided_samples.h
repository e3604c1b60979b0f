#pragma once

#include <cstdint>
#include <vector>

#include "capture/recorder/key_table.h"

namespace stepscope::detail {

/// The figures of calls whose phase is not known yet. Each names the row that has no phase.
class UndecidedSamples {
 public:
  void add(Statistics& row, std::int64_t duration_ns, std::int64_t self_ns) {
    if (times_.size() < 2 * kFull) [[likely]] {
      times_.push_back({.row = &row, .duration_ns = duration_ns, .self_ns = self_ns});
    } else {
      row.add(duration_ns, self_ns);
    }
  }

  void add(Statistics& row, const MemoryFigures& figures) {
    if (memory_.size() < 2 * kFull) [[likely]] {
      memory_.push_back({.row = &row, .figures = figures});
    } else {
      row.memory += figures;
    }
  }

  [[nodiscard]] bool is_full() const { return times_.size() >= kFull; }

  /// What is added from now on is the tail.
  void start_tail() {
    times_before_tail_ = times_.size();
    memory_before_tail_ = memory_.size();
  }

  /// Adds each to the statistics that `target` gives for its row, and whether it is in the tail.
  void add_to(const auto& target) const {
    for (std::size_t index = 0; index < times_.size(); ++index) {
      const Time& time = times_[index];
      target(*time.row, index >= times_before_tail_).add(time.duration_ns, time.self_ns);
    }
    for (std::size_t index = 0; index < memory_.size(); ++index) {
      target(*memory_[index].row, index >= memory_before_tail_).memory += memory_[index].figures;
    }
  }

  /// As `KeyTable::clear` asks.
  void for_each_row(const auto& visit) {
    for (Time& time : times_) {
      visit(time.row);
    }
    for (Memory& memory : memory_) {
      visit(memory.row);
    }
  }

  void clear() {
    times_.clear();
    memory_.clear();
    start_tail();
  }

 private:
  static constexpr std::size_t kFull = std::size_t{1} << 16U;

  struct Time {
    Statistics* row;
    std::int64_t duration_ns;
    std::int64_t self_ns;
  };
  struct Memory {
    Statistics* row;
    MemoryFigures figures;
  };

  std::vector<Time> times_;
  std::vector<Memory> memory_;
  std::size_t times_before_tail_ = 0;
  std::size_t memory_before_tail_ = 0;
};

}  // namespace stepscope::detail
