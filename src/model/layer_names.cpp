#include "model/layer_names.h"

namespace stepscope::detail {

LayerId LayerNames::add(const LayerInfo& layer) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = ids_.find(layer.name); known != ids_.end()) {
    return known->second;
  }
  layers_.push_back(layer);
  list_.reset();
  return ids_[layer.name] = static_cast<LayerId>(layers_.size());
}

std::string LayerNames::name_of(LayerId id) const {
  const std::scoped_lock lock(mutex_);
  return id != 0 && id <= layers_.size() ? layers_[id - 1].name : std::string();
}

LayerList LayerNames::list() const {
  const std::scoped_lock lock(mutex_);
  if (!list_ && !layers_.empty()) {
    list_ = std::make_shared<const std::vector<LayerInfo>>(layers_);
  }
  return list_;
}

}  // namespace stepscope::detail
