#pragma once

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

}  // namespace stepscope
