#pragma once

#include <c10/core/StorageImpl.h>
#include <c10/core/TensorImpl.h>

#include <cstdint>
#include <tuple>
#include <vector>

#include "model/layer_names.h"

namespace stepscope::detail {

/// Takes no strong reference, which may wait for Python's lock. `reclaim_copy` would assert, in a
/// debug LibTorch, that there is a weak one already.
template <class T>
c10::weak_intrusive_ptr<T> weakly(T* target) {
  auto borrowed = c10::intrusive_ptr<T>::reclaim(target);
  c10::weak_intrusive_ptr<T> weak(borrowed);
  std::ignore = borrowed.release();
  return weak;
}

/// Where a tensor's elements are. The storage is held weakly: it is freed as usual, but no other
/// can take its address.
struct Extent {
  c10::weak_intrusive_ptr<c10::StorageImpl> storage{c10::intrusive_ptr<c10::StorageImpl>()};
  std::int64_t first_byte = 0;
  std::int64_t bytes = 0;

  [[nodiscard]] const c10::StorageImpl* address() const { return storage._unsafe_get_target(); }
};

/// Null if it has none, or one that cannot be looked into.
inline c10::StorageImpl* storage_of(const c10::TensorImpl& tensor) {
  return tensor.has_symbolic_sizes_strides() ? nullptr
                                             : tensor.unsafe_storage().unsafeGetStorageImpl();
}

Extent extent_of(const c10::TensorImpl& tensor);

/// Finds the layer whose parameter or buffer a tensor is, or is a view of. It never changes.
class ParameterMap {
 public:
  struct Entry {
    Extent extent{};
    LayerId layer = 0;
    bool is_parameter = false;
    bool is_shared = false;
  };

  /// `outer_layers` has, at each id, the layer round that one.
  ParameterMap(std::vector<Entry> entries, std::vector<LayerId> outer_layers);

  /// Null for any other tensor.
  [[nodiscard]] const Entry* find(const c10::TensorImpl& tensor) const {
    const c10::StorageImpl* storage = storage_of(tensor);
    const Slot& slot = slots_[index_for(storage)];
    return slot.storage != nullptr ? find_in(slot, tensor) : nullptr;
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

  /// Every layer is within 0.
  [[nodiscard]] bool is_within(LayerId inner, LayerId outer) const;
  [[nodiscard]] LayerId common_layer(LayerId left, LayerId right) const;

 private:
  struct Slot {
    const c10::StorageImpl* storage = nullptr;
    std::uint32_t first = 0;
    std::uint32_t count = 0;
  };

  [[nodiscard]] std::size_t index_for(const c10::StorageImpl* storage) const {
    std::size_t index = (reinterpret_cast<std::uintptr_t>(storage) * 0x9E3779B97F4A7C15U) >> 32U;
    while (slots_[index & mask_].storage != storage && slots_[index & mask_].storage != nullptr) {
      ++index;
    }
    return index & mask_;
  }

  [[nodiscard]] const Entry* find_in(const Slot& slot, const c10::TensorImpl& tensor) const;

  std::vector<Entry> entries_;  ///< By storage, then by place in it.
  std::vector<LayerId> outer_layers_;
  std::size_t mask_;
  std::vector<Slot> slots_;
};

}  // namespace stepscope::detail
