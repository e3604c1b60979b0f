#include <fcntl.h>
#include <sys/stat.h>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <future>
#include <optional>
#include <set>
#include <thread>

#include "run_folder/run_output.h"
#include "support/checks.h"
#include "support/scripted_run.h"
#include "support/trace_files.h"

using namespace stepscope;
using namespace test;
using detail::RunOutput;

namespace {

struct Fixture {
  ScratchFolder folder;
  ScriptedRun run;
  detail::RunOutputOptions options{.folder = folder / "out",
                                   .worker = "w",
                                   .max_queued_bytes = 1'000'000,
                                   .max_disk_bytes = 1'000'000};
  std::int64_t next_step = 0;

  [[nodiscard]] RunOutput open() const {
    return {options, data().run, std::make_shared<detail::ProfileData>(data())};
  }
  void add_steps(RunOutput& output, int count) {
    for (; count > 0; --count, ++next_step) {
      run.open_step(next_step, next_step * 10);
      run.op("add", next_step * 10, (next_step * 10) + 5, {.shapes = {{2}}});
      run.close_step((next_step * 10) + 9);
      output.add(run.last_segment());
    }
  }
  void add_passes(RunOutput& output, int count) {
    for (; count > 0; --count, ++next_step) {
      run.mark({.type = Mark::Type::open_pass}, next_step * 10);
      run.op("mul", next_step * 10, (next_step * 10) + 5);
      run.close_step((next_step * 10) + 9);
      output.add(run.last_segment());
    }
  }
  [[nodiscard]] detail::ProfileData data() const { return run.profile().data(); }
  [[nodiscard]] Names traces() const { return names_in(options.folder / "traces"); }
  [[nodiscard]] Json summary() const { return read_json(options.folder / "w.summary.json"); }
};

}  // namespace

TEST_CASE_METHOD(Fixture, "A summary given while the queue is held is written before its traces") {
  RunOutput output = open();
  std::optional<bool> trace_came_first;
  const auto add_up_rows = [&] {
    trace_came_first = exists(options.folder / "traces" / "w.0.pt.trace.json");
    return std::make_shared<const detail::ProfileData>(data());
  };
  {
    const std::promise<void> hold = output.hold_queue();
    add_steps(output, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));  // Time enough to write it.
    output.refresh_summary(std::async(std::launch::deferred, add_up_rows));
  }
  CHECK(output.trace_paths().size() == 1);
  CHECK(trace_came_first == false);
  CHECK(summary()["recorded_steps"] == 1);
}

TEST_CASE_METHOD(Fixture, "A run writes a trace for each step and a summary, and nothing else") {
  RunOutput output = open();
  add_steps(output, 2);
  output.close(2, data());
  CHECK(names_in(options.folder) == Names{"traces", "w.summary.json"});
  CHECK(traces() == Names{"w.0.pt.trace.json", "w.1.pt.trace.json"});
  CHECK(summary()["format_version"] == 1);
  CHECK(summary()["recorded_steps"] == 2);
  const Json add = summary()["entries"][1];
  CHECK(add["name"] == "add");
  CHECK(add["input_dims"].dump() == "[[2]]");
  CHECK(add["total_ns"] == 10);
  CHECK(add["histogram"].dump() == "[[5,2]]");
}

TEST_CASE_METHOD(Fixture, "A run never replaces an earlier run's files") {
  for (int repeat = 0; repeat < 3; ++repeat) {
    next_step = 0;
    RunOutput output = open();
    add_steps(output, 1);
    output.close(1, data());
    fs::remove(options.folder / "w-2.summary.json");
  }
  CHECK(traces() == Names{"w.0.pt.trace.json", "w-2.0.pt.trace.json", "w-3.0.pt.trace.json"});
  CHECK(summary()["recorded_steps"] == 1);
}

TEST_CASE_METHOD(Fixture,
                 "A cycle's file takes its last step, and a long cycle is saved in parts") {
  options.trace_per_cycle = true;
  options.max_queued_bytes = 8000;
  RunOutput output = open();
  add_steps(output, 3);
  output.end_cycle();
  CHECK(output.trace_paths() == std::vector{options.folder / "traces/w.2.pt.trace.json"});
  for (int step = 0; step < 30; ++step) {
    add_steps(output, 1);
    static_cast<void>(output.trace_paths());
  }
  output.close(next_step, data());
  std::size_t adds = 0;
  for (const fs::path& path : output.trace_paths()) {
    adds += slices_named(read_json(path), "add").size();
  }
  CHECK(traces().size() > 2);
  CHECK(adds == 33);
}

TEST_CASE_METHOD(Fixture, "The oldest traces make way under max_disk_bytes") {
  options.max_disk_bytes = 4000;
  RunOutput output = open();
  add_steps(output, 20);
  output.close(20, data());
  std::uintmax_t bytes = 0;
  for (const fs::path& path : output.trace_paths()) {
    bytes += fs::file_size(path);
  }
  CHECK(bytes <= 4000);
  CHECK(traces().contains("w.19.pt.trace.json"));
  CHECK(summary()["losses"]["deleted_traces"] == 20 - traces().size());
}

TEST_CASE_METHOD(Fixture, "A stalled disk holds up nothing, and skipped traces are counted") {
  options.max_queued_bytes = 2000;
  RunOutput output = open();
  const fs::path stall = options.folder / "traces/w.0.pt.trace.json";
  REQUIRE(mkfifo(stall.c_str(), 0600) == 0);  // The writer waits here until someone reads.
  add_steps(output, 99);
  output.stop_skipping();
  add_steps(output, 1);
  CHECK(slices_named(read_json(stall), "add").size() == 1);
  output.close(100, data());
  CHECK(traces().size() < 20);
  CHECK(read_json(options.folder /
                  "traces/w.99.pt.trace.json")["stepscope"]["losses"]["unwritten_traces"] ==
        100 - traces().size());
  CHECK(summary()["losses"]["unwritten_traces"] == 100 - traces().size());
  CHECK_THAT(summary()["warnings"].dump(), ContainsSubstring("slower than training"));
}

TEST_CASE_METHOD(Fixture, "Passes after one step rewrite its file ever less often, and lose none") {
  RunOutput output = open();
  const auto passes_saved = [&] {
    return slices_named(read_json(output.trace_paths().at(0)), "mul").size();
  };
  add_steps(output, 1);
  add_passes(output, 1);
  CHECK(passes_saved() == 1);
  add_passes(output, 99);
  CHECK(passes_saved() == 64);
  SECTION("the next step completes the file") {
    add_steps(output, 1);
  }
  SECTION("so does the end of the run") {
    output.close(1, data());
  }
  CHECK(passes_saved() == 100);
}

TEST_CASE_METHOD(Fixture, "A trace that is skipped at first and written later is no loss") {
  options.max_queued_bytes = 1;
  RunOutput output = open();
  const fs::path stall = options.folder / "traces/w.0.pt.trace.json";
  REQUIRE(mkfifo(stall.c_str(), 0600) == 0);
  add_steps(output, 2);
  add_passes(output, 3);
  CHECK(slices_named(read_json(stall), "add").size() == 1);
  output.close(2, data());
  CHECK(slices_named(read_json(options.folder / "traces/w.1.pt.trace.json"), "mul").size() == 3);
  CHECK(summary()["losses"]["unwritten_traces"] == 0);
}

TEST_CASE_METHOD(Fixture, "A folder that is deleted is made again, and its traces are counted") {
  RunOutput output = open();
  add_steps(output, 2);
  REQUIRE(output.trace_paths().size() == 2);
  fs::remove_all(options.folder / GENERATE("", "traces"));
  add_steps(output, 3);
  output.close(5, data());
  CHECK(traces() == Names{"w.2.pt.trace.json", "w.3.pt.trace.json", "w.4.pt.trace.json"});
  CHECK(output.trace_paths().size() == 3);
  CHECK(summary()["losses"]["unwritten_traces"] == 2);
  CHECK(summary()["notices"] ==
        Json{"the traces not written include 2 that vanished when the folder was deleted"});
}

TEST_CASE_METHOD(Fixture, "A run whose folder was deleted leaves its name to a run that took it") {
  RunOutput first = open();
  fs::create_directory(folder / "other");
  std::ofstream(folder / "other/w.summary.json") << "theirs";
  REQUIRE(renameat2(AT_FDCWD, (folder / "other").c_str(), AT_FDCWD, options.folder.c_str(),
                    RENAME_EXCHANGE) == 0);
  first.close(0, data());
  CHECK(names_in(options.folder) == Names{"traces", "w-2.summary.json", "w.summary.json"});
  CHECK(fs::file_size(options.folder / "w.summary.json") == 6);
}

TEST_CASE_METHOD(Fixture, "Closing throws only for what is still unwritten") {
  std::ofstream(options.folder) << "a file is in the folder's place";
  options.max_queued_bytes = 2000;
  RunOutput output = open();
  add_steps(output, 50);
  REQUIRE(output.trace_paths().empty());
  SECTION("the disk stays broken") {
    CHECK_THROWS_WITH(output.close(50, data()), ContainsSubstring("cannot write"));
  }
  SECTION("the disk comes back") {
    fs::remove(options.folder);
    output.close(50, data());
    CHECK(traces().contains("w.0.pt.trace.json"));
    CHECK(traces().contains("w.49.pt.trace.json"));
    CHECK(summary()["losses"]["unwritten_traces"] == 50 - traces().size());
  }
}

TEST_CASE_METHOD(Fixture, "Thinning keeps the last step, and a step that validation follows") {
  options.thins_traces = true;
  options.trace_per_cycle = GENERATE(false, true);
  options.max_queued_bytes = options.max_disk_bytes = 1'000'000'000;
  RunOutput output = open();
  add_steps(output, 1000);
  add_passes(output, 1);
  add_steps(output, 1000);
  output.close(next_step, data());
  std::set<std::string> steps;
  std::size_t passes = 0;
  for (const fs::path& path : output.trace_paths()) {
    const Json trace = read_json(path);
    passes += slices_named(trace, "mul").size();
    for (const Json& event : trace["traceEvents"]) {
      if (const std::string name = event["name"]; name.starts_with("ProfilerStep#")) {
        steps.insert(name);
      }
    }
  }
  CHECK(passes == 1);
  CHECK((steps.contains("ProfilerStep#99") && steps.contains("ProfilerStep#2000")));
  CHECK(steps.size() < 260);
  CHECK(summary()["thinned"] == true);
  CHECK(summary()["warnings"].empty());
}
