#include "capture/job/rank.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <string_view>

namespace stepscope::detail {
namespace {

struct Launcher {
  const char* rank;
  const char* world_size;
  std::array<const char*, 2> job;
};

// The innermost first: srun may start mpirun, and either may start torchrun.
constexpr auto kLaunchers = std::to_array<Launcher>({
    {"RANK", "WORLD_SIZE", {"TORCHELASTIC_RUN_ID", "MASTER_PORT"}},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", {"PMIX_NAMESPACE"}},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", {}},
    {"PMI_RANK", "PMI_SIZE", {"PMI_KVSNAME"}},
    // SLURM_NTASKS is set in the batch script too.
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
});

std::optional<int> count_in(const char* variable) {
  const char* value = std::getenv(variable);
  const std::string_view text = value != nullptr ? value : "";
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  const bool is_count = error == std::errc() && end == text.data() + text.size() && count >= 0;
  return is_count ? std::optional(count) : std::nullopt;
}

}  // namespace

RankInJob find_rank(std::optional<int> rank, std::optional<int> world_size) {
  for (const Launcher& launcher : kLaunchers) {
    if (const std::optional<int> launched = count_in(launcher.rank)) {
      const int own = rank.value_or(*launched);
      const int size = count_in(launcher.world_size).value_or(0);
      return {.rank = own, .world_size = world_size.value_or(own < size ? size : 0)};
    }
  }
  return {.rank = rank.value_or(0), .world_size = world_size.value_or(0)};
}

std::string find_restart_count() {
  return std::to_string(count_in("TORCHELASTIC_RESTART_COUNT").value_or(0));
}

std::string find_job_id() {
  const auto* launcher = std::ranges::find_if(
      kLaunchers, [](const Launcher& each) { return count_in(each.rank).has_value(); });
  if (launcher == kLaunchers.end()) {
    return {};
  }
  std::string id;
  for (const char* variable : launcher->job) {
    if (const char* value = variable != nullptr ? std::getenv(variable) : nullptr) {
      id.append(id.empty() ? "" : ":").append(value);
    }
  }
  return id;
}

}  // namespace stepscope::detail
