#pragma once

#include <stepscope/export.h>
#include <stepscope/location.h>
#include <stepscope/shape.h>
#include <stepscope/table_options.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace stepscope {

namespace detail {
struct Table;
}

struct GroupingOptions {
  bool group_by_input_shape = false;
  bool group_by_dtype = false;
  /// Tells calls apart by the shapes inside their tensor lists.
  bool group_by_tensor_list = false;
  bool group_by_layer = false;  ///< Needs `watch(model)`.
  /// By the innermost `Loop` phase or hook on the loop's thread, or else the inferred phase.
  bool group_by_phase = false;
  bool group_by_thread = false;
  int group_by_stack_n = 0;  ///< By this many of the innermost frames.
  bool include_validation = false;
  bool group_by_line = false;  ///< By the user's line that made the call. Needs `with_stack`.
  /// What `stepscope run` found to be in no step: set-up, teardown and the time between steps.
  bool include_setup = false;
};

/// One row of a table. Times are microseconds.
struct KeyAverage {
  std::string key{};
  std::int64_t count = 0;
  bool is_user_annotation = false;

  // Each is filled only under its grouping. The first three have one element for each input.
  std::vector<Shape> input_shapes{};
  std::vector<std::string> input_dtypes{};
  std::vector<std::vector<Shape>> input_tensor_lists{};
  std::string phase{};
  std::optional<std::int64_t> thread{};  ///< The system's id, as in traces.
  std::string thread_name{};

  double cpu_time_total = 0;
  double self_cpu_time_total = 0;
  double cpu_time = 0;  ///< The mean.

  // Of one call's inclusive time. Percentiles are within 2%.
  double min = 0;
  double max = 0;
  double p50 = 0;
  double p95 = 0;
  double p99 = 0;

  // The device work that the calls launched or, `on_device`, the row's own time.
  double device_time_total = 0;
  double self_device_time_total = 0;
  // Under `profile_memory`: bytes allocated less bytes freed.
  std::int64_t cpu_memory_usage = 0;
  std::int64_t self_cpu_memory_usage = 0;
  /// Under `with_flops`. None if there is no formula, or an operator round it has the count.
  std::optional<double> flops{};

  std::vector<std::string> stack{};  ///< Under `group_by_stack_n`, innermost first.

  /// A kernel, copy, fill or range on a device. Its `min` to `p99` are of device time.
  bool on_device = false;
  double device_time = 0;  ///< The mean.
  std::int64_t device_memory_usage = 0;
  std::int64_t self_device_memory_usage = 0;

  std::string layer{};  ///< Under `group_by_layer`. Empty if it could not be assigned.

  // Under `profile_memory`, on the host.
  std::int64_t allocated_bytes = 0;
  std::int64_t self_allocated_bytes = 0;
  std::int64_t freed_bytes = 0;
  std::int64_t peak_bytes = 0;  ///< The most that one call held at once, over its start.

  // Of the calls in `flops`.
  std::optional<double> bytes_moved{};
  std::optional<double> flops_per_second{};
  std::optional<double> arithmetic_intensity{};  ///< FLOPs a byte.
  std::optional<double> peak_share{};            ///< Of the peak's FLOP/s.

  /// Under a grouping by inputs: the row has the operator's calls that were folded past `max_keys`,
  /// whatever their inputs were.
  bool other_shapes = false;

  /// Under `group_by_line`, if it is known. A backward node has its forward operator's.
  std::optional<Location> location{};
};

/// An owning snapshot of the statistics. Copies are cheap.
class STEPSCOPE_API KeyAverages {
 public:
  using value_type = KeyAverage;
  using const_iterator = std::vector<KeyAverage>::const_iterator;

  [[nodiscard]] const std::vector<KeyAverage>& rows() const;
  [[nodiscard]] const_iterator begin() const { return rows().begin(); }
  [[nodiscard]] const_iterator end() const { return rows().end(); }
  [[nodiscard]] std::size_t size() const { return rows().size(); }
  [[nodiscard]] bool empty() const { return rows().empty(); }
  const KeyAverage& operator[](std::size_t index) const { return rows().at(index); }

  [[nodiscard]] std::int64_t recorded_steps() const;
  /// The sum over all rows, in microseconds.
  [[nodiscard]] double self_cpu_time_total() const;
  /// The sum over all kernels, copies and fills, in microseconds.
  [[nodiscard]] double self_device_time_total() const;
  /// The microseconds that `torch.compile` spent compiling, which are in no row.
  [[nodiscard]] double compilation_time() const;
  /// The rows' sums, under the key "Total". It has no percentiles.
  [[nodiscard]] KeyAverage total_average() const;
  /// Whatever was lost or unseen, and why there are no rows if there are none.
  [[nodiscard]] const std::vector<std::string>& warnings() const;

  [[nodiscard]] std::string table(const TableOptions& options = {}) const;
  [[nodiscard]] std::string to_markdown(const TableOptions& options = {}) const;
  /// A fragment, with the footer.
  [[nodiscard]] std::string to_html(const TableOptions& options = {}) const;
  [[nodiscard]] std::string to_json(const TableOptions& options = {}) const;
  /// Rows only: check `warnings()` beside it.
  [[nodiscard]] std::string to_csv(const TableOptions& options = {}) const;

 private:
  friend class Profile;
  explicit KeyAverages(std::shared_ptr<const detail::Table> table);

  std::shared_ptr<const detail::Table> table_;
};

}  // namespace stepscope
