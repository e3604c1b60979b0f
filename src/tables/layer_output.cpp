#include "tables/layer_output.h"

#include <algorithm>
#include <numeric>

#include "tables/grid_builder.h"
#include "tables/layer_json.h"

namespace stepscope {
namespace detail {
namespace {

/// Each name becomes its last part, indented.
void indent_names(std::vector<LayerRow>& rows, bool of_ranges) {
  const std::size_t separator_bytes = of_ranges ? kRangeSeparator.size() : 1;
  std::vector<std::size_t> outer_bytes;
  for (LayerRow& row : rows) {
    outer_bytes.resize(std::min(outer_bytes.size(), static_cast<std::size_t>(row.depth)));
    const std::size_t start = outer_bytes.empty() ? 0 : outer_bytes.back() + separator_bytes;
    outer_bytes.push_back(row.name.size());
    row.name.replace(0, start, 2 * (outer_bytes.size() - 1), ' ');
  }
}

Listing listing_of_all(ListingOptions options, Listing::Format format) {
  options.row_limit = options.row_limit.value_or(-1);
  return {options, format};
}

}  // namespace

std::vector<LayerRow> slowest_rows(const std::vector<LayerRow>& rows, std::size_t limit) {
  std::vector<std::size_t> kept(rows.size());
  std::iota(kept.begin(), kept.end(), 0);
  // No row is slower than the one round it, which comes first and so wins a tie.
  std::ranges::stable_sort(kept, std::greater{}, [&](std::size_t index) {
    return std::pair(rows[index].device_us(), rows[index].host_us());
  });
  kept.resize(std::min(kept.size(), limit));
  std::ranges::sort(kept);
  std::vector<LayerRow> slowest;
  slowest.reserve(kept.size());
  for (const std::size_t index : kept) {
    slowest.push_back(rows[index]);
  }
  return slowest;
}

Grid layer_grid(const std::vector<LayerRow>& rows, bool of_ranges, const Listing& listing) {
  using Row = LayerRow;
  double whole_us = 0;
  for (const Row& row : rows) {
    whole_us += row.depth == 0 ? row.host_us() : 0;
  }
  std::vector<Row> shown = slowest_rows(rows, listing.row_limit);
  indent_names(shown, of_ranges);
  const auto any = [&](const auto& has) { return std::ranges::any_of(rows, has); };

  GridBuilder<Row> grid(shown);
  grid.text(of_ranges ? "Range" : "Layer", &Row::name);
  if (any([](const Row& row) { return !row.type.empty(); })) {
    grid.text("Type", &Row::type, 5);
  }
  grid.time(of_ranges ? "Inside" : "Forward", &Row::forward_us).time("Backward", &Row::backward_us);
  if (any([](const Row& row) { return row.optimizer_us > 0; })) {
    grid.time("Optimizer", &Row::optimizer_us);
  }
  grid.share("Share", &Row::host_us, whole_us, 1);
  if (any([](const Row& row) { return row.device_us() > 0; })) {
    grid.time("Device fwd", &Row::forward_device_us).time("Device bwd", &Row::backward_device_us);
  }
  if (any([](const Row& row) { return row.optimizer_device_us > 0; })) {
    grid.time("Device opt", &Row::optimizer_device_us, 1);
  }
  if (any([](const Row& row) { return row.forward_flops || row.backward_flops; })) {
    grid.figure(of_ranges ? "FLOPs inside" : "FLOPs fwd", &Row::forward_flops, format_large, 2)
        .figure("FLOPs bwd", &Row::backward_flops, format_large, 4);
  }
  if (any([](const Row& row) { return row.optimizer_flops.has_value(); })) {
    grid.figure("FLOPs opt", &Row::optimizer_flops, format_large, 7);
  }
  if (any([](const Row& row) { return row.allocated_bytes.has_value(); })) {
    grid.figure("Allocated", &Row::allocated_bytes, format_bytes, 3)
        .figure("Net", &Row::net_bytes, format_bytes, 6);
  }
  if (any([](const Row& row) { return row.peak_bytes.has_value(); })) {
    grid.figure("Peak", &Row::peak_bytes, format_bytes, 2);
  }
  return grid.finish(listing.omission(rows.size()));
}

}  // namespace detail

std::string LayerTree::table(const ListingOptions& options) const {
  const detail::Listing listing = detail::listing_of_all(options, detail::Listing::Format::text);
  detail::Grid grid = detail::layer_grid(rows, of_ranges, listing);
  if (recorded_steps > 0) {
    grid.footer.push_back("Totals over " + detail::counted(recorded_steps, "recorded step"));
  }
  for (const std::string& warning : warnings) {
    grid.footer.push_back("Warning: " + printable(warning));
  }
  return detail::text_of(std::move(grid), listing.width);
}

std::string LayerTree::to_json(const ListingOptions& options) const {
  return detail::json_text(
             {{"rows", detail::layers_json(rows, {options, detail::Listing::Format::json})},
              {"recorded_steps", recorded_steps},
              {"warnings", warnings}}) +
         '\n';
}

}  // namespace stepscope
