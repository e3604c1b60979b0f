#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>

#include <thread>

#include "support/profiling.h"

namespace test {
namespace {

at::Tensor block_of(std::int64_t bytes) {
  return at::empty({bytes}, at::kByte);
}

}  // namespace

TEST_CASE("allocated, freed, net and peak bytes are exact, for a range and for its step") {
  stepscope::Profiler profiler({.profile_memory = true, .engine = EACH_ENGINE()});
  at::Tensor kept;
  profiler.start();
  {
    const stepscope::Scope scope("work");
    block_of(4'000'000);
    kept = block_of(2'000'000);
  }
  profiler.step();
  profiler.stop();

  const stepscope::KeyAverage row = only_row(profiler.key_averages(), "work");
  const Numbers expected{6'000'000, 4'000'000, 2'000'000, 4'000'000};
  CHECK(Numbers{row.allocated_bytes, row.freed_bytes, row.cpu_memory_usage, row.peak_bytes} ==
        expected);
  const stepscope::MemoryAnalysis memory = analyze(profiler.profile()).ranks.at(0).memory.at(0);
  const stepscope::StepMemory step = memory.steps.at(0);
  CHECK(Numbers{step.allocated_bytes, step.freed_bytes, step.live_bytes, step.peak_bytes} ==
        expected);
  REQUIRE(memory.alive_at_peak.size() == 1);
  CHECK(memory.alive_at_peak[0].op == "aten::empty");
  CHECK(memory.alive_at_peak[0].bytes == 4'000'000);
}

TEST_CASE("each thread is charged for its own block") {
  at::Tensor ours;
  at::Tensor theirs;
  const stepscope::Profile profile = profile_of(
      [&] {
        ours = at::empty({1'000'003}, at::kFloat);
        std::thread([&] { theirs = at::empty({1'000'003}, at::kFloat); }).join();
      },
      {.profile_memory = true});
  const auto rows = rows_named(profile.key_averages({.group_by_thread = true}), "aten::empty");
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].thread != rows[1].thread);
  CHECK(Numbers{rows[0].cpu_memory_usage, rows[1].cpu_memory_usage} == Numbers(2, 4'000'012));
  CHECK(analyze(profile).ranks.at(0).memory.at(0).peak_bytes == 8'000'024);
}

TEST_CASE("growth counts what the steps that were not recorded kept too") {
  stepscope::Profiler profiler(
      {.schedule = stepscope::Schedule{.wait = 4, .active = 1}, .profile_memory = true});
  std::vector<at::Tensor> leaked;
  at::Tensor replaced;
  profiler.start();
  for (int step = 0; step < 30; ++step) {
    leaked.push_back(block_of(1000));
    replaced = block_of(50'000);
    profiler.step();
  }
  profiler.stop();
  const stepscope::MemoryAnalysis memory = analyze(profiler.profile()).ranks.at(0).memory.at(0);
  CHECK(memory.growth_bytes_per_step == 1000);
  CHECK(memory.steps.back().live_bytes == 80'000);
  CHECK(memory.peak_step == 29);
}

TEST_CASE("the allocator is put back, and its blocks outlive the profiler") {
  const c10::Allocator* before = c10::GetCPUAllocator();
  at::Tensor older = block_of(64);
  at::Tensor kept;
  const stepscope::Profile profile = profile_of(
      [&] {
        older.reset();
        kept = block_of(64);
        c10::GetCPUAllocator()->raw_deallocate(c10::GetCPUAllocator()->raw_allocate(100));
      },
      {.profile_memory = true});
  CHECK(c10::GetCPUAllocator() == before);
  CHECK(only_row(profile.key_averages(), "[memory]").freed_bytes == 100);
  CHECK(kept.resize_({1'000'000}).fill_(1).sum().item<std::int64_t>() == 1'000'000);
}

TEST_CASE("an allocator that cannot be watched is refused at the start") {
  struct Plain final : c10::Allocator {
    c10::DataPtr allocate(std::size_t bytes) override {
      return c10::GetDefaultCPUAllocator()->allocate(bytes);
    }
    void copy_data(void* target, const void* source, std::size_t bytes) const override {
      default_copy_data(target, source, bytes);
    }
  } plain;
  c10::Allocator* before = c10::GetCPUAllocator();
  c10::SetCPUAllocator(&plain, 9);
  stepscope::Profiler profiler({.profile_memory = true});
  CHECK_THROWS_WITH(profiler.start(), ContainsSubstring("raw_deleter"));
  c10::SetCPUAllocator(before, 9);

  profiler.start();
  block_of(64);
  profiler.stop();
  CHECK(only_row(profiler.key_averages(), "aten::empty").allocated_bytes == 64);
}

TEST_CASE("memory profiles come and go while other threads allocate") {
  const std::jthread worker([](const std::stop_token& stop) {
    for (at::Tensor held; !stop.stop_requested();) {
      held = block_of(256);
    }
  });
  for (int round = 0; round < 200; ++round) {
    const stepscope::Profile profile = profile_of([] { block_of(5000); }, {.profile_memory = true});
    const std::int64_t peak = analyze(profile).ranks.at(0).memory.at(0).peak_bytes;
    REQUIRE((peak >= 5000 && peak <= 5000 + (3 * 256)));
  }
}

}  // namespace test
