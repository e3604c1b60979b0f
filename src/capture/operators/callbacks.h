#pragma once

#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

namespace stepscope::detail {

/// TorchScript passes its whole stack, of which only the top is the operator's.
inline c10::ArrayRef<const c10::IValue> own_inputs(const at::RecordFunction& function) {
  const c10::ArrayRef<const c10::IValue> all = function.inputs();
  return all.slice(all.size() > 2 ? all.size() - std::min(all.size(), function.num_inputs()) : 0);
}

/// Variants of one global RecordFunction callback, of which at most one is switched on.
///
/// One that is off is removed, and not just disabled: LibTorch copies its list for each backward
/// node, which made ten disabled callbacks cost a small model over 1%. Adding and removing take
/// the same lock there as disabling. Make each of these once, and never destroy it.
class CallbackSwitch {
 public:
  explicit CallbackSwitch(std::vector<at::RecordFunctionCallback> variants);

  /// None switches it off. Safe to call from any thread.
  void choose(std::optional<std::size_t> variant);

  /// From now on, callbacks run in the order in which their switches were made, and so those that
  /// are off must keep their places. Call it once, before operators run.
  static void keep_order();
  /// For a forked child that will record nothing, and should not pay for callbacks that do nothing.
  static void switch_all_off();

 private:
  static void add_all_to_libtorch();
  void add_to_libtorch();

  std::vector<at::RecordFunctionCallback> variants_;
  std::vector<at::CallbackHandle> handles_;
  std::optional<std::size_t> chosen_;
  CallbackSwitch* earlier_;  ///< All of them are in one list.
};

}  // namespace stepscope::detail
