#include "flight/slowdown.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "accounting/nesting.h"
#include "accounting/ordered_events.h"
#include "base/text.h"
#include "flight/wording.h"

namespace stepscope::detail {
namespace {

/// An amount in each step of the log.
class Series {
 public:
  void add(std::size_t step, double amount) { amounts_[step] += amount; }

  [[nodiscard]] double in(std::size_t step) const {
    const auto found = amounts_.find(step);
    return found != amounts_.end() ? found->second : 0;
  }

  /// The median over the steps before `last`. Those that are absent count as 0.
  [[nodiscard]] double normal(std::size_t last) const {
    std::vector<double> sorted;
    for (const auto& [step, amount] : amounts_) {
      if (step < last) {
        sorted.push_back(amount);
      }
    }
    std::ranges::sort(sorted);
    const std::size_t absent = last - sorted.size();
    const std::size_t middle = (last - 1) / 2;
    return sorted.empty() || middle < absent ? 0 : sorted[middle - absent];
  }

  [[nodiscard]] double extra(std::size_t last) const { return in(last)-normal(last); }

 private:
  std::map<std::size_t, double> amounts_;
};

/// Ranges of one name, whatever their shapes, since those may differ in every step.
struct Suspect {
  Series self_ns;
  Series calls;
  std::map<const Key*, Series> self_ns_by_shape;
  double longest_ns = -1;     ///< Of the calls in the last step.
  const Key* span = nullptr;  ///< The phase or hook round that call.
};

/// On the steps' own thread or not, then the kind and the name.
using SuspectName = std::tuple<bool, RangeKind, std::string_view>;

class Comparison {
 public:
  explicit Comparison(const FlightLog& log) : log_(&log), last_(log.steps.size() - 1) {
    for (const auto& [id, track] : log.threads) {
      add_track(id, track);
    }
  }

  [[nodiscard]] std::string sentence() const {
    const double extra_ns = step_ns_.extra(last_);
    const std::optional<SuspectName> own = worst(true);
    constexpr double kNoticeable = 0.25;
    if (!own || extra_ns <= kNoticeable * step_ns_.normal(last_)) {
      return "It took no longer than the steps before it.";
    }
    const double own_ns = suspects_.at(*own).self_ns.extra(last_);
    std::string text = last_ == 0 ? "With no earlier step to compare, the most time went to "
                                  : "The extra time went to ";
    if (last_ > 0 && own_ns < extra_ns / 2) {
      text = "The extra time is spread out" + busiest_span(extra_ns) + "; the most went to ";
    }
    text += describe(*own);
    // The step's thread may only have been waiting.
    const std::optional<SuspectName> other = worst(false);
    if (other && suspects_.at(*other).self_ns.extra(last_) > extra_ns / 2) {
      const bool is_work = is_on_device(std::get<RangeKind>(*other));
      text += (is_work ? ", while the device ran " : ", while another thread was in ") +
              describe(*other);
    }
    return text + ".";
  }

 private:
  struct TimedRange {
    const FlightEvent* event;
    const Key* span;
    double self_ns = 0;
  };

  /// Gathers each range's self time, and the phase or hook that it is in.
  class Ranges final : public CallSink {
   public:
    CallId begin(const EventRecord& range, Parent parent) override {
      TimedRange& own = all[static_cast<std::size_t>(range.sequence)];
      own.span = own.span != nullptr || parent.id == kNoCall ? own.span : all[parent.id].span;
      return static_cast<CallId>(range.sequence);
    }
    void count(CallId call, const CallFigures& figures) override {
      add_self_time(call, figures.self_ns);
    }
    void add_self_time(CallId call, std::int64_t time_ns) override {
      all[call].self_ns += static_cast<double>(time_ns);
    }

    std::vector<TimedRange> all;
  };

  void add_track(std::int64_t thread, const FlightTrack& track) {
    // Here a phase has self time too, and every range counts, so all are nested as nameless hooks.
    static const Key kPlain{.kind = RangeKind::hook};
    Ranges ranges;
    std::vector<EventRecord> records;
    for (const FlightEvent& event : track.events) {
      // An operator says more than the runtime call in which it waited.
      if (!event.is_async && event.key->kind != RangeKind::runtime &&
          (has_operators_ || !is_operator_or_user_range(event.key->kind))) {
        const bool is_span =
            event.key->kind == RangeKind::phase || event.key->kind == RangeKind::hook;
        records.push_back({.key = event.key->kind == RangeKind::step ? event.key : &kPlain,
                           .start_ns = event.start_ns,
                           .end_ns = event.end_ns,
                           .sequence = std::ssize(records)});
        ranges.all.push_back({.event = &event, .span = is_span ? event.key : nullptr});
      }
    }
    Nesting().add({.begun = in_order_of_start(records)}, ranges);
    for (const TimedRange& range : ranges.all) {
      add(thread, range);
    }
  }

  /// The step in which most of the range may lie: the one that holds its middle.
  [[nodiscard]] std::optional<std::size_t> step_of(const FlightEvent& event) const {
    const std::int64_t middle_ns = event.start_ns + (event.time_ns() / 2);
    const auto after = std::ranges::upper_bound(
        log_->steps, middle_ns, {}, [](const FlightStep& step) { return step.event.start_ns; });
    if (after == log_->steps.begin() || std::prev(after)->event.end_ns < middle_ns) {
      return std::nullopt;
    }
    return after - log_->steps.begin() - 1;
  }

  void add(std::int64_t thread, const TimedRange& range) {
    const Key& key = *range.event->key;
    const std::optional<std::size_t> step = step_of(*range.event);
    if (!step || key.in_validation) {
      return;
    }
    const FlightStep& holder = log_->steps[*step];
    const bool is_own = thread == holder.thread;
    if (is_own && range.event->start_ns < holder.event.start_ns) {
      return;  // It is round the step.
    }
    Suspect& suspect = suspects_[{is_own, key.kind, key.name}];
    suspect.self_ns.add(*step, range.self_ns);
    suspect.calls.add(*step, 1);
    suspect.self_ns_by_shape[&key].add(*step, range.self_ns);
    if (*step == last_ && range.self_ns > suspect.longest_ns) {
      suspect.longest_ns = range.self_ns;
      suspect.span = range.span;
    }
    if (is_own) {
      step_ns_.add(*step, range.self_ns);
      span_ns_[range.span].add(*step, range.self_ns);
    }
  }

  template <class Map>
  [[nodiscard]] auto with_most_extra(const Map& all) const {
    return std::ranges::max_element(all, {},
                                    [&](const auto& entry) { return entry.second.extra(last_); });
  }

  [[nodiscard]] std::optional<SuspectName> worst(bool is_own) const {
    std::optional<SuspectName> found;
    double most_ns = 0;
    for (const auto& [name, suspect] : suspects_) {
      const double extra_ns = suspect.self_ns.extra(last_);
      if (std::get<bool>(name) == is_own && extra_ns > most_ns) {
        found = name;
        most_ns = extra_ns;
      }
    }
    return found;
  }

  [[nodiscard]] std::string busiest_span(double extra_ns) const {
    const auto& [span, time_ns] = *with_most_extra(span_ns_);
    return span != nullptr && time_ns.extra(last_) > extra_ns / 2
               ? ", mostly over " + spoken_name(*span)
               : "";
  }

  [[nodiscard]] std::string describe(const SuspectName& name) const {
    const Suspect& suspect = suspects_.at(name);
    const Key& key = *with_most_extra(suspect.self_ns_by_shape)->first;
    std::string text = spoken_name(key);
    if (key.kind == RangeKind::step) {
      text = has_operators_ ? "code outside any operator, phase or hook"
                            : "code outside any phase or hook";
    } else if (has_operators_ && (key.kind == RangeKind::phase || key.kind == RangeKind::user)) {
      text += ", outside any operator";
    }
    if (suspect.span != nullptr && suspect.span != &key) {
      text += " in " + spoken_name(*suspect.span);
    }
    text += ": " + spoken_time(suspect.self_ns.in(last_));
    const auto calls = static_cast<std::int64_t>(suspect.calls.in(last_));
    const auto normal_calls = static_cast<std::int64_t>(suspect.calls.normal(last_));
    if (last_ == 0) {
      return text;
    }
    if (normal_calls == 0) {
      return text + ", against none in a normal step";
    }
    const bool runs_more = calls >= 2 * normal_calls;
    return text + (runs_more ? " in " + counted(calls, "call") : "") + ", against " +
           spoken_time(suspect.self_ns.normal(last_)) +
           (runs_more ? " in " + counted(normal_calls, "call") : "") + " in a normal step";
  }

  const FlightLog* log_;
  std::size_t last_;
  bool has_operators_ = log_->has_all_operators();
  std::map<SuspectName, Suspect> suspects_;
  Series step_ns_;  ///< Less validation.
  std::map<const Key*, Series> span_ns_;
};

/// For a step whose operators the ring has only from when it was overdue.
std::string longest_late_operator(const FlightLog& log) {
  const FlightStep& step = log.steps.back();
  const FlightEvent* longest = nullptr;
  for (const FlightEvent& event : log.threads.at(step.thread).events) {
    // An inner one that takes nearly as long says more.
    if (event.key->kind == RangeKind::op && !event.key->in_validation &&
        event.start_ns >= step.event.start_ns && event.time_ns() > step.event.time_ns() / 4 &&
        (longest == nullptr || event.time_ns() > longest->time_ns() / 10 * 9)) {
      longest = &event;
    }
  }
  return longest == nullptr ? ""
                            : " One call of " + spoken_name(*longest->key) + " took " +
                                  spoken_time(static_cast<double>(longest->time_ns())) + '.';
}

}  // namespace

std::string explain_slowdown(const FlightLog& log) {
  if (log.steps.empty()) {
    return "No step had begun.";
  }
  return Comparison(log).sentence() + (log.has_all_operators() ? "" : longest_late_operator(log));
}

}  // namespace stepscope::detail
