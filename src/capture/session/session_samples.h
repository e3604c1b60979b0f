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

/// A session's sampler, if it has one, and the reason if it cannot. Hold the session's lock to
/// begin or leave a step, and to stop.
class SessionSamples {
 public:
  explicit SessionSamples(const ProfilingOptions& options);
  SessionSamples(const SessionSamples&) = delete;
  SessionSamples& operator=(const SessionSamples&) = delete;
  ~SessionSamples();

  // As in `LoopTracker`.
  void begin_step(bool is_recorded);
  void pass_step(std::int64_t loop_thread);
  void set_recorded(bool is_recorded);
  void end_step();
  void count_step(std::int64_t time_ns);
  void leave_step();
  void begin_span(RangeKind kind, std::string_view name);
  void end_span(RangeKind kind);

  /// Waits until all samples so far have been named.
  void flush() const;
  void stop();
  /// After `stop`: waits until the last samples have been named.
  void join();
  void report_to(ProfileData& data) const;
  [[nodiscard]] std::int64_t cost_ns() const;

 private:
  void label_ranges(bool is_on);

  std::unique_ptr<Sampler> sampler_;
  std::vector<std::string> notices_;
  bool labels_ranges_ = false;
};

/// For a loader's worker that `stepscope run` found to be spawned, and not forked.
void sample_for_parent(const ProfilingOptions& options, std::int64_t parent);

}  // namespace stepscope::detail
