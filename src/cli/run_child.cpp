#include "cli/run_child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "cli/group_witness.h"

namespace stepscope::cli {
namespace {

constexpr std::array kPassedSignals{SIGHUP,  SIGINT,  SIGQUIT, SIGABRT,
                                    SIGUSR1, SIGUSR2, SIGALRM, SIGTERM};

bool asks_to_end(int signal) {
  return signal != SIGUSR1 && signal != SIGUSR2 && signal != SIGALRM;
}

/// Returns only on failure.
void become(std::vector<std::string>& command, const EnvironmentChanges& changes) {
  for (const auto& [name, value] : changes) {
    value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
  }
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) {
    words.push_back(word.data());
  }
  words.push_back(nullptr);
  ::execvp(words.front(), words.data());
}

/// A terminal, a scheduler or `kill` may signal the whole group, and a second signal would
/// interrupt the command's cleanup. A terminal's hang-up goes to the session's leader alone.
bool has_reached(pid_t child, const siginfo_t& signal, GroupWitness& witness) {
  const bool is_from_terminal =
      signal.si_code == SI_KERNEL && (signal.si_signo == SIGINT || signal.si_signo == SIGQUIT ||
                                      (signal.si_signo == SIGHUP && ::getsid(0) != ::getpid()));
  const bool is_for_group = witness.has_seen(signal.si_signo) || is_from_terminal;
  return (signal.si_code != SI_KERNEL && signal.si_pid == child) ||
         (is_for_group && ::getpgid(child) == ::getpgrp());
}

}  // namespace

Child::Child(std::vector<std::string> command, const EnvironmentChanges& changes) {
  const std::string failure = "cannot run " + command.front();
  sigemptyset(&awaited_);
  sigaddset(&awaited_, SIGCHLD);
  for (const int signal : kPassedSignals) {
    sigaddset(&awaited_, signal);
  }
  sigset_t mask;
  ::sigprocmask(SIG_BLOCK, &awaited_, &mask);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);  // Ignored, it would lose the exit status.

  std::array<int, 2> errors{};  // Closed by a successful exec.
  const pid_t parent = ::getpid();
  pid_ = ::pipe2(errors.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (pid_ < 0) {
    throw StartError(errno, std::generic_category(), failure);
  }
  int error = 0;
  if (pid_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // The one signal that cannot be passed on.
    std::signal(SIGCHLD, on_child);
    ::sigprocmask(SIG_SETMASK, &mask, nullptr);
    if (::getppid() == parent) {
      become(command, changes);
    }
    error = errno;
    [[maybe_unused]] const ssize_t written = ::write(errors[1], &error, sizeof error);
    ::_exit(EXIT_FAILURE);
  }
  ::close(errors[1]);
  const bool has_failed = ::read(errors[0], &error, sizeof error) > 0;
  ::close(errors[0]);
  if (has_failed) {
    ::waitpid(pid_, nullptr, 0);
    throw StartError(error, std::generic_category(), failure);
  }
}

Ending Child::wait(const std::function<void()>& before_ending) const {
  GroupWitness witness;
  int status = 0;
  while (::waitpid(pid_, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    if (::sigwaitinfo(&awaited_, &signal) > 0 && signal.si_signo != SIGCHLD &&
        !has_reached(pid_, signal, witness)) {
      if (asks_to_end(signal.si_signo)) {
        before_ending();
      }
      ::kill(pid_, signal.si_signo);
    }
  }
  if (WIFSIGNALED(status)) {
    return {.status = 128 + WTERMSIG(status), .signal = WTERMSIG(status), .wait_status = status};
  }
  return {.status = WEXITSTATUS(status), .wait_status = status};
}

int pass_on(Ending ending) {
  if (ending.signal != 0) {
    ::prctl(PR_SET_DUMPABLE, 0);  // Our core file could replace the command's.
    std::signal(ending.signal, SIG_DFL);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, ending.signal);
    ::sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
    std::raise(ending.signal);
  }
  return ending.status;
}

}  // namespace stepscope::cli
