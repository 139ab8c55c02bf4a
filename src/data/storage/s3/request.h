#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "data/storage/request_meter.h"
#include "data/storage/s3/address.h"

namespace gradmark::s3 {

struct Call {
  // S3's name for it, such as "ListObjectsV2". A "GetObject" must ask for a range of at most kPartBytes.
  std::string operation;
  std::string method;
  Address address;
  std::vector<std::pair<std::string, std::string>> query;
  std::vector<std::pair<std::string, std::string>> headers;
  // It must not change until the request has ended.
  std::shared_ptr<const std::string> body;
  RequestMeter* meter = nullptr;
  // For clearing up, which goes on after a signal.
  bool ignores_interrupts = false;
};

struct Response {
  bool ok() const { return fault == 0; }
  // By its name in lower case. Empty if there is none.
  std::string header(const std::string& name) const;

  // The library's code for what went wrong.
  int fault = 0;
  // HTTP's, or 0 if there was no answer.
  int status = 0;
  int attempts = 0;
  std::map<std::string, std::string> headers;
  // A document. An object's bytes are in `bytes`, and valid as long as the request is.
  std::string text;
  std::string_view bytes;
};

// One request, which is under way from when it is made, and is sent again if it fails for a passing reason.
class Request {
 public:
  explicit Request(Call call);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  // Cancels it if need be, and does not wait.
  ~Request();

  bool has_ended() const;
  // The wait is bounded. Throws Interrupted.
  const Response& wait();
  // Lets it end by itself until that time of now(), and then cancels it.
  void end_by(double deadline);

  struct State;

 private:
  std::shared_ptr<State> state_;
};

// Sends it and waits. It is not for an object's bytes.
inline Response send(Call call) { return Request(std::move(call)).wait(); }

}  // namespace gradmark::s3
