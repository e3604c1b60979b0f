#pragma once

#include <map>
#include <string_view>
#include <unordered_map>

#include "model/key.h"

namespace stepscope::detail {

/// A value for each name, found by any key that has the name without comparing text again.
template <class Value>
class ByName {
 public:
  Value& operator[](const Key& key) {
    Value*& value = by_key_[&key];
    if (value == nullptr) {
      value = &values_[key.name];
    }
    return *value;
  }

  [[nodiscard]] auto begin() const { return values_.begin(); }
  [[nodiscard]] auto end() const { return values_.end(); }

 private:
  std::map<std::string_view, Value> values_;
  std::unordered_map<const Key*, Value*> by_key_;
};

}  // namespace stepscope::detail
