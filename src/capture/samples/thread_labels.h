#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>

// Which user range each thread is in, kept where a signal handler and other threads can read it.

namespace stepscope::detail {

/// Stands for a name, for the life of the process. 0 is the empty name.
using Label = std::uint16_t;

/// After 2,000 names, new ones share one label. It takes no lock.
Label label_for(std::string_view name);
std::string_view name_of_label(Label label);

/// The calling thread's id, without a system call.
pid_t own_thread_id();

/// A range that the calling thread has entered. Any thread may end it, and in any order.
class LabelledRange {
 public:
  explicit LabelledRange(Label label);
  LabelledRange(const LabelledRange&) = delete;
  LabelledRange& operator=(const LabelledRange&) = delete;
  ~LabelledRange();

 private:
  pid_t thread_ = own_thread_id();
  Label own_;
  Label outer_ = 0;
};

/// Python collects garbage on one thread at a time, and 0 is none. Meanwhile that is its range.
void set_collecting_thread(pid_t thread);
pid_t collecting_thread();

/// The thread's innermost range. A signal handler may call it.
Label range_of_thread(pid_t thread);

}  // namespace stepscope::detail
