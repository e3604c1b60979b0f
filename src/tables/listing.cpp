#include "tables/listing.h"

#include "tables/row_selection.h"

namespace stepscope::detail {

Listing::Listing(const ListingOptions& options, Format format)
    : row_limit(checked_limit("row_limit",
                              options.row_limit.value_or(format == Format::json ? -1 : 10), 0)),
      width(checked_width(options.max_width, format == Format::text)) {}

std::vector<std::string> Listing::omission(std::size_t rows) const {
  if (rows <= row_limit) {
    return {};
  }
  return {"Showing " + std::to_string(row_limit) + " of " + std::to_string(rows)};
}

}  // namespace stepscope::detail
