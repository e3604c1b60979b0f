#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "base/text.h"
#include "tables/grid.h"

namespace stepscope::detail {

/// Makes a grid from rows, a column at a time. A field is a member or a function of the row, and
/// may be optional. `spare` is as in `Column`.
template <class Row>
class GridBuilder {
 public:
  explicit GridBuilder(std::span<const Row> rows) : rows_(rows) {}

  GridBuilder& text(const char* title, const auto& field, int spare = 0) {
    constexpr std::size_t kLongest = 100;
    const auto cell = [&](const Row& row) {
      return shortened(printable(std::invoke(field, row)), kLongest);
    };
    grid_.add(title, rows_, cell, {.is_text = true, .spare = spare});
    return *this;
  }

  /// Paths differ at their ends.
  GridBuilder& path(const char* title, const auto& field) {
    const auto cell = [&](const Row& row) { return printable(std::invoke(field, row)); };
    grid_.add(title, rows_, cell, {.is_text = true, .is_cut_at_start = true});
    return *this;
  }

  GridBuilder& figure(const char* title, const auto& field, const auto& format, int spare = 0) {
    const auto cell = [&](const Row& row) -> std::string {
      const auto value = std::optional(std::invoke(field, row));
      return value ? format(*value) : "-";
    };
    grid_.add(title, rows_, cell, {.spare = spare});
    return *this;
  }

  GridBuilder& time(const char* title, const auto& field, int spare = 0) {
    return figure(
        title, field, [](double microseconds) { return format_time(microseconds); }, spare);
  }
  GridBuilder& count(const char* title, const auto& field, int spare = 0) {
    return figure(title, field, [](std::int64_t value) { return std::to_string(value); }, spare);
  }
  GridBuilder& number(const char* title, const auto& field, int spare = 0) {
    return figure(title, field, [](double value) { return format_fixed(value, 2); }, spare);
  }
  GridBuilder& share(const char* title, const auto& field, double whole, int spare = 0) {
    return figure(
        title, field, [whole](double part) { return format_percent(part, whole); }, spare);
  }

  Grid finish(std::vector<std::string> footer = {}) {
    grid_.footer = std::move(footer);
    return std::move(grid_);
  }

 private:
  std::span<const Row> rows_;
  Grid grid_;
};

}  // namespace stepscope::detail
