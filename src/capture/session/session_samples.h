#pragma once

#include <stepscope/profiling_options.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/profile_data.h"

namespace stepscope::detail {

class Sampler;

/// A session's sampler, if it has one, and the reason if it cannot. Any thread may call it.
class SessionSamples {
 public:
  explicit SessionSamples(const ProfilingOptions& options);
  SessionSamples(const SessionSamples&) = delete;
  SessionSamples& operator=(const SessionSamples&) = delete;
  ~SessionSamples();

  // As in `LoopTracker`.
  void begin_step(bool is_recorded);
  void end_step(std::int64_t time_ns);
  void leave_step();
  void begin_span(RangeKind kind, std::string_view name);
  void end_span(RangeKind kind);

  /// Waits until all samples so far have been named.
  void flush() const;
  void stop();
  void report_to(ProfileData& data) const;
  [[nodiscard]] std::int64_t cost_ns() const;

 private:
  std::unique_ptr<Sampler> sampler_;
  std::vector<std::string> notices_;
  bool has_stopped_ = false;
};

/// For a loader's worker that `stepscope run` found to be spawned, and not forked.
void sample_for_parent(const ProfilingOptions& options, std::int64_t parent);

}  // namespace stepscope::detail
