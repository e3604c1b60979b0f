#pragma once

#include <pthread.h>

#include <csignal>
#include <ctime>
#include <initializer_list>

namespace stepscope::detail {

/// While it lives, a write to a pipe whose reader has gone, or past the limit of `ulimit -f`, fails
/// instead of ending the process.
class SigpipeShield {
 public:
  SigpipeShield() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGPIPE);
    sigaddset(&signals_, SIGXFSZ);
    sigset_t before{};
    pthread_sigmask(SIG_BLOCK, &signals_, &before);
    for (const int number : {SIGPIPE, SIGXFSZ}) {
      if (sigismember(&before, number) == 1) {
        sigdelset(&signals_, number);  // The program has blocked it, and deals with it.
      }
    }
  }
  SigpipeShield(const SigpipeShield&) = delete;
  SigpipeShield& operator=(const SigpipeShield&) = delete;
  ~SigpipeShield() {
    const timespec no_wait{};
    while (sigtimedwait(&signals_, nullptr, &no_wait) > 0) {
    }
    pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
  }

 private:
  sigset_t signals_{};
};

}  // namespace stepscope::detail
