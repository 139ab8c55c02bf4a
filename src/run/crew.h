#pragma once

#include <map>
#include <memory>
#include <optional>

#include "base/process.h"
#include "cluster/switchboard.h"
#include "run/assignment.h"

namespace gradmark {

struct WorkerMessage {
  // Placement::seat()
  int seat = 0;
  Json body;
};

// This node's worker processes. None outlives it.
class Crew {
 public:
  explicit Crew(Switchboard& switchboard) : switchboard_(&switchboard) {}
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { stop(); }

  void start(const Assignment& assignment);
  void send(int seat, const Json& message);
  void stop();

  // If the event is a worker's, its message. A worker that has ended or frozen gives "exited", with an "outcome".
  std::optional<WorkerMessage> take(const Switchboard::Event& event);

 private:
  struct Worker {
    Switchboard::Link link;
    std::unique_ptr<Process> process;
    Case settings;
    bool has_spoken = false;
  };

  Switchboard* switchboard_;
  std::map<int, Worker> workers_;
};

// Runs a task that only gives a value, in a worker of its own. Throws Error if that fails or takes too long.
Json ask_worker(const Assignment& assignment, double timeout_seconds);

}  // namespace gradmark
