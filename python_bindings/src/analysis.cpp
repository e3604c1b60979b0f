#include <stepscope/analysis.h>

#include <stepscope/diff.h>
#include <stepscope/load.h>
#include <stepscope/merge.h>
#include <stepscope/report.h>
#include <stepscope/text.h>

#include <variant>

#include "blank_results.h"
#include "rows.h"

namespace stepscope::python {
namespace {

using Limit = std::optional<std::int64_t>;

/// Lets Ctrl-C through too. It is called on the thread that gave up Python's lock.
ProgressCallback progress_to(py::handle function) {
  return [function](std::uint64_t done, std::uint64_t total) {
    const py::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) {
      throw py::error_already_set();
    }
    if (!function.is_none()) {
      function(done, total);
    }
  };
}

using Run = std::optional<std::variant<std::int64_t, std::string>>;

std::optional<std::int64_t> to_run(const Run& run) {
  if (!run) {
    return std::nullopt;
  }
  if (const auto* number = std::get_if<std::int64_t>(&*run)) {
    return *number;
  }
  if (const auto& word = std::get<std::string>(*run); word != "all") {
    throw std::invalid_argument("stepscope: run is \"" + printable(word) +
                                "\"; give a run's number, counted from 1, or \"all\"");
  }
  return kAllRuns;
}

template <class Class, class Print>
void def_listing(Class& type, const char* name, Print print) {
  type.def(name, [print](const Class::type& self, Limit row_limit, Limit max_width) {
    return (self.*print)({.row_limit = row_limit, .max_width = max_width});
  });
}

}  // namespace

void bind_analysis(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  module.def(
      "load",
      [](const std::filesystem::path& path, Limit rank, bool with_events,
         bool python_frames_as_rows, py::handle on_progress, bool with_flops,
         std::optional<Peak> peak, const Run& run) {
        return load(path, {.rank = rank,
                           .with_events = with_events,
                           .python_frames_as_rows = python_frames_as_rows,
                           .on_progress = progress_to(on_progress),
                           .with_flops = with_flops,
                           .peak = peak.value_or(Peak{}),
                           .run = to_run(run)});
      },
      "Reads a trace, a summary, a run folder or a folder of traces.", "path"_a, py::kw_only(),
      "rank"_a = py::none(), "with_events"_a = true, "python_frames_as_rows"_a = false,
      "on_progress"_a = py::none(), "with_flops"_a = false, "peak"_a = py::none(),
      "run"_a = py::none(), unlocked);

  public_class<MergeResult>(module, "MergeResult")
      .def_readonly("files", &MergeResult::files)
      .def_property_readonly("warnings",
                             [](const MergeResult& self) { return to_python(self.warnings); });
  module.def(
      "merge",
      [](const std::filesystem::path& input, const std::filesystem::path& output, bool per_rank,
         py::handle on_progress, const Run& run) {
        return merge(
            input, output,
            {.per_rank = per_rank, .on_progress = progress_to(on_progress), .run = to_run(run)});
      },
      "Joins traces on one time base: into one file, or a folder with one for each rank.",
      "input"_a, "output"_a, py::kw_only(), "per_rank"_a = false, "on_progress"_a = py::none(),
      "run"_a = py::none(), unlocked);

  // The package wraps these two, and takes their fields from the JSON.
  py::class_<Analysis> analysis(module, "Analysis");
  analysis.def_static("blank", blank_analysis);
  def_listing(analysis, "to_text", &Analysis::to_text);
  def_listing(analysis, "to_json", &Analysis::to_json);
  module.def(
      "analyze",
      [](const std::variant<std::filesystem::path, Profile>& source) {
        const auto* path = std::get_if<std::filesystem::path>(&source);
        return analyze(path != nullptr ? load(*path, {.on_progress = progress_to(Py_None),
                                                      .allows_empty = true})
                                       : std::get<Profile>(source));
      },
      unlocked);

  py::class_<Report>(module, "Report")
      .def_readonly("html", &Report::html)
      .def("save", &Report::save, unlocked);
  module.def(
      "make_report",
      [](const std::variant<std::filesystem::path, Profile>& source, const std::string& title,
         const std::optional<std::filesystem::path>& incidents_from, const Run& run,
         bool with_source) {
        const ReportOptions options{.title = title,
                                    .incidents_from = incidents_from.value_or(""),
                                    .with_source = with_source};
        const auto* input = std::get_if<std::filesystem::path>(&source);
        return input != nullptr ? make_report(*input, options, {.run = to_run(run)})
                                : make_report(std::get<Profile>(source), options);
      },
      unlocked);

  py::class_<Diff> difference(module, "Diff");
  difference.def_static("blank", blank_diff);
  def_listing(difference, "to_text", &Diff::to_text);
  def_listing(difference, "to_json", &Diff::to_json);
  def_listing(difference, "to_markdown", &Diff::to_markdown);
  def_listing(difference, "to_html", &Diff::to_html);
  difference.def("slower_by_more_than", &Diff::slower_by_more_than);
  module.def(
      "diff",
      [](const Profile& base, const std::vector<Profile>& others, Limit warmup_steps,
         const std::vector<double>& prices, const std::vector<std::string>& names) {
        return diff(base, others,
                    {.warmup_steps = warmup_steps, .prices_per_hour = prices, .names = names});
      },
      unlocked);
}

}  // namespace stepscope::python
