#pragma once

#include <stepscope/export.h>
#include <stepscope/shape.h>
#include <stepscope/table_options.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace stepscope {

namespace detail {
struct EventTree;
}

struct EventOptions {
  bool include_validation = false;
  /// Also lists what ran on a device: kernels, copies, fills and ranges.
  bool include_device_work = false;
};

/// A kernel, a copy or a fill.
struct LaunchedKernel {
  std::string name{};
  std::int64_t device = 0;
  double duration = 0;  ///< In microseconds.
};

/// One call of an operator, one user range, one step or one call to a device's runtime; or, with
/// `on_device`, something that ran on a device. Times are microseconds.
struct Event {
  std::string name{};
  bool is_user_annotation = false;
  /// It ended on another thread or was marked async: it has no self time, parent or children.
  bool is_async = false;
  std::int64_t thread = 0;
  std::optional<std::int64_t> step{};  ///< The step in which it ended.
  std::int64_t sequence_nr = -1;       ///< Shared by a forward operator and its backward node.

  double start = 0;  ///< Since the profiler started.
  double end = 0;
  double cpu_time_total = 0;
  double self_cpu_time_total = 0;

  std::vector<Shape> input_shapes{};
  std::vector<std::string> input_dtypes{};

  // These point into the list, and are valid as long as it or any copy of it lives.
  const Event* cpu_parent = nullptr;
  std::vector<const Event*> cpu_children{};

  std::vector<std::string> stack{};  ///< Under `with_stack`: the frames, innermost first.
  // Under `profile_memory`: bytes allocated less bytes freed.
  std::int64_t cpu_memory_usage = 0;
  std::int64_t self_cpu_memory_usage = 0;

  // The device work that it launched, and the device's memory.
  double device_time_total = 0;
  double self_device_time_total = 0;
  std::int64_t device_memory_usage = 0;
  std::int64_t self_device_memory_usage = 0;

  std::string layer{};
  std::optional<double> flops{};

  std::int64_t id = 0;  ///< Its place in the list, from 1.
  int scope = 0;  ///< As `at::RecordScope`: 1 for a backward node, 7 for a user range, else 0.
  /// It has no time on the host, no parent and no children, and its `thread` is its stream.
  bool on_device = false;
  std::int64_t device_index = 0;  ///< On the host it is the process id, as in `torch.profiler`.
  std::vector<LaunchedKernel> kernels{};  ///< Those that make up `self_device_time_total`.

  /// Each input's value as text, such as "2", "0.5", "True" or "[1, 1]". It is empty for an input
  /// that is no scalar or short list of scalars. None if the values were not recorded.
  std::optional<std::vector<std::string>> concrete_inputs{};
  /// The same for keyword arguments, among which a string is in JSON's quotes.
  std::optional<std::map<std::string, std::string>> kwinputs{};
};

/// An owning snapshot of single events, in order of start. Copies are cheap.
class STEPSCOPE_API EventList {
 public:
  using value_type = Event;
  using const_iterator = std::vector<Event>::const_iterator;

  [[nodiscard]] const_iterator begin() const { return events().begin(); }
  [[nodiscard]] const_iterator end() const { return events().end(); }
  [[nodiscard]] std::size_t size() const { return events().size(); }
  [[nodiscard]] bool empty() const { return events().empty(); }
  const Event& operator[](std::size_t index) const { return events().at(index); }

  [[nodiscard]] const std::vector<std::string>& warnings() const;

  /// One row for each event.
  [[nodiscard]] std::string table(const TableOptions& options = {}) const;
  [[nodiscard]] std::string to_html(const TableOptions& options = {}) const;

 private:
  friend class Profile;
  explicit EventList(std::shared_ptr<const detail::EventTree> tree);
  [[nodiscard]] const std::vector<Event>& events() const;

  std::shared_ptr<const detail::EventTree> tree_;
};

}  // namespace stepscope
