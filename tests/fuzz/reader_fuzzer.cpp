// libFuzzer's target: any bytes are refused, or give a profile that every view can use.

#include <stepscope/core.h>

#include <cmath>
#include <cstdlib>

#include "formats/json/refusal.h"
#include "formats/trace/trace_copier.h"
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
  (void)folded_stacks(profile);
  (void)profile.lines().table();
  if (profile.data().run.has_layers) {
    (void)profile.layers().table({.row_limit = 3});
  }
  const stepscope::Analysis analysis = analyze(profile);
  (void)analysis.to_text({.max_width = 60});
  (void)analysis.to_json();
  for (const stepscope::RankAnalysis& rank : analysis.ranks) {
    check_sums(rank);
  }
  for (const stepscope::Profile& rank : profile.ranks()) {
    (void)rank.events();
    if (rank.data().run.has_events) {
      export_chrome_trace(rank, "/dev/null");
    }
  }
  try {
    (void)diff(profile, {profile}).to_text();
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): it has no steps.
  }
}

/// What merge does with a file on its second reading.
void copy(const std::string& text) {
  using namespace stepscope::detail;
  const auto files = read_recorded_file(open_memory(text), "file", std::make_shared<KeyPool>(),
                                        {.window_size = 4096});
  static std::vector<char> storage;
  OutputFile nowhere("/dev/null", {});
  TextBuffer out(nowhere, storage);
  const ProcessMap processes{.new_pids = {{"9", 1}}};
  TraceCopier(out, files.front().data.run.start_ns)
      .copy(files.front(), open_memory(text), &processes);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const std::string text(bytes, bytes + size);
  try {
    // A small window puts its edges inside short inputs.
    use(test::load_texts({text}, {.window_size = std::size_t{64} << (size % 8)}));
    if (size % 4 == 0) {
      copy(text);
    }
  } catch (const stepscope::detail::Refusal&) {  // NOLINT(bugprone-empty-catch): that is an answer.
  }
  return 0;
}
