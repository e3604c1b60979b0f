#include <stepscope/merge.h>

#include <algorithm>
#include <stdexcept>

#include "base/text.h"
#include "formats/json/refusal.h"
#include "formats/json/tokens.h"
#include "formats/json_fields.h"
#include "formats/trace/metadata.h"
#include "formats/trace/trace_copier.h"
#include "run_folder/profile_assembly.h"
#include "run_folder/rank_plan.h"
#include "tables/table.h"

namespace stepscope {
namespace detail {
namespace {

namespace fs = std::filesystem;

struct RankTraces {
  std::int64_t rank = 0;
  std::vector<RecordedFile> files{};
  ProcessMap processes{};
  ProfileData totals{};  ///< For its losses and notices.
};

[[noreturn]] void refuse(const fs::path& path, const std::string& cause) {
  throw std::invalid_argument("stepscope: cannot merge " + printable(path.string()) + ": " + cause);
}

/// The top-level members of the rank's first file, each followed by a comma.
std::string members_of(const RankTraces& traces) {
  const RecordedFile& first = traces.files.front();
  Metadata members = first.members;
  members.erase("baseTimeNanoseconds");
  members.erase("distributedInfo");
  members.try_emplace("schemaVersion", "1");
  if (const auto info = first.data.metadata->find("distributedInfo");
      info != first.data.metadata->end()) {
    members.insert(*info);
  }
  Json losses = losses_json(traces.totals.losses, traces.totals.notices);
  losses["thinned"] = traces.totals.is_thinned;
  losses["unfit"] = traces.totals.unfit;
  members[kLossesKey] = json_text(losses);
  return metadata_members(&members, traces.rank);
}

/// Says which processes are whose, so that the merged file loads as its ranks.
std::string merged_members(const std::vector<RankTraces>& ranks) {
  std::string list;
  for (const RankTraces& traces : ranks) {
    Json pids = Json::object();
    for (const auto& [old_pid, pid] : traces.processes.new_pids) {
      pids[std::to_string(pid)] = old_pid;
    }
    std::string members = members_of(traces);
    members.resize(members.rfind(','));
    list += (list.empty() ? "\n" : ",\n") + (R"({"pids": )" + pids.dump()) + R"(, "members": {)" +
            members + "}}";
  }
  return "\"schemaVersion\": 1,\n\"displayTimeUnit\": \"ms\",\n" + json_string(kMergeKey) +
         R"(: {"format_version": )" + std::to_string(kMergeFormatVersion) + R"(, "ranks": [)" +
         list + "]},\n";
}

/// Reads the files twice: a file's base time and rank may come after its events.
class Merger {
 public:
  Merger(const fs::path& input, const MergeOptions& options) : options_(&options) {
    InputFiles found =
        read_input(input, {.keeps_events = false, .on_progress = first_half(), .run = options.run});
    bytes_ = found.bytes;
    inputs_ = std::move(found.paths);
    std::erase_if(found.files, [](const RecordedFile& file) { return file.is_summary(); });
    for (RankFiles& rank : plan_ranks(std::move(found.files), found.notices)) {
      add_rank(rank);
    }
    if (ranks_.empty()) {
      refuse(input, "a summary has no timeline; give the run's traces");
    }
    std::vector<std::string>& notices = ranks_.front().totals.notices;
    notices.insert(notices.begin(), found.status.headlines.begin(), found.status.headlines.end());
    std::ranges::move(found.notices, std::back_inserter(notices));
    ranks_.front().totals.unfit = std::move(found.unfit);
    ProfileData all;
    all.status = found.status;
    for (const RankTraces& traces : ranks_) {
      append(all, traces.totals);
    }
    result_.warnings = warnings_of(all);
    if (all.is_thinned) {
      result_.warnings.emplace_back(
          "the run's traces are thinned to the first steps, the slowest and a sample");
    }
  }

  MergeResult write(const fs::path& output) {
    if (!options_->per_rank) {
      refuse_to_replace_input(output);
      write_file(output, merged_members(ranks_), ranks_);
      return result_;
    }
    const auto path_of = [&](const RankTraces& traces) {
      return output / ("rank" + std::to_string(traces.rank) + ".pt.trace.json");
    };
    for (const RankTraces& traces : ranks_) {
      refuse_to_replace_input(path_of(traces));
      std::error_code ignored;
      if (fs::equivalent(output, fs::absolute(traces.files.front().path).parent_path(), ignored)) {
        refuse(output,
               "it holds the inputs, which tools would then read twice; name another folder");
      }
    }
    for (const RankTraces& traces : ranks_) {
      write_file(path_of(traces), members_of(traces), {&traces, 1});
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(output)) {
      const fs::path& path = entry.path();
      if ((path.extension() == ".json" || compression_named_by(path) != Compression::none) &&
          std::ranges::find(result_.files, path) == result_.files.end()) {
        result_.warnings.push_back(path.string() +
                                   " is not of this merge, and tools will read it with the rest");
      }
    }
    return result_;
  }

 private:
  [[nodiscard]] ProgressCallback first_half() const {
    return [this](std::uint64_t done, std::uint64_t total) { report(done, total); };
  }

  void report(std::uint64_t done, std::uint64_t bytes) const {
    if (options_->on_progress) {
      options_->on_progress(done, 2 * bytes);
    }
  }

  void add_rank(RankFiles& rank) {
    RankTraces& traces = ranks_.emplace_back(RankTraces{.rank = rank.rank});
    traces.processes.label = "rank " + std::to_string(rank.rank) + ": ";
    for (ProcessFiles& process : rank.processes) {
      std::vector<RecordedFile> copies = process.traces;
      append(traces.totals, join_files(copies));
      std::ranges::move(process.traces, std::back_inserter(traces.files));
    }
    for (const RecordedFile& file : traces.files) {
      if (file.is_merged) {
        refuse(file.path, "it is merged already; give the traces that it was made from");
      }
      if (!fs::is_regular_file(file.path)) {
        refuse(file.path, "a pipe cannot be read twice; save it as a file");
      }
      constexpr std::int64_t kSecondNs = 1'000'000'000;
      if (file.event_count > 0) {
        base_ns_ = std::min(base_ns_, ((file.data.run.start_ns / kSecondNs) - 1) * kSecondNs);
      }
      for (const std::string& pid : file.pids) {
        last_pid_ += traces.processes.new_pids.try_emplace(pid, last_pid_ + 1).second ? 1 : 0;
      }
    }
    traces.processes.other_pid = ++last_pid_;
  }

  void refuse_to_replace_input(const fs::path& output) const {
    std::error_code ignored;
    if (std::ranges::any_of(
            inputs_, [&](const auto& path) { return fs::equivalent(path, output, ignored); })) {
      refuse(output, "it is both an input and the output; name another output");
    }
  }

  void write_file(const fs::path& path, const std::string& members,
                  std::span<const RankTraces> ranks) {
    OutputFile file = open_export(path, "merged.json");
    std::vector<char> storage;
    TextBuffer out(file, storage);
    const std::int64_t base_ns = base_ns_ == kLargestNumber ? 0 : base_ns_;
    out << "{\n" << members << "\"baseTimeNanoseconds\": " << base_ns << ",\n\"traceEvents\": [";
    TraceCopier copier(out, base_ns);
    for (const RankTraces& traces : ranks) {
      const ProcessMap* processes = options_->per_rank ? nullptr : &traces.processes;
      if (processes != nullptr) {
        copier.name_processes(*processes);
      }
      for (const RecordedFile& input : traces.files) {
        copy(copier, input, processes);
      }
    }
    out << "\n]}\n";
    out.flush();
    file.commit();
    result_.files.push_back(path);
  }

  void copy(TraceCopier& copier, const RecordedFile& input, const ProcessMap* processes) {
    ByteSourcePtr source;
    try {
      source = open_file(input.path, progress_);
    } catch (const std::runtime_error&) {
      rethrow_for_file(input.path);
    }
    const auto work = [&](std::size_t /*task*/, std::size_t /*worker*/) {
      copier.copy(input, std::move(source), processes);
    };
    try {
      run_reading(1, work, progress_, [&] { report(bytes_ + progress_.bytes, bytes_); });
    } catch (const Refusal&) {
      rethrow_for_file(input.path);
    }
  }

  const MergeOptions* options_;
  std::vector<fs::path> inputs_;
  std::vector<RankTraces> ranks_;
  std::int64_t base_ns_ = kLargestNumber;
  std::int64_t last_pid_ = 0;
  std::uint64_t bytes_ = 0;
  ReadProgress progress_;
  MergeResult result_;
};

}  // namespace
}  // namespace detail

MergeResult merge(const std::filesystem::path& input, const std::filesystem::path& output,
                  const MergeOptions& options) {
  return detail::Merger(input, options).write(output);
}

}  // namespace stepscope
