// Seeded property tests: what is written reads back as the same profile.

#include <stepscope/core.h>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_container_properties.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <map>

#include "base/output_file.h"
#include "formats/summary/summary_writer.h"
#include "formats/summary/totals_json.h"
#include "support/checks.h"
#include "support/random_program.h"
#include "support/random_trace.h"
#include "support/trace_files.h"

namespace test {
namespace {

using stepscope::Profile;

/// Every figure of every row, under the finest grouping.
std::vector<std::string> all_rows(const Profile& profile) {
  std::vector<std::string> rows;
  for (const bool with_validation : {false, true}) {
    const auto table = profile.key_averages({.group_by_input_shape = true,
                                             .group_by_dtype = true,
                                             .group_by_tensor_list = true,
                                             .group_by_phase = true,
                                             .group_by_thread = true,
                                             .include_validation = with_validation});
    for (const bool top_level : {false, true}) {
      const Json document = Json::parse(table.to_json({.top_level_events_only = top_level}));
      for (const Json& row : document["rows"]) {
        rows.push_back(Json{with_validation, top_level, row}.dump());
      }
    }
  }
  std::ranges::sort(rows);
  return rows;
}

std::vector<std::string> all_events(const Profile& profile) {
  std::vector<std::string> events;
  for (const stepscope::Event& event : profile.events({.include_validation = true})) {
    events.push_back(Json{event.name, event.cpu_time_total, event.self_cpu_time_total,
                          event.step.value_or(-1),
                          event.cpu_parent != nullptr ? event.cpu_parent->name : ""}
                         .dump());
  }
  std::ranges::sort(events);
  return events;
}

/// The rows or events, as `list` gives them, that only one of two profiles has.
std::vector<std::string> differences(const auto& list, const Profile& left, const Profile& right) {
  std::vector<std::string> lines;
  std::ranges::set_symmetric_difference(list(left), list(right), std::back_inserter(lines));
  return lines;
}

/// The phases, the memory and the findings.
Json conclusions_of(const Profile& profile) {
  const Json analysis = Json::parse(analyze(profile).to_json());
  stepscope::detail::Json totals;
  write_totals(totals, profile.data().totals);
  return {Json::parse(totals.dump()), analysis["findings"], analysis["ranks"][0]["memory"]};
}

void check_every_view(const Profile& live, const char* trace_name) {
  const ScratchFolder folder;
  export_chrome_trace(live, folder / trace_name);
  const Profile from_trace = stepscope::load(folder / trace_name);
  REQUIRE_THAT(differences(all_rows, from_trace, live), Catch::Matchers::IsEmpty());
  CHECK_THAT(differences(all_events, from_trace, live), Catch::Matchers::IsEmpty());
  CHECK(conclusions_of(from_trace) == conclusions_of(live));
  CHECK(from_trace.recorded_steps() == live.recorded_steps());
  CHECK(from_trace.warnings() == live.warnings());

  stepscope::detail::OutputFile summary(folder / "summary.json", {});
  write_summary(sink_for(summary), live.data(), "worker");
  summary.commit();
  const Profile from_summary = stepscope::load(folder / "summary.json");
  REQUIRE_THAT(differences(all_rows, from_summary, live), Catch::Matchers::IsEmpty());
  CHECK(conclusions_of(from_summary) == conclusions_of(live));
  CHECK(from_summary.recorded_steps() == live.recorded_steps());
}

TEST_CASE("a trace and a summary read back as the profile that was recorded") {
  const unsigned seed = GENERATE(range(0U, STEPSCOPE_SEEDS));
  CAPTURE(seed);
  check_every_view(RandomProgram(seed, {}).profile(),
                   seed % 2 == 0 ? "trace.json" : "trace.json.gz");
}

TEST_CASE("so they do when steps are too long for one batch", "[simulation]") {
  const unsigned seed = GENERATE(range(0U, 3U));
  CAPTURE(seed);
  check_every_view(RandomProgram(seed, {.filler_calls = 170'000}).profile(), "trace.json");
}

TEST_CASE("neither snapshots nor the background thread change the result") {
  const unsigned seed = GENERATE(range(0U, STEPSCOPE_SEEDS / 2));
  CAPTURE(seed);
  const Profile plain = RandomProgram(seed, {}).profile();
  const Profile busy =
      RandomProgram(seed, {.in_background = true, .takes_snapshots = seed % 2 == 0}).profile();
  REQUIRE_THAT(differences(all_rows, busy, plain), Catch::Matchers::IsEmpty());
  CHECK_THAT(differences(all_events, busy, plain), Catch::Matchers::IsEmpty());
  CHECK(conclusions_of(busy) == conclusions_of(plain));
}

TEST_CASE("the events' times add up to those of the rows") {
  const unsigned seed = GENERATE(range(0U, STEPSCOPE_SEEDS / 2));
  CAPTURE(seed);
  const Profile profile = RandomProgram(seed, {}).profile();
  std::map<std::string, std::array<std::int64_t, 4>> unequal;
  const auto add = [&](const std::string& name, std::int64_t count, const auto& figures, int sign) {
    auto& sum = unequal[name];
    sum[0] += sign * count;
    sum[1] += sign * std::llround(1000 * figures.cpu_time_total);
    sum[2] += sign * std::llround(1000 * figures.self_cpu_time_total);
    sum[3] += sign * figures.self_cpu_memory_usage;
  };
  for (const stepscope::Event& event : profile.events({.include_validation = true})) {
    add(event.name, 1, event, 1);
  }
  for (const stepscope::KeyAverage& row : profile.key_averages({.include_validation = true})) {
    add(row.key, row.count, row, -1);
  }
  std::erase_if(unequal, [](const auto& entry) {
    return entry.first == "[memory]" || entry.second == std::array<std::int64_t, 4>{};
  });
  CHECK_THAT(unequal, Catch::Matchers::IsEmpty());
}

TEST_CASE("the time that two crossing ranges share is self time once") {
  ScriptedRun run;
  run.open_step(0, 0);
  const auto first = run.begin("first", 10'000, {.kind = RangeKind::user});
  const auto second = run.begin("second", 30'000, {.kind = RangeKind::user});
  run.op("add", 40'000, 45'000);
  first.end(50'000);
  second.end(90'000);
  run.close_step(100'000);
  CHECK(only_row(run.rows(), "first").self_cpu_time_total == 20);
  CHECK(only_row(run.rows(), "second").self_cpu_time_total == 55);
  CHECK(only_row(run.rows(), "ProfilerStep*").self_cpu_time_total == 20);
}

TEST_CASE("a GPU trace is the same after an export, and after a merge") {
  const unsigned seed = GENERATE(range(0U, 40U));
  CAPTURE(seed);
  const ScratchFolder folder;
  std::ofstream(folder / "first.json") << random_gpu_trace(seed).text();
  const Profile first = stepscope::load(folder / "first.json");
  export_chrome_trace(first, folder / "exported.json");
  stepscope::merge(folder / "first.json", folder / "merged.json");
  for (const char* name : {"exported.json", "merged.json"}) {
    const Profile again = stepscope::load(folder / name);
    CHECK(analyze(again).to_json() == analyze(first).to_json());
    CHECK(again.key_averages().to_csv() == first.key_averages().to_csv());
  }
}

TEST_CASE("the size of the reader's window changes nothing") {
  const std::string text = random_gpu_trace(3).text();
  const std::string expected = analyze(load_texts({text})).to_json();
  const std::size_t size = GENERATE(range(std::size_t{16}, std::size_t{1200}, std::size_t{7}));
  CHECK(analyze(load_texts({text}, {.window_size = size})).to_json() == expected);
}

TEST_CASE("a trace cut anywhere keeps exactly its whole events") {
  MadeUpTrace trace;
  for (std::int64_t index = 0; index < 12; ++index) {
    trace.op("a},{b", {10 * index, (10 * index) + 5}, 1, R"("list":[{"x":1},{"y":"]}"}])");
  }
  const std::string text = trace.text();
  const std::string ending = R"("]}"}]}})";
  std::int64_t whole = 0;
  for (std::size_t length = text.find(ending) + ending.size(); length < text.size() - 1; ++length) {
    CAPTURE(length);
    whole += text.substr(0, length).ends_with(ending) ? 1 : 0;
    const Profile cut = load_texts({text.substr(0, length)}, {.window_size = 400});
    REQUIRE(calls(cut.key_averages(), "a},{b") == whole);
    REQUIRE_THAT(cut.warnings().at(0),
                 ContainsSubstring("cut off: " + std::to_string(whole) + " whole event"));
  }
  CHECK(whole == 12);
}

}  // namespace
}  // namespace test
