#pragma once

#include <stepscope/export.h>

#include <filesystem>

#include "analysis/throughput/throughput.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// Keeps a Prometheus text file up to date with a session's summaries. Calls must not overlap.
class STEPSCOPE_API PrometheusFile {
 public:
  explicit PrometheusFile(const std::filesystem::path& path) : path_(absolute(path)) {}

  /// Throws `std::system_error` if it cannot.
  void write(const ProfileData& data);
  /// Says why it cannot, once for each stretch of failures.
  void refresh(const ProfileData& data) noexcept;

 private:
  std::filesystem::path path_;
  StepSums written_;
  StepSums recent_;  ///< The latest steps, which stand until more have ended.
  bool is_failing_ = false;
};

}  // namespace stepscope::detail
