#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "capture/samples/loop_tracker.h"
#include "capture/samples/sampling_threads.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// Samples the stacks of a process and its children for one session. Any thread may call it.
class Sampler {
 public:
  /// `mailbox` is as in `ChildMailbox::create`.
  Sampler(const SamplingOptions& options, bool with_source, const std::filesystem::path& mailbox);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  LoopTracker& loop() { return loop_; }

  /// Makes `report_to` cover all samples so far. Without it, the last second's may be missing.
  void flush() { threads_.flush(); }
  void halt();
  /// After `halt`. It may have to wait for debug information to be read.
  void join() { threads_.join(); }

  void report_to(ProfileData& data) const;
  [[nodiscard]] std::int64_t cost_ns() const { return threads_.charged_ns(); }

 private:
  void collect_letters();
  void receive(RawSamples samples, bool is_flush);

  bool with_source_;
  std::int64_t start_ns_;
  std::shared_ptr<ChildMailbox> children_;
  LoopTracker loop_;
  std::atomic<bool> has_stopped_{false};
  std::atomic<bool> sees_waiting_{true};
  std::atomic<std::int64_t> unsampled_ns_{0};

  // The naming thread's.
  SampleSorter sorter_;
  std::int64_t next_source_ns_ = 0;

  mutable std::mutex mutex_;
  std::vector<std::string> letters_;
  std::shared_ptr<const Samples> latest_ = std::make_shared<Samples>();
  SamplingThreads threads_;  // Last, so that they end first.
};

}  // namespace stepscope::detail
