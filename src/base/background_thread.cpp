#include "base/background_thread.h"

#include <pthread.h>

#include <csignal>
#include <ctime>
#include <future>
#include <memory>
#include <utility>

namespace stepscope::detail {
namespace {

/// A new thread inherits its maker's mask, so this leaves it no moment in which to take a signal.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGBUS);  // Blocked, a fault in a flight file would end the process.
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

std::int64_t read_ns(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return (std::int64_t{time.tv_sec} * 1'000'000'000) + time.tv_nsec;
}

}  // namespace

std::int64_t thread_cpu_ns() {
  return read_ns(CLOCK_THREAD_CPUTIME_ID);
}

std::int64_t process_cpu_ns() {
  return read_ns(CLOCK_PROCESS_CPUTIME_ID);
}

BackgroundThread::BackgroundThread(std::function<void()> tick, std::chrono::milliseconds interval)
    : tick_(std::move(tick)), interval_(interval) {
  const SignalsBlocked blocked;
  thread_ = std::thread([this] { work(); });
}

BackgroundThread::~BackgroundThread() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void BackgroundThread::post(std::function<void()> job) {
  {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  wake_.notify_one();
}

void BackgroundThread::run_and_wait(const std::function<void()>& job) {
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> finished = done->get_future();
  post([&job, done] {
    job();
    done->set_value();
  });
  finished.wait();
}

void BackgroundThread::work() {
  pthread_setname_np(pthread_self(), kBackgroundThreadName);
  auto next_tick = std::chrono::steady_clock::now() + interval_;
  while (true) {
    if (const auto now = std::chrono::steady_clock::now(); now >= next_tick) {
      if (tick_) {
        tick_();
      }
      next_tick = now + interval_;
    }
    std::unique_lock lock(mutex_);
    if (!wake_.wait_until(lock, next_tick, [this] { return closing_ || !jobs_.empty(); })) {
      continue;
    }
    if (jobs_.empty()) {
      return;
    }
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace stepscope::detail
