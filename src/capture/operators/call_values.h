#pragma once

#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/key_words.h"

namespace stepscope::detail {

using KeywordInputs = std::unordered_map<std::string, c10::IValue>;

/// The words that follow `kCallValuesTag`. They have the values that torch's profiler keeps.
std::vector<std::int64_t> call_value_words(std::span<const c10::IValue> inputs,
                                           const KeywordInputs& keywords);
/// Only from the call's start callback.
[[gnu::cold, gnu::noinline]] std::vector<std::int64_t> call_value_words(
    const at::RecordFunction& function);

}  // namespace stepscope::detail
