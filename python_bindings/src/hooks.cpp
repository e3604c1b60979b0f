// The built-in hooks that need no LibTorch. stepscope/_hooks.py has their public classes.

#include <stepscope/core.h>

#include <array>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "console.h"
#include "enums.h"

namespace stepscope::python {
namespace {

namespace fs = std::filesystem;
using Count = std::optional<std::int64_t>;
using Names = std::vector<Name>;

constexpr auto kBetterNames = std::to_array<std::string_view>({"lower", "higher"});
constexpr auto kSourceNames = std::to_array<std::string_view>({"validation", "training"});
constexpr auto kActionNames = std::to_array<std::string_view>({"raise", "stop", "warn"});

MetricGoal to_goal(const py::object& goal) {
  return {.metric = utf8(goal.attr("metric")),
          .better = to_enum<Better>("better", goal.attr("better"), kBetterNames),
          .source = to_enum<MetricSource>("source", goal.attr("source"), kSourceNames)};
}

class PythonCheckpointHook final : public CheckpointHook {
 public:
  /// `has_nan_weights` is for a framework that keeps a NaN loss from hooks.
  PythonCheckpointHook(CheckpointOptions options, const py::function& has_nan_weights)
      : CheckpointHook(std::move(options)),
        has_nan_weights_([held = hold(has_nan_weights)] { return (*held)().cast<bool>(); }) {}

  [[nodiscard]] std::string name() const override { return "CheckpointHook"; }

 protected:
  void write(const Checkpoint& checkpoint, std::ptrdiff_t place) override {
    const py::gil_scoped_acquire whether_held_or_not;
    if (has_nan_weights_()) {
      skip("the model's weights hold NaN");
      return;
    }
    // Flushing gigabytes to disk must not freeze Python's other threads.
    const py::gil_scoped_release unlocked;
    CheckpointHook::write(checkpoint, place);
  }

 private:
  std::function<bool()> has_nan_weights_;
};

template <class T>
auto hook_class(py::module_& module, const char* name, const auto& make) {
  py::class_<T, Hook, std::shared_ptr<T>> type(module, name);
  type.def(py::init(make));
  return type;
}

template <auto Member>
double seconds(const TimeStatistics& statistics) {
  return std::invoke(Member, statistics).count();
}

template <Timings::ByName Timings::* Parts>
py::dict parts(const Timings& timings) {
  py::dict by_name;
  for (const auto& [name, statistics] : timings.*Parts) {
    by_name[text(name)] = statistics;
  }
  return by_name;
}

void bind_results_of_hooks(py::module_& module) {
  public_class<TimeStatistics>(module, "TimeStatistics")
      .def_readonly("count", &TimeStatistics::count)
      .def_property_readonly("total", seconds<&TimeStatistics::total>)
      .def_property_readonly("min", seconds<&TimeStatistics::min>)
      .def_property_readonly("max", seconds<&TimeStatistics::max>)
      .def_readonly("min_step", &TimeStatistics::min_step)
      .def_readonly("max_step", &TimeStatistics::max_step)
      .def("mean", seconds<&TimeStatistics::mean>)
      .def("deviation", seconds<&TimeStatistics::deviation>);
  public_class<Timings>(module, "Timings")
      .def_readonly("step", &Timings::step)
      .def_readonly("data", &Timings::data)
      .def_readonly("processing", &Timings::processing)
      .def_readonly("validation", &Timings::validation)
      .def_property_readonly("phases", parts<&Timings::phases>)
      .def_property_readonly("hooks", parts<&Timings::hooks>)
      .def_readonly("samples", &Timings::samples)
      .def("samples_per_second", &Timings::samples_per_second)
      .def("table", &Timings::table)
      .def("__str__", &Timings::table);
  public_class<Checkpoint>(module, "Checkpoint")
      .def_readonly("path", &Checkpoint::path)
      .def_readonly("steps_done", &Checkpoint::steps_done)
      .def_readonly("value", &Checkpoint::value)
      .def_readonly("is_finite", &Checkpoint::is_finite)
      .def_readonly("epoch", &Checkpoint::epoch)
      .def_readonly("batches_done", &Checkpoint::batches_done)
      .def_readonly("after_break", &Checkpoint::after_break)
      .def("__repr__", [](const Checkpoint& self) {
        return py::str("<Checkpoint {!r}: steps_done={}, epoch={}, batches_done={}>")
            .format(text(self.path.string()), self.steps_done, self.epoch, self.batches_done);
      });
  module.def(
      "latest_checkpoint",
      [](const fs::path& folder, const std::optional<Name>& prefix,
         const std::optional<Name>& extension) {
        const auto text_of = [](const std::optional<Name>& name) {
          return name ? std::optional(name->text) : std::nullopt;
        };
        return latest_checkpoint(folder,
                                 {.prefix = text_of(prefix), .extension = text_of(extension)});
      },
      "folder"_a, py::kw_only(), "prefix"_a = py::none(), "extension"_a = py::none());
  public_class<LogFile>(module, "LogFile")
      .def("path", &LogFile::path)
      .def("lost_records", &LogFile::lost_records)
      .def("error", [](const LogFile& file) { return text(file.error()); });
}

void bind_watchers(py::module_& module) {
  hook_class<TimerHook>(
      module, "TimerHook",
      [](Count samples, std::int64_t skip_first, bool report, const py::object& console) {
        return std::make_shared<TimerHook>(TimerOptions{.samples_per_step = samples,
                                                        .skip_first = skip_first,
                                                        .report = report,
                                                        .console = to_console(console)});
      })
      .def("timings", &TimerHook::timings, py::return_value_policy::copy);
  hook_class<SystemMonitorHook>(module, "SystemMonitorHook",
                                [](double interval, bool with_gpus, const py::object& console) {
                                  return std::make_shared<SystemMonitorHook>(
                                      SystemMonitorOptions{.interval = Duration(interval),
                                                           .with_gpus = with_gpus,
                                                           .console = to_console(console)});
                                })
      .def("latest", &SystemMonitorHook::latest)
      .def("peaks", &SystemMonitorHook::peaks);
  hook_class<ProgressHook>(module, "ProgressHook",
                           [](Count total, Count per_epoch, const Names& metrics,
                              std::optional<double> interval, const py::object& console) {
                             return std::make_shared<ProgressHook>(
                                 ProgressOptions{.total_steps = total,
                                                 .steps_per_epoch = per_epoch,
                                                 .metrics = texts_of(metrics),
                                                 .interval = std::optional<Duration>(interval),
                                                 .console = to_console(console)});
                           });
}

template <class T, class Options>
void bind_logger(py::module_& module, const char* name) {
  hook_class<T>(module, name, [](const fs::path& place, const py::object& console) {
    return std::make_shared<T>(Options{place, to_console(console)});
  }).def("file", &T::file, py::return_value_policy::reference_internal);
}

void bind_guards(py::module_& module) {
  hook_class<EarlyStoppingHook>(module, "EarlyStoppingHook",
                                [](const py::object& goal, std::int64_t patience, double min_delta,
                                   const py::object& console) {
                                  return std::make_shared<EarlyStoppingHook>(
                                      EarlyStoppingOptions{.goal = to_goal(goal),
                                                           .patience = patience,
                                                           .min_delta = min_delta,
                                                           .console = to_console(console)});
                                })
      .def("best", &EarlyStoppingHook::best)
      .def("best_steps_done", &EarlyStoppingHook::best_steps_done)
      .def("stopped", &EarlyStoppingHook::stopped);
  hook_class<NanGuardHook>(module, "NanGuardHook",
                           [](const Names& metrics, const py::str& action, std::int64_t patience,
                              const py::object& console) {
                             return std::make_shared<NanGuardHook>(NanGuardOptions{
                                 .metrics = texts_of(metrics),
                                 .action = to_enum<NanAction>("action", action, kActionNames),
                                 .patience = patience,
                                 .console = to_console(console)});
                           })
      .def("tripped_step", &NanGuardHook::tripped_step);
  hook_class<PythonCheckpointHook>(
      module, "CheckpointHook",
      [](const fs::path& output_dir, const py::function& save, Count keep, const py::object& goal,
         const Name& prefix, const Name& extension, const Names& require_finite, bool save_at_end,
         const py::function& has_nan_weights, const py::object& console) {
        return std::make_shared<PythonCheckpointHook>(
            CheckpointOptions{.output_dir = output_dir,
                              .save =
                                  [held = hold(save)](const fs::path& path) {
                                    const py::gil_scoped_acquire lock;
                                    (*held)(path);
                                  },
                              .keep = keep,
                              .goal = goal.is_none() ? std::nullopt : std::optional(to_goal(goal)),
                              .prefix = prefix.text,
                              .extension = extension.text,
                              .require_finite = texts_of(require_finite),
                              .save_at_end = save_at_end,
                              .console = to_console(console)},
            has_nan_weights);
      })
      .def("checkpoints", &CheckpointHook::checkpoints, py::return_value_policy::copy);
}

}  // namespace

void bind_hooks(py::module_& module) {
  bind_results_of_hooks(module);
  bind_watchers(module);
  bind_logger<CsvLogHook, CsvLogOptions>(module, "CsvLogHook");
  bind_logger<TensorBoardHook, TensorBoardOptions>(module, "TensorBoardHook");
  bind_guards(module);
}

}  // namespace stepscope::python
