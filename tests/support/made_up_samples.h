#pragma once

#include <stepscope/profile.h>

#include <memory>
#include <string>
#include <vector>

#include "accounting/sample_table.h"
#include "model/profile_data.h"

namespace test {

inline stepscope::detail::Frame user_frame(const std::string& function, std::int64_t line,
                                           const std::string& file = "/src/train.py") {
  return {{.file = file, .line = line, .function = function}, stepscope::detail::Origin::user};
}

inline stepscope::detail::Frame other_frame(const std::string& function,
                                            stepscope::detail::Origin origin) {
  return {{.function = function}, origin};
}

/// A run of 100 steps of 100 ms, in which a sample stands for 10 ms.
class MadeUpSamples {
 public:
  using Context = stepscope::detail::SampleContext;
  static constexpr std::int64_t kSampleNs = 10'000'000;
  static constexpr std::int64_t kSteps = 100;

  static Context in_step() {
    return {.when = stepscope::detail::When::step, .on_loop_thread = true};
  }

  MadeUpSamples() {
    table_.samples().totals = {.steps = kSteps, .steps_ns = kSteps * 10 * kSampleNs};
  }

  MadeUpSamples& add(const std::vector<stepscope::detail::Frame>& frames, std::int64_t samples,
                     const Context& context = in_step(), bool waits = false) {
    stepscope::detail::Samples::StackId stack = 0;
    for (const auto& frame : frames) {
      stack = table_.push(stack, table_.frame_id(frame));
    }
    const std::int64_t time_ns = samples * kSampleNs;
    table_.add(
        stack, context,
        {.running_ns = waits ? 0 : time_ns, .waiting_ns = waits ? time_ns : 0, .samples = samples});
    table_.keep_within_limits();
    return *this;
  }

  MadeUpSamples& add_operators(std::int64_t samples) {
    return add({user_frame("main", 5), other_frame("aten::mm", stepscope::detail::Origin::op)},
               samples);
  }

  stepscope::detail::Samples& samples() { return table_.samples(); }

  [[nodiscard]] stepscope::Profile profile() const {
    auto data = std::make_shared<stepscope::detail::ProfileData>();
    data->steps = data->recorded_steps = data->totals.phases.steps = kSteps;
    data->totals.phases.time_ns["forward"] = kSteps * 10 * kSampleNs;
    for (std::int64_t step = 0; step < kSteps; ++step) {
      data->step_log.add(step, 10 * kSampleNs);
    }
    data->samples = {std::make_shared<stepscope::detail::Samples>(table_.samples())};
    return stepscope::Profile(data);
  }

 private:
  stepscope::detail::SampleTable table_{stepscope::detail::SampleTable::kUsualRows};
};

}  // namespace test
