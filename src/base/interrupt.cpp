#include "base/interrupt.h"

#include <atomic>
#include <csignal>

namespace gradmark {
namespace {

std::atomic<int> caught = 0;

void note_signal(int signal) {
  int none = 0;
  caught.compare_exchange_strong(none, signal);
}

}  // namespace

void catch_interrupts() {
  std::signal(SIGINT, note_signal);
  std::signal(SIGTERM, note_signal);
  // Above `ulimit -f`, a write is to fail as it does on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  // nohup has asked for it to be ignored.
  if (std::signal(SIGHUP, note_signal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
}

int interrupt_signal() { return caught; }

void throw_if_interrupted() {
  if (caught != 0) throw Interrupted{caught};
}

}  // namespace gradmark
