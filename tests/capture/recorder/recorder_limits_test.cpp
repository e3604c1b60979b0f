#include <optional>
#include <unordered_set>

#include "model/key_hasher.h"
#include "support/checks.h"
#include "support/scripted_run.h"

using namespace stepscope;
using namespace test;

namespace {

void run_steps(ScriptedRun& run, std::int64_t steps, const auto& body) {
  for (std::int64_t step = 0; step < steps; ++step) {
    run.open_step(step, step * 3000);
    body(step, step * 3000);
    run.close_step((step + 1) * 3000, true);
  }
}

}  // namespace

TEST_CASE("A full event buffer keeps the newest steps whole") {
  constexpr std::size_t kBytes = 64'000;
  ScriptedRun run({.max_event_bytes = kBytes});
  run_steps(run, 5000, [&](std::int64_t, std::int64_t now) { run.op("aten::mm", now, now + 1); });
  const Profile profile = run.profile();
  const EventList events = profile.events();
  CHECK(events.size() * 32 < kBytes);
  CHECK(events[events.size() - 1].step == 4999);
  CHECK(events[0].name == "ProfilerStep*");
  // Each step also has its inferred phase, which is in traces but not in `events()`.
  CHECK((3 * std::ssize(events) / 2) + profile.losses().evicted_events == 15'000);
  CHECK(profile.losses().dropped_events == 0);
  CHECK(calls(run.rows(), "aten::mm") == 5000);
}

TEST_CASE("Neither a kept snapshot nor exited threads use up the event buffer") {
  ScriptedRun run({.max_event_bytes = 200'000});
  std::optional<Profile> kept;
  run_steps(run, 100, [&](std::int64_t step, std::int64_t now) {
    const std::size_t thread = run.add_thread("short");
    for (int call = 0; call < 300; ++call) {
      run.op("add", now + call, now + call + 1, {.thread = thread});
    }
    run.exit_thread(thread);
    if (step == 30) {
      kept = run.profile();
    }
  });
  CHECK(run.profile().losses().dropped_events == 0);
  CHECK(kept.value_or(run.profile()).events().size() > 3000);
}

TEST_CASE("A step too large for the buffer counts what it drops, and keeps its own event") {
  ScriptedRun run({.max_event_bytes = 8000});
  run.open_step(0, 0);
  for (std::int64_t now = 0; now < 10'000; ++now) {
    run.op("add", now, now + 1);
  }
  run.close_step(10'000);
  const Profile profile = run.profile();
  CHECK(profile.events()[0].name == "ProfilerStep*");
  CHECK(static_cast<std::int64_t>(profile.events().size()) + profile.losses().dropped_events ==
        10'001);  // With the step.
  CHECK_THAT(run.rows().table(), ContainsSubstring("raise max_event_bytes"));
  CHECK(calls(run.rows(), "add") == 10'000);
}

TEST_CASE("A thread for every step merges old threads' rows and loses nothing") {
  ScriptedRun run;
  run_steps(run, 1000, [&](std::int64_t, std::int64_t now) {
    const std::size_t thread = run.add_thread("short");
    run.op("add", now, now + 1, {.thread = thread});
    run.exit_thread(thread);
  });
  const KeyAverages rows = run.rows({.group_by_thread = true});
  CHECK(rows.size() <= 130);
  CHECK(calls(rows, "add") == 1000);
  CHECK(rows_named(rows, "add").front().thread_name == "exited threads");
  CHECK(run.profile().events().size() == 2000);
}

TEST_CASE("Similar keys get different hashes", "[simulation]") {
  using detail::KeyHasher;
  std::unordered_set<std::uint64_t> hashes;
  std::size_t keys = 0;
  for (std::int64_t first = 0; first < 256; ++first) {
    for (std::int64_t second = 0; second < 256; ++second) {
      std::string name = "aten::some_operator_name";
      name[7] = static_cast<char>(first);
      name[15] = static_cast<char>(second);
      hashes.insert(KeyHasher(name).finish({}));

      KeyHasher one("aten::mm");
      one.add_tensor(4, Shape{first, second});
      hashes.insert(one.finish({}));
      hashes.insert(one.finish({.in_validation = true}));
      KeyHasher two("aten::mm");
      two.add_tensor(4, Shape{first << 20});
      two.add_tensor(4, Shape{second << 20});
      hashes.insert(two.finish({}));
      keys += 4;
    }
  }
  CHECK(hashes.size() == keys);
}
