#include "cli/group_witness.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <fstream>
#include <string>
#include <thread>
#include <utility>

namespace stepscope::cli {
namespace {

bool is_pending(pid_t process, int signal) {
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  for (std::string word; status >> word;) {
    if (std::uint64_t mask = 0; word == "ShdPnd:" && status >> std::hex >> mask) {
      return ((mask >> static_cast<unsigned>(signal - 1)) & 1U) != 0;
    }
  }
  return false;
}

}  // namespace

bool GroupWitness::has_seen(int signal) {
  // The sender may not have reached every process yet.
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  if (pid_ == 0 || !is_pending(pid_, signal)) {
    return false;
  }
  stop();
  start();
  return true;
}

/// It is another program than this one, so that `pkill stepscope` does not reach it.
void GroupWitness::start() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return;
  }
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
  std::string name = "cat";
  const std::array<char*, 2> words{name.data(), nullptr};
  if (::posix_spawnp(&pid_, name.c_str(), &actions, nullptr, words.data(), &words[1]) != 0) {
    pid_ = 0;
  }
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[0]);
  input_ = ends[1];
}

void GroupWitness::stop() {
  ::close(std::exchange(input_, -1));
  if (const pid_t witness = std::exchange(pid_, 0)) {
    ::kill(witness, SIGKILL);
    ::waitpid(witness, nullptr, 0);
  }
}

}  // namespace stepscope::cli
