#include "capture/models/watchlist.h"

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "capture/models/parameter_map.h"

namespace stepscope::detail {
namespace {

struct WatchedTensor {
  ParameterMap::Entry entry{};
  std::string layer_name{};
  std::optional<c10::weak_intrusive_ptr<c10::TensorImpl>> tensor{};

  /// It takes no strong reference, since that may wait for Python's lock.
  bool catch_up() {
    if (!tensor || tensor->expired() ||
        storage_of(*tensor->_unsafe_get_target()) == entry.extent.address()) {
      return false;
    }
    entry.extent = extent_of(*tensor->_unsafe_get_target());
    return true;
  }
};

std::string outer_name(const std::string& name) {
  const std::size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(0, dot);
}

/// "Net.embedding+head": a layer of its own, under the one that has all the sharers.
std::string joint_name(const std::vector<std::string>& sharers) {
  std::string outer = sharers.front();
  const auto is_inside = [&](const std::string& name) { return name.starts_with(outer + '.'); };
  while (!outer.empty() && !std::ranges::all_of(sharers, is_inside)) {
    outer = outer_name(outer);
  }
  outer += outer.empty() ? "" : ".";
  constexpr std::size_t kMostNamed = 3;
  std::string joint;
  for (std::size_t index = 0; index < std::min(sharers.size(), kMostNamed); ++index) {
    joint += (index == 0 ? "" : "+") + sharers[index].substr(outer.size());
  }
  if (sharers.size() > kMostNamed) {
    joint += '+' + std::to_string(sharers.size() - kMostNamed) + " more";
  }
  std::ranges::replace(joint, '.', '/');
  return outer + joint;
}

}  // namespace

struct Watchlist::State {
  std::mutex mutex;
  std::map<std::string, const void*> models_by_name;
  std::map<std::string, std::vector<WatchedTensor>> tensors_by_model;
  std::vector<LayerId> outer_layers{0};
  std::shared_ptr<const ParameterMap> map;

  LayerId add_layer(LayerNames& names, const LayerInfo& layer) {
    const std::string outer = outer_name(layer.name);
    const LayerId outer_id = outer.empty() ? 0 : add_layer(names, {.name = outer});
    const LayerId id = names.add(layer);
    outer_layers.resize(std::max<std::size_t>(outer_layers.size(), id + 1));
    outer_layers[id] = outer_id;
    return id;
  }

  void make_map(LayerNames& names) {
    struct Shared {
      ParameterMap::Entry entry;
      std::vector<std::string> sharers;
    };
    std::map<std::pair<const void*, std::int64_t>, Shared> by_place;
    for (const auto& [model, tensors] : tensors_by_model) {
      for (const WatchedTensor& tensor : tensors) {
        if (const Extent& extent = tensor.entry.extent; extent.bytes > 0) {
          std::vector<std::string>& sharers =
              by_place.try_emplace({extent.address(), extent.first_byte}, Shared{tensor.entry, {}})
                  .first->second.sharers;
          if (std::ranges::find(sharers, tensor.layer_name) == sharers.end()) {
            sharers.push_back(tensor.layer_name);
          }
        }
      }
    }
    std::vector<ParameterMap::Entry> entries;
    for (auto& [place, shared] : by_place) {
      if (shared.sharers.size() > 1) {
        shared.entry.is_shared = true;
        shared.entry.layer =
            add_layer(names, {.name = joint_name(shared.sharers), .type = "shared weights"});
      }
      entries.push_back(std::move(shared.entry));
    }
    map = std::make_shared<const ParameterMap>(std::move(entries), outer_layers);
  }
};

Watchlist::Watchlist() : state_(std::make_unique<State>()) {}
Watchlist::~Watchlist() = default;

std::string Watchlist::name_for(const void* model, const std::string& wanted) {
  const std::scoped_lock lock(state_->mutex);
  std::string name = wanted;
  for (int number = 2; state_->models_by_name.try_emplace(name, model).first->second != model;
       ++number) {
    name = wanted + '#' + std::to_string(number);
  }
  return name;
}

std::vector<LayerId> Watchlist::add(const ModelOutline& model, bool follows_tensors) {
  std::string root = model.name;
  std::ranges::replace(root, '.', '_');
  const std::scoped_lock lock(state_->mutex);
  std::vector<LayerId> ids;
  std::vector<WatchedTensor> tensors;
  for (const LayerOutline& layer : model.layers) {
    const std::string name = layer.path.empty() ? root : root + '.' + layer.path;
    ids.push_back(state_->add_layer(*names_, {.name = name, .type = layer.type}));
    for (const auto* list : {&layer.parameters, &layer.buffers}) {
      for (c10::TensorImpl* tensor : *list) {
        tensors.push_back({.entry = {.extent = extent_of(*tensor),
                                     .layer = ids.back(),
                                     .is_parameter = list == &layer.parameters},
                           .layer_name = name});
        if (follows_tensors) {
          tensors.back().tensor = weakly(tensor);
        }
      }
    }
  }
  std::vector<WatchedTensor>& kept = state_->tensors_by_model[root];
  if (!kept.empty() || !tensors.empty()) {
    state_->map.reset();
  }
  kept = std::move(tensors);
  return ids;
}

std::shared_ptr<const ParameterMap> Watchlist::parameters() {
  const std::scoped_lock lock(state_->mutex);
  for (auto& [model, tensors] : state_->tensors_by_model) {
    for (WatchedTensor& tensor : tensors) {
      if (tensor.catch_up()) {
        state_->map.reset();
      }
    }
  }
  if (!state_->map) {
    state_->make_map(*names_);
  }
  return state_->map;
}

std::vector<TrainingTensor> Watchlist::gradients() {
  const std::scoped_lock lock(state_->mutex);
  std::vector<TrainingTensor> gradients;
  for (const auto& [model, tensors] : state_->tensors_by_model) {
    for (const WatchedTensor& watched : tensors) {
      if (watched.entry.is_parameter && watched.tensor && !watched.tensor->expired()) {
        c10::TensorImpl* parameter = watched.tensor->_unsafe_get_target();
        if (const at::Tensor& gradient = parameter->grad(); gradient.defined()) {
          gradients.push_back({.tensor = gradient.unsafeGetTensorImpl(),
                               .parameter = parameter,
                               .kind = MemoryKind::gradients});
        }
      }
    }
  }
  return gradients;
}

}  // namespace stepscope::detail
