#include "capture/recorder/accounting_thread.h"

#include <chrono>
#include <system_error>
#include <utility>

namespace stepscope::detail {

void AccountingThread::post(std::function<void()> job, std::size_t blocks) {
  constexpr std::size_t kMostWaitingBlocks = 512;  // 8 MB.
  std::unique_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  waiting_blocks_ += blocks + 1;
  if (in_background_ && !thread_) {
    try {
      thread_.emplace();
    } catch (const std::system_error&) {
      in_background_ = false;  // The process may have no thread to spare.
    }
  }
  if (!in_background_ || !thread_ || waiting_blocks_ > kMostWaitingBlocks) {
    lock.unlock();
    catch_up();
  } else if (!std::exchange(is_working_, true)) {
    thread_->post([this] { work(); });
  }
}

std::unique_lock<std::mutex> AccountingThread::catch_up() {
  std::unique_lock running(running_);
  std::unique_lock lock(mutex_);
  std::deque<std::function<void()>> jobs = std::exchange(jobs_, {});
  waiting_blocks_ = 0;
  lock.unlock();
  for (; !jobs.empty(); jobs.pop_front()) {
    try {
      jobs.front()();
    } catch (const std::exception&) {
      const std::scoped_lock failure_lock(mutex_);
      failure_ = std::current_exception();
      has_failed_ = true;
    }
  }
  return running;
}

void AccountingThread::run_and_wait(std::function<void()> job) {
  post(std::move(job));
  std::unique_lock lock(mutex_);
  BackgroundThread* thread = in_background_ && thread_ ? &*thread_ : nullptr;
  lock.unlock();
  if (thread != nullptr) {
    thread->run_and_wait([] {});
  }
  catch_up();
}

void AccountingThread::stop() {
  std::unique_lock lock(mutex_);
  in_background_ = false;
  lock.unlock();
  stopping_.notify_one();
  catch_up();
  thread_.reset();
}

void AccountingThread::rethrow_failure() {
  if (has_failed_.load(std::memory_order_relaxed) && has_failed_.exchange(false)) {
    const std::scoped_lock lock(mutex_);
    std::rethrow_exception(failure_);
  }
}

/// Waking a thread costs the waker microseconds. So while steps keep coming, this one wakes itself.
void AccountingThread::work() {
  constexpr std::chrono::milliseconds kNap(4);
  while (true) {
    catch_up();
    background_ns_ = thread_cpu_ns();
    std::unique_lock lock(mutex_);
    stopping_.wait_for(lock, kNap, [this] { return !in_background_; });
    if (jobs_.empty() || !in_background_) {
      is_working_ = false;
      return;
    }
  }
}

}  // namespace stepscope::detail
