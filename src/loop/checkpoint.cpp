#include <stepscope/checkpoint.h>

#include <charconv>
#include <limits>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/paths.h"
#include "loop/checkpoint_index.h"

namespace stepscope {
namespace {

namespace fs = std::filesystem;

std::optional<Checkpoint> latest_in_indexes(const fs::path& folder,
                                            const CheckpointFilter& filter) {
  std::optional<Checkpoint> latest;
  std::int64_t latest_ns = std::numeric_limits<std::int64_t>::min();
  for (const detail::CheckpointIndex& index : detail::CheckpointIndex::read_all(folder)) {
    if (filter.prefix.value_or(index.series.prefix) != index.series.prefix ||
        filter.extension.value_or(index.series.extension) != index.series.extension) {
      continue;
    }
    for (const detail::CheckpointIndex::Entry& entry : index.entries) {
      if (entry.saved_ns > latest_ns) {
        latest_ns = entry.saved_ns;
        latest = entry.checkpoint;
      }
    }
  }
  return latest;
}

/// The steps in a checkpoint's name, and the number that it got if the plain name was taken.
using NameParts = std::pair<std::int64_t, int>;

std::optional<NameParts> parse_name(const std::string& name, const std::string& prefix,
                                    const std::string& extension) {
  if (!name.starts_with(prefix + '-')) {
    return std::nullopt;
  }
  NameParts parts{0, 1};
  const char* const end = name.data() + name.size();
  const char* rest = std::from_chars(name.data() + prefix.size() + 1, end, parts.first).ptr;
  if (std::string_view(rest, end) != extension && rest != end) {
    std::from_chars(rest + 1, end, parts.second);
  }
  const std::string stem = detail::checkpoint_stem(prefix, parts.first);
  const bool matches =
      parts.first >= 0 && name == detail::numbered_name(stem, parts.second) + extension;
  return matches ? std::optional(parts) : std::nullopt;
}

std::optional<Checkpoint> latest_by_name(const fs::path& folder, const CheckpointFilter& filter) {
  const std::string prefix = filter.prefix.value_or(detail::kDefaultCheckpointPrefix);
  const std::string extension = filter.extension.value_or(detail::kDefaultCheckpointExtension);
  std::optional<Checkpoint> latest;
  std::optional<NameParts> highest;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::optional<NameParts> parts = parse_name(entry.path().filename(), prefix, extension);
    if (parts && parts > highest) {
      highest = parts;
      latest = Checkpoint{.path = entry.path(), .steps_done = parts->first};
    }
  }
  return latest;
}

}  // namespace

std::optional<Checkpoint> latest_checkpoint(const fs::path& folder,
                                            const CheckpointFilter& filter) {
  // A folder that is there but cannot be read throws, so that training does not start afresh.
  const fs::path absolute = fs::current_path() / folder;
  if (!fs::exists(absolute)) {
    return std::nullopt;
  }
  std::optional<Checkpoint> latest = latest_in_indexes(absolute, filter);
  return latest ? latest : latest_by_name(absolute, filter);
}

LoopOptions resume_from(const std::optional<Checkpoint>& checkpoint) {
  if (!checkpoint) {
    return {};
  }
  return {.first_step = checkpoint->steps_done,
          .first_epoch = checkpoint->epoch.value_or(0),
          .first_batch = checkpoint->batches_done,
          .training_id = checkpoint->training_id,
          .hook_state = checkpoint->hook_state};
}

}  // namespace stepscope
