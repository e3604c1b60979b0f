#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "values.h"

namespace stepscope::python {

std::string joined(const auto& names) {
  std::string list;
  for (const auto& name : names) {
    list.append(list.empty() ? "" : ", ").append(name);
  }
  return list;
}

/// `names` are in the enum's order.
template <class Enum>
Enum to_enum(const char* option, const py::handle& value, std::span<const std::string_view> names) {
  const auto known = std::ranges::find(names, value.cast<std::string>());
  if (known == names.end()) {
    throw py::value_error("stepscope: " + std::string(option) + " has " + describe(value) +
                          "; use one of " + joined(names));
  }
  return static_cast<Enum>(known - names.begin());
}

}  // namespace stepscope::python
