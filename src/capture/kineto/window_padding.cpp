#include "capture/kineto/window_padding.h"

#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/empty.h>
#include <ATen/record_function.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <algorithm>
#include <optional>
#include <unordered_set>

namespace stepscope::detail {
namespace {

/// CUPTI's fault adds up over the life of the process, so this outlives a session.
struct Padding {
  std::int64_t kernels = 0;
  /// One that has run work. On any other, a kernel would first make a context.
  std::optional<c10::DeviceIndex> device;
};
constinit Padding padding;

}  // namespace

void learn_padding_from(const DeviceRecords& window) {
  std::unordered_set<std::int64_t> with_work;
  for (const LaunchedWork& work : window.work) {
    with_work.insert(work.correlation);
    padding.device = static_cast<c10::DeviceIndex>(work.stream.device);
  }
  std::int64_t lost = 0;
  for (const RuntimeCall& call : window.calls) {
    if (call.name.find("LaunchKernel") == std::string_view::npos) {
      continue;
    }
    if (with_work.contains(call.correlation)) {
      padding.kernels = 0;
      break;
    }
    ++lost;
  }
  if (lost > 0) {
    constexpr std::int64_t kMostKernels = 10'000;
    padding.kernels = std::min((2 * lost) + 8, kMostKernels);  // With room for the loss to grow.
  }
}

void pad_window() try {
  const std::optional<c10::DeviceType> type = at::accelerator::getAccelerator(false);
  if (padding.kernels == 0 || !padding.device || !type) {
    return;
  }
  // The range ties the launches to a time before the first step. Nothing else is to see them.
  const at::RecordFunctionGuard even_if_the_user_switched_it_off(true);
  at::RecordFunction range(at::RecordScope::FUNCTION);
  range.before(std::string_view("stepscope::padding"), c10::ArrayRef<const c10::IValue>{});
  const at::RecordFunctionGuard unrecorded(false);
  const c10::impl::ForceDispatchKeyGuard without_the_users_modes(c10::default_included_set,
                                                                 c10::default_excluded_set);
  const at::Tensor value = at::empty({1}, at::TensorOptions(c10::Device(*type, *padding.device)));
  for (std::int64_t kernel = 0; kernel < padding.kernels; ++kernel) {
    value.fill_(1);
  }
} catch (const c10::Error&) {
  return;  // The device may be full. The kernels that are then lost are counted.
}

}  // namespace stepscope::detail
