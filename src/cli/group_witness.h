#pragma once

#include <sys/types.h>

namespace stepscope::cli {

/// Tells a signal that was sent to the whole process group from one that was sent to this process
/// alone, which the kernel does not say. It keeps an idle process in the group, on which a blocked
/// signal stays pending. Block the signals first.
class GroupWitness {
 public:
  GroupWitness() { start(); }
  GroupWitness(const GroupWitness&) = delete;
  GroupWitness& operator=(const GroupWitness&) = delete;
  ~GroupWitness() { stop(); }

  /// Once for each signal that this process takes. False if there could be no witness.
  bool has_seen(int signal);

 private:
  void start();
  void stop();

  pid_t pid_ = 0;
  int input_ = -1;  ///< The witness ends when this closes, even if this process is killed.
};

}  // namespace stepscope::cli
