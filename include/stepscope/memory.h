#pragma once

#include <stepscope/location.h>
#include <stepscope/shape.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The memory figures of an `Analysis`. Fields have the names that they have in JSON, and
// docs/memory.md defines them.

namespace stepscope {

/// What a block of memory is for.
enum class MemoryKind : std::uint8_t { parameters, gradients, optimizer_state, activations, other };

inline constexpr std::array kMemoryKinds{MemoryKind::parameters, MemoryKind::gradients,
                                         MemoryKind::optimizer_state, MemoryKind::activations,
                                         MemoryKind::other};
inline constexpr auto kMemoryKindNames = std::to_array<std::string_view>(
    {"parameters", "gradients", "optimizer_state", "activations", "other"});

constexpr std::string_view name_of(MemoryKind kind) {
  return kMemoryKindNames[static_cast<std::size_t>(kind)];
}

/// In bytes.
struct MemoryByKind {
  std::int64_t parameters = 0;
  std::int64_t gradients = 0;
  std::int64_t optimizer_state = 0;
  std::int64_t activations = 0;
  std::int64_t other = 0;

  std::int64_t& operator[](MemoryKind kind) { return this->*member_for(kind); }
  std::int64_t operator[](MemoryKind kind) const { return this->*member_for(kind); }
  MemoryByKind& operator+=(const MemoryByKind& more) {
    for (const MemoryKind kind : kMemoryKinds) {
      (*this)[kind] += more[kind];
    }
    return *this;
  }
  bool operator==(const MemoryByKind&) const = default;

  [[nodiscard]] std::int64_t total() const {
    return parameters + gradients + optimizer_state + activations + other;
  }

 private:
  using Member = std::int64_t MemoryByKind::*;

  static Member member_for(MemoryKind kind) {
    static constexpr std::array kMembers{&MemoryByKind::parameters, &MemoryByKind::gradients,
                                         &MemoryByKind::optimizer_state, &MemoryByKind::activations,
                                         &MemoryByKind::other};
    return kMembers[static_cast<std::size_t>(kind)];
  }
};

/// A layer's own blocks, without those of the layers under it.
struct MemoryOfLayer : MemoryByKind {
  std::string layer{};
};

/// The blocks that one of the user's lines allocated.
struct MemoryOfLine : MemoryByKind {
  Location location{};
};

/// What was alive at one instant of a step.
struct MemoryPoint : MemoryByKind {
  double time_us = 0;  ///< From the step's start.
  std::string phase{};
};

struct MemoryOverStep {
  std::int64_t step = 0;
  std::vector<MemoryPoint> points{};  ///< At most 256. The step's peak is one of them.
};

/// Blocks that one operator made.
struct HeldMemory {
  std::string op{};
  std::vector<Shape> input_shapes{};
  std::string layer{};
  std::int64_t bytes = 0;
  std::int64_t blocks = 0;
  MemoryKind kind = MemoryKind::other;  ///< Of most of the bytes.
};

/// On all threads.
struct StepMemory {
  std::int64_t step = 0;
  std::int64_t allocated_bytes = 0;
  std::int64_t freed_bytes = 0;
  std::int64_t peak_bytes = 0;  ///< The most that was alive, what earlier steps left included.
  std::int64_t live_bytes = 0;  ///< At its end.
  std::int64_t net_bytes = 0;   ///< Allocated less freed.
};

/// Of the blocks that were allocated while the profiler ran, and of the older blocks of models and
/// optimizers.
struct MemoryAnalysis {
  std::optional<std::int64_t> device{};  ///< None for the host.
  std::int64_t peak_bytes = 0;
  std::optional<std::int64_t> peak_step{};
  std::vector<HeldMemory> alive_at_peak{};  ///< Largest first. They add up to `peak_bytes`.
  std::vector<StepMemory> steps{};          ///< The last 1,024 that were recorded.
  std::optional<double> growth_bytes_per_step{};

  MemoryByKind at_peak{};  ///< They add up to `peak_bytes`.
  // At the peak, and the largest first. Blocks whose layer or line is unknown are in no row.
  std::vector<MemoryOfLayer> by_layer{};
  std::vector<MemoryOfLine> by_line{};
  std::optional<MemoryOverStep> over_step{};  ///< None if the peak was in no step.
  /// Set if memory was followed only through this many steps from the start.
  std::optional<std::int64_t> covered_steps{};
};

}  // namespace stepscope
