#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/io/files.h"
#include "protocol/assignment.h"
#include "protocol/messages.h"

namespace gradmark {

// A worker's line to its supervisor, over stdin and stdout. A thread sends heartbeats, and ends the process when the
// supervisor has gone. It lives as long as the process; any thread may use it.
class SupervisorChannel {
 public:
  // From here on, whatever a library prints on stdout goes to stderr.
  SupervisorChannel();

  Assignment assignment();
  void send(const msg::Message& message);
  // The first worker's reach the user, a few times a second at most.
  void progress(const std::string& phase, std::optional<double> share = {}, std::optional<double> rate = {});

  // The table that the ranks of a case share. Each key is set once.
  void set(const std::string& key, const std::string& value);
  // Waits for it.
  std::string get(const std::string& key);
  // Does not wait; a value shows a moment after it was set.
  std::optional<std::string> peek(const std::string& key);

  // Every rank's value, in order. It is also a barrier.
  std::vector<std::string> gather(const std::string& value = "");

 private:
  [[noreturn]] void listen();

  Descriptor out_;
  std::mutex sending_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Assignment> assignment_;
  std::map<std::string, std::string> values_;
  std::set<std::string> asked_;

  // These belong to the main thread.
  int rank_ = 0;
  int ranks_ = 1;
  bool is_first_worker_ = true;
  int gatherings_ = 0;
  std::string phase_;
  double last_progress_ = 0;
};

}  // namespace gradmark
