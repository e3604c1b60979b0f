#pragma once

#include <stepscope/memory.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace stepscope::detail {

/// What a source has found out about a block of memory, other than that it was allocated or freed.
/// A note on a block that the accounting does not know makes it count.
enum class BlockNote : std::uint8_t {
  none,
  parameter,
  gradient,
  optimizer_state,
  buffer,
  written,  ///< In place, on the way to a parameter's update. If it lasts, it is optimizer state.
  gone,     ///< A block that was known only from notes has been freed.
  refused,  ///< The allocator could not give this many bytes.
};

inline constexpr auto kBlockNoteNames = std::to_array<std::string_view>(
    {"", "parameter", "gradient", "optimizer state", "buffer", "written", "gone", "refused"});

/// The event that has a note, in our traces.
inline constexpr std::string_view kBlockNoteEvent = "[memory note]";

/// None for a note that does not say what its block is.
constexpr std::optional<MemoryKind> kind_in(BlockNote note) {
  switch (note) {
    case BlockNote::parameter:
      return MemoryKind::parameters;
    case BlockNote::gradient:
      return MemoryKind::gradients;
    case BlockNote::optimizer_state:
      return MemoryKind::optimizer_state;
    case BlockNote::buffer:
      return MemoryKind::other;
    default:
      return std::nullopt;
  }
}

constexpr BlockNote note_for(MemoryKind kind) {
  constexpr std::array kNotes{BlockNote::parameter, BlockNote::gradient, BlockNote::optimizer_state,
                              BlockNote::buffer, BlockNote::buffer};
  return kNotes[static_cast<std::size_t>(kind)];
}

/// A note as a source makes it.
struct NotedBlock {
  BlockNote note = BlockNote::none;
  bool is_older = false;  ///< If no allocation of it was seen, it is older than the session.
  std::uint32_t layer = 0;
  std::int64_t address = 0;
  std::int64_t bytes = 0;  ///< 0: the block is not to count unless it is known.
  std::int64_t device = -1;
};

}  // namespace stepscope::detail
