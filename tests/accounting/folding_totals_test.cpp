// A seeded property test: a run that folds has the same totals and events as one that does not.

#include <stepscope/load.h>
#include <catch2/generators/catch_generators_range.hpp>

#include <array>
#include <map>
#include <random>

#include "base/output_file.h"
#include "formats/summary/summary_writer.h"
#include "support/checks.h"
#include "support/scripted_run.h"
#include "support/trace_files.h"

namespace test {
namespace {

using namespace stepscope;
using namespace stepscope::detail;

class CallInLayer final : public CallFacts {
 public:
  explicit CallInLayer(LayerId layer) {
    finds_owner = countable = true;
    entered = layer;
  }
  [[nodiscard]] ParameterUse parameters(LayerId outer) const override { return {.layer = outer}; }
  [[nodiscard]] BackwardNode node() const override { return {.layer = entered}; }
};

/// The same calls for the same seed, whatever the limit.
class RandomCalls {
 public:
  RandomCalls(unsigned seed, std::size_t max_keys)
      : random_(seed), limits_{.max_keys = max_keys, .max_event_bytes = std::size_t{1} << 28U} {
    for (const char* name : {"net", "net.a", "net.b"}) {
      limits_.layers->add({.name = name});
    }
    run_.recorder().prepare_for_owners();
    for (std::int64_t step = 0; step < 12; ++step) {
      run_step(step);
      if (dice(3) == 0) {
        ProfileData cycle = run_.recorder().end_cycle();
        cycles.push_back(with_all_groupings(std::move(cycle)));
      }
    }
    ProfileData all{.run = {.has_events = true, .has_memory = true}};
    run_.recorder().copy_to(all, true).move_to(all);
    cycles.push_back(with_all_groupings(std::move(all)));
  }

  std::vector<Profile> cycles;  ///< The last is the whole run.

 private:
  static Profile with_all_groupings(ProfileData data) {
    data.run.has_shapes = data.run.has_layers = data.run.has_flops = data.run.has_memory = true;
    return Profile(std::make_shared<ProfileData>(std::move(data)));
  }

  std::int64_t dice(std::int64_t sides) {
    return static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(sides));
  }
  std::int64_t tick() { return now_ += 1 + dice(3000); }

  void run_step(std::int64_t step) {
    run_.mark({.type = Mark::Type::open_trial_step, .step = step}, tick());
    add_calls(1, 0, dice(150));
    if (dice(4) == 0) {
      run_.mark({.type = Mark::Type::pause}, tick());
      return;
    }
    run_.open_step(step, tick());
    const std::string phase = "phase " + std::to_string(step);
    run_.open_span(RangeKind::phase, phase, tick());
    add_calls(0, 0, dice(30));
    run_.close_span(RangeKind::phase, phase, tick());
    for (int part = 0; part < 4; ++part) {
      add_calls(part == 3 ? 1 : 0, 0, dice(60));
    }
    const auto round_the_end = run_.begin("round", tick(), {.kind = RangeKind::user});
    run_.close_step(tick(), true);
    add_calls(1, 0, dice(50));
    round_the_end.end(tick());
  }

  void add_calls(std::size_t thread, int depth, std::int64_t count) {
    constexpr std::array kNames{"aten::mm", "aten::mm", "aten::relu", "aten::other",
                                "autograd::engine::evaluate_function: Node"};
    for (; count > 0; --count) {
      const bool is_range = dice(8) == 0;
      const std::string name =
          is_range ? "range " + std::to_string(dice(500)) : kNames.at(dice(kNames.size()));
      const CallInLayer facts(static_cast<LayerId>(dice(4)));
      const std::int64_t length = 1 + dice(dice(2) == 0 ? 3 : 100'000);
      const auto range = run_.begin(name, tick(),
                                    {.kind = is_range ? RangeKind::user : RangeKind::op,
                                     .shapes = {{length, 7}, {7, 3}},
                                     .thread = thread,
                                     .async = dice(20) == 0,
                                     .facts = &facts});
      run_.thread(thread).add_allocation(1 + dice(50), 1 + dice(999), now_);
      add_calls(thread, depth + 1, depth < 3 ? dice(3) : 0);
      range.end(tick());
    }
  }

  std::mt19937_64 random_;
  std::int64_t now_ = 0;
  ScriptLimits limits_;
  ScriptedRun run_{limits_};
};

/// By operator, layer and thread. Ranges may lose their names, so they are added up.
std::map<std::string, std::array<double, 7>> totals_of(const Profile& profile) {
  std::map<std::string, std::array<double, 7>> totals;
  for (const KeyAverage& row :
       profile.key_averages({.group_by_layer = true, .group_by_thread = true})) {
    auto& sum = totals[(row.is_user_annotation ? "range" : row.key) + " " + row.layer + " " +
                       row.thread_name];
    sum[0] += static_cast<double>(row.count);
    sum[1] += std::round(row.cpu_time_total * 1000);
    sum[2] += std::round(row.self_cpu_time_total * 1000);
    sum[3] += row.flops.value_or(0);
    sum[4] += row.bytes_moved.value_or(0);
    sum[5] += static_cast<double>(row.self_allocated_bytes);
    sum[6] += row.is_user_annotation ? 0 : row.min + row.p50 + row.max;
  }
  return totals;
}

/// Forward is not compared: full tables cut a step in parts, which limits the look ahead for it.
std::int64_t backward_calls_of(const Profile& profile) {
  std::int64_t count = 0;
  for (const KeyAverage& row : profile.key_averages({.group_by_phase = true})) {
    count += row.phase == "backward" ? row.count : 0;
  }
  return count;
}

auto events_of(const Profile& profile) {
  std::vector<std::tuple<std::string, std::vector<Shape>, std::string, double>> events;
  for (const Event& event : profile.events()) {
    events.emplace_back(event.name, event.input_shapes, event.layer, event.flops.value_or(0));
  }
  return events;
}

auto held_at_peak(const Profile& profile) {
  std::vector<std::tuple<std::string, std::vector<Shape>, std::int64_t>> blocks;
  for (const HeldMemory& held : profile.data().memory.at(0).alive_at_peak) {
    blocks.emplace_back(held.op, held.input_shapes, held.bytes);
  }
  return blocks;
}

TEST_CASE("Folding changes no total and no event") {
  const unsigned seed = GENERATE(range(0U, STEPSCOPE_SEEDS / 8));
  CAPTURE(seed);
  const RandomCalls whole(seed, 1'000'000);
  const RandomCalls folded(seed, seed % 2 == 0 ? 40 : 1);
  for (std::size_t cycle = 0; cycle < whole.cycles.size(); ++cycle) {
    CHECK(totals_of(folded.cycles.at(cycle)) == totals_of(whole.cycles[cycle]));
  }
  const Profile& all = whole.cycles.back();
  const Profile& few = folded.cycles.back();
  CHECK(all.losses().unkeyed_calls == 0);
  CHECK(few.losses().unkeyed_calls > 1000);
  CHECK(backward_calls_of(few) == backward_calls_of(all));
  CHECK((events_of(few) == events_of(all)));
  CHECK(few.layers().rows.at(0).forward_flops == all.layers().rows.at(0).forward_flops);
  CHECK(held_at_peak(few) == held_at_peak(all));

  const ScratchFolder folder;
  OutputFile file(folder / "w.summary.json", {});
  write_summary(sink_for(file), few.data(), "w");
  file.commit();
  CHECK(totals_of(load(folder / "w.summary.json")) == totals_of(all));
}

}  // namespace
}  // namespace test
