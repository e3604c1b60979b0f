#include "accounting/batch_cutter.h"

#include <algorithm>
#include <utility>

namespace stepscope::detail {
namespace {

struct ThreadCursor {
  std::shared_ptr<const ThreadInfo> info{};
  Ranges rest{};
  Ranges last_begun{};
  std::vector<const EventRecord*> continued{};

  ThreadRecords take(Interval time) {
    const auto is_over = [&](const EventRecord* range) { return range->end_ns <= time.start_ns; };
    std::erase_if(continued, is_over);
    std::ranges::remove_copy_if(last_begun, std::back_inserter(continued), is_over);
    const auto end = std::ranges::lower_bound(rest, time.end_ns, {}, &EventRecord::start_ns);
    last_begun = {rest.begin(), end};
    rest = {end, rest.end()};
    return {.thread = info, .continued = continued, .begun = last_begun};
  }
};

}  // namespace

void for_each_batch(std::span<const OrderedThread> events, const std::vector<Step>& steps,
                    const std::function<void(Batch&)>& visit) {
  std::vector<ThreadCursor> threads;
  for (const OrderedThread& thread : events) {
    threads.push_back({.info = thread.info, .rest = thread.events});
  }
  std::int64_t now_ns = INT64_MIN;
  const auto cut = [&](std::int64_t end_ns, std::int64_t horizon_ns,
                       std::optional<BatchStep> step) {
    Batch batch{.time = {std::exchange(now_ns, end_ns), end_ns},
                .horizon_ns = horizon_ns,
                .complete_until_ns = end_ns,
                .step = step};
    for (ThreadCursor& thread : threads) {
      if (ThreadRecords own = thread.take(batch.time);
          !own.continued.empty() || !own.begun.empty()) {
        batch.add(std::move(own));
      }
    }
    visit(batch);
  };
  for (std::size_t index = 0; index < steps.size() && !steps[index].is_request; ++index) {
    const Step& step = steps[index];
    cut(step.host.start_ns, step.host.end_ns, std::nullopt);
    cut(step.host.end_ns, step.host.end_ns,
        BatchStep{.number = step.number.value_or(static_cast<std::int64_t>(index)),
                  .is_marked = step.number.has_value(),
                  .loop_thread = step.loop_thread,
                  .start_ns = step.host.start_ns,
                  .counts = !step.is_stub});
  }
  cut(kStillOpen - 1, kStillOpen - 1, std::nullopt);
}

}  // namespace stepscope::detail
