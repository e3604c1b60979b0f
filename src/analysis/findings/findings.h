#pragma once

#include <stepscope/analysis.h>

#include <cstddef>
#include <string>
#include <vector>

#include "analysis/findings/evidence.h"

namespace stepscope::detail {

struct RankFindings {
  std::vector<Finding> findings{};
  double step_us = 0;
  double steps = 1;                  ///< Of the whole run.
  double awaiting_compilers_us = 0;  ///< Other ranks', for each recorded step.
};

RankFindings findings_of_rank(const Evidence& run);

/// One for each id, the costliest first. `of_ranks` is parallel to `analysis.ranks`.
std::vector<Finding> findings_of_job(const std::vector<RankFindings>& of_ranks,
                                     const Analysis& analysis);

/// Empty if there are none.
std::string findings_text(const std::vector<Finding>& findings, const std::string& language,
                          std::size_t width);

}  // namespace stepscope::detail
