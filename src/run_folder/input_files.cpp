#include "run_folder/input_files.h"

#include <algorithm>
#include <exception>
#include <iterator>
#include <map>
#include <ranges>
#include <system_error>
#include <utility>

#include "base/text.h"
#include "formats/json/refusal.h"
#include "run_folder/flight_files.h"
#include "run_folder/folder_listing.h"
#include "run_folder/rank_plan.h"
#include "run_folder/run_layout.h"
#include "run_folder/run_parts.h"
#include "run_folder/run_state.h"
#include "run_folder/statuses.h"

namespace stepscope::detail {
namespace {

namespace fs = std::filesystem;

struct Outcome {
  std::vector<RecordedFile> files;
  std::exception_ptr failure;
};

std::string cause_of(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::system_error& error) {
    return error.code().message();
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::uint64_t size_of(const Paths& paths) {
  std::uint64_t bytes = 0;
  for (const fs::path& file : paths) {
    std::error_code unknown;
    const std::uintmax_t size = fs::file_size(file, unknown);
    bytes += unknown ? 0 : size;
  }
  return bytes;
}

/// Reads the summaries first. They tell the runs apart, so other runs' traces are never opened.
class InputReader {
 public:
  InputReader(fs::path path, const InputOptions& options)
      : path_(std::move(path)), options_(&options), is_folder_(fs::is_directory(path_)) {}

  InputFiles read() && {
    input_.paths = is_folder_ ? find_files(path_) : Paths{path_};
    Paths first = input_.paths;
    traces_by_summary_ = take_summarised_traces(first);
    input_.bytes = size_of(options_->skips_summarised_traces ? first : input_.paths);
    add(first);
    choose_run();
    input_.folder = is_folder_ ? fs::absolute(path_) : fs::path();
    if (input_.files.empty()) {
      if (!options_->allows_empty ||
          (input_.workers.empty() && !fs::is_directory(path_ / kIncidentsFolder))) {
        throw Refusal(why_empty());
      }
      return std::move(input_);
    }
    add_summarised_traces();
    add_deaths();
    const std::size_t told = input_.status.headlines.size();
    const std::vector<RecordedFile> beside = summaries_beside();
    describe_state(beside.empty() ? input_.files : beside, input_.status);
    // Those about a run that did not finish.
    input_.unfit.insert(input_.unfit.end(),
                        input_.status.headlines.begin() + static_cast<std::ptrdiff_t>(told),
                        input_.status.headlines.end());
    return std::move(input_);
  }

 private:
  std::vector<Outcome> read_all(const Paths& paths) {
    std::vector<Outcome> outcomes(paths.size());
    pools_.resize(std::max(pools_.size(), worker_count_for(paths.size())));
    for (std::shared_ptr<KeyPool>& pool : pools_) {
      pool = pool ? pool : std::make_shared<KeyPool>();
    }
    const auto read_one = [&](std::size_t index, std::size_t worker) {
      const fs::path& path = paths[index];
      std::error_code unknown;
      const fs::file_time_type written = fs::last_write_time(path, unknown);
      try {
        outcomes[index].files =
            read_recorded_file(open_file(path, progress_), path, pools_.at(worker), options_->read);
      } catch (const std::runtime_error&) {
        outcomes[index].failure = std::current_exception();
      }
      for (RecordedFile& file : outcomes[index].files) {
        file.written = written;
        if (!options_->keeps_events) {
          file.data.segments = {};
          file.data.device = {};
        }
      }
    };
    run_reading(paths.size(), read_one, progress_, [&] {
      if (options_->on_progress) {
        options_->on_progress(progress_.bytes, input_.bytes);
      }
    });
    return outcomes;
  }

  void add(const Paths& paths) {
    Paths orphans;  // Traces whose summary cannot be read.
    std::vector<Outcome> outcomes = read_all(paths);
    for (std::size_t index = 0; index < paths.size(); ++index) {
      auto& [files, failure] = outcomes[index];
      if (failure && !is_folder_) {
        std::rethrow_exception(failure);
      }
      if (failure) {
        note_unread(paths[index], failure);
        std::ranges::move(take_traces_of(paths[index]), std::back_inserter(orphans));
      }
      std::ranges::move(files, std::back_inserter(input_.files));
    }
    if (!orphans.empty()) {
      input_.bytes += options_->skips_summarised_traces ? size_of(orphans) : 0;
      add(orphans);
    }
  }

  void note_unread(const fs::path& path, const std::exception_ptr& failure) {
    std::error_code unknown;
    const bool is_thinned_away = !fs::exists(fs::symlink_status(path, unknown));
    if (is_named_like_json(path) && !is_thinned_away) {
      input_.notices.push_back(path.string() + " is left out: " + cause_of(failure));
      // It may be the latest run's, and another run would be judged in its place.
      if (!is_run_chosen_ && is_named_like_a_run_file(path)) {
        input_.unfit.push_back(input_.notices.back());
      }
    }
  }

  Paths take_traces_of(const fs::path& summary) {
    auto entry = traces_by_summary_.extract(summary);
    return entry ? std::move(entry.mapped()) : Paths();
  }

  void choose_run() {
    drop_merged_beside_others(input_.files, input_.notices);
    std::vector<const RecordedFile*> files;
    files.reserve(input_.files.size());
    for (const RecordedFile& file : input_.files) {
      files.push_back(&file);
    }
    // A single file is one run, whatever its ranks did.
    SortedFiles sorted = is_folder_ ? sort_into_parts(files) : SortedFiles();
    FlightFiles flights = is_folder_ ? find_flight_files(path_) : FlightFiles();
    has_flight_file_ = !flights.rings.empty() || !flights.unreadable_rings.empty();
    const ChosenRun run = choose_with_flights(std::move(sorted.parts), options_->run, flights);
    input_.workers = std::move(flights.statuses);
    add_new(input_.notices, flights.warnings);
    input_.status = run.status();
    input_.next_run_ns = run.next_run_ns();
    if (!run.status().number) {
      input_.unfit.push_back(run.status().headlines.front());
    }
    std::vector<RecordedFile> all = std::exchange(input_.files, {});
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (!is_folder_ || run.has(sorted.part_of_file[index])) {
        input_.files.push_back(std::move(all[index]));
      }
    }
    is_run_chosen_ = true;
  }

  void add_summarised_traces() {
    Paths wanted;
    std::vector<RecordedFile> overtaking;
    for (RecordedFile& summary : input_.files) {
      if (!summary.is_summary()) {
        continue;
      }
      find_state(summary);
      Paths traces = take_traces_of(summary.path);
      const bool is_alone = !is_folder_ || fs::is_symlink(summary.path);
      if (traces.empty() && is_alone && summary.data.status.state == RunState::died) {
        traces = traces_beside(summary.path);
      }
      const bool is_wanted = !options_->skips_summarised_traces && !is_alone;
      if (may_be_overtaken(summary, traces.size())) {
        input_.bytes += is_wanted ? 0 : size_of(traces);
        std::vector<RecordedFile> read = read_traces(traces);
        catch_up(summary, read);
        if (is_wanted || summary.is_overtaken) {
          std::ranges::move(read, std::back_inserter(overtaking));
        }
      } else if (is_wanted) {
        std::ranges::move(traces, std::back_inserter(wanted));
      }
    }
    for (const Paths& of_another_run : std::views::values(traces_by_summary_)) {
      input_.bytes -=
          options_->skips_summarised_traces ? 0 : std::min(input_.bytes, size_of(of_another_run));
    }
    std::ranges::move(overtaking, std::back_inserter(input_.files));
    std::ranges::move(read_traces(wanted), std::back_inserter(input_.files));
  }

  void add_deaths() {
    for (const RecordedFile& file : input_.files) {
      const auto is_same_process = [&](const WorkerStatus& status) {
        return status.run.pid == file.data.run.pid && status.run.host == file.data.run.host;
      };
      if (file.is_summary() && file.data.status.state == RunState::died && file.data.run.pid != 0 &&
          std::ranges::none_of(input_.workers, is_same_process)) {
        input_.workers.push_back(status_of_summary(file.data));
      }
    }
  }

  /// For a run's `traces/` that was named alone: only the summaries tell how the run ended.
  std::vector<RecordedFile> summaries_beside() {
    const fs::path folder = is_folder_ ? fs::canonical(path_) : fs::path();
    std::map<fs::path, std::vector<RecordedFile>> traces_by_summary;
    if (folder.filename() == kTracesFolder) {
      for (const RecordedFile& trace : input_.files) {
        traces_by_summary[folder.parent_path() / summary_name(worker_of_trace(trace.path))]
            .push_back(trace);
      }
    }
    std::vector<RecordedFile> summaries;
    for (const auto& [path, traces] : traces_by_summary) {
      std::vector<Outcome> read = read_all({path});
      for (RecordedFile& summary : read.front().files) {
        find_state(summary);
        if (may_be_overtaken(summary, traces.size())) {
          catch_up(summary, traces);
        }
        summaries.push_back(std::move(summary));
      }
    }
    return summaries;
  }

  std::vector<RecordedFile> read_traces(const Paths& paths) {
    std::vector<RecordedFile> traces;
    std::vector<Outcome> outcomes = paths.empty() ? std::vector<Outcome>() : read_all(paths);
    for (std::size_t index = 0; index < paths.size(); ++index) {
      if (outcomes[index].failure) {
        note_unread(paths[index], outcomes[index].failure);
      }
      std::ranges::move(outcomes[index].files, std::back_inserter(traces));
    }
    return traces;
  }

  [[nodiscard]] std::string why_empty() const {
    constexpr const char* kRecover = "; stepscope recover makes one from its flight file";
    if (const RunStatus& status = input_.status; status.count > 1 && status.number) {
      return "its run " + std::to_string(*status.number) + " of " + std::to_string(status.count) +
             " has no trace or summary" + kRecover + ", and --run N chooses another run";
    }
    const std::string empty = "the folder has no trace or summary";
    if (!input_.notices.empty()) {
      return empty + "; " + input_.notices.front();
    }
    if (fs::is_directory(path_ / kIncidentsFolder)) {
      return empty + "; to read an incident, name its file under incidents/";
    }
    return empty + (has_flight_file_ ? kRecover : "");
  }

  fs::path path_;
  const InputOptions* options_;
  bool is_folder_;
  bool has_flight_file_ = false;
  bool is_run_chosen_ = false;
  std::map<fs::path, Paths> traces_by_summary_;
  std::vector<std::shared_ptr<KeyPool>> pools_;
  ReadProgress progress_;
  InputFiles input_;
};

}  // namespace

void run_reading(std::size_t tasks, const ParallelTask& read, ReadProgress& progress,
                 const std::function<void()>& report) {
  run_in_parallel(tasks, read, [&] {
    try {
      report();
    } catch (...) {
      progress.cancelled = true;
      throw;
    }
  });
  report();
}

InputFiles read_input(const fs::path& path, const InputOptions& options) {
  try {
    return InputReader(path, options).read();
  } catch (...) {
    rethrow_for_file(path);
  }
}

}  // namespace stepscope::detail
