#include "accounting/sample_table.h"

#include <functional>
#include <utility>

namespace stepscope::detail {
namespace {

std::uint64_t pair_of(std::uint32_t high, std::uint32_t low) {
  return (std::uint64_t{high} << 32U) | low;
}

/// The index of the item with that key, which is appended if it is new.
template <class Item>
std::uint32_t index_in(std::vector<Item>& items, auto& indices, const auto& key, const Item& item) {
  const auto [known, is_new] = indices.try_emplace(key, static_cast<std::uint32_t>(items.size()));
  if (is_new) {
    items.push_back(item);
  }
  return known->second;
}

Frame rare_stacks_frame() {
  return {.location = {.function = "(rare stacks)"}};
}

}  // namespace

std::uint32_t SampleTable::frame_id(const Frame& frame) {
  return index_in(samples_.frames, frame_ids_, frame, frame);
}

SampleTable::StackId SampleTable::push(StackId outer, std::uint32_t frame) {
  return index_in(samples_.stacks, stack_ids_, pair_of(outer, frame),
                  {.outer = outer, .frame = frame});
}

void SampleTable::add(StackId stack, const SampleContext& context, SampledTime time) {
  const std::uint32_t id = index_in(samples_.contexts, context_ids_, context, context);
  const std::uint32_t row =
      index_in(samples_.rows, row_ids_, pair_of(stack, id), {.stack = stack, .context = id});
  samples_.rows[row].time += time;
}

void SampleTable::add(const Samples& more) {
  std::vector<std::uint32_t> frames(more.frames.size());
  std::ranges::transform(more.frames, frames.begin(),
                         [this](const Frame& frame) { return frame_id(frame); });
  std::vector<StackId> stacks(more.stacks.size());
  for (std::size_t index = 1; index < stacks.size(); ++index) {
    stacks[index] = push(stacks[more.stacks[index].outer], frames[more.stacks[index].frame]);
  }
  for (const Samples::Row& row : more.rows) {
    add(stacks[row.stack], more.contexts[row.context], row.time);
  }
  samples_.totals.unrooted += more.totals.unrooted;
}

bool SampleTable::keep_within_limits() {
  if (!is_over(4)) {
    return false;
  }
  Samples old = std::exchange(*this, SampleTable(most_rows_)).samples_;
  samples_.totals = old.totals;
  samples_.is_exact = old.is_exact;
  samples_.source = std::move(old.source);
  const std::vector<StackFacts> facts = facts_of_stacks(old);
  // Idle threads have the most time, and the least to say.
  std::ranges::sort(old.rows, std::greater{}, [&](const Samples::Row& row) {
    return row.time.total_ns() / (old.contexts[row.context].is_idle ? 100 : 1);
  });
  for (const Samples::Row& row : old.rows) {
    if (is_over(2)) {
      add_outline(old, row, facts[row.stack]);
      continue;
    }
    StackId stack = Samples::kEmptyStack;
    for (const Frame* frame : old.frames_of(row.stack)) {
      stack = push(stack, frame_id(*frame));
    }
    add(stack, old.contexts[row.context], row.time);
  }
  return true;
}

bool SampleTable::is_over(std::size_t quarters) const {
  const std::size_t most = most_rows_ * quarters / 4;
  return samples_.rows.size() > most || samples_.frames.size() > most ||
         samples_.stacks.size() > 2 * most;
}

/// Keeps what `StackFacts` needs, while there is room for that.
void SampleTable::add_outline(const Samples& from, const Samples::Row& row,
                              const StackFacts& facts) {
  SampleContext context = from.contexts[row.context];
  context.thread.clear();
  StackId stack = push(Samples::kEmptyStack, frame_id(rare_stacks_frame()));
  const bool has_room = !is_over(3);
  if (facts.line != nullptr && (has_room || frame_ids_.contains(*facts.line))) {
    stack = push(stack, frame_id(*facts.line));
  }
  if (facts.in_operator || facts.in_torch) {
    stack =
        push(stack, frame_id(facts.in_operator ? Frame{{.function = "(operators)"}, Origin::op}
                                               : Frame{{.function = "(torch)"}, Origin::torch}));
  }
  if (!has_room) {
    context.range.clear();
    context.phase = context_ids_.contains(context) ? context.phase : "";
  }
  add(stack, context, row.time);
}

}  // namespace stepscope::detail
