#pragma once

#include <ATen/core/ivalue.h>
#include <ATen/functorch/TensorWrapper.h>
#include <c10/core/DispatchKeySet.h>

#include <string_view>

#include "capture/models/parameter_map.h"
#include "capture/operators/current_node.h"
#include "capture/operators/observer.h"
#include "capture/stacks/own_stack.h"
#include "model/roles.h"

namespace stepscope::detail {

/// What the observer can tell of an operator from its tensors. It reads only their fields.
class ObservedCall final : public CallFacts {
 public:
  using Inputs = c10::ArrayRef<const c10::IValue>;

  ObservedCall(std::string_view name, Inputs inputs, const ObserverSettings& settings,
               LayerId layer, OwnStack* stack)
      : name_(name), inputs_(inputs), parameters_(settings.parameters.get()), stack_(stack) {
    finds_site = settings.finds_sites;
    finds_owner = settings.finds_owners;
    entered = layer;
    if (settings.counts_work) {
      inspect_tensors();
    }
  }

  [[nodiscard]] ParameterUse parameters(LayerId outer) const override {
    ParameterUse use{.layer = outer};
    const c10::TensorImpl* first = nullptr;
    const ParameterMap::Entry* found = nullptr;
    LayerId layer = 0;
    for_each_tensor([&](const c10::TensorImpl& tensor) {
      first = first != nullptr ? first : &tensor;
      const ParameterMap::Entry* entry =
          parameters_ != nullptr ? parameters_->find(tensor) : nullptr;
      if (entry == nullptr) {
        return;
      }
      if (found == nullptr) {
        use.updates = first == &tensor && entry->is_parameter && writes_in_place(name_);
        use.elementwise =
            storage_of(*first) != nullptr && first->sizes_default() == tensor.sizes_default();
      }
      // A layer's own bias says whose turn it is with shared weights.
      if (found == nullptr || (found->is_shared && !entry->is_shared)) {
        found = entry;
        layer = entry->layer;
      } else if (found->is_shared == entry->is_shared) {
        layer = parameters_->common_layer(layer, entry->layer);
      }
    });
    if (found != nullptr && parameters_->is_within(layer, outer)) {
      use.layer = layer;
    }
    return use;
  }

  [[nodiscard]] BackwardNode node() const override { return current_node(parameters_); }

  [[nodiscard]] std::array<std::uintptr_t, 2> storages() const override {
    std::array<std::uintptr_t, 2> addresses{};
    std::size_t count = 0;
    for_each_tensor([&](const c10::TensorImpl& tensor) {
      if (count < addresses.size()) {
        addresses[count++] = reinterpret_cast<std::uintptr_t>(storage_of(tensor));
      }
    });
    return addresses;
  }

  [[nodiscard]] std::uint64_t stack_hash() const override { return stack_->hash(); }
  [[nodiscard]] std::shared_ptr<const LazyCallSite> site() const override { return stack_->site(); }

 private:
  [[gnu::always_inline]] void for_each_tensor(const auto& visit) const {
    for (const c10::IValue& input : inputs_) {
      if (input.isTensor()) {
        visit(*input.unsafeToTensorImpl());
      } else if (input.isList()) {
        for (const c10::IValue& item : input.toListRef()) {
          if (!item.isTensor()) {
            break;
          }
          visit(*item.unsafeToTensorImpl());
        }
      }
    }
  }

  /// `torch.func.grad` wraps its inputs, which hides whether `vmap` has batched them.
  static const c10::TensorImpl& unwrapped(const c10::TensorImpl& tensor) {
    const c10::TensorImpl* inner = &tensor;
    while (inner->key_set().has(c10::DispatchKey::FuncTorchGradWrapper)) [[unlikely]] {
      inner =
          static_cast<const at::functorch::TensorWrapper*>(inner)->value().unsafeGetTensorImpl();
    }
    return *inner;
  }

  void inspect_tensors() {
    c10::DispatchKeySet keys;
    bool has_sizes = true;
    for_each_tensor([&](const c10::TensorImpl& tensor) {
      keys = keys | unwrapped(tensor).key_set();
      has_sizes = has_sizes && !tensor.has_symbolic_sizes_strides();
    });
    // Their shapes do not say how much work there is, so the calls that they lead to are counted.
    constexpr c10::DispatchKeySet kIrregular(
        {c10::DispatchKey::Sparse, c10::DispatchKey::SparseCsr, c10::DispatchKey::NestedTensor,
         c10::DispatchKey::FuncTorchBatched, c10::DispatchKey::Python});
    countable = has_sizes && !keys.has_any(kIrregular);
    off_host = keys.highestBackendKey() > c10::BackendComponent::CPUBit;
  }

  std::string_view name_;
  Inputs inputs_;
  const ParameterMap* parameters_;
  OwnStack* stack_;
};

}  // namespace stepscope::detail
