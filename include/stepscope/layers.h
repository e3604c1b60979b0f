#pragma once

#include <stepscope/export.h>
#include <stepscope/table_options.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stepscope {

/// A layer or a user range, with everything under it. Figures are totals over the recorded steps.
struct LayerRow {
  std::string name{};  ///< The whole path, as in "Net.encoder.0".
  std::string type{};  ///< As in "Linear". Empty for a range.
  std::int64_t depth = 0;

  // Microseconds in its operators. The optimizer's have no layer, so they are in "(unassigned)".
  // For a range, `forward_us` is all the time inside it that is not backward.
  double forward_us = 0;
  double backward_us = 0;
  double optimizer_us = 0;
  // The device work that they launched.
  double forward_device_us = 0;
  double backward_device_us = 0;
  double optimizer_device_us = 0;

  // None if no operator with a formula was counted.
  std::optional<double> forward_flops{};
  std::optional<double> backward_flops{};
  std::optional<double> optimizer_flops{};

  // Under `profile_memory`, on the host. A range has what was allocated and freed in it. A layer
  // has what became of the blocks that it allocated: net is what is still alive.
  std::optional<std::int64_t> allocated_bytes{};
  std::optional<std::int64_t> freed_bytes{};
  std::optional<std::int64_t> net_bytes{};
  /// For a layer: the most that was alive at once of the blocks that it allocated.
  std::optional<std::int64_t> peak_bytes{};

  [[nodiscard]] double host_us() const { return forward_us + backward_us + optimizer_us; }
  [[nodiscard]] double device_us() const {
    return forward_device_us + backward_device_us + optimizer_device_us;
  }
};

/// Each row comes before those under it. The last tree is "(unassigned)", with a row for each
/// phase. A layer with both rows under it and operators of its own has those in "<layer>.(self)".
struct STEPSCOPE_API LayerTree {
  std::vector<LayerRow> rows{};
  std::int64_t recorded_steps = 0;
  std::vector<std::string> warnings{};
  bool of_ranges = false;

  /// A row limit keeps the slowest rows. Unset, it keeps all.
  [[nodiscard]] std::string table(const ListingOptions& options = {}) const;
  [[nodiscard]] std::string to_json(const ListingOptions& options = {}) const;
};

}  // namespace stepscope
