#include "base/write_pause.h"

#include <cstdio>

#include "base/text.h"

namespace stepscope::detail {

bool WritePause::attempt(const std::function<void()>& write) noexcept {
  try {
    write();
    return true;
  } catch (const std::exception& error) {
    const std::scoped_lock lock(mutex_);
    if (!is_paused_) {
      failure_ = std::current_exception();
      cause_ = without_our_prefix(error.what());
      is_paused_ = true;
      if (++pauses_ <= kMostAnnounced) {
        std::fprintf(stderr, "stepscope: %s; training goes on, and writing will be tried again\n",
                     cause_.c_str());
      }
    }
    return false;
  }
}

void WritePause::resume() noexcept {
  const std::scoped_lock lock(mutex_);
  if (is_paused_.exchange(false) && pauses_ <= kMostAnnounced) {
    std::fputs("stepscope: writing has resumed\n", stderr);
  }
  failure_ = nullptr;
}

std::exception_ptr WritePause::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

std::optional<std::string> WritePause::cause() const {
  const std::scoped_lock lock(mutex_);
  return is_paused_ ? std::optional(cause_) : std::nullopt;
}

}  // namespace stepscope::detail
