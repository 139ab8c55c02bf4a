#pragma once

#include <nlohmann/json_fwd.hpp>

#include "serving/target.h"

namespace gradmark {

// Reads one streamed reply of OpenAI's API, which comes as server-sent events, in pieces of any size.
class ReplyParser {
 public:
  // It bounds the reply by the tokens that were asked for.
  explicit ReplyParser(int new_tokens);

  // Returns false once the reply has failed, and the rest is of no use.
  bool feed(std::string_view bytes, double time);
  // After `data: [DONE]`, which not every server sends.
  bool is_done() const { return is_done_; }
  // The stream has ended. A failure's detail has the server's words, at any length.
  Reply finish();

 private:
  void take_line(std::string_view line);
  void take_event();
  void take_choice(const nlohmann::json& choice);
  void take_usage(const nlohmann::json& usage);
  void fail(RequestFault cause, std::string detail);

  int64_t most_tokens_;
  int64_t bytes_left_;
  double time_ = 0;
  std::string line_, data_;
  // The first line that is no part of an event.
  std::string stray_;
  bool follows_return_ = false, is_error_event_ = false, has_events_ = false, has_usage_ = false, is_done_ = false;
  std::optional<double> finished_;
  Reply reply_;
};

// The message in an error's JSON, or else the text itself.
std::string error_message_in(std::string_view body);

}  // namespace gradmark
