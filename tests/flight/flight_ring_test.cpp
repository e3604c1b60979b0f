#include <atomic>
#include <cstring>
#include <random>
#include <ranges>
#include <thread>

#include "flight/slowdown.h"
#include "flight/wording.h"
#include "formats/json/refusal.h"
#include "support/checks.h"
#include "support/hard_names.h"
#include "support/scripted_flight.h"

namespace test {
namespace {

using namespace stepscope::detail;
using Kind = RangeKind;

void run_steps(ScriptedFlight& flight, int steps, int ops) {
  for (int step = 0; step < steps; ++step) {
    flight.step([&] {
      for (int op = 0; op < ops; ++op) {
        flight.op("add", 1, 4);
      }
    });
  }
}

FlightLog log_of(const std::string& bytes) {
  const ReadAt read = [&](std::size_t offset, std::span<char> buffer) {
    return offset < bytes.size() ? bytes.copy(buffer.data(), buffer.size(), offset) : 0;
  };
  return decode_flight(take_snapshot(read, {}));
}

TEST_CASE("a ring gives its last steps whole, however often it has wrapped") {
  ScriptedFlight flight;
  run_steps(flight, 1000, 100);
  const FlightLog log = flight.read();
  REQUIRE(log.steps.size() == 11);
  CHECK(log.steps.front().event.step == 989);
  CHECK(count_of(log, "add") == 1100);
  CHECK(log.warnings.empty());
  CHECK(log.is_live);

  const FlightLog all = flight.read({.steps = 1000});
  CHECK(all.steps.size() > 100);
  CHECK(count_of(all, "add") == 100 * std::ssize(all.steps));
}

TEST_CASE("a step that is larger than the ring says so") {
  ScriptedFlight flight;
  run_steps(flight, 2, 20'000);
  const FlightLog log = flight.read();
  CHECK(log.steps.size() == 1);
  REQUIRE(log.warnings.size() == 1);
  CHECK_THAT(log.warnings[0], ContainsSubstring("start of step 1; raise ring_bytes"));
}

TEST_CASE("a window ends at its own moment, and what ran then is open") {
  ScriptedFlight flight;
  run_steps(flight, 3, 1);
  std::int64_t moment_ns = 0;
  flight.step([&] { flight.span(Kind::user, "then", [&] { moment_ns = flight.now_ns; }); });
  run_steps(flight, 30, 1);
  const FlightLog log = flight.read({.steps = 2, .until_ns = moment_ns});
  CHECK(log.last_step() == 3);
  CHECK(count_of(log, "add") == 1);
  CHECK(open_ranges(log.threads.at(1)).size() == 2);
}

TEST_CASE("ranges may end out of order, on another thread, or deeper than a slot") {
  ScriptedFlight flight;
  const auto other = flight.join(2);
  auto earlier = flight.begin(*flight.main, Kind::user, "crossing");
  for (int turn = 0; turn < 200; ++turn) {
    const auto later = flight.begin(*flight.main, Kind::user, "crossing");
    (turn % 2 == 0 ? flight.main : other)->end(earlier, ++flight.now_ns, false);
    earlier = later;
  }
  CHECK(open_ranges(flight.read().threads.at(1)).size() == 1);

  std::vector<FlightRange> nested(100);
  for (FlightRange& range : nested) {
    range = flight.begin(*flight.main, Kind::op, "deep");
  }
  for (; !nested.empty(); nested.pop_back()) {
    flight.main->end(nested.back(), ++flight.now_ns, false);
  }
  const FlightLog log = flight.read();
  CHECK(count_of(log, "deep") == 100);
  CHECK(count_of(log, "crossing") == 201);
  CHECK(open_ranges(log.threads.at(1)).size() == 1);
}

TEST_CASE("threads past the limit are counted, and one that ends makes room") {
  ScriptedFlight flight;
  std::vector<std::unique_ptr<FlightThread>> threads;
  while (auto thread = flight.join(std::ssize(threads) + 2)) {
    thread->end(flight.begin(*thread, Kind::op, "idle"), flight.now_ns, false);
    threads.push_back(std::move(thread));
  }
  run_steps(flight, 300, 100);
  CHECK(count_of(flight.read(), "add") == 1100);
  CHECK_THAT(flight.read().warnings.at(0), ContainsSubstring("1 thread not recorded"));
  threads.pop_back();
  CHECK(flight.join(999) != nullptr);
}

TEST_CASE("a ring has the latest shapes and names, however many came before") {
  ScriptedFlight flight(std::size_t{4} << 20U);  // Its records outlast the room for their names.
  const auto waiter = flight.join(2);
  waiter->end(flight.begin(*waiter, Kind::op, "early", 3), flight.now_ns, false);
  flight.begin(*waiter, Kind::op, "stuck", 7);
  const auto name_for = [](std::int64_t length) {
    return std::string(static_cast<std::size_t>(300 + (length % 97)), 'n') + std::to_string(length);
  };
  std::int64_t length = 0;
  for (int step = 0; step < 400; ++step) {
    flight.step([&] {
      flight.op("steady", 1, 5);
      for (int call = 0; call < 100; ++call) {
        ++length;
        flight.op(name_for(length), 1, length);
      }
    });
  }
  const FlightLog log = flight.read({.steps = 400});
  CHECK(log.warnings.empty());
  CHECK(log.steps.size() > 40);
  CHECK(count_of(log, "steady") == std::ssize(log.steps));
  CHECK(count_of(log, "stuck") == 1);
  std::vector<std::string> names;
  for (const auto& event : log.threads.at(1).events) {
    if (event.key->name.starts_with('n')) {
      names.push_back(event.key->name);
    }
  }
  REQUIRE(names.size() == 100 * log.steps.size());
  CHECK(std::ranges::equal(names, std::views::iota(length + 1 - std::ssize(names), length + 1), {},
                           {}, name_for));

  waiter->end(flight.begin(*waiter, Kind::op, "early", 3), flight.now_ns, false);
  CHECK(count_of(flight.read(), "early") == 1);
}

TEST_CASE("when running ranges have filled the names, operators keep theirs") {
  ScriptedFlight flight;
  const std::string name(std::size_t{64} << 10U, 'n');
  for (std::int64_t length = 1; length < 62; ++length) {
    flight.begin(*flight.main, Kind::op, name, length);
  }
  flight.step([&] {
    flight.op(name, 1, 100);
    flight.span(Kind::user, name + " 1", [] {});
  });
  const FlightLog log = flight.read({.steps = 1});
  CHECK(count_of(log, name) == 62);
  CHECK(count_of(log, "(overflow: too many names)") == 1);
  CHECK_THAT(log.warnings.at(0), ContainsSubstring("names were full"));
}

TEST_CASE("hard names come back from a ring") {
  ScriptedFlight flight;
  for (const std::string& name : hard_names()) {
    flight.op(name);
  }
  flight.op(kInvalidName);
  const FlightLog log = flight.read();
  for (const std::string& name : hard_names()) {
    CHECK(count_of(log, name) == 1);
  }
  CHECK(count_of(log, kRepairedName) == 1);
}

TEST_CASE("a ring that is read while it is written gives only whole steps") {
  ScriptedFlight flight;
  std::atomic<bool> done = false;
  std::thread writer([&] {
    while (!done) {
      run_steps(flight, 1, 50);
    }
  });
  std::int64_t torn = 0;
  for (int reading = 0; reading < 200; ++reading) {
    const FlightLog log = read_flight(flight.path(), {.steps = 100});
    torn += log.losses.damaged_events;
    for (const FlightStep& step : log.steps) {
      const auto ops = std::ranges::count_if(log.threads.at(1).events, [&](const FlightEvent& op) {
        return op.start_ns > step.event.start_ns && op.end_ns < step.event.end_ns;
      });
      torn += step.event.is_open || ops == 50 || !log.warnings.empty() ? 0 : 1;
    }
  }
  done = true;
  writer.join();
  CHECK(torn == 0);
}

TEST_CASE("a ring takes a name that no ring, incident or trace has, and goes with its run") {
  ScratchFolder folder;
  fs::create_directory(folder / "incidents");
  std::ofstream(folder / "incidents" / "w.3.pt.trace.json") << "{}";
  fs::create_directory(folder / "traces");
  std::ofstream(folder / "traces" / "w-3.0.pt.trace.json") << "{}";
  const FlightFileOptions options{
      .folder = folder.path(), .worker = "w", .ring_bytes = kSmallestRing};
  {
    const FlightFile first(options);
    const FlightFile second(options);
    CHECK(names_in(folder.path()) == Names{"incidents", "traces", "w-2.flight", "w-4.flight"});
  }
  CHECK(names_in(folder.path()) == Names{"incidents", "traces"});
}

TEST_CASE("a damaged flight file is refused or partly read") {
  ScriptedFlight flight;
  flight.span(Kind::validation, "validation", [&] { run_steps(flight, 2, 20); });
  run_steps(flight, 5, 20);
  flight.begin_step();
  flight.begin(*flight.main, Kind::op, "open", 3);
  std::string bytes = read_file(flight.path());
  const std::size_t chunks = chunk_at(0, chunks_in(kSmallestRing));
  const std::array<std::pair<std::size_t, std::size_t>, 5> parts_in_use{
      {{0, sizeof(FlightHeader)},
       {kFlightNamesAt, 160},
       {kFlightSlotsAt, 128},
       {kChunkHeadingsAt, 192},
       {chunks, 2 * sizeof(FlightChunk)}}};
  constexpr auto kExtremes = std::to_array<std::int64_t>(
      {0, 1, -1, 129, INT64_MAX, INT64_MIN, (std::int64_t{1} << 60U) - 1, 1'000'000'001});

  std::mt19937_64 random(bytes.size());
  int refused = 0;
  int warned = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    std::vector<std::pair<std::size_t, std::string>> originals;
    for (std::uint64_t hit = 0, hits = 1 + (random() % 6); hit < hits; ++hit) {
      const auto [start, size] = parts_in_use.at(random() % parts_in_use.size());
      const std::size_t offset = start + (random() % size / 8 * 8);
      originals.emplace_back(offset, bytes.substr(offset, 8));
      const auto word = random() % 2 == 0 ? static_cast<std::int64_t>(random() >> (random() % 64))
                                          : kExtremes.at(random() % kExtremes.size());
      std::memcpy(&bytes[offset], &word, sizeof(word));
    }
    try {
      const FlightLog log = log_of(bytes);
      write_flight_trace("/dev/null", log);
      (void)what_was_running(log);
      (void)explain_slowdown(log);
      warned += log.warnings.empty() ? 0 : 1;
    } catch (const Refusal&) {
      ++refused;
    }
    for (; !originals.empty(); originals.pop_back()) {
      bytes.replace(originals.back().first, 8, originals.back().second);
    }
  }
  CHECK(refused > 100);
  CHECK(warned > 100);

  const FlightLog cut = log_of(bytes.substr(0, chunks + 1000));
  CHECK(count_of(cut, "add") == 40);
  CHECK_THAT(cut.warnings.at(0), ContainsSubstring("cut off"));
  CHECK_THROWS_WITH(log_of(bytes.substr(0, 100)), "it is cut off inside its header");
  bytes[kFlightMagic.size()] = kFlightFormatVersion + 1;
  CHECK_THROWS_WITH(log_of(bytes), ContainsSubstring("newer stepscope"));
}

}  // namespace
}  // namespace test
