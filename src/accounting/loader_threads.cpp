#include "accounting/loader_threads.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "model/range_names.h"
#include "model/roles.h"

namespace stepscope::detail {
namespace {

struct ThreadSurvey {
  bool has_loader_name = false;
  bool drives_training = false;  ///< It holds steps, backward nodes or collectives.
  bool launches = false;
  bool fetches = false;
};

}  // namespace

/// A thread that fetches for another is a loader's worker. C++'s workers have no name, so in one of
/// our runs that fetches, any thread that does nothing else we know of is taken for one.
std::set<std::int64_t> find_loader_threads(const ProfileData& data) {
  std::map<std::int64_t, ThreadSurvey> threads;
  for (const StatisticsEntry& entry : data.entries) {
    if (const Key& key = *entry.key; !is_on_device(key.kind)) {
      ThreadSurvey& thread = threads[entry.thread->id];
      thread.has_loader_name = entry.thread->name.starts_with(kLoaderThreadPrefix);
      thread.drives_training = thread.drives_training || key.kind == RangeKind::step ||
                               key.in_backward || is_collective_range(key);
      thread.launches = thread.launches || is_launch_call(key);
      thread.fetches = thread.fetches || is_data_wait(key);
    }
  }
  const auto surveys = std::views::values(threads);
  const bool has_driver = std::ranges::any_of(surveys, &ThreadSurvey::drives_training);
  const bool may_have_unnamed = data.run.source != Source::torch_trace &&
                                std::ranges::any_of(surveys, &ThreadSurvey::fetches);
  std::set<std::int64_t> loaders;
  for (const auto& [id, thread] : threads) {
    if ((thread.has_loader_name || (thread.fetches ? has_driver : may_have_unnamed && id > 0)) &&
        !thread.drives_training && !thread.launches) {
      loaders.insert(id);
    }
  }
  return loaders;
}

}  // namespace stepscope::detail
