#pragma once

#include "results/result.h"

namespace gradmark {

struct Request {
  // Unique in a case.
  int64_t id = 0;
  // Its place in its trial.
  int64_t index = 0;
  // 0 if the prompt comes from a file.
  int prompt_tokens = 0;
  int new_tokens = 0;
};

struct RequestFailure {
  RequestFault cause = RequestFault::kConnection;
  std::string detail;
};

// Times are those of now().
struct Reply {
  int64_t id = 0;
  std::optional<RequestFailure> failure;
  // When each chunk of tokens came. A reply that has not failed has at least one.
  std::vector<double> chunks;
  int64_t prompt_tokens = 0;
  int64_t new_tokens = 0;
  // Where the server says so, and otherwise taken as 1.
  int64_t tokens_in_first_chunk = 1;
  std::optional<int64_t> cached_tokens;
  // Whether it went again, since the server had closed the connection that was kept for it.
  bool was_resent = false;
};

// What the load generator sends requests to. All of it runs on one thread.
class Target {
 public:
  virtual ~Target() = default;

  virtual void send(const Request& request) = 0;
  // Does some work, or waits for some until `deadline`. Returns the replies that have ended.
  virtual std::vector<Reply> poll(double deadline) = 0;
  // If not, poll() computes, and the time that it takes is the server's.
  virtual bool is_remote() const = 0;

  // Around each trial. The second adds what the target knows of it.
  virtual void open_window() {}
  virtual void close_window(Measurements& /*window*/) {}
};

}  // namespace gradmark
