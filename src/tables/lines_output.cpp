#include <algorithm>

#include "tables/grid_builder.h"
#include "tables/lines.h"
#include "tables/table.h"

namespace stepscope {
namespace detail {
namespace {

std::string place_text(const LineRow& row) {
  return row.location.line > 0 ? row.location.to_text() : row.location.file;
}

Grid range_times_grid(std::span<const RangeTime> ranges) {
  return GridBuilder(ranges)
      .text("Range", &RangeTime::name)
      .time("Running", &RangeTime::running_us)
      .time("Waiting", &RangeTime::waiting_us)
      .finish();
}

std::vector<std::string> lines_footer(const Lines& lines) {
  std::vector<std::string> footer;
  if (lines.sampled) {
    footer.push_back("Sampled: times are estimates from " + counted(lines.samples, "sample") +
                     ", added up over threads");
  }
  if (lines.unrooted > 0) {
    footer.push_back(counted(lines.unrooted, "sample") + " could not be followed to the start of " +
                     "its thread");
  }
  if (lines.without_line_us > 0) {
    footer.push_back(format_time(lines.without_line_us) +
                     " has no line: it was on threads that ran only torch's or the system's code");
  }
  if (lines.setup_us > 0) {
    footer.push_back(format_time(lines.setup_us) +
                     " up to the end of the first step, and after the last, is left out; "
                     "--whole-run counts it");
  }
  if (lines.gc) {
    footer.push_back("Garbage collection, timed exactly: " + format_time(lines.gc->time_us) +
                     " in " + counted(lines.gc->collections, "collection") + ", the longest " +
                     format_time(lines.gc->longest_us));
  }
  std::ranges::transform(lines.notes, std::back_inserter(footer), printable);
  add_new(footer, warning_text(lines.warnings, {}));
  return footer;
}

}  // namespace

Grid lines_grid(std::span<const LineRow> rows, const Listing& listing, const char* title) {
  double whole_us = 0;
  for (const LineRow& row : rows) {
    whole_us += row.time_us;
  }
  const auto cut = [](std::string_view name) {
    constexpr std::size_t kWidest = 32;
    return shortened(printable(name), kWidest);
  };
  GridBuilder grid(rows.first(std::min(rows.size(), listing.row_limit)));
  grid.path(title, place_text)
      .text("Function", [&](const LineRow& row) { return cut(row.location.function); })
      .time("Time", &LineRow::time_us)
      .share("Share", &LineRow::time_us, whole_us, 1)
      .time("Running", &LineRow::running_us, 4)
      .time("Waiting", &LineRow::waiting_us, 3);
  if (std::ranges::any_of(rows, &LineRow::samples)) {
    grid.count("Samples", &LineRow::samples, 5);
  }
  if (std::ranges::any_of(rows, [](const LineRow& row) { return !row.phase.empty(); })) {
    grid.text("Phase", [&](const LineRow& row) { return cut(row.phase); }, 6);
  }
  grid.text("Mostly in", [&](const LineRow& row) { return cut(row.callee); }, 2);
  return grid.finish(listing.omission(rows.size()));
}

Json location_json(const std::optional<Location>& location) {
  return location ? Json{{"file", valid_utf8(location->file)},
                         {"line", location->line},
                         {"function", valid_utf8(location->function)}}
                  : Json();
}

Json line_json(const LineRow& row) {
  return {{"location", location_json(row.location)},
          {"time_us", row.time_us},
          {"running_us", row.running_us},
          {"waiting_us", row.waiting_us},
          {"samples", row.samples},
          {"operators_us", row.operators_us},
          {"callee", row.callee},
          {"phase", row.phase}};
}

Json gc_json(const std::optional<GarbageCollection>& gc) {
  return gc ? Json{{"collections", gc->collections},
                   {"time_us", gc->time_us},
                   {"longest_us", gc->longest_us}}
            : Json();
}

}  // namespace detail

std::string Lines::table(const ListingOptions& options) const {
  const detail::Listing listing(options, detail::Listing::Format::text);
  std::vector<detail::Grid> grids{detail::lines_grid(rows, listing)};
  if (!ranges.empty()) {
    grids.push_back(detail::range_times_grid(listing.first(ranges)));
  }
  if (!idle_rows.empty()) {
    constexpr std::size_t kMostIdle = 3;
    detail::Listing few = listing;
    few.row_limit = options.row_limit == -1 ? listing.row_limit : kMostIdle;
    grids.push_back(detail::lines_grid(idle_rows, few, "Idle threads wait at"));
  }
  detail::add_new(grids.back().footer, detail::lines_footer(*this));
  std::string text;
  for (detail::Grid& grid : grids) {
    text += (text.empty() ? "" : "\n") + detail::text_of(std::move(grid), listing.width);
  }
  return text;
}

std::string Lines::to_json(const ListingOptions& options) const {
  using detail::array_of;
  const detail::Listing listing(options, detail::Listing::Format::json);
  const auto range_json = [](const RangeTime& range) {
    return detail::Json{{"name", range.name},
                        {"running_us", range.running_us},
                        {"waiting_us", range.waiting_us},
                        {"samples", range.samples}};
  };
  return detail::json_text({{"rows", array_of(listing.first(rows), detail::line_json)},
                            {"idle_rows", array_of(listing.first(idle_rows), detail::line_json)},
                            {"ranges", array_of(listing.first(ranges), range_json)},
                            {"without_line_us", without_line_us},
                            {"setup_us", setup_us},
                            {"gc", detail::gc_json(gc)},
                            {"sampled", sampled},
                            {"samples", samples},
                            {"unrooted", unrooted},
                            {"notes", notes},
                            {"warnings", warnings}}) +
         '\n';
}

}  // namespace stepscope
