#pragma once

#include <stepscope/analysis_results.h>
#include <stepscope/export.h>
#include <stepscope/incident.h>
#include <stepscope/profile.h>
#include <stepscope/table_options.h>

#include <cstdint>
#include <string>
#include <vector>

namespace stepscope {

struct STEPSCOPE_API Analysis {
  std::vector<RankAnalysis> ranks{};
  std::vector<CollectiveAnalysis> collectives{};
  std::vector<std::int64_t> stragglers{};
  /// The analyses that do not apply, and why.
  std::vector<std::string> notes{};
  /// Whatever was lost, damaged or unseen.
  std::vector<std::string> warnings{};
  /// With two ranks or more: the step, then the phases and the operators that differ most.
  std::vector<RankSpread> spread{};
  /// A hang or a death first, then the largest saving. A healthy run has none.
  std::vector<Finding> findings{};
  RunStatus run{};
  /// The program's, "C++" or "Python", in which text gives its advice. Empty if it is not known.
  std::string language{};
  /// What flight recorders saved in the run folder, in order of step.
  std::vector<SavedIncident> incidents{};

  /// Of several ranks, it compares all and details one: a straggler, or else the first.
  [[nodiscard]] std::string to_text(const ListingOptions& options = {}) const;
  [[nodiscard]] std::string to_json(const ListingOptions& options = {}) const;
};

/// Where the time went in a live or loaded profile's steps, devices and ranks.
STEPSCOPE_API Analysis analyze(const Profile& profile);

}  // namespace stepscope
