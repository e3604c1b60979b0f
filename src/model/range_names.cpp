#include "model/range_names.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>

#include "base/names.h"
#include "model/roles.h"

namespace stepscope::detail {
namespace {

bool has_any(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts,
                             [&](auto part) { return name.find(part) != std::string::npos; });
}

}  // namespace

bool is_data_wait(const Key& key) {
  if (key.kind == RangeKind::phase) {
    return key.name == kDataPhase;
  }
  return role_of(key.name) == Role::data_wait;
}

bool is_collective_range(const Key& key) {
  return is_operator_or_user_range(key.kind) && names_collective(key.name);
}

bool is_blocking_call(const Key& key) {
  return key.kind == RangeKind::runtime &&
         (has_any(key.name, {"Synchronize"}) || key.name == "cudaFree" || key.name == "hipFree");
}

bool names_launch(std::string_view call) {
  return has_any(call, {"Launch", "runFunction"}) && !has_any(call, {"HostFunc"});
}

bool is_launch_call(const Key& key) {
  return key.kind == RangeKind::runtime && names_launch(key.name);
}

bool reads_from_device(std::string_view op) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"aten::item", "aten::_local_scalar_dense", "aten::is_nonzero", "aten::nonzero",
       "aten::masked_select", "aten::equal"});
  return std::ranges::find(kNames, op) != kNames.end();
}

bool is_point_to_point(std::string_view collective) {
  return collective.starts_with("send") || collective.starts_with("recv");
}

bool only_queues_a_kernel(const Key& range) {
  return range.name.starts_with("nccl:");
}

bool can_use_tensor_cores(std::string_view op) {
  return op.starts_with(kAtenPrefix) &&
         (op.ends_with("mm") || op.ends_with("matmul") || has_any(op, {"convolution"}));
}

bool is_collective_kernel_name(std::string_view name) {
  // NVIDIA's, AMD's, Ascend's, Intel's and XLA's.
  return has_any(name, {"nccl", "rccl", "hccl", "hcom_", "oneccl", "all-reduce", "all-gather",
                        "reduce-scatter", "all-to-all", "collective-permute"});
}

bool is_tensor_core_kernel_name(std::string_view name) {
  // Instruction shapes and mnemonics, library families that always use them, and AMD's matrix
  // cores.
  return has_any(name, {"h884",
                        "s884",
                        "h1688",
                        "s1688",
                        "c1688",
                        "i8816",
                        "16816",
                        "hmma",
                        "gmma",
                        "wmma",
                        "tensorop",
                        "xmma_",
                        "nvjet",
                        "flash_fwd",
                        "flash_bwd",
                        "fmha_",
                        "dgrad_1x1_stride_2x2",
                        "first_layer_wgrad_kernel",
                        "conv1x1",
                        "conv2d_c1_k1",
                        "direct_group",
                        "mfma",
                        "_MI16x16",
                        "_MI32x32"}) &&
         !has_any(name, {"ffma", "simt"});
}

std::string copy_direction(const Key& key) {
  if (key.kind == RangeKind::fill) {
    return "fill";
  }
  constexpr std::string_view kOpening = "Memcpy ";
  if (key.name.starts_with(kOpening) && key.name.find("to") == kOpening.size() + 1) {
    return key.name.substr(kOpening.size(), 4);
  }
  constexpr auto kSpelledOut = std::to_array<std::pair<std::string_view, const char*>>(
      {{"HostToDevice", "HtoD"}, {"DeviceToHost", "DtoH"}, {"DeviceToDevice", "DtoD"}});
  for (const auto& [words, direction] : kSpelledOut) {
    if (has_any(key.name, {words})) {
      return direction;
    }
  }
  return "unknown";
}

}  // namespace stepscope::detail
