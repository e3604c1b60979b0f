#include "analysis/render/usage_grids.h"

#include "model/key.h"
#include "tables/grid_builder.h"

namespace stepscope::detail {
namespace {

constexpr auto kShapes = [](const auto& row) { return format_item(row.input_shapes); };

}  // namespace

Grid work_grid(const WorkAnalysis& work, const Listing& listing) {
  using Row = OperatorWork;
  GridBuilder grid(listing.first(work.operators));
  grid.text("Operator", &Row::op)
      .count("Calls", &Row::calls, 5)
      .figure("FLOPs", &Row::flops, format_large)
      .time("Time", &Row::time_us, 6)
      .figure("FLOP/s", &Row::flops_per_second, format_large)
      .number("FLOP/B", &Row::arithmetic_intensity, 3);
  std::vector<std::string> footer = listing.omission(work.operators.size());
  footer.push_back("In all: " + format_large(work.flops) + ", of which " +
                   format_large(work.backward_flops) + " in backward. Formulas cover " +
                   format_percent(work.counted_share, 1) + " of the time in operators");
  if (work.peak_flops_per_second) {
    grid.share("Of peak", &Row::peak_share, 1, 1);
    footer.push_back("Peak FLOP/s: " + format_large(*work.peak_flops_per_second));
    if (work.peak_bytes_per_second) {
      grid.text("Bound", &Row::bound, 4);
      footer.back() += "; bytes a second: " + format_large(*work.peak_bytes_per_second);
    }
  }
  const auto shapes = [](const Row& row) {
    return row.other_shapes ? std::string(kOtherShapesName) : kShapes(row);
  };
  return grid.text("Input shapes", shapes, 2).finish(std::move(footer));
}

}  // namespace stepscope::detail
