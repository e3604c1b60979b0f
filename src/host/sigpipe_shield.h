#pragma once

#include <pthread.h>

#include <csignal>
#include <ctime>

namespace stepscope::detail {

/// While it lives, a write to a pipe whose reader has gone fails instead of ending the process.
class SigpipeShield {
 public:
  SigpipeShield() {
    sigemptyset(&sigpipe_);
    sigaddset(&sigpipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe_, &before_);
  }
  SigpipeShield(const SigpipeShield&) = delete;
  SigpipeShield& operator=(const SigpipeShield&) = delete;
  ~SigpipeShield() {
    if (sigismember(&before_, SIGPIPE) == 0) {
      const timespec no_wait{};
      sigtimedwait(&sigpipe_, nullptr, &no_wait);
      pthread_sigmask(SIG_UNBLOCK, &sigpipe_, nullptr);
    }
  }

 private:
  sigset_t sigpipe_{};
  sigset_t before_{};
};

}  // namespace stepscope::detail
