#include "analysis/findings/findings.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "analysis/ranks/stragglers.h"
#include "base/text.h"
#include "tables/grid.h"

namespace stepscope::detail {
namespace {

constexpr std::array kRules{rules::backend,     rules::communication,      rules::copies,
                            rules::data_loader, rules::data_parallel,      rules::gc,
                            rules::gpu_memory,  rules::grad_in_validation, rules::host_sync,
                            rules::low_gpu_use, rules::memory_growth,      rules::shape_churn,
                            rules::slow_code,   rules::slow_hook,          rules::tensor_cores,
                            rules::tiny_ops,    rules::unsteady,           rules::recompile,
                            rules::graph_break};

// Where a device was used and not recorded, every operator looks tiny, and a copy or a collective
// has the time of all the work that it waited for.
constexpr std::array kRulesOfDeviceTimes{rules::communication, rules::copies, rules::tiny_ops};
// These measure time on the host, which costs nothing while the device is busy.
constexpr std::array kRulesOfHiddenTimes{rules::data_loader, rules::slow_code};

rules::Result apply_rule(rules::Result (*rule)(const Evidence&), const Evidence& run) {
  const auto lacks_device_for = [&](const auto& some) {
    return run.has_only_host_times && std::ranges::find(some, rule) != some.end();
  };
  const bool needs_steps =
      rule != rules::slow_code && rule != rules::recompile && rule != rules::graph_break;
  if ((needs_steps && run.step_us <= 0) || lacks_device_for(kRulesOfDeviceTimes)) {
    return std::nullopt;
  }
  rules::Result finding = rule(run);
  if (finding && finding->estimated_saving_us && lacks_device_for(kRulesOfHiddenTimes)) {
    finding->estimated_saving_us.reset();
    finding->message += " The GPU may have been busy meanwhile, so the saving is unknown.";
  }
  return finding;
}

struct Sighting {
  const Finding* finding;
  std::int64_t rank;
};

std::pair<double, double> saving_of(const Finding& finding) {
  return {finding.estimated_saving_us.value_or(0), finding.estimated_saving_bytes.value_or(0)};
}

/// What findings are ranked by: the time that they cost in a run of `steps`, then their bytes.
std::pair<double, double> cost_in_run(const Finding& finding, double steps) {
  const auto [time_us, bytes] = saving_of(finding);
  return {(time_us * steps) + finding.one_off_cost_us.value_or(0), bytes};
}

/// The median rank speaks for all that have it.
Finding joined(std::vector<Sighting> sightings, std::size_t rank_count, double steps) {
  std::ranges::stable_sort(
      sightings, {}, [steps](const Sighting& each) { return cost_in_run(*each.finding, steps); });
  const Sighting& middle = sightings[sightings.size() / 2];
  Finding finding = *middle.finding;
  std::ranges::transform(sightings, std::back_inserter(finding.ranks), &Sighting::rank);
  std::ranges::sort(finding.ranks);
  if (rank_count > 1) {
    finding.message +=
        " That is on rank " + std::to_string(middle.rank) +
        (sightings.size() > 1 ? "; " + std::to_string(sightings.size()) + " of the " +
                                    std::to_string(rank_count) + " ranks have it."
                              : " alone.");
  }
  return finding;
}

/// Both would claim the time spent waiting for a straggler.
void share_waiting(std::vector<Finding>& findings, const Finding& straggler, double step_us) {
  const auto communication = std::ranges::find(findings, "communication", &Finding::id);
  if (communication == findings.end()) {
    return;
  }
  const double rest_us = saving_of(*communication).first - saving_of(straggler).first;
  if (rest_us <= rules::kCommunicationShare * step_us) {
    findings.erase(communication);
    return;
  }
  communication->estimated_saving_us = rest_us;
  communication->message += " The saving leaves out the wait for the straggler.";
}

/// A rank that compiles holds the others up only once. False if nothing else makes it a straggler.
bool leave_out_compiling(Finding& straggler, const std::vector<RankFindings>& of_ranks,
                         const Analysis& analysis, double step_us) {
  double waited_us = 0;
  for (std::size_t index = 0; index < of_ranks.size(); ++index) {
    if (!std::ranges::binary_search(straggler.ranks, analysis.ranks[index].rank)) {
      waited_us = std::max(waited_us, of_ranks[index].awaiting_compilers_us);
    }
  }
  if (waited_us == 0) {
    return true;
  }
  straggler.estimated_saving_us = saving_of(straggler).first - waited_us;
  straggler.message += " The saving leaves out the wait while it compiled.";
  return saving_of(straggler).first > kStragglerShare * step_us;
}

/// Collections come in some steps only, so both would claim their time.
void drop_explained_unsteadiness(RankFindings& own) {
  std::vector<Finding>& findings = own.findings;
  const auto gc = std::ranges::find(findings, "gc", &Finding::id);
  const auto unsteady = std::ranges::find(findings, "unsteady", &Finding::id);
  if (gc != findings.end() && unsteady != findings.end() &&
      2 * cost_in_run(*gc, own.steps).first > cost_in_run(*unsteady, own.steps).first) {
    findings.erase(unsteady);
  }
}

std::string saving_text(const Finding& finding) {
  std::string text;
  if (finding.estimated_saving_bytes) {
    text = ": saves about " +
           format_bytes(static_cast<std::int64_t>(*finding.estimated_saving_bytes)) + " a step";
  } else if (finding.estimated_saving_us) {
    text = ": saves about " + spoken_us(*finding.estimated_saving_us) + " a step";
  }
  if (finding.one_off_cost_us) {
    text += (text.empty() ? ": a one-off cost of " : ", and has a one-off cost of ") +
            spoken_us(*finding.one_off_cost_us);
  }
  return text;
}

}  // namespace

RankFindings findings_of_rank(const Evidence& run) {
  RankFindings own{
      .step_us = run.step_us,
      .steps = std::max(static_cast<double>(run.step_log.statistics.count), run.counted_steps),
      .awaiting_compilers_us = run.per_step_us(run.one_offs.awaiting_compilers_ns)};
  for (const auto rule : kRules) {
    if (rules::Result finding = apply_rule(rule, run)) {
      // Nobody could measure such a gain. A rule that fires with one does so for another cost.
      if (constexpr double kLeastSaving = 0.01;
          !run.is_over(kLeastSaving, saving_of(*finding).first)) {
        finding->estimated_saving_us.reset();
      }
      own.findings.push_back(*std::move(finding));
    }
  }
  drop_explained_unsteadiness(own);
  return own;
}

std::vector<Finding> findings_of_job(const std::vector<RankFindings>& of_ranks,
                                     const Analysis& analysis) {
  std::map<std::string_view, std::vector<Sighting>> by_id;
  for (std::size_t index = 0; index < of_ranks.size(); ++index) {
    for (const Finding& finding : of_ranks[index].findings) {
      by_id[finding.id].push_back({.finding = &finding, .rank = analysis.ranks[index].rank});
    }
  }
  const double steps = std::ranges::max(of_ranks, {}, &RankFindings::steps).steps;
  const double step_us = std::ranges::max(of_ranks, {}, &RankFindings::step_us).step_us;
  std::vector<Finding> findings;
  for (std::vector<Sighting>& sightings : std::views::values(by_id)) {
    findings.push_back(joined(std::move(sightings), of_ranks.size(), steps));
  }
  if (rules::Result straggler = rules::straggler(analysis);
      straggler && leave_out_compiling(*straggler, of_ranks, analysis, step_us)) {
    share_waiting(findings, *straggler, step_us);
    findings.push_back(*std::move(straggler));
  }
  std::ranges::stable_sort(findings, std::greater{},
                           [steps](const Finding& each) { return cost_in_run(each, steps); });
  return findings;
}

std::string findings_text(const std::vector<Finding>& findings, const std::string& language,
                          std::size_t width) {
  std::string text = findings.empty() ? "" : "Findings\n";
  for (const Finding& finding : findings) {
    text += wrapped(std::to_string(&finding - findings.data() + 1) + ". " + finding.id +
                        saving_text(finding),
                    width) +
            wrapped(finding.message, width);
    if (finding.location &&
        finding.message.find(spoken_place(*finding.location)) == std::string::npos) {
      text += wrapped("At " + spoken_place(*finding.location), width);
    }
    text +=
        language == kCpp || language == kPython || finding.change_in_cpp == finding.change_in_python
            ? wrapped("Change: " +
                          (language == kPython ? finding.change_in_python : finding.change_in_cpp),
                      width)
            : wrapped("In C++: " + finding.change_in_cpp, width) +
                  wrapped("In Python: " + finding.change_in_python, width);
    text += '\n';
  }
  return text;
}

}  // namespace stepscope::detail
