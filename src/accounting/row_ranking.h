#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace stepscope::detail {

/// What decides whether a row stays when there are too many.
struct RowUse {
  struct Load {
    std::int64_t calls = 0;
    std::int64_t time_ns = 0;

    Load& operator+=(Load more) {
      calls += more.calls;
      time_ns += more.time_ns;
      return *this;
    }
  };

  Load all{};
  Load recent{};               ///< Since rows were last chosen.
  std::uint64_t added_at = 0;  ///< Higher is newer.
  std::size_t size = 1;        ///< The room that it takes.

  void add(Load load) {
    all += load;
    recent += load;
  }
};

/// For each row, whether it is among those that `room` is given to. A row's weight is its share of
/// the calls plus its share of the time.
///
/// Half of the room goes to the heaviest rows of the whole run, which no stream of rare rows can
/// push out. A quarter goes to the heaviest of late, so that a long history cannot lock out a row
/// that is busy now. The rest goes to the newest, which have had no time to show their weight.
std::vector<bool> choose_rows_to_keep(std::span<const RowUse> rows, std::size_t room);

}  // namespace stepscope::detail
