// A diff for people: text and Markdown.

#include <stepscope/diff.h>

#include <algorithm>
#include <cmath>

#include "tables/grid_builder.h"
#include "tables/listing.h"
#include "tables/table.h"

namespace stepscope {
namespace detail {
namespace {

std::string with_sign(double value, const auto& format) {
  return value == 0 ? "0" : (value < 0 ? "-" : "+") + format(std::abs(value));
}

std::string signed_percent(double fraction) {
  return fraction == 0 ? "0%"
                       : with_sign(fraction, [](double size) { return format_percent(size, 1); });
}

std::string signed_time(double microseconds) {
  return with_sign(microseconds, [](double size) { return format_time(size); });
}

std::string signed_count(double count) {
  return with_sign(count, [](double size) { return format_fixed(size, 2); });
}

std::string verdict(const Comparison& comparison) {
  const std::string opening =
      printable(comparison.name) + ": step time " + signed_percent(comparison.step_change);
  if (!comparison.step_change_low || !comparison.step_change_high) {
    return opening + ", too few steps to tell from noise";
  }
  const char* direction = comparison.step_change > 0 ? "slower" : "faster";
  return opening + " (95% interval " + signed_percent(*comparison.step_change_low) + " to " +
         signed_percent(*comparison.step_change_high) + "), " +
         (comparison.significant ? direction : "within noise");
}

Grid runs_grid(const Diff& diff) {
  std::vector<DiffRun> runs = diff.runs;
  std::ranges::stable_sort(runs, {}, &DiffRun::mean_step_us);
  GridBuilder<DiffRun> grid(runs);
  grid.path("Run, fastest first", &DiffRun::name)
      .time("Mean step", &DiffRun::mean_step_us)
      .time("Deviation", &DiffRun::deviation_us, 2)
      .count("Steps", &DiffRun::steps, 1)
      .count("Warm-up", &DiffRun::warmup_steps, 3);
  std::vector<std::string> footer;
  if (!diff.cost_ranking.empty()) {
    grid.number("Cost of 1M steps", &DiffRun::cost_per_million_steps);
    footer.push_back("Cheapest first: " + printable(listed(diff.cost_ranking)));
  }
  std::vector<std::string> headlines;
  for (const DiffRun& run : diff.runs) {
    for (const std::string& headline : run.status.headlines) {
      add_new(headlines, {run.name + ": " + headline});
    }
  }
  add_new(footer, warning_text(diff.warnings, headlines));
  Grid finished = grid.finish(std::move(footer));
  std::ranges::transform(headlines, std::back_inserter(finished.headlines), printable);
  return finished;
}

Grid rows_grid(const Comparison& comparison, const Listing& listing) {
  std::vector<DiffRow> rows;
  std::ranges::copy_if(comparison.rows, std::back_inserter(rows), &DiffRow::significant);
  GridBuilder grid(listing.first(rows));
  grid.text("Change per step", &DiffRow::key)
      .figure("Calls", &DiffRow::count_change, signed_count, 1)
      .figure("Self CPU", &DiffRow::self_cpu_time_change, signed_time);
  if (std::ranges::any_of(rows,
                          [](const DiffRow& row) { return row.self_device_time_change != 0; })) {
    grid.figure("Self Device", &DiffRow::self_device_time_change, signed_time);
  }
  return grid.finish(rows.empty() ? std::vector<std::string>{"No row stands out"}
                                  : listing.omission(rows.size()));
}

Grid functions_grid(const Comparison& comparison, const Listing& listing) {
  std::vector<DiffFunction> rows;
  std::ranges::copy_if(comparison.functions, std::back_inserter(rows), &DiffFunction::significant);
  return GridBuilder(listing.first(rows))
      .text("Your function", &DiffFunction::function)
      .text("File", &DiffFunction::file, 1)
      .figure("Change per step, sampled", &DiffFunction::time_change, signed_time)
      .finish(listing.omission(rows.size()));
}

/// `line` and `table` put text and grids into the format.
std::string print(const Diff& diff, const Listing& listing, const auto& line, const auto& table) {
  std::string text = table(runs_grid(diff));
  for (const Comparison& comparison : diff.comparisons) {
    const Grid rows = rows_grid(comparison, listing);
    text += '\n' + line(verdict(comparison));
    text += rows.row_count() > 1 ? table(rows) : line(rows.footer.front());
    if (const Grid functions = functions_grid(comparison, listing); functions.row_count() > 1) {
      text += '\n' + table(functions);
    }
  }
  return text;
}

}  // namespace
}  // namespace detail

std::string Diff::to_text(const ListingOptions& options) const {
  const detail::Listing listing(options, detail::Listing::Format::text);
  return detail::print(
      *this, listing, [&](const std::string& line) { return detail::wrapped(line, listing.width); },
      [&](const detail::Grid& grid) { return text_of(grid, listing.width); });
}

std::string Diff::to_markdown(const ListingOptions& options) const {
  return detail::print(
      *this, detail::Listing(options, detail::Listing::Format::markdown),
      [](const std::string& line) { return detail::markdown_text(line) + "\n\n"; },
      detail::markdown_of);
}

}  // namespace stepscope
