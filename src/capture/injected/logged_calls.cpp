#include "capture/injected/logged_calls.h"

#include <algorithm>

#include "model/roles.h"

namespace stepscope::injected {
namespace {

using detail::EventRecord;
using detail::Interval;
using detail::RangeKind;

std::uint64_t hash_without_digits(std::string_view name) {
  std::uint64_t hash = 0;
  for (const char letter : name) {
    hash = letter >= '0' && letter <= '9' ? hash : (hash * 131) + static_cast<std::uint8_t>(letter);
  }
  return hash;
}

/// Until `visit` returns false.
void for_each_outermost(detail::ThreadLog& thread, Interval window, const auto& visit) {
  std::int64_t inside_until_ns = INT64_MIN;
  thread.visit_since(window.start_ns, [&](const EventRecord& range) {
    const RangeKind kind = range.key->kind;
    if (range.start_ns >= window.end_ns) {
      return false;
    }
    if (range.start_ns < inside_until_ns || range.async ||
        (!is_operator_or_user_range(kind) && kind != RangeKind::phase)) {
      return true;
    }
    inside_until_ns = passes_phase_on(role_of(range)) ? range.end_ns : inside_until_ns;
    return visit(range);
  });
}

}  // namespace

LoggedCalls calls_in(detail::ThreadLog& thread, Interval window, std::size_t most) {
  LoggedCalls calls;
  for_each_outermost(thread, window, [&](const EventRecord& range) {
    calls.push_back({.name = hash_without_digits(range.key->name),
                     .time = interval_of(range),
                     .sequence = range.sequence,
                     .is_operator = range.key->kind == RangeKind::op,
                     .is_of_model = detail::is_model_operator(range.key->name)});
    return calls.size() < most;
  });
  return calls;
}

std::optional<std::int64_t> first_node_run(std::span<const std::shared_ptr<detail::ThreadLog>> logs,
                                           Interval window) {
  std::optional<std::int64_t> first;
  for (const auto& log : logs) {
    log->visit_since(window.start_ns, [&](const EventRecord& range) {
      if (range.start_ns < window.end_ns && range.forward_thread != 0 && range.sequence >= 0) {
        first = std::min<std::int64_t>(first.value_or(INT64_MAX), range.sequence);
      }
      return range.start_ns < window.end_ns;
    });
  }
  return first;
}

/// Operators share a sequence number until one of them makes a node, so the last is the maker.
std::size_t calls_before_node(const LoggedCalls& calls, std::optional<std::int64_t> node) {
  std::size_t maker = calls.size();
  for (std::size_t index = 0; index < calls.size(); ++index) {
    if (calls[index].sequence < 0) {
      continue;
    }
    if (maker < calls.size() && calls[index].sequence > node.value_or(calls[maker].sequence)) {
      break;
    }
    maker = index;
  }
  return maker;
}

std::optional<std::int64_t> start_of_forward(detail::ThreadLog& thread, std::int64_t since_ns) {
  std::optional<EventRecord> maker;
  bool has_made_node = false;
  for_each_outermost(thread, {since_ns, detail::kStillOpen}, [&](const EventRecord& range) {
    has_made_node = maker && range.sequence > maker->sequence;
    maker = range.sequence >= 0 && !has_made_node ? range : maker;
    return !has_made_node;
  });
  return maker && has_made_node ? std::optional(maker->start_ns) : std::nullopt;
}

std::int64_t start_of_new_range(detail::ThreadLog* thread, std::int64_t now_ns) {
  constexpr std::int64_t kLongestCallbackNs = 1'000'000;
  const std::int64_t logged_ns =
      thread != nullptr && thread->takes_operators() ? thread->last_start_ns() : detail::kStillOpen;
  return logged_ns <= now_ns && now_ns - logged_ns < kLongestCallbackNs ? logged_ns : now_ns;
}

CommonEnding common_ending(std::span<const LoggedCall> first, std::span<const LoggedCall> second,
                           std::int64_t lazy_since_ns) {
  constexpr std::size_t kFewestInARow = 3;  // Fewer may match by chance, once others are skipped.
  CommonEnding sure;
  std::size_t matched = 0;
  std::size_t in_a_row = kFewestInARow;
  for (std::size_t seen = 1; seen <= first.size() && matched < second.size(); ++seen) {
    const LoggedCall& call = first[first.size() - seen];
    if (call.name == second[second.size() - matched - 1].name) {
      ++matched;
      sure = ++in_a_row >= kFewestInARow ? CommonEnding{seen, matched} : sure;
    } else if (call.time.start_ns >= lazy_since_ns) {
      in_a_row = 0;
    } else {
      break;
    }
  }
  return sure;
}

std::int64_t end_of_repeat(detail::ThreadLog& thread, Interval window, const LoggedCalls& usual) {
  if (usual.empty()) {
    return window.start_ns;
  }
  const LoggedCalls calls = calls_in(thread, window, usual.size() + 1);
  const auto other =
      std::ranges::mismatch(calls, usual, {}, &LoggedCall::name, &LoggedCall::name).in1;
  const std::int64_t limit_ns = other != calls.end() ? other->time.start_ns : window.end_ns;
  std::int64_t end_ns = window.start_ns;
  for (const LoggedCall& call : std::span(calls.begin(), other)) {
    end_ns = call.time.end_ns <= limit_ns ? std::max(end_ns, call.time.end_ns) : end_ns;
  }
  return end_ns;
}

/// LibTorch's own collation ends in `aten::stack`. Any other is taken to last until the last
/// operator before the model's first.
std::int64_t end_of_batch(detail::ThreadLog& thread, Interval window) {
  std::optional<std::int64_t> stacked_ns;
  std::int64_t end_ns = window.start_ns;
  std::int64_t before_gradients_ns = end_ns;
  std::int64_t sequence = -1;
  for_each_outermost(thread, window, [&](const EventRecord& range) {
    if (sequence >= 0 && range.sequence > sequence) {
      end_ns = before_gradients_ns;  // The last operator with gradients on made a node.
      return false;
    }
    if (range.key->kind == RangeKind::phase || detail::is_model_operator(range.key->name)) {
      return false;
    }
    if (range.sequence >= 0) {
      sequence = range.sequence;
      before_gradients_ns = end_ns;
    }
    if (range.key->kind == RangeKind::op && range.end_ns <= window.end_ns) {
      end_ns = range.end_ns;
      stacked_ns = range.key->name == "aten::stack" ? end_ns : stacked_ns;
    }
    return true;
  });
  return std::min(stacked_ns.value_or(end_ns), end_ns);
}

}  // namespace stepscope::injected
