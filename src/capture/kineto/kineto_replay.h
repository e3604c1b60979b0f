#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "capture/kineto/kineto_tree.h"
#include "capture/kineto/tensor_notes.h"
#include "capture/recorder/recorder.h"

namespace torch::autograd::profiler {
struct KinetoEvent;
}

namespace stepscope::detail {

/// A mark is shown to LibTorch's profiler as an empty range of this name plus its index, which
/// gives it a time on the same clock as the operators.
inline constexpr std::string_view kMarkPrefix = "stepscope::mark#";
/// The same for entering a layer, with its id.
inline constexpr std::string_view kLayerPrefix = "stepscope::layer#";

/// Feeds a window of LibTorch's profiler to a recorder, as if it were happening now.
class KinetoReplay {
 public:
  using KinetoEvent = torch::autograd::profiler::KinetoEvent;

  /// LibTorch's profiler lists calls such as `cudaLaunchKernel` even if it records the host alone.
  /// With `replays_runtime_calls` they count as operators; otherwise they are left to the caller.
  KinetoReplay(Recorder& recorder, bool counts_work, bool replays_runtime_calls);

  void find_owners() { finds_owners_ = true; }
  void record_values(bool wanted) { records_values_ = wanted; }
  [[nodiscard]] bool finds_owners() const { return finds_owners_; }

  static bool reports_tensor_lists();

  void replay(const std::vector<KinetoEvent>& events, const KinetoTree& tree,
              const TensorNotes& notes, std::span<const Mark> marks);

 private:
  const std::shared_ptr<ThreadLog>& thread_of(KinetoThread id);
  void add_inputs(auto& key, const KinetoEvent& event, bool with_values) const;

  Recorder* recorder_;
  bool counts_work_;
  bool replays_runtime_calls_;
  bool finds_owners_ = false;
  bool records_values_ = false;
  std::unordered_map<std::string, InputType> types_by_name_;
  std::map<std::uint64_t, std::shared_ptr<ThreadLog>> threads_;
};

}  // namespace stepscope::detail
