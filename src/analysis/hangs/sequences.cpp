#include "analysis/hangs/sequences.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include "base/text.h"

namespace stepscope::detail {
namespace {

using Ranks = std::vector<std::int64_t>;

/// One group, as all its ranks have logged it.
struct JobGroup {
  const GroupLog* described = nullptr;
  std::map<std::int64_t, const GroupLog*> logs{};  ///< By rank.

  [[nodiscard]] std::string spoken() const {
    if (described->name.empty() || described->name == "0") {
      return "";  // torch's default group needs no name.
    }
    Ranks ranks = described->ranks;
    std::ranges::sort(ranks);
    return " in group " + shortened(printable(described->name), 40) +
           (ranks.empty() ? "" : " (" + spoken_ranks(ranks) + ")");
  }
};

const EnteredCollective* collective_in(const GroupLog& log, std::int64_t number) {
  const auto found = std::ranges::lower_bound(log.recent, number, {}, &EnteredCollective::number);
  return found != log.recent.end() && found->number == number ? &*found : nullptr;
}

std::string spoken_step(std::int64_t step) {
  return step < 0 ? "before the first step" : "in step " + std::to_string(step);
}

std::map<std::string, JobGroup> gather_groups(const std::vector<const WorkerStatus*>& workers) {
  static const GroupLog kNothingEntered;
  std::map<std::string, JobGroup> groups;
  std::set<std::int64_t> known;
  std::int64_t world_size = workers.back()->run.rank + 1;
  for (const WorkerStatus* worker : workers) {
    world_size = std::max(world_size, worker->run.world_size);
    // Without a name, a status is made from a summary, which has no collectives.
    if (!worker->worker.empty()) {
      known.insert(worker->run.rank);
    }
    for (const GroupLog& log : worker->groups) {
      groups[log.name].described = &log;
      groups[log.name].logs[worker->run.rank] = &log;
    }
  }
  for (JobGroup& group : std::views::values(groups)) {
    const GroupLog& log = *group.described;
    const bool has_all = log.ranks.empty() && log.size >= world_size;
    for (const std::int64_t rank : has_all ? Ranks(known.begin(), known.end()) : log.ranks) {
      if (known.contains(rank)) {
        group.logs.try_emplace(rank, &kNothingEntered);
      }
    }
  }
  return groups;
}

class SequenceComparison {
 public:
  explicit SequenceComparison(const std::vector<const WorkerStatus*>& workers) {
    for (const WorkerStatus* worker : workers) {
      steps_[worker->run.rank] = worker->step;
    }
    for (const auto groups = gather_groups(workers);
         const JobGroup& group : std::views::values(groups)) {
      if (group.logs.size() > 1 && !find_mismatch(group)) {
        find_absence(group);
      }
    }
  }

  SequenceFaults faults() && {
    Ranks blamed;
    std::ranges::set_difference(suspects_, waiting_, std::back_inserter(blamed));
    if (blamed.empty()) {
      // The ranks wait for each other in a circle, which began where one left a collective out.
      const std::set<std::int64_t>& first = gone_past_.empty() ? suspects_ : gone_past_;
      blamed.assign(first.begin(), first.end());
    }
    // What the blamed ranks did comes first. The rest follows from it.
    std::ranges::stable_partition(faults_, [&](const Fault& fault) {
      return std::ranges::find_first_of(fault.ranks, blamed) != fault.ranks.end();
    });
    constexpr std::size_t kMostTold = 3;
    SequenceFaults result{.blamed = std::move(blamed)};
    for (Fault& fault : faults_ | std::views::take(kMostTold)) {
      result.sentences.push_back(std::move(fault.sentence));
    }
    if (faults_.size() > kMostTold) {
      result.sentences.push_back(
          "The ranks of " +
          counted(static_cast<std::int64_t>(faults_.size() - kMostTold), "more group") +
          " differ too.");
    }
    return result;
  }

 private:
  struct Fault {
    Ranks ranks;
    std::string sentence;
  };

  /// The first collective for which ranks entered different ones.
  bool find_mismatch(const JobGroup& group) {
    using Kind = std::pair<std::string_view, std::int64_t>;
    std::map<std::int64_t, std::map<Kind, Ranks>> by_number;
    for (const auto& [rank, log] : group.logs) {
      for (const EnteredCollective& each : log->recent) {
        // A send and its receive are one exchange.
        const std::string_view name = each.name == "recv" ? "send" : std::string_view(each.name);
        by_number[each.number][{name, each.elements}].push_back(rank);
      }
    }
    const auto first =
        std::ranges::find_if(by_number, [](const auto& entry) { return entry.second.size() > 1; });
    if (first == by_number.end()) {
      return false;
    }
    const std::int64_t number = first->first;
    const std::map<Kind, Ranks>& kinds = first->second;
    // The most ranks are taken to be right and, of as many, those that did as in the step before.
    const auto usual = std::ranges::max_element(kinds, {}, [&](const auto& kind) {
      const GroupLog& log = *group.logs.at(kind.second.front());
      const auto is_alike = [&](const EnteredCollective& each) {
        return Kind(each.name, each.elements) == kind.first;
      };
      return std::tuple(kind.second.size(), std::ranges::count_if(log.recent, is_alike),
                        -kind.second.front());
    });
    const auto entry_of = [&](const Ranks& ranks, bool with_size) {
      const EnteredCollective& entered = *collective_in(*group.logs.at(ranks.front()), number);
      return spoken_ranks(ranks) + " entered " + printable(entered.name) +
             (with_size ? " of " + counted(entered.elements, "element") : "") + ' ' +
             spoken_step(entered.step);
    };
    Fault fault;
    bool tells_size = false;
    for (const auto& [kind, ranks] : kinds) {
      if (kind != usual->first) {
        const bool differs_in_size = kind.first == usual->first.first;
        tells_size = tells_size || differs_in_size;
        fault.sentence += fault.ranks.size() < 8 ? entry_of(ranks, differs_in_size) + ", " : "";
        fault.ranks.insert(fault.ranks.end(), ranks.begin(), ranks.end());
      }
    }
    fault.sentence = "As collective #" + std::to_string(number) + group.spoken() + ", " +
                     fault.sentence + "where " + entry_of(usual->second, tells_size) + '.' +
                     drift_between(group, fault.ranks.front(), usual->second.front(), number - 1);
    suspects_.insert(fault.ranks.begin(), fault.ranks.end());
    faults_.push_back(std::move(fault));
    return true;
  }

  /// The first collective that some ranks entered and others did not.
  void find_absence(const JobGroup& group) {
    const auto entered = [](const auto& entry) { return entry.second->entered; };
    const std::int64_t missed = entered(*std::ranges::min_element(group.logs, {}, entered)) + 1;
    Ranks absent;
    Ranks present;
    for (const auto& [rank, log] : group.logs) {
      (log->entered < missed ? absent : present).push_back(rank);
    }
    if (present.empty()) {
      return;
    }
    const EnteredCollective* collective = collective_in(*group.logs.at(present.front()), missed);
    const std::string name = collective != nullptr ? printable(collective->name) : "";
    const std::string when = collective != nullptr ? ' ' + spoken_step(collective->step) : "";
    const std::string number = '#' + std::to_string(missed);
    const std::string sentence =
        name == "send" || name == "recv"
            ? " never entered the " + std::string(name == "send" ? "recv" : "send") +
                  " that matches " + name + ' ' + number + " of " + spoken_ranks(present) + when
            : " never entered " + (name.empty() ? "" : name + ", ") + "collective " + number +
                  group.spoken() + ", which " + spoken_ranks(present) + " entered" + when;
    suspects_.insert(absent.begin(), absent.end());
    waiting_.insert(present.begin(), present.end());
    std::ranges::copy_if(absent, std::inserter(gone_past_, gone_past_.end()),
                         [&](std::int64_t rank) {
                           return collective != nullptr && steps_.at(rank) > collective->step;
                         });
    faults_.push_back(
        {.ranks = absent,
         .sentence = capitalised(spoken_ranks(absent)) + sentence + '.' +
                     drift_between(group, absent.front(), present.front(), missed - 1)});
  }

  /// After a rank skips a collective, its later ones pair up with the others' earlier ones, and the
  /// job hangs only much later. Their steps show where that began.
  static std::string drift_between(const JobGroup& group, std::int64_t rank, std::int64_t other,
                                   std::int64_t number) {
    std::string sentence;
    for (;; --number) {
      const EnteredCollective* own = collective_in(*group.logs.at(rank), number);
      const EnteredCollective* others = collective_in(*group.logs.at(other), number);
      if (own == nullptr || others == nullptr) {
        return sentence.empty() || number == 0 ? sentence
                                               : sentence + " That is the oldest one still known.";
      }
      if (own->step == others->step || own->name == "send" || own->name == "recv") {
        return sentence;
      }
      sentence = " They have been out of step since collective #" + std::to_string(number) + " (" +
                 printable(others->name) + "), which rank " + std::to_string(other) + " entered " +
                 spoken_step(others->step) + " and rank " + std::to_string(rank) + ' ' +
                 spoken_step(own->step) + '.';
    }
  }

  std::vector<Fault> faults_;
  std::set<std::int64_t> suspects_;
  std::set<std::int64_t> waiting_;
  std::set<std::int64_t>
      gone_past_;  ///< In a later step than a collective that they never entered.
  std::map<std::int64_t, std::int64_t> steps_;  ///< By rank.
};

}  // namespace

SequenceFaults compare_sequences(const std::vector<const WorkerStatus*>& workers) {
  return SequenceComparison(workers).faults();
}

std::string spoken_ranks(const std::vector<std::int64_t>& ranks) {
  constexpr std::size_t kLongest = 60;
  const std::string text = describe_ranks(ranks);
  return text.size() <= kLongest ? text
                                 : text.substr(0, text.rfind(',', kLongest)) + ", ... (" +
                                       std::to_string(ranks.size()) + " in all)";
}

}  // namespace stepscope::detail
