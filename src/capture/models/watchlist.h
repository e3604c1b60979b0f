#pragma once

#include <stepscope/model_outline.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/layer_names.h"

namespace stepscope::detail {

class ParameterMap;

/// A profiler's models. It keeps none of them alive. Safe to call from any thread.
class Watchlist {
 public:
  Watchlist();
  Watchlist(const Watchlist&) = delete;
  Watchlist& operator=(const Watchlist&) = delete;
  ~Watchlist();

  /// `wanted`, with a number if another model has it.
  std::string name_for(const void* model, const std::string& wanted);
  /// Returns each layer's id. With `follows_tensors`, a tensor is found again after it has moved to
  /// another device or type. That takes a weak reference, which Python's `swap_tensors` refuses.
  std::vector<LayerId> add(const ModelOutline& model, bool follows_tensors);

  [[nodiscard]] bool empty() const { return names_->list() == nullptr; }
  [[nodiscard]] std::shared_ptr<const LayerNames> names() const { return names_; }
  /// The same object for as long as nothing has changed.
  std::shared_ptr<const ParameterMap> parameters();
  /// Of the models that were added with `follows_tensors`. Use them at once.
  std::vector<TrainingTensor> gradients();

 private:
  struct State;

  std::shared_ptr<LayerNames> names_ = std::make_shared<LayerNames>();
  std::unique_ptr<State> state_;
};

}  // namespace stepscope::detail
