// libFuzzer's target: any bytes are refused, or give a profile that every view can use.

#include <stepscope/core.h>

#include <cmath>
#include <cstdlib>

#include "files/reading/refusal.h"
#include "support/made_up_trace.h"

namespace {

void check_sums(const stepscope::RankAnalysis& rank) {
  for (const stepscope::StepAnalysis& step : rank.steps) {
    const stepscope::StepParts& parts = step.parts_us;
    const double sum = parts.kernel + parts.memcpy + parts.memset + parts.communication +
                       parts.runtime + parts.data_loader + parts.cpu_exec + parts.other;
    if (parts.total < 0 || std::abs(sum - parts.total) > 1e-9 * parts.total) {
      std::abort();
    }
  }
}

void use(const stepscope::Profile& profile) {
  (void)profile.key_averages({.group_by_phase = true, .group_by_thread = true})
      .table({.max_width = 60});
  const stepscope::Analysis analysis = analyze(profile);
  (void)analysis.to_text({.max_width = 60});
  (void)analysis.to_json();
  for (const stepscope::RankAnalysis& rank : analysis.ranks) {
    check_sums(rank);
  }
  for (const stepscope::Profile& rank : profile.ranks()) {
    (void)rank.events();
  }
  try {
    (void)diff(profile, {profile}).to_text();
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): it has no steps.
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  try {
    // A small window puts its edges inside short inputs.
    use(test::load_texts({std::string(bytes, bytes + size)},
                         {.window_size = std::size_t{64} << (size % 8)}));
  } catch (const stepscope::detail::Refusal&) {  // NOLINT(bugprone-empty-catch): that is an answer.
  }
  return 0;
}
