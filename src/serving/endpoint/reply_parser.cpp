#include "serving/endpoint/reply_parser.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/json/size.h"

namespace gradmark {
namespace {

constexpr size_t kLargestEvent = 1 << 20;
constexpr size_t kHarmlessEvent = 1 << 10;
constexpr int64_t kMostBytesForToken = 4096;
constexpr int64_t kMostUsage = 1'000'000'000;

nlohmann::json parsed_event(std::string_view text) {
  if (text.size() > kHarmlessEvent && json_excess(text, /*deepest=*/32, /*most_values=*/100'000))
    return nlohmann::json::value_t::discarded;
  return nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
}

// Null if it is absent, or `json` is no object.
const nlohmann::json& member_of(const nlohmann::json& json, const char* key) {
  static const nlohmann::json absent;
  const auto found = json.find(key);
  return found == json.end() ? absent : *found;
}

bool has_text(const nlohmann::json& json, const char* key) {
  const auto* text = member_of(json, key).get_ptr<const std::string*>();
  return text != nullptr && !text->empty();
}

std::optional<int64_t> token_count(const nlohmann::json& json, const char* key) {
  const nlohmann::json& count = member_of(json, key);
  return count.is_number() && count >= 0 && count <= kMostUsage ? std::optional(count.get<int64_t>()) : std::nullopt;
}

}  // namespace

std::string error_message_in(std::string_view body) {
  const nlohmann::json json = parsed_event(body);
  for (const nlohmann::json* holder : {&member_of(json, "error"), &json}) {
    for (const char* key : {"message", "error", "detail"}) {
      if (has_text(*holder, key)) return member_of(*holder, key);
    }
  }
  return std::string(body);
}

// A server may split a token's text, or count a few tokens of its own.
ReplyParser::ReplyParser(int new_tokens)
    : most_tokens_(2 * int64_t{new_tokens} + 16),
      bytes_left_(2 * int64_t{kLargestEvent} + most_tokens_ * kMostBytesForToken) {}

bool ReplyParser::feed(std::string_view bytes, double time) {
  time_ = time;
  while (!bytes.empty() && !reply_.failure && !is_done_) {
    if (std::exchange(follows_return_, false) && bytes[0] == '\n') {
      bytes.remove_prefix(1);
      continue;
    }
    const size_t end = std::min(bytes.substr(0, bytes.find('\n')).find('\r'), bytes.find('\n'));
    line_ += bytes.substr(0, end);
    bytes_left_ -= std::ssize(bytes.substr(0, end)) + (end == std::string_view::npos ? 0 : 1);
    if (line_.size() + data_.size() > kLargestEvent) {
      fail(RequestFault::kTooLong, "an event is larger than 1 MB");
    } else if (bytes_left_ < 0) {
      fail(RequestFault::kTooLong, "the reply is far larger than its tokens need");
    }
    if (end == std::string_view::npos || reply_.failure) break;
    follows_return_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);
    take_line(line_);
    line_.clear();
  }
  return !reply_.failure;
}

void ReplyParser::take_line(std::string_view line) {
  if (!has_events_ && line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  if (line.empty()) return take_event();
  const size_t colon = line.find(':');
  const std::string_view field = line.substr(0, colon);
  const std::string_view value = colon == std::string_view::npos ? "" : trim(line.substr(colon + 1));
  // Older builds of llama-server have a field of their own for errors.
  if (field == "error" || (field == "event" && value == "error")) is_error_event_ = true;
  if (field == "data" || field == "error") {
    if (!data_.empty()) data_ += '\n';
    data_ += value;
  } else if (!field.empty() && field != "event" && field != "id" && field != "retry" && stray_.empty()) {
    stray_ = line;
  }
}

void ReplyParser::take_event() {
  if (data_.empty() && !is_error_event_) return;
  has_events_ = true;
  is_done_ = data_ == "[DONE]";
  const nlohmann::json event = is_done_ ? nlohmann::json::object() : parsed_event(data_);
  if (is_error_event_ || !member_of(event, "error").is_null() || member_of(event, "object") == "error")
    return fail(RequestFault::kStreamError, error_message_in(data_));
  if (!event.is_object()) return fail(RequestFault::kMalformed, "an event is not a JSON object: " + data_);
  data_.clear();
  const size_t chunks = reply_.chunks.size();
  if (const nlohmann::json& choices = member_of(event, "choices"); choices.is_array() && !choices.empty())
    take_choice(choices[0]);
  take_usage(member_of(event, "usage"));
  // Some servers count in every chunk, and then a large first one cannot flatter TPOT.
  if (chunks == 0 && !reply_.chunks.empty()) reply_.tokens_in_first_chunk = std::max<int64_t>(1, reply_.new_tokens);
  if (std::max<int64_t>(std::ssize(reply_.chunks), reply_.new_tokens) > most_tokens_)
    fail(RequestFault::kTooLong, "the reply went on far past the tokens that were asked for");
}

// A chunk with only a role, or with empty text, may come before the prompt has even been read.
void ReplyParser::take_choice(const nlohmann::json& choice) {
  const nlohmann::json& delta = member_of(choice, "delta");
  if (has_text(choice, "text") || has_text(delta, "content") || has_text(delta, "reasoning") ||
      has_text(delta, "reasoning_content") || !member_of(delta, "tool_calls").empty())
    reply_.chunks.push_back(time_);
  if (!has_text(choice, "finish_reason")) return;
  finished_ = finished_.value_or(time_);
  if (const std::string reason = choice["finish_reason"]; reason == "error" || reason == "abort")
    fail(RequestFault::kStreamError, "its finish_reason is " + reason);
}

void ReplyParser::take_usage(const nlohmann::json& usage) {
  const auto prompt = token_count(usage, "prompt_tokens");
  const auto made = token_count(usage, "completion_tokens");
  if (!prompt || !made) return;
  has_usage_ = true;
  reply_.prompt_tokens = *prompt;
  reply_.new_tokens = *made;
  if (const auto cached = token_count(member_of(usage, "prompt_tokens_details"), "cached_tokens"))
    reply_.cached_tokens = cached;
}

void ReplyParser::fail(RequestFault cause, std::string detail) {
  if (!reply_.failure) reply_.failure = {cause, std::move(detail)};
}

Reply ReplyParser::finish() {
  // An event that lacks only its blank line is whole.
  if (!reply_.failure && !is_done_ && !line_.empty()) take_line(line_);
  if (!reply_.failure && !is_done_ && (is_error_event_ || parsed_event(data_).is_object())) take_event();
  if (!has_events_ && !stray_.empty()) fail(RequestFault::kMalformed, "the reply is not an event stream: " + stray_);
  if (!finished_) fail(RequestFault::kCut, "the stream ended with no finish_reason");
  if (reply_.chunks.empty()) fail(RequestFault::kEmpty, "the reply has no text");
  if (!has_usage_ || reply_.new_tokens == 0)
    fail(RequestFault::kMalformed, "the stream has no `usage`, so its tokens cannot be counted");
  // Tokens that have no text may have followed the last that has.
  if (!reply_.failure && reply_.new_tokens > std::ssize(reply_.chunks) && reply_.chunks.size() > 1)
    reply_.chunks.back() = std::max(reply_.chunks.back(), finished_.value_or(0));
  return std::move(reply_);
}

}  // namespace gradmark
