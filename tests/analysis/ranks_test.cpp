#include <stepscope/core.h>

#include <algorithm>
#include <functional>

#include "support/checks.h"
#include "support/random_trace.h"

namespace test {
namespace {

/// Each step computes for `compute(rank)`, then meets the others in a 100 us all-reduce.
stepscope::Analysis run_of(int ranks, int steps, const std::function<int(int)>& compute) {
  std::vector<MadeUpTrace> traces;
  traces.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    traces.emplace_back(rank);
  }
  std::int64_t start = 0;
  for (int step = 0; step < steps; ++step) {
    std::vector<std::int64_t> arrivals;
    arrivals.reserve(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      arrivals.push_back(start + compute(rank));
    }
    const std::int64_t end = std::ranges::max(arrivals) + 100;
    for (int rank = 0; rank < ranks; ++rank) {
      traces[rank].step(step, {start, end});
      traces[rank].range("gloo:all_reduce", {arrivals[rank], end}, 2,
                         R"("Input Dims":[[1000,50]],"Input type":["float"])");
    }
    start = end;
  }
  std::vector<std::string> texts;
  std::ranges::transform(traces, std::back_inserter(texts), &MadeUpTrace::text);
  return analyze(load_texts(texts));
}

TEST_CASE("a collective's shortest duration is its transfer, and the rest is waiting") {
  const auto analysis = run_of(4, 5, [](int rank) { return rank == 2 ? 1400 : 1000; });
  const auto& collective = analysis.collectives.at(0);
  CHECK((collective.name == "all_reduce" && collective.count == 5 && collective.bytes == 200'000));
  CHECK(
      (collective.transfer_us == 100 && collective.latency_us == 400 && collective.wait_us == 300));
  CHECK(collective.bandwidth_gb_s == 2);
  CHECK(analysis.stragglers == Numbers{2});
  CHECK((analysis.ranks[0].waited_us == 400 && analysis.ranks[2].held_up_others_us == 400));
}

TEST_CASE("noise makes no straggler, and does not hide one", "[simulation]") {
  int false_alarms = 0;
  int found = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    Dice dice(seed);
    const int ranks = 2 + static_cast<int>(seed % 7);
    false_alarms +=
        run_of(ranks, 10, [&](int) { return dice(800, 1200); }).stragglers.empty() ? 0 : 1;
    const auto slow =
        run_of(ranks, 10, [&](int rank) { return dice(950, 1050) + (rank == 1 ? 200 : 0); });
    found += slow.stragglers == Numbers{1} ? 1 : 0;
  }
  CHECK(false_alarms <= 2);
  CHECK(found == 100);
}

TEST_CASE("one long stall of the others, at the start or later, does not hide a straggler") {
  const int stalled_step = GENERATE(0, 7);
  int calls = 0;
  const auto analysis = run_of(3, 30, [&](int rank) {
    const bool is_stalled = calls++ / 3 == stalled_step;
    if (rank == 1) {
      return 20'000;
    }
    return is_stalled ? 300'000 : 2000;
  });
  CHECK(analysis.stragglers == Numbers{1});
}

TEST_CASE("several slow ranks are all stragglers, and so is one that grows slower") {
  CHECK(run_of(8, 5, [](int rank) { return rank < 2 ? 1000 : 20'000 + rank; }).stragglers ==
        Numbers{2, 3, 4, 5, 6, 7});
  int late = 20'000;
  CHECK(run_of(2, 30, [&](int rank) { return rank == 0 ? 1000 : late += 100; }).stragglers ==
        Numbers{1});
}

TEST_CASE("ranks of another group, which wait for nobody, are no stragglers") {
  std::vector<std::string> texts;
  for (int rank = 0; rank < 4; ++rank) {
    // Rank 1 holds up rank 0 alone. Nothing in gloo's ranges says which group they belong to.
    const std::int64_t step_time = rank < 2 ? 5000 : 1100;
    MadeUpTrace trace(rank);
    for (std::int64_t step = 0; step < 8; ++step) {
      const std::int64_t start = step * step_time;
      trace.step(step, {start, start + step_time});
      trace.range("gloo:all_reduce", {start + (rank == 1 ? 4900 : 1000), start + step_time}, 2);
    }
    texts.push_back(trace.text());
  }
  const auto analysis = analyze(load_texts(texts));
  CHECK(analysis.stragglers == Numbers{1});
  CHECK(analysis.ranks[1].held_up_others_us == 3900);
}

TEST_CASE(
    "a long run keeps its steps in groups, and still shows a rank that is late now and then") {
  int calls = 0;
  const auto analysis =
      run_of(2, 1000, [&](int rank) { return rank == 1 && ++calls % 10 == 0 ? 3000 : 1000; });
  CHECK(analysis.stragglers == Numbers{1});
  CHECK(analysis.ranks[1].held_up_others_us.value_or(0) == Approx(200));
}

TEST_CASE("one collective in one step is too little to name a straggler") {
  const auto analysis = run_of(2, 1, [](int rank) { return 1000 + (500 * rank); });
  CHECK(analysis.stragglers.empty());
  CHECK_THAT(analysis.to_text(),
             ContainsSubstring("rank 1 held the others up, but not in enough steps"));
}

TEST_CASE("collectives match within their group, and only if the ranks have as many") {
  std::vector<std::string> texts;
  for (int rank = 0; rank < 4; ++rank) {
    MadeUpTrace trace(rank);
    trace.step(0, {0, 1000});
    const auto reduce = [&](const std::string& group, Span span) {
      trace.kernel(
          "ncclDevKernel", span, trace.launch({span.start - 2, span.start - 1}), 7,
          R"("Collective name":"allreduce","dtype":"BFloat16","In msg nelems":8,"Process Group Name":")" +
              group + '"');
    };
    reduce(rank < 2 ? "low" : "high", {10, 20 + (10 * rank)});
    for (std::int64_t extra = 0; extra <= rank; ++extra) {
      reduce("uneven", {100 + (10 * extra), 101 + (10 * extra)});
    }
    texts.push_back(trace.text());
  }
  const auto analysis = analyze(load_texts(texts));
  REQUIRE(analysis.collectives.size() == 3);
  CHECK((analysis.collectives[0].group == "high" && analysis.collectives[0].transfer_us == 30));
  CHECK((analysis.collectives[1].group == "low" && analysis.collectives[1].bytes == 16));
  CHECK_FALSE(analysis.collectives[2].transfer_us);
  CHECK_THAT(analysis.warnings.at(0), ContainsSubstring("10 collectives could not be matched"));
}

TEST_CASE("the table of a large job has every rank's calls") {
  std::vector<std::string> texts;
  for (int rank = 0; rank < 70; ++rank) {
    MadeUpTrace trace(rank);
    trace.op("aten::mm", {0, 1 + rank}, 1 + rank);
    texts.push_back(trace.text());
  }
  const stepscope::Profile job = load_texts(texts);
  const stepscope::KeyAverage row = only_row(job.key_averages(), "aten::mm");
  CHECK((row.count == 70 && row.min == 1 && row.max == 70));
  CHECK(row.cpu_time_total == 35 * 71);
  CHECK(only_row(job.ranks().back().key_averages(), "aten::mm").count == 1);
}

}  // namespace
}  // namespace test
