#pragma once

#include <memory>

#include "serving/target.h"

namespace gradmark {

struct HttpReply {
  Reply reply;
  // 0 if there was none.
  int status = 0;
};

// Posts JSON to one URL and reads the streams that come back, thousands at once on one thread. It uses no proxy and
// follows no redirection, so the key reaches no other host. A failure's detail never has the key in it.
class HttpClient {
 public:
  // Throws Unsupported if there is no libcurl.
  HttpClient(std::string url, std::optional<std::string> key, double timeout_seconds);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  // Throws InvalidRun if this process may open no more connections.
  void post(int64_t id, std::string body, int new_tokens);
  // As Target::poll().
  std::vector<HttpReply> poll(double deadline);

  static std::string library_version();

 private:
  class Transfers;
  std::unique_ptr<Transfers> transfers_;
};

}  // namespace gradmark
