#pragma once

#include <stepscope/table_options.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace stepscope::detail {

/// `ListingOptions`, checked and with their defaults.
struct Listing {
  enum class Format : std::uint8_t { text, markdown, json };

  Listing(const ListingOptions& options, Format format);

  template <class Row>
  [[nodiscard]] std::span<const Row> first(const std::vector<Row>& rows) const {
    return std::span(rows).first(std::min(rows.size(), row_limit));
  }
  /// A line for a footer, if rows were left out.
  [[nodiscard]] std::vector<std::string> omission(std::size_t rows) const;

  std::size_t row_limit;
  std::size_t width;
};

}  // namespace stepscope::detail
