#pragma once

#include <optional>
#include <utility>

#include "capture/injected/process_run.h"
#include "capture/operators/callbacks.h"

namespace stepscope::injected {

/// Whether one thread looks at its operators. The callback for that costs every operator of every
/// thread, so it is on only until it has its answer.
class ThreadWatch {
 public:
  [[nodiscard]] bool is_on() const { return is_on_; }

  void set(bool is_on, detail::CallbackSwitch* callback) {
    // In a forked child that is not profiled, switching could wait for a lock that nobody frees.
    if (std::exchange(is_on_, is_on) != is_on && own_process() != nullptr) {
      callback->choose(is_on ? std::optional<std::size_t>(0) : std::nullopt);
    }
  }

 private:
  bool is_on_ = false;
};

}  // namespace stepscope::injected
