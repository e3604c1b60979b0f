#pragma once

#include <stepscope/key_averages.h>
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace test {

using Catch::Approx;
using Catch::Matchers::ContainsSubstring;
using Numbers = std::vector<std::int64_t>;

inline std::vector<stepscope::KeyAverage> rows_named(const stepscope::KeyAverages& rows,
                                                     std::string_view name) {
  std::vector<stepscope::KeyAverage> named;
  for (const stepscope::KeyAverage& row : rows) {
    if (row.key == name) {
      named.push_back(row);
    }
  }
  return named;
}

inline stepscope::KeyAverage only_row(const stepscope::KeyAverages& rows, std::string_view name) {
  const auto named = rows_named(rows, name);
  INFO(name << " in\n" << rows.table());
  REQUIRE(named.size() == 1);
  return named.front();
}

inline std::int64_t calls(const stepscope::KeyAverages& rows, std::string_view name) {
  std::int64_t count = 0;
  for (const stepscope::KeyAverage& row : rows_named(rows, name)) {
    count += row.count;
  }
  return count;
}

}  // namespace test
