#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include "capture/recorder/call_facts.h"

namespace torch::autograd::profiler {
struct ProfilerResult;
}

namespace stepscope::detail {

class ParameterMap;

/// What a call's tensors said of its layer while it ran.
struct TensorNote {
  ParameterUse use{};      ///< As if the call were in no layer.
  LayerId node_layer = 0;  ///< As `BackwardNode::layer`.
  std::array<std::uintptr_t, 2> storages{};
};

/// One window's notes.
struct TensorNotes {
  std::unordered_map<std::uint64_t, TensorNote> calls{};  ///< By their correlation ids.
  std::shared_ptr<const ParameterMap> parameters{};
};

/// LibTorch's profiler keeps no tensors. So while this lives, a callback beside LibTorch's looks
/// for parameters, on the calling thread and those that it hands work to. There is one at a time.
class TensorNoteTaker {
 public:
  explicit TensorNoteTaker(std::shared_ptr<const ParameterMap> parameters);
  TensorNoteTaker(const TensorNoteTaker&) = delete;
  TensorNoteTaker& operator=(const TensorNoteTaker&) = delete;
  ~TensorNoteTaker();

  /// Any thread may call it.
  void set_parameters(std::shared_ptr<const ParameterMap> parameters);
  /// `result` is of the window in which the notes were taken.
  TensorNotes take(const torch::autograd::profiler::ProfilerResult& result);

  struct Notebook;

 private:
  std::unique_ptr<Notebook> notebook_;
  std::uint64_t callback_;
};

}  // namespace stepscope::detail
