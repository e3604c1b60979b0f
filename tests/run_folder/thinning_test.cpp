#include <algorithm>
#include <functional>
#include <set>

#include "run_folder/trace_thinning.h"
#include "support/checks.h"

namespace {

using namespace stepscope::detail;

constexpr std::uint64_t kMiB = std::uint64_t{1} << 20U;

/// The files that a run leaves, and how many it wrote on the way.
struct Thinned {
  Thinned(std::int64_t steps, std::uint64_t bytes,
          const std::function<std::int64_t(std::int64_t)>& time_of) {
    TraceThinner thinner;
    KeptTraces traces({.bytes = UINT64_MAX});
    for (std::int64_t step = 0; step < steps; ++step) {
      const std::int64_t time_ns = time_of(step);
      const std::optional<TraceReason> reason =
          thinner.choose({.number = step, .time_ns = time_ns});
      if (reason || step == steps - 1) {
        ++written;
        kept.insert(step);
        const TraceFile file{reason.value_or(TraceReason::latest), time_ns, bytes};
        for (const std::int64_t surplus : traces.add(step, file)) {
          kept.erase(surplus);
        }
        REQUIRE((kept.size() <= 1000 && kept.size() * bytes <= 1024 * kMiB));
      }
    }
  }

  [[nodiscard]] std::ptrdiff_t between(std::int64_t first, std::int64_t end) const {
    return std::distance(kept.lower_bound(first), kept.lower_bound(end));
  }

  std::set<std::int64_t> kept;
  int written = 0;
};

std::int64_t slow_in_step_54321(std::int64_t step) {
  return step == 54'321 ? 3000 : 1000 + (step * 7919 % 100);
}

TEST_CASE("Thinning keeps the first 100 steps, ever fewer, the slowest and the last") {
  const Thinned run(1'000'000, 100'000, slow_in_step_54321);
  CHECK(run.between(0, 100) == 100);
  CHECK((run.kept.contains(54'321) && run.kept.contains(999'999)));
  for (const std::int64_t first : {1000, 10'000, 100'000}) {
    CHECK(run.between(first, 10 * first) == test::Approx(92).margin(25));
  }
  CHECK(run.written < 600);
}

TEST_CASE("Thinning samples periodic work as often as it comes") {
  const Thinned run(1'000'000, 1, [](std::int64_t) { return 1000; });
  for (const int period : {2, 3, 10}) {
    const auto hits = std::ranges::count(run.kept, 0, [&](auto step) { return step % period; });
    CHECK(static_cast<double>(hits * period) / static_cast<double>(run.kept.size()) ==
          test::Approx(1).margin(0.3));
  }
}

TEST_CASE("A run that slows down steadily does not write every step") {
  CHECK(Thinned(200'000, 1, [](std::int64_t step) { return 1000 + step; }).written < 3000);
}

TEST_CASE("Under 1 GiB, the sample makes way first, and the slowest and the last step stay") {
  const Thinned medium(100'000, 7 * kMiB, slow_in_step_54321);
  CHECK(medium.between(0, 100) == 100);
  const Thinned large(100'000, 100 * kMiB, slow_in_step_54321);
  CHECK(large.between(0, 8) == 8);
  for (const Thinned* run : {&medium, &large}) {
    CHECK((run->kept.contains(54'321) && run->kept.contains(99'999)));
  }
}

TEST_CASE("A trace that was asked for is never thinned, and the latest makes way for the next") {
  KeptTraces traces({.bytes = UINT64_MAX, .thinned_files = 2});
  CHECK(traces.add(0, {.reason = TraceReason::early}).empty());
  CHECK(traces.add(1, {.reason = TraceReason::unthinned}).empty());
  CHECK(traces.add(2, {.reason = TraceReason::latest}).empty());
  CHECK(traces.add(3, {.reason = TraceReason::sampled}) == std::vector<std::int64_t>{2});
  CHECK(traces.add(4, {.reason = TraceReason::sampled}) == std::vector<std::int64_t>{3});
  CHECK(traces.steps_from(0) == std::vector<std::int64_t>{0, 1, 4});
}

}  // namespace
