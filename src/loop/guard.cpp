#include <stepscope/guard.h>

#include <exception>
#include <utility>

#include "loop/run.h"

namespace stepscope {

Guard::Guard(std::shared_ptr<detail::Run> run, std::uint64_t frame)
    : run_(std::move(run)), frame_(frame), exceptions_at_begin_(std::uncaught_exceptions()) {}

Guard& Guard::operator=(Guard&& other) noexcept {
  if (this != &other) {
    end();
    run_ = std::move(other.run_);
    frame_ = other.frame_;
    exceptions_at_begin_ = other.exceptions_at_begin_;
  }
  return *this;
}

void Guard::end() noexcept {
  if (const std::shared_ptr<detail::Run> run = std::exchange(run_, nullptr)) {
    run->end(frame_, std::uncaught_exceptions() > exceptions_at_begin_);
  }
}

}  // namespace stepscope
