#include "loop/checkpoint_index.h"

#include <stepscope/staged_path.h>
#include <stepscope/text.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <limits>
#include <set>
#include <stdexcept>
#include <utility>

#include "base/json_output.h"
#include "base/output_file.h"
#include "base/paths.h"
#include "base/sigpipe_shield.h"

namespace stepscope::detail {
namespace {

namespace fs = std::filesystem;
using Entry = CheckpointIndex::Entry;

constexpr const char* kIndexFolder = ".stepscope";
constexpr int kFormatVersion = 1;

template <class T>
std::optional<T> optional_at(const Json& object, const char* key) {
  const Json& value = object.at(key);
  return value.is_null() ? std::nullopt : std::optional<T>(value.get<T>());
}

Json entry_json(const Entry& entry) {
  const Checkpoint& checkpoint = entry.checkpoint;
  return {{"name", checkpoint.path.filename().string()},
          {"steps_done", checkpoint.steps_done},
          {"epoch", or_null(checkpoint.epoch)},
          {"batches_done", or_null(checkpoint.batches_done)},
          {"value", or_null(checkpoint.value)},
          {"is_finite", checkpoint.is_finite},
          {"after_break", checkpoint.after_break},
          {"hook_state", checkpoint.hook_state},
          {"saved_ns", entry.saved_ns},
          {"bytes", entry.bytes},
          {"modified_ns", entry.modified_ns}};
}

HookState parse_hook_state(const Json& json) {
  HookState state;
  for (const auto& [owner, numbers] : json.items()) {
    for (const auto& [name, number] : numbers.items()) {
      // JSON has only null for a number that is not finite.
      state[owner][name] =
          number.is_null() ? std::numeric_limits<double>::quiet_NaN() : number.get<double>();
    }
  }
  return state;
}

Entry parse_entry(const Json& json, const CheckpointIndex& index) {
  Entry entry{.checkpoint = {.path = index.folder / json.at("name").get<std::string>(),
                             .steps_done = json.at("steps_done"),
                             .value = optional_at<double>(json, "value"),
                             .is_finite = json.at("is_finite"),
                             .epoch = optional_at<std::int64_t>(json, "epoch"),
                             .batches_done = optional_at<std::int64_t>(json, "batches_done"),
                             .training_id = index.training_id,
                             .after_break = json.at("after_break"),
                             .hook_state = parse_hook_state(json.value("hook_state", Json()))},
              .saved_ns = json.at("saved_ns"),
              .bytes = json.at("bytes"),
              .modified_ns = json.at("modified_ns")};
  // What an index lists may be deleted, so a damaged one must not lead to any other file.
  const std::string name = json.at("name");
  if (name.find('/') != std::string::npos ||
      !name.starts_with(checkpoint_stem(index.series.prefix, entry.checkpoint.steps_done))) {
    throw std::invalid_argument("not a checkpoint's name");
  }
  return entry;
}

CheckpointIndex read_index(const fs::path& folder, const fs::path& file) {
  const Json json = Json::parse(std::ifstream(file));
  if (json.at("format_version") != kFormatVersion) {
    throw std::invalid_argument("an unknown format");
  }
  CheckpointIndex index{.folder = folder,
                        .series = {.prefix = json.at("prefix"),
                                   .extension = json.at("extension"),
                                   .goal = json.at("goal"),
                                   .keep = optional_at<std::int64_t>(json, "keep")},
                        .training_id = json.at("training_id"),
                        .steps_done = json.at("steps_done"),
                        .file = file};
  for (const Json& listed : json.at("checkpoints")) {
    Entry entry = parse_entry(listed, index);
    if (std::error_code unknown; fs::exists(entry.checkpoint.path, unknown)) {
      index.entries.push_back(std::move(entry));
    }
  }
  return index;
}

/// A resumed run may change how many it keeps, but a hook that kept all was an archive.
bool can_continue(const CheckpointSeries& earlier, const CheckpointSeries& now) {
  return earlier.prefix == now.prefix && earlier.extension == now.extension &&
         earlier.goal == now.goal && earlier.keep.has_value() == now.keep.has_value();
}

/// The training that saved or stopped where `resumed` begins, if there is just one. Checkpoints of
/// the same series decide; without any, those of another hook in the folder do.
std::optional<std::string> training_before(const CheckpointIndex& resumed,
                                           const std::vector<CheckpointIndex>& indexes) {
  const auto is_there = [&](const Entry& entry) {
    return entry.checkpoint.steps_done == resumed.steps_done;
  };
  std::set<std::string> of_series;
  std::set<std::string> of_others;
  for (const CheckpointIndex& index : indexes) {
    if (index.steps_done == resumed.steps_done || std::ranges::any_of(index.entries, is_there)) {
      (can_continue(index.series, resumed.series) ? of_series : of_others)
          .insert(index.training_id);
    }
  }
  const std::set<std::string>& ids = of_series.empty() ? of_others : of_series;
  return ids.size() == 1 ? std::optional(*ids.begin()) : std::nullopt;
}

}  // namespace

std::string checkpoint_stem(std::string_view prefix, std::int64_t steps_done) {
  constexpr std::size_t kDigits = 8;  // So that names sort by step.
  const std::string number = std::to_string(steps_done);
  return std::string(prefix) + '-' + std::string(kDigits - std::min(kDigits, number.size()), '0') +
         number;
}

Entry Entry::of(Checkpoint checkpoint) {
  struct stat status{};
  ::stat(checkpoint.path.c_str(), &status);
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return {.checkpoint = std::move(checkpoint),
          .saved_ns = now.count(),
          .bytes = S_ISREG(status.st_mode) ? status.st_size : 0,
          .modified_ns = (status.st_mtim.tv_sec * std::nano::den) + status.st_mtim.tv_nsec};
}

bool Entry::is_unchanged() const {
  const Entry now = of(checkpoint);
  return now.bytes == bytes && now.modified_ns == modified_ns;
}

std::vector<CheckpointIndex> CheckpointIndex::read_all(const fs::path& folder) {
  std::vector<CheckpointIndex> indexes;
  for (const fs::path& file : files_in(folder / kIndexFolder)) {
    try {
      if (file.extension() == ".json" && fs::is_regular_file(file)) {
        indexes.push_back(read_index(folder, file));
      }
    } catch (const std::exception& error) {
      std::fprintf(stderr,
                   "stepscope: cannot read %s: %s; its checkpoints are known only by their names, "
                   "and are not deleted\n",
                   printable(file.string()).c_str(), printable(error.what()).c_str());
    }
  }
  return indexes;
}

void CheckpointIndex::write() {
  Json json{{"format_version", kFormatVersion},
            {"training_id", training_id},
            {"prefix", series.prefix},
            {"extension", series.extension},
            {"goal", series.goal},
            {"keep", or_null(series.keep)},
            {"steps_done", steps_done},
            {"checkpoints", Json::array()}};
  for (const Entry& entry : entries) {
    json["checkpoints"].push_back(entry_json(entry));
  }
  // A name that no other hook will take, even if someone deletes this file.
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  StagedPath staged(folder / kIndexFolder, "checkpoints-" + std::to_string(now), ".json");
  const SigpipeShield shield;
  std::ofstream stream(staged.path());
  stream << json_text(json) << '\n';
  stream.close();
  if (!stream) {
    throw_write_error(folder / kIndexFolder, {errno, std::generic_category()});
  }
  if (file.empty()) {
    file = staged.commit();
  } else {
    fs::rename(staged.path(), file);
  }
}

void CheckpointIndex::take_over_earlier(bool is_id_inherited) {
  std::vector<CheckpointIndex> indexes = read_all(folder);
  std::erase_if(indexes, [](const CheckpointIndex& index) {
    return std::ranges::none_of(index.entries, &Entry::is_unchanged);
  });
  const std::optional<std::string> id =
      is_id_inherited ? training_id : training_before(*this, indexes);
  std::erase_if(indexes, [&](const CheckpointIndex& index) {
    return index.training_id != id || !can_continue(index.series, series);
  });
  if (indexes.size() > 1) {
    std::erase_if(indexes, [&](const auto& index) { return index.series.keep != series.keep; });
  }
  if (indexes.size() != 1) {
    return;
  }

  // Going back to an older checkpoint starts a branch. The later ones hold training that this run
  // does not have, so they stay, unless a goal can show that a new one is better.
  CheckpointIndex& left_behind = indexes.front();
  for (Entry& entry : std::exchange(left_behind.entries, {})) {
    const bool is_ours =
        entry.is_unchanged() && (!series.goal.empty() || entry.checkpoint.steps_done <= steps_done);
    entry.checkpoint.training_id = training_id;
    (is_ours ? entries : left_behind.entries).push_back(std::move(entry));
  }
  file = std::exchange(left_behind.file, {});
  write();
  if (!left_behind.entries.empty()) {
    left_behind.training_id += '-' + std::to_string(left_behind.entries.front().saved_ns);
    left_behind.write();
  }
}

}  // namespace stepscope::detail
