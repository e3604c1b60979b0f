#pragma once

#include <stepscope/memory.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace c10 {
struct TensorImpl;
}

// For those who bring modules of another kind than LibTorch's, as the Python package does.

namespace stepscope {

struct LayerOutline {
  std::string path{};  ///< Under the model, with dots. Empty for the model itself.
  std::string type{};
  // Its own, and not those of the layers under it.
  std::vector<c10::TensorImpl*> parameters{};
  std::vector<c10::TensorImpl*> buffers{};
};

struct ModelOutline {
  std::string name{};  ///< It replaces an earlier outline of this name.
  std::vector<LayerOutline> layers{};
};

/// A parameter, its gradient, or a part of an optimizer's state for it.
struct TrainingTensor {
  c10::TensorImpl* tensor = nullptr;
  c10::TensorImpl* parameter = nullptr;  ///< It gives the layer, if its model is watched.
  MemoryKind kind = MemoryKind::other;
};

/// For another language's bindings: each tensor is three words, one for each member.
inline std::vector<TrainingTensor> training_tensors_in(std::span<const std::uintptr_t> words) {
  std::vector<TrainingTensor> tensors;
  for (; words.size() >= 3; words = words.subspan(3)) {
    // NOLINTBEGIN(performance-no-int-to-ptr)
    tensors.push_back({.tensor = reinterpret_cast<c10::TensorImpl*>(words[0]),
                       .parameter = reinterpret_cast<c10::TensorImpl*>(words[1]),
                       .kind = kMemoryKinds.at(words[2])});
    // NOLINTEND(performance-no-int-to-ptr)
  }
  return tensors;
}

}  // namespace stepscope
