#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "model/segment.h"

// What a range's name says of its part in a training step.

namespace stepscope::detail {

/// The phases that can be inferred. Those that a program marks have names of its choosing.
enum class Phase : std::uint8_t { none, forward, backward, optimizer, data, communication };

inline constexpr auto kPhaseNames = std::to_array<std::string_view>(
    {"", "forward", "backward", "optimizer", "data", "communication"});

constexpr std::string_view name_of(Phase phase) {
  return kPhaseNames[static_cast<std::size_t>(phase)];
}

/// `Phase::none` for a name that only a program would choose.
constexpr Phase phase_named(std::string_view name) {
  for (std::size_t index = 1; index < kPhaseNames.size(); ++index) {
    if (name == kPhaseNames[index]) {
      return static_cast<Phase>(index);
    }
  }
  return Phase::none;
}

inline constexpr std::string_view kRemainderName = "remainder";
inline constexpr std::string_view kCompilationPhase = "compilation";
inline constexpr std::string_view kCheckpointHookName = "CheckpointHook";
inline constexpr std::string_view kLoaderThreadPrefix = "pt_data_";
inline constexpr std::string_view kAtenPrefix = "aten::";

constexpr bool is_checkpoint(RangeKind kind, std::string_view name) {
  return kind == RangeKind::hook && (name == kCheckpointHookName || name == kCheckpointPhase);
}

/// What a marked span is called when a step is split into phases.
inline std::string phase_name(const Key& span) {
  if (span.kind == RangeKind::compilation) {
    return std::string(kCompilationPhase);
  }
  return is_checkpoint(span.kind, span.name) ? std::string(kCheckpointPhase) : span.span_name();
}

enum class Role : std::uint8_t {
  other,
  aten,
  backward_node,
  optimizer_step,
  zero_grad,
  data_wait,
  collective_call,
  collective,  ///< A process group's range, which lasts until the transfer ends.
};

inline Role role_of(std::string_view name) {
  if (name.starts_with(kAtenPrefix)) [[likely]] {
    return Role::aten;
  }
  if (name.starts_with(kBackwardRangePrefix) || name == "torch::autograd::AccumulateGrad") {
    return Role::backward_node;
  }
  if (name.starts_with("Optimizer.step#")) {
    return Role::optimizer_step;
  }
  if (name.starts_with("Optimizer.zero_grad#")) {
    return Role::zero_grad;
  }
  if (name.starts_with("enumerate(DataLoader)#") || name.starts_with("enumerate(DataPipe)#")) {
    return Role::data_wait;
  }
  if (name.starts_with("c10d::")) {
    return Role::collective_call;
  }
  return names_collective(name) ? Role::collective : Role::other;
}

/// Early traces have no engine's range round a backward node, which then shows by its thread id.
inline Role role_of(const EventRecord& range) {
  if (!is_operator_or_user_range(range.key->kind)) {
    return Role::other;
  }
  return range.forward_thread != 0 ? Role::backward_node : role_of(range.key->name);
}

/// `Phase::none` if the role alone does not say.
constexpr Phase phase_of(Role role) {
  constexpr std::array kPhases{Phase::none,          Phase::none,         Phase::backward,
                               Phase::optimizer,     Phase::optimizer,    Phase::data,
                               Phase::communication, Phase::communication};
  return kPhases[static_cast<std::size_t>(role)];
}

/// Whether all that runs inside such a range is in its phase. An optimizer's step may run forward
/// and backward in a closure, and any other work may go on while a collective is in flight.
constexpr bool passes_phase_on(Role role) {
  return role != Role::other && role != Role::optimizer_step && role != Role::collective;
}

/// By torch's convention, in which such an operator's name ends in an underscore.
inline bool writes_in_place(std::string_view name) {
  return name.ends_with('_') && name != "aten::requires_grad_" && name != "aten::detach_";
}

/// Whether an operator is one that models are made of, and data loaders and metrics are not.
inline bool is_model_operator(std::string_view name) {
  if (!name.starts_with(kAtenPrefix)) {
    return names_compiled_region(name);
  }
  name.remove_prefix(kAtenPrefix.size() + (name.starts_with("aten::_") ? 1 : 0));
  constexpr auto kStarts = std::to_array<std::string_view>(
      {"linear", "conv", "matmul", "embedding", "einsum", "lstm", "gru", "rnn_", "bilinear",
       "scaled_dot_product", "transformer_encoder", "native_multi_head"});
  return name.ends_with("mm") || name == "mv" ||
         std::ranges::any_of(kStarts, [&](auto start) { return name.starts_with(start); });
}

/// The range in which a Python dispatch mode handles an operator.
inline constexpr std::string_view kDispatchModeName = "PythonDispatchMode";

}  // namespace stepscope::detail
