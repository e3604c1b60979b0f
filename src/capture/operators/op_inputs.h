#pragma once

#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>
#include <c10/core/TensorImpl.h>
#include <c10/core/UndefinedTensorImpl.h>
#include <c10/util/ArrayRef.h>

#include <array>

#include "model/key_words.h"

namespace stepscope::detail {

inline constexpr std::size_t kLongestScalarList = 30;  // As in torch's profiler.

/// Reads only fields: a call that reached a subclass or a symbolic size could change the program.
[[gnu::always_inline]] inline void add_tensor(auto& key, const c10::TensorImpl& tensor) {
  if (&tensor == c10::UndefinedTensorImpl::singleton() || tensor.is_nested()) [[unlikely]] {
    key.add_tensor(kOtherInput, {});
    return;
  }
  const caffe2::TypeMeta dtype = tensor.dtype();
  const auto type = static_cast<InputType>(
      dtype.isScalarType() ? kFirstDtype + static_cast<int>(dtype.toScalarType()) : kOtherInput);
  if (tensor.has_symbolic_sizes_strides()) [[unlikely]] {
    key.add_tensor(type, {});
    return;
  }
  const c10::IntArrayRef sizes = tensor.sizes_default();
  key.add_tensor(type, {sizes.data(), sizes.size()});
}

[[gnu::always_inline]] inline void add_list(auto& key, const c10::IValue& list) {
  const c10::ArrayRef<c10::IValue> items = list.toListRef();
  if (!items.empty() && items.front().isScalar()) {
    key.add_plain(items.size() <= kLongestScalarList ? kScalarListInput : kOtherInput);
  } else if (list.isTensorList()) {
    key.add_tensor_list(items.size());
    for (const c10::IValue& item : items) {
      add_tensor(key, *item.unsafeToTensorImpl());
    }
  } else {
    key.add_plain(items.empty() ? kScalarListInput : kOtherInput);
  }
}

/// Of an integer, a flag, or a short list of them. Anything else has none.
void add_values(auto& key, const c10::IValue& input) {
  constexpr std::size_t kMostValues = 8;
  const auto items = input.isList() ? input.toListRef() : c10::ArrayRef<c10::IValue>(input);
  std::array<std::int64_t, kMostValues> values{};
  std::size_t count = 0;
  for (const c10::IValue& item : items) {
    if (count == kMostValues || !(item.isInt() || item.isBool())) {
      return;
    }
    values[count++] = item.isInt() ? item.toInt() : std::int64_t{item.toBool()};
  }
  key.add_values({values.data(), count});
}

/// `key` is a `KeyHasher`, which inlining keeps in a register, or a `KeyWords`.
[[gnu::always_inline]] inline void add_inputs(auto& key, c10::ArrayRef<const c10::IValue> inputs) {
  for (const c10::IValue& input : inputs) {
    if (input.isTensor()) {
      add_tensor(key, *input.unsafeToTensorImpl());
    } else if (input.isList()) {
      add_list(key, input);
    } else {
      key.add_plain(input.isScalar() ? kScalarInput : kOtherInput);
    }
  }
}

inline RangeKind range_kind_of(const at::RecordFunction& function) {
  return function.scope() == at::RecordScope::USER_SCOPE ? RangeKind::user : RangeKind::op;
}

/// Returns what adds the call's inputs to a key.
template <bool kWithShapes>
[[gnu::always_inline]] inline auto inputs_of(const at::RecordFunction& function) {
  return [&]([[maybe_unused]] auto& key) {
    if constexpr (kWithShapes) {
      add_inputs(key, function.inputs());
    }
  };
}

/// For the few operators whose FLOPs depend on more than shapes.
[[gnu::noinline]] void add_inputs_and_values(auto& key, c10::ArrayRef<const c10::IValue> inputs) {
  for (const c10::IValue& input : inputs) {
    add_inputs(key, c10::ArrayRef<const c10::IValue>(&input, 1));
    add_values(key, input);
  }
}

}  // namespace stepscope::detail
