#include "analysis/hangs/verdict.h"

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "analysis/hangs/sequences.h"
#include "analysis/hangs/worker_text.h"
#include "base/text.h"

namespace stepscope::detail {
namespace {

using Workers = std::vector<const WorkerStatus*>;

bool has_failed(const WorkerStatus& worker) {
  return worker.fate == Fate::failed || worker.fate == Fate::died;
}

/// By Ctrl-C, a scheduler, or a launcher that has seen another rank fail.
bool was_told_to_end(const WorkerStatus& worker) {
  const int status = worker.wait_status.value_or(0);
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
  return worker.error.empty() ? signal == SIGTERM || signal == SIGINT || signal == SIGHUP
                              : worker.error.starts_with("KeyboardInterrupt");
}

/// Its error is only that another rank has gone, or has not come.
bool failed_to_communicate(const WorkerStatus& worker) {
  return std::ranges::any_of(
      std::array{"gloo", "NCCL", "by peer", "DistBackendError", "DistNetworkError"},
      [&](const char* sign) { return worker.error.find(sign) != std::string::npos; });
}

std::vector<std::int64_t> ranks_of(const Workers& workers) {
  std::vector<std::int64_t> ranks;
  for (const WorkerStatus* worker : workers) {
    ranks.push_back(worker->run.rank);
  }
  std::ranges::sort(ranks);
  return ranks;
}

/// A rank may have had several processes, as when it is restarted or starts helpers.
Workers one_for_each_rank(const WorkerStatuses& workers) {
  const auto weight = [](const WorkerStatus* worker) {
    return std::tuple(worker->stall.has_value(), !worker->groups.empty(), worker->step >= 0,
                      has_failed(*worker), worker->run.start_ns);
  };
  std::map<std::int64_t, const WorkerStatus*> by_rank;
  for (const WorkerStatus& worker : workers) {
    const WorkerStatus*& chosen = by_rank.try_emplace(worker.run.rank, &worker).first->second;
    chosen = std::ranges::max(chosen, &worker, {}, weight);
  }
  const auto chosen = std::views::values(by_rank);
  return {chosen.begin(), chosen.end()};
}

class Verdict {
 public:
  explicit Verdict(const WorkerStatuses& workers)
      : workers_(one_for_each_rank(workers)),
        is_job_(workers_.size() > 1 || workers_.front()->run.world_size > 1),
        faults_(compare_sequences(workers_)) {}

  [[nodiscard]] std::optional<Finding> finding() const {
    const Workers stalled = where([](const WorkerStatus& each) { return each.stall.has_value(); });
    const Workers first = first_to_end();
    const auto was_noticed_before_end = [&](const WorkerStatus* each) {
      return each->stall && (first.empty() || each->stall->noticed_ns <= first.front()->as_of_ns);
    };
    if (std::ranges::any_of(stalled, was_noticed_before_end)) {
      return hang(stalled);
    }
    return first.empty() ? std::nullopt : std::optional(death(first));
  }

 private:
  [[nodiscard]] Workers where(const auto& applies) const {
    Workers found;
    std::ranges::copy_if(workers_, std::back_inserter(found),
                         [&](const WorkerStatus* each) { return applies(*each); });
    return found;
  }

  [[nodiscard]] Workers blamed() const {
    return where([&](const WorkerStatus& each) {
      return std::ranges::binary_search(faults_.blamed, each.run.rank);
    });
  }

  /// Those whose end brought the job down. The times of deaths are known only roughly, and a rank
  /// may be slow to exit, so how each ended counts for more than a second or two.
  [[nodiscard]] Workers first_to_end() const {
    constexpr std::int64_t kAboutThenNs = 2'000'000'000;
    Workers failed = where(has_failed);
    const bool has_survivors = std::ranges::any_of(
        workers_, [](const WorkerStatus* each) { return each->stall.has_value(); });
    if (failed.empty() || (!has_survivors && std::ranges::all_of(failed, [](const auto* each) {
          return was_told_to_end(*each);
        }))) {
      return {};
    }
    if (std::ranges::all_of(failed,
                            [](const auto* each) { return failed_to_communicate(*each); })) {
      Workers left = blamed();
      std::erase_if(left, [](const WorkerStatus* each) { return each->fate != Fate::finished; });
      if (!left.empty()) {
        return left;
      }
    }
    const auto cause_ns = [](const WorkerStatus* each) {
      if (was_told_to_end(*each)) {
        return each->as_of_ns + kAboutThenNs;
      }
      return each->as_of_ns + (failed_to_communicate(*each) ? kAboutThenNs : 0);
    };
    const WorkerStatus& first = *std::ranges::min(failed, {}, cause_ns);
    std::erase_if(failed, [&](const WorkerStatus* each) {
      constexpr std::int64_t kAtOnceNs = 400'000'000;
      return spoken_end(*each) != spoken_end(first) || each->as_of_ns - first.as_of_ns > kAtOnceNs;
    });
    return failed;
  }

  [[nodiscard]] std::string subject(const Workers& workers) const {
    return is_job_ ? capitalised(spoken_ranks(ranks_of(workers))) : "The process";
  }

  /// A sentence for each set of workers that `describe` says the same of. `leading` come first.
  [[nodiscard]] std::string sentences(const Workers& workers, const Workers& leading,
                                      const auto& describe) const {
    constexpr std::size_t kMostTold = 5;
    std::map<std::string, Workers> by_text;
    for (const WorkerStatus* worker : workers) {
      by_text[describe(*worker)].push_back(worker);
    }
    by_text.erase("");
    std::vector<std::pair<std::string, Workers>> sets(by_text.begin(), by_text.end());
    const std::set<const WorkerStatus*> leads(leading.begin(), leading.end());
    std::ranges::stable_sort(sets, {}, [&](const auto& set) {
      return std::tuple(!leads.contains(set.second.front()), -std::ssize(set.second),
                        set.second.front()->run.rank);
    });
    std::string text;
    for (const auto& [predicate, alike] : sets | std::views::take(kMostTold)) {
      const bool is_plural = alike.size() > 1 && predicate.starts_with("was ");
      text +=
          ' ' + subject(alike) + ' ' + (is_plural ? "were" + predicate.substr(3) : predicate) + '.';
    }
    return text + (sets.size() > kMostTold ? " The other ranks differ from these." : "");
  }

  static std::string whereabouts(const WorkerStatus& worker) {
    const std::optional<Location> line = worker.place().line;
    if (worker.fate == Fate::finished) {
      return "had finished, " + spoken_position(worker);
    }
    return std::string(worker.has_only_a_sample && line ? "was last seen " : "was ") +
           (line ? "at " + spoken_place(*line) + ", " : "") + spoken_position(worker);
  }

  /// A deadlock has two sides.
  static std::string other_threads(const WorkerStatus& worker) {
    constexpr std::size_t kMostTold = 3;
    std::vector<std::string> places;
    for (const ThreadStack& thread : worker.threads) {
      if (const StackPlace place = place_of(thread.frames);
          !thread.is_loop && place.is_users && place.line && places.size() < kMostTold) {
        add_new(places, {spoken_place(*place.line)});
      }
    }
    std::string text;
    for (const std::string& place : places) {
      text += " Another thread was at " + place + '.';
    }
    return text;
  }

  [[nodiscard]] std::string sequence_sentences() const {
    std::string text;
    for (const std::string& sentence : faults_.sentences) {
      text += ' ' + sentence;
    }
    return text;
  }

  [[nodiscard]] std::vector<std::int64_t> silent_ranks() const {
    constexpr std::int64_t kLargestJob = 1 << 20;
    std::vector<std::int64_t> silent;
    std::ranges::set_difference(
        std::views::iota(std::int64_t{0}, std::min(workers_.front()->run.world_size, kLargestJob)),
        ranks_of(workers_), std::back_inserter(silent));
    return silent;
  }

  [[nodiscard]] std::string silence_sentence() const {
    const std::vector<std::int64_t> silent = silent_ranks();
    return silent.empty() ? ""
                          : " There is no word from " + spoken_ranks(silent) +
                                ", which may have died, not started, or written to another folder.";
  }

  [[nodiscard]] Finding hang(const Workers& stalled) const {
    Workers causes =
        where([](const WorkerStatus& each) { return each.stall && each.stall->is_stopped; });
    causes = causes.empty() ? blamed() : causes;
    const bool is_explained = !causes.empty();
    causes = is_explained ? causes : stalled;
    const WorkerStatus& told = causes.front()->stall ? *causes.front() : *stalled.front();
    std::string text =
        sequence_sentences() + ' ' +
        capitalised((is_job_ ? "on rank " + std::to_string(told.run.rank) + ", " : "") +
                    spoken_stall(told, told.stall.value_or(Stall()))) +
        '.';
    if (!is_explained && workers_.size() > 1 && !told.groups.empty()) {
      text += " These ranks have all entered the same collectives.";
    }
    text += sentences(workers_, causes, whereabouts) + silence_sentence();
    text += causes.size() == 1 ? other_threads(*causes.front()) : "";
    text += sentences(workers_, causes, [](const WorkerStatus& each) {
      return has_failed(each) ? spoken_end(each) + " after that" : "";
    });
    const char* change =
        faults_.sentences.empty()
            ? "Find what that line waits for. stepscope recover prints every thread's stack."
            : "Have every rank of a group call the same collectives in the same order: look for a "
              "branch that depends on the rank or on its data, and for loaders of unequal length. "
              "If the late rank is stuck, find what its line waits for. stepscope recover prints "
              "every thread's stack.";
    const std::vector<std::int64_t> silent = silent_ranks();
    return {.id = "hang",
            .message = text.substr(1),
            .change_in_cpp = change,
            .change_in_python = change,
            .location = causes.front()->place().line,
            .ranks = is_explained || silent.empty() ? ranks_of(causes) : silent};
  }

  [[nodiscard]] Finding death(const Workers& first) const {
    const WorkerStatus& one = *first.front();
    const std::set<const WorkerStatus*> is_first(first.begin(), first.end());
    const Workers others =
        where([&](const WorkerStatus& each) { return !is_first.contains(&each); });
    const std::optional<Location> line = one.place().line;
    std::string text = subject(first) + (one.fate == Fate::finished ? " ended" : " died") +
                       (others.empty() ? " " : " first, ") + spoken_position(one) + ": " +
                       (first.size() > 1 ? "each " : "it ") + spoken_end(one) + '.';
    if (line && one.fate != Fate::finished) {
      text += (one.has_only_a_sample ? " Its last sample was at " : " That was at ") +
              spoken_place(*line) + '.';
    }
    // Ranks that were killed together have come to different collectives by chance.
    text += others.empty() ? "" : sequence_sentences();
    text += sentences(others, {}, [](const WorkerStatus& each) {
      if (failed_to_communicate(each)) {
        return std::string("then failed to communicate");
      }
      return has_failed(each) ? spoken_end(each) + " after that" : whereabouts(each);
    });
    const char* change = advice_for(one);
    return {.id = "died",
            .message = text + silence_sentence(),
            .change_in_cpp = change,
            .change_in_python = change,
            .location = one.fate != Fate::finished ? line : std::nullopt,
            .ranks = ranks_of(first)};
  }

  [[nodiscard]] const char* advice_for(const WorkerStatus& worker) const {
    if (worker.fate == Fate::finished) {
      return "Have every rank call the same collectives: look for a branch that depends on the "
             "rank or on its data, and for loaders of unequal length.";
    }
    const int status = worker.wait_status.value_or(SIGKILL);
    if (worker.fate == Fate::died && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
      return "If nobody killed it, look in the kernel's log (dmesg) and the scheduler's: running "
             "out of memory or time is the usual cause.";
    }
    return is_job_ ? "Read that rank's own output for the error. Those of other ranks only follow "
                     "from it."
                   : "Read the program's own output for the error.";
  }

  Workers workers_;
  bool is_job_;
  SequenceFaults faults_;
};

}  // namespace

std::optional<Finding> find_verdict(const WorkerStatuses& workers) {
  const auto is_troubled = [](const WorkerStatus& each) { return each.stall || has_failed(each); };
  return std::ranges::any_of(workers, is_troubled) ? Verdict(workers).finding() : std::nullopt;
}

void put_verdict_first(const WorkerStatuses& workers, std::vector<Finding>& findings) {
  if (std::optional<Finding> verdict = find_verdict(workers)) {
    std::erase_if(findings, [&](const Finding& finding) {
      return verdict->id == "hang" && (finding.id == "communication" || finding.id == "straggler");
    });
    findings.insert(findings.begin(), *std::move(verdict));
  }
}

}  // namespace stepscope::detail
