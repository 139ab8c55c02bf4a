#include "base/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "base/clock.h"
#include "base/error.h"

namespace gradmark {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (!changes.contains(variable.substr(0, variable.find('=')))) variables.push_back(variable);
  }
  for (const auto& [name, value] : changes) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

}  // namespace

Process::Process(const std::vector<std::string>& command, const Options& options) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (options.channel) {
    posix_spawn_file_actions_adddup2(&files, *options.channel, STDIN_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  posix_spawn_file_actions_adddup2(&files, options.channel.value_or(STDERR_FILENO), STDOUT_FILENO);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored_by_us;
  sigemptyset(&ignored_by_us);
  sigaddset(&ignored_by_us, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  const std::vector<std::string> variables = environment_with(options.environment);
  const int code = posix_spawnp(&pid_, command[0].c_str(), &files, &attributes, pointers_to(command).data(),
                                pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (code != 0) throw Error(fmt::format("cannot start {}: {}", command[0], errno_text(code)));
}

Process::~Process() {
  kill();
  // Bounded, because a process that is stuck in a dead mount cannot be killed.
  wait(1.5);
}

bool Process::wait(double seconds) {
  const double deadline = now() + seconds;
  while (!status_) {
    if (int status = 0; ::waitpid(pid_, &status, WNOHANG) == pid_) {
      status_ = status;
    } else if (now() >= deadline) {
      return false;
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
  return true;
}

void Process::kill() const {
  if (!status_) ::kill(-pid_, SIGKILL);
}

bool Process::was_killed() const { return status_ && WIFSIGNALED(*status_) && WTERMSIG(*status_) == SIGKILL; }

std::string Process::outcome() const {
  if (!status_) return "stopped answering";
  if (WIFEXITED(*status_)) return fmt::format("exited with code {}", WEXITSTATUS(*status_));
  return fmt::format("was killed by signal {} ({})", WTERMSIG(*status_), ::strsignal(WTERMSIG(*status_)));
}

}  // namespace gradmark
