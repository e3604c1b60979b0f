#include "accounting/traced_stacks.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

#include "accounting/ordered_events.h"
#include "accounting/sample_table.h"
#include "model/roles.h"

namespace stepscope::detail {
namespace {

constexpr std::size_t kMostTracedRows = 1U << 16U;

Frame operator_frame(const Key& key) {
  return {.location = {.function = key.name}, .origin = Origin::op};
}

/// A trace does not say whether a thread ran, so this goes by the built-in function's name.
bool names_a_wait(std::string_view frame) {
  constexpr auto kWaits = std::to_array<std::string_view>(
      {"function sleep>", "method acquire of", "method poll of", "function select>",
       "function waitpid>", "method wait of", "method accept of", "method recv"});
  return frame.starts_with("<built-in") && std::ranges::any_of(kWaits, [&](std::string_view name) {
           return frame.find(name) != std::string_view::npos;
         });
}

/// Gives each instant of a thread to its innermost Python frame.
class FrameSweep {
 public:
  /// `steps` is in order, and leaves out the step that warms up.
  FrameSweep(SampleTable& table, SampleContext thread, std::span<const Interval> steps)
      : table_(&table), thread_(std::move(thread)), steps_(steps) {}

  /// In order of start.
  void add(const EventRecord& event) {
    advance_to(event.start_ns);
    const RangeKind kind = event.key->kind;
    if (kind == RangeKind::frame) {
      frames_.push_back(&event);
    } else {
      (kind == RangeKind::op ? operators_ : ranges_).push_back(&event);
    }
  }

  void finish() {
    advance_to(INT64_MAX);
    for (const auto& [place, time_ns] : times_) {
      add_row(place, time_ns);
    }
    table_->keep_within_limits();
  }

 private:
  struct Place {
    const Key* frame;
    const Key* op;
    const Key* range;
    When when;
    bool is_idle;

    bool operator<(const Place& other) const { return ids() < other.ids(); }
    [[nodiscard]] std::tuple<std::uint32_t, std::uintptr_t, std::uintptr_t, std::uintptr_t, When,
                             bool>
    ids() const {
      const auto id = [](const Key* key) { return reinterpret_cast<std::uintptr_t>(key); };
      return {frame->id, id(frame), id(op), id(range), when, is_idle};
    }
  };

  void advance_to(std::int64_t time_ns) {
    while (now_ns_ < time_ns) {
      std::int64_t until_ns = time_ns;
      for (auto* open : {&frames_, &operators_, &ranges_}) {
        while (!open->empty() && open->back()->end_ns <= now_ns_) {
          open->pop_back();
        }
        until_ns = open->empty() ? until_ns : std::min(until_ns, open->back()->end_ns);
      }
      while (!steps_.empty() && steps_.front().end_ns <= now_ns_) {
        steps_ = steps_.subspan(1);
      }
      if (!frames_.empty()) {
        add_stretch(until_ns - now_ns_);
      }
      now_ns_ = until_ns;
    }
  }

  void add_stretch(std::int64_t time_ns) {
    const bool in_step = !steps_.empty() && steps_.front().start_ns <= now_ns_;
    times_[{.frame = frames_.back()->key,
            .op = operators_.empty() ? nullptr : operators_.front()->key,
            .range = ranges_.empty() ? nullptr : ranges_.back()->key,
            .when = in_step ? When::step : When::aside,
            .is_idle = !thread_.on_loop_thread && operators_.empty() &&
                       time_ns > kLongestBusyNs}] += time_ns;
  }

  Samples::StackId stack_of(const Key* innermost) {
    std::vector<const Key*> unknown;
    for (const Key* frame = innermost; !stacks_.contains(frame); frame = frame->caller) {
      unknown.push_back(frame);
    }
    for (const Key* frame : std::views::reverse(unknown)) {
      const auto [outer, depth] = stacks_.at(frame->caller);
      const auto [id, is_new] = frame_ids_.try_emplace(frame->name);
      id->second = is_new ? table_->frame_id(parse_frame(frame->name)) : id->second;
      stacks_[frame] = {depth < kDeepestFrames ? table_->push(outer, id->second) : outer,
                        depth + 1};
    }
    return stacks_.at(innermost).first;
  }

  void add_row(const Place& place, std::int64_t time_ns) {
    Samples::StackId stack = stack_of(place.frame);
    SampleContext context = thread_;
    context.when = place.when;
    for (const Key* key : {place.range, place.op}) {
      const Phase phase = key != nullptr ? phase_of(role_of(key->name)) : Phase::none;
      context.phase = phase != Phase::none ? name_of(phase) : context.phase;
    }
    if (place.range != nullptr) {
      (place.range->kind == RangeKind::user ? context.range : context.phase) =
          phase_name(*place.range);
    }
    if (place.op != nullptr) {
      stack = table_->push(stack, table_->frame_id(operator_frame(*place.op)));
    }
    const bool waits = place.is_idle || names_a_wait(place.frame->name);
    context.is_idle = waits && !context.on_loop_thread;
    table_->add(stack, context,
                {.running_ns = waits ? 0 : time_ns, .waiting_ns = waits ? time_ns : 0});
  }

  /// Another thread that makes no call for this long is taken to wait.
  static constexpr std::int64_t kLongestBusyNs = 20'000'000;
  static constexpr std::size_t kDeepestFrames = 256;

  SampleTable* table_;
  SampleContext thread_;
  std::span<const Interval> steps_;
  std::int64_t now_ns_ = INT64_MIN;
  std::vector<const EventRecord*> frames_;
  std::vector<const EventRecord*> operators_;
  std::vector<const EventRecord*> ranges_;
  std::map<Place, std::int64_t> times_;
  /// Each frame's stack, and its depth.
  std::unordered_map<const Key*, std::pair<Samples::StackId, std::size_t>> stacks_{{nullptr, {}}};
  std::unordered_map<std::string_view, std::uint32_t> frame_ids_;
};

struct TracedThread {
  const ThreadInfo* info = nullptr;
  std::vector<const EventRecord*> events{};
  std::int64_t steps = 0;
  std::int64_t operators = 0;
  bool has_frames = false;

  void add(const EventRecord& event) {
    const RangeKind kind = event.key->kind;
    if (kind == RangeKind::step) {
      ++steps;
    } else if (!event.async && kind != RangeKind::runtime && !event.key->inferred) {
      events.push_back(&event);
      operators += kind == RangeKind::op ? 1 : 0;
      has_frames = has_frames || kind == RangeKind::frame;
    }
  }
};

void add_frames(SampleTable& table, const Segments& segments) {
  std::map<std::int64_t, TracedThread> threads;
  std::vector<Interval> steps;
  for (const auto& segment : segments) {
    for (const EventRun& run : segment->runs) {
      TracedThread& thread = threads[run.thread->id];
      thread.info = run.thread.get();
      for (const EventRecord& event : run.events) {
        thread.add(event);
        if (event.key->kind == RangeKind::step && event.sequence > 0) {
          steps.push_back(interval_of(event));
        }
      }
    }
  }
  std::erase_if(threads, [](const auto& each) { return !each.second.has_frames; });
  std::ranges::sort(steps, {}, &Interval::start_ns);
  const auto loop_thread = std::ranges::max_element(threads, {}, [](const auto& each) {
    return std::pair(each.second.steps, each.second.operators);
  });
  for (auto& [id, thread] : threads) {
    std::ranges::stable_sort(thread.events, {}, outer_first);
    FrameSweep sweep(table,
                     {.thread = thread.info->name,
                      .on_loop_thread = id == loop_thread->first,
                      .is_recorded = true},
                     steps);
    for (const EventRecord* event : thread.events) {
      sweep.add(*event);
    }
    sweep.finish();
  }
  SampleTotals& totals = table.samples().totals;
  totals.steps = std::ssize(steps);
  for (const Interval step : steps) {
    totals.steps_ns += step.end_ns - step.start_ns;
  }
}

void add_call_sites(SampleTable& table, const ProfileData& data) {
  for (const StatisticsEntry& entry : data.entries) {
    const Key& key = *entry.key;
    if (const auto location = key.kind == RangeKind::op ? key.location() : std::nullopt) {
      const auto line = table.push(Samples::kEmptyStack, table.frame_id({*location, Origin::user}));
      table.add(table.push(line, table.frame_id(operator_frame(key))),
                {.thread = entry.thread->name, .phase = key.phase, .is_recorded = true},
                {.running_ns = entry.statistics.self_ns});
      table.keep_within_limits();
    }
  }
}

}  // namespace

SampleSets stacks_of(const ProfileData& data) {
  if (!data.run.has_stacks ||
      std::ranges::any_of(data.samples, [](const auto& set) { return !set->rows.empty(); })) {
    return data.samples;
  }
  SampleTable table(kMostTracedRows);
  add_frames(table, data.segments);
  if (table.samples().rows.empty()) {
    add_call_sites(table, data);
  }
  table.samples().is_exact = true;
  return table.samples().rows.empty()
             ? data.samples
             : SampleSets{std::make_shared<const Samples>(std::move(table.samples()))};
}

}  // namespace stepscope::detail
