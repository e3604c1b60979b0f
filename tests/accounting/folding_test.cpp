// Which rows stay past max_keys, and what is held in memory meanwhile.

#include <algorithm>
#include <atomic>
#include <thread>

#include "formats/trace/trace_writer.h"
#include "support/checks.h"
#include "support/scripted_run.h"
#include "support/trace_files.h"

namespace test {
namespace {

using namespace stepscope;

constexpr std::size_t kMaxKeys = 400;

/// Runs steps one after another, on a clock that the calls move.
class Steps : public ScriptedRun {
 public:
  explicit Steps(std::size_t max_event_bytes = 0)
      : ScriptedRun({.max_keys = kMaxKeys, .max_event_bytes = max_event_bytes}) {}

  void repeat(std::int64_t steps, const auto& body) {
    for (std::int64_t step = 0; step < steps; ++step) {
      open_step(next_step_++, now);
      body(step);
      close_step(++now, true);
    }
  }

  void add(std::int64_t length, std::int64_t duration_ns = 1000) {
    op("add", now, now + duration_ns, {.shapes = {{length}}});
    now += duration_ns;
  }

  void add_new_shapes(int count) {
    for (; count > 0; --count) {
      add(++last_length_);
    }
  }

  [[nodiscard]] std::int64_t calls_with(std::int64_t length) const {
    std::int64_t count = 0;
    for (const KeyAverage& row : rows({.group_by_input_shape = true})) {
      count += row.input_shapes == std::vector<Shape>{{length}} ? row.count : 0;
    }
    return count;
  }

  std::int64_t now = 0;

 private:
  std::int64_t next_step_ = 0;
  std::int64_t last_length_ = 1'000'000;
};

TEST_CASE("Rare shapes fold into their operator's row, and the table says so") {
  Steps run;
  run.repeat(100, [&](std::int64_t) { run.add_new_shapes(50); });
  const KeyAverages rows = run.rows({.group_by_input_shape = true});
  const auto other = std::ranges::find_if(rows, &KeyAverage::other_shapes);
  REQUIRE(other != rows.end());
  CHECK(other->key == "add");
  CHECK(other->count == 5000 - 300);
  CHECK(rows.size() == 302);
  CHECK(run.profile().losses().unkeyed_calls == 4700);
  CHECK_THAT(rows.table(), ContainsSubstring("4700 calls with rare shapes"));
  CHECK(only_row(run.rows(), "add").count == 5000);
  CHECK_FALSE(only_row(run.rows(), "add").other_shapes);
}

TEST_CASE("Nothing is folded within max_keys, however many threads share the keys") {
  Steps run;
  run.repeat(2, [&](std::int64_t) {
    for (int count = 0; count < 10; ++count) {
      const std::size_t thread = run.add_thread("worker");
      for (std::int64_t length = 0; length < 399; ++length) {
        run.op("add", run.now, run.now + 1, {.shapes = {{length}}, .thread = thread});
        ++run.now;
      }
    }
  });
  CHECK(run.profile().losses().unkeyed_calls == 0);
  CHECK(run.rows({.group_by_input_shape = true, .group_by_thread = true}).size() == 7981);
}

TEST_CASE("A shape that becomes hot has all its calls, whenever that is", "[simulation]") {
  // The tables are flushed about every 800 keys, so this tries each point between two flushes.
  for (int before = 2000; before < 3000; before += 37) {
    Steps run;
    run.repeat(1, [&](std::int64_t) { run.add_new_shapes(before); });
    run.repeat(50, [&](std::int64_t) {
      for (std::int64_t length = 0; length < 40; ++length) {
        run.add(length);
      }
    });
    CAPTURE(before);
    CHECK(run.calls_with(0) == 50);
    CHECK(run.calls_with(39) == 50);
  }
}

TEST_CASE("Shapes with many calls or much time outlast any stream of new shapes") {
  Steps run;
  run.repeat(1, [&](std::int64_t) { run.add_new_shapes(2000); });
  run.repeat(1, [&](std::int64_t) { run.add(1, 500'000); });
  run.repeat(200, [&](std::int64_t) { run.add(2, 1); });
  run.repeat(200, [&](std::int64_t) { run.add_new_shapes(100); });
  CHECK(run.calls_with(1) == 1);
  CHECK(run.calls_with(2) == 200);
}

TEST_CASE("A long history of warm shapes does not lock out a new hot shape") {
  Steps run;
  run.repeat(150, [&](std::int64_t) {
    for (std::int64_t length = 100; length < 700; ++length) {
      run.add(length);
    }
  });
  run.repeat(10, [&](std::int64_t) { run.add_new_shapes(100); });
  run.repeat(100, [&](std::int64_t) {
    run.add(7);
    run.add_new_shapes(50);
  });
  CHECK(run.calls_with(7) == 100);
}

TEST_CASE("Names that change in every step make room for those that stay") {
  Steps run;
  const auto range_in_phase = [&](const std::string& name) {
    run.open_span(RangeKind::phase, name, run.now);
    run.op(name, run.now, run.now + 2000, {.kind = RangeKind::user});
    run.close_span(RangeKind::phase, name, run.now += 2000);
  };
  run.repeat(5000, [&](std::int64_t step) {
    range_in_phase("batch " + std::to_string(step));
    if (step >= 3000) {
      range_in_phase("late");
    }
  });
  const KeyAverages rows = run.rows({.group_by_phase = true});
  CHECK(rows.size() <= kMaxKeys);
  CHECK(only_row(rows, "late").count == 2000);
  CHECK(only_row(rows, "late").phase == "late");
  CHECK(only_row(rows, "(overflow: past max_keys)").count > 4500);
  CHECK(only_row(rows, "ProfilerStep*").count == 5000);
  CHECK(rows.self_cpu_time_total() == Approx(static_cast<double>(run.now) / 1000));

  const auto phases = run.profile().data().totals.phases.time_ns;
  CHECK(phases.size() <= 1026);
  CHECK(phases.at("late") == 4'000'000);
  std::int64_t total_ns = 0;
  for (const auto& [name, time_ns] : phases) {
    total_ns += time_ns;
  }
  CHECK(total_ns == run.now);
}

TEST_CASE("An operator that comes after very many names keeps its own", "[simulation]") {
  Steps run;
  run.repeat(30'000, [&](std::int64_t step) {
    run.op("graph " + std::to_string(step), run.now, run.now + 1);
    if (step >= 25'000) {
      run.add_new_shapes(1);
    }
  });
  CHECK(only_row(run.rows(), "add").count == 5000);
  CHECK(run.rows().size() < 17'000);
}

TEST_CASE("Ever-new shapes hold a bounded number of keys, even in one endless step") {
  Steps run(std::size_t{2} << 20U);
  std::size_t most_keys = 0;
  std::int64_t address = 0;
  const auto work = [&](std::int64_t) {
    for (int call = 0; call < 50; ++call) {
      ++address;
      const auto range = run.begin("add", run.now, {.shapes = {{address}}});
      run.thread(0).add_allocation(address, 64, run.now);
      run.thread(0).add_allocation(address, -64, run.now);
      range.end(++run.now);
    }
    most_keys = std::max(most_keys, run.recorder().keys_held());
  };
  SECTION("in steps") {
    run.repeat(800, work);
  }
  SECTION("in one step") {
    run.open_step(0, 0);
    for (int part = 0; part < 800; ++part) {
      work(part);
    }
  }
  CHECK(most_keys < 15'000);  // The memory ledger may hold 8,192, and the events 3,000.
  CHECK(calls(run.rows(), "add") == 40'000);
  CHECK(only_row(run.rows(), "add").allocated_bytes == 40'000 * std::int64_t{64});
}

TEST_CASE("Segments and snapshots keep their shapes long after their rows are folded") {
  Steps run(std::size_t{1} << 20U);
  const ScratchFolder folder;
  detail::ChromeTraceWriter writer({.pid = 1, .has_shapes = true});
  const auto shapes_in = [&](const std::shared_ptr<const detail::Segment>& segment) {
    detail::OutputFile file(folder / "trace.json", {});
    writer.write(file, {segment}, {});
    file.commit();
    std::vector<std::int64_t> lengths;
    for (const Json& slice : slices_named(read_json(folder / "trace.json"), "add")) {
      lengths.push_back(slice["args"]["Input Dims"][0][0]);
    }
    return lengths;
  };
  const auto churn = [&] { run.repeat(100, [&](std::int64_t) { run.add_new_shapes(50); }); };
  churn();
  run.repeat(1, [&](std::int64_t) { run.add(1, 1); });
  const auto segment = run.last_segment();
  const Profile snapshot = run.profile();
  const std::string table = snapshot.key_averages({.group_by_input_shape = true}).table();
  for (std::int64_t length = 2; length < 5; ++length) {
    churn();
    run.repeat(1, [&](std::int64_t) { run.add(length, 1); });
    CHECK(shapes_in(run.last_segment()) == Numbers{length});
  }
  CHECK(run.calls_with(1) == 0);
  CHECK(shapes_in(segment) == Numbers{1});
  CHECK(snapshot.key_averages({.group_by_input_shape = true}).table() == table);
  const EventList events = snapshot.events();
  CHECK(events[events.size() - 1].input_shapes == std::vector<Shape>{{1}});
}

TEST_CASE("Many threads share one cap, and snapshots taken meanwhile lose nothing") {
  constexpr std::int64_t kThreads = 80;
  constexpr std::int64_t kShapes = 300;
  Steps run;
  for (int thread = 0; thread < kThreads; ++thread) {
    run.add_thread("worker");
  }
  bool shares_shapes = false;
  SECTION("with the same shapes") {
    shares_shapes = true;
  }
  SECTION("with shapes of their own") {}
  run.open_step(0, 0);
  std::atomic<std::int64_t> finished = 0;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (std::int64_t index = 0; index < kThreads; ++index) {
    threads.emplace_back([&, index] {
      const auto thread = static_cast<std::size_t>(index + 2);
      const auto outer = run.begin("outer", 0, {.thread = thread});
      for (std::int64_t length = 0; length < kShapes; ++length) {
        run.op("add", length, length + 1,
               {.shapes = {{length, shares_shapes ? 0 : index}}, .thread = thread});
      }
      outer.end(kShapes);
      ++finished;
    });
  }
  std::int64_t seen = 0;
  bool only_grew = true;
  std::size_t most_keys = 0;
  while (finished < kThreads) {
    const std::int64_t now = calls(run.rows(), "add");
    only_grew = only_grew && std::exchange(seen, now) <= now;
    most_keys = std::max(most_keys, run.recorder().keys_held());
    std::this_thread::yield();
  }
  threads.clear();
  run.close_step(kShapes);
  CHECK(only_grew);
  CHECK(most_keys < 10 * kMaxKeys);
  CHECK(run.profile().data().entries.size() <= 16'384);
  CHECK(only_row(run.rows(), "add").count == kThreads * kShapes);
  CHECK(only_row(run.rows(), "outer").count == kThreads);
  CHECK(only_row(run.rows(), "outer").self_cpu_time_total == 0);
  if (shares_shapes) {
    const auto rows = rows_named(run.rows({.group_by_input_shape = true}), "add");
    CHECK(std::ranges::count(rows, kThreads, &KeyAverage::count) == kShapes);
  }
}

TEST_CASE("Device time stays with its operator when that is folded") {
  Steps run(std::size_t{1} << 20U);
  run.recorder().expect_device_records(true);
  std::vector<detail::DeviceRecords> late;
  std::int64_t correlation = 0;
  const auto report = [&] {
    for (detail::DeviceRecords& records : std::exchange(late, {})) {
      run.recorder().add(records);
    }
  };
  run.repeat(100, [&](std::int64_t step) {
    detail::DeviceRecords records;
    for (int call = 0; call < 50; ++call) {
      const std::int64_t start = ++run.now;
      run.add_new_shapes(1);
      records.calls.push_back({.name = "cudaLaunchKernel",
                               .start_ns = start + 100,
                               .end_ns = start + 300,
                               .thread = 100,
                               .correlation = ++correlation});
      records.work.push_back({.name = "kernel",
                              .start_ns = start + 400,
                              .end_ns = start + 900,
                              .correlation = correlation});
    }
    if (step % 8 == 0) {
      report();
    }
    records.complete_until_ns = run.now + 1;
    late.push_back(std::move(records));
  });
  late.push_back({.complete_until_ns = detail::DeviceRecords::kAllComplete});
  report();
  const KeyAverages rows = run.rows();
  CHECK(run.profile().losses().unkeyed_calls > 4000);
  CHECK(only_row(rows, "add").count == 5000);
  CHECK(only_row(rows, "add").device_time_total == 2500);
  CHECK(only_row(rows, "add").self_cpu_time_total == 4000);
  CHECK(only_row(rows, "kernel").count == 5000);
  CHECK(run.recorder().keys_held() < 10 * kMaxKeys);
}

}  // namespace
}  // namespace test
