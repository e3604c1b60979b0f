#include "capture/recorder/step_splitter.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

namespace stepscope::detail {
namespace {

Stage stage_of(Activity activity) {
  switch (activity) {
    case Activity::forward:
      return Stage::forward;
    case Activity::backward:
      return Stage::backward;
    case Activity::optimizer_step:
    case Activity::update:
    case Activity::zero_grad:
      return Stage::optimizer;
    case Activity::collective:
    case Activity::collective_call:
      return Stage::communication;
    case Activity::data_wait:
      return Stage::data;
    default:
      return Stage::none;
  }
}

/// Of two marked spans, the inner one wins.
bool yields_to(const Stretch& left, const Stretch& right) {
  return std::tie(left.activity, left.start_ns, right.end_ns) <
         std::tie(right.activity, right.start_ns, left.end_ns);
}

}  // namespace

void StepSplitter::add_marked(HeldKey span, std::int64_t start_ns, std::int64_t end_ns) {
  constexpr std::size_t kMostSpans = std::size_t{1} << 17U;
  is_whole_ = is_whole_ && stretches_.size() < kMostSpans;
  if (is_whole_) {
    stretches_.push_back(
        {.activity = span->kind == RangeKind::validation ? Activity::validation : Activity::marked,
         .start_ns = start_ns,
         .end_ns = end_ns,
         .span = std::move(span)});
  }
}

std::span<const StepSplitter::Inferred> StepSplitter::split(std::int64_t start_ns,
                                                            std::int64_t end_ns, bool counts) {
  inferred_.clear();
  if (!is_whole_) {
    return {};
  }
  std::ranges::sort(stretches_, {}, &Stretch::start_ns);
  open_.assign({{.activity = Activity::none, .end_ns = end_ns}});
  auto next = stretches_.begin();
  for (std::int64_t now_ns = start_ns; now_ns < end_ns;) {
    for (; next != stretches_.end() && next->start_ns <= now_ns; ++next) {
      open_.push_back(*next);
      std::ranges::push_heap(open_, yields_to);
    }
    while (open_.front().end_ns <= now_ns) {
      std::ranges::pop_heap(open_, yields_to);
      open_.pop_back();
    }
    const std::int64_t until_ns = std::min(
        {open_.front().end_ns, next != stretches_.end() ? next->start_ns : end_ns, end_ns});
    credit(open_.front(), now_ns, until_ns, counts);
    now_ns = until_ns;
  }
  for (Totals& totals : totals_) {
    totals.steps += counts ? 1 : 0;
    totals.fold_rare_phases();
  }
  return inferred_;
}

void StepSplitter::clear() {
  stretches_.clear();
  is_whole_ = true;
}

PhaseTotals StepSplitter::totals(Cycles cycles) const {
  const Totals& totals = totals_[static_cast<std::size_t>(cycles)];
  PhaseTotals named{.steps = totals.steps};
  for (std::size_t stage = 0; stage < kStageCount; ++stage) {
    if (totals.inferred_ns[stage] > 0) {
      const std::string_view name =
          stage == 0 ? kRemainderName : name_of(static_cast<Stage>(stage));
      named.time_ns[std::string(name)] = totals.inferred_ns[stage];
    }
  }
  for (const auto& [name, use] : totals.marked) {
    named.time_ns[name] += use.all.time_ns;
  }
  if (totals.folded_ns > 0) {
    named.time_ns[std::string(kOverflowName)] += totals.folded_ns;
  }
  return named;
}

void StepSplitter::Totals::fold_rare_phases() {
  constexpr std::size_t kMostPhases = 1024;
  if (marked.size() <= kMostPhases) {
    return;
  }
  const auto uses = std::views::values(marked);
  const std::vector<bool> kept =
      choose_rows_to_keep(std::vector(uses.begin(), uses.end()), kMostPhases / 4 * 3);
  auto phase = marked.begin();
  for (const bool is_kept : kept) {
    phase->second.recent = {};
    folded_ns += is_kept ? 0 : phase->second.all.time_ns;
    phase = is_kept ? std::next(phase) : marked.erase(phase);
  }
}

void StepSplitter::credit(const Stretch& winner, std::int64_t start_ns, std::int64_t end_ns,
                          bool counts) {
  const Stage stage = stage_of(winner.activity);
  const std::string marked = winner.span ? phase_name(*winner.span) : std::string();
  for (Totals& totals : std::span(totals_).first(counts ? totals_.size() : 0)) {
    if (winner.span) {
      RowUse& use = totals.marked[marked];
      use.add({.calls = 1, .time_ns = end_ns - start_ns});
      use.added_at = static_cast<std::uint64_t>(totals.steps);
    } else {
      totals.inferred_ns[static_cast<std::size_t>(stage)] += end_ns - start_ns;
    }
  }
  if (stage == Stage::none) {
    return;
  }
  if (!inferred_.empty() && inferred_.back().stage == stage &&
      inferred_.back().end_ns == start_ns) {
    inferred_.back().end_ns = end_ns;
  } else {
    inferred_.push_back({.stage = stage, .start_ns = start_ns, .end_ns = end_ns});
  }
}

}  // namespace stepscope::detail
