#include "serving/endpoint/endpoint.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/json/json.h"
#include "base/process/environment.h"
#include "options/serving.h"
#include "serving/endpoint/http_client.h"
#include "serving/endpoint/prompts.h"
#include "serving/measure.h"

namespace gradmark {
namespace {

// Of the first short requests, which find out what the server takes.
constexpr int kFewWords = 8;
constexpr int kMoreWords = 72;
constexpr int kMostFirstTokens = 8;
constexpr int kMostFirstFailures = 5;

// The fields of a request that some servers refuse.
struct Dialect {
  bool ignore_eos = false;
  bool max_tokens = false;
  // Only for chat.
  bool max_completion_tokens = false;
};

// In the order in which they are tried. The last is for OpenAI's own models, which also take no temperature.
constexpr std::array<Dialect, 4> kDialects{
    {{true, true, true}, {true, true, false}, {false, true, false}, {false, false, true}}};

std::optional<std::string> api_key() {
  const std::string key(trim(environment_variable("OPENAI_API_KEY").value_or("")));
  if (std::ranges::any_of(key, [](unsigned char c) { return c <= ' ' || c > '~'; }))
    throw Error("OPENAI_API_KEY has a space, a line break or a letter that no key has", "set it to the key alone");
  return key.empty() ? std::nullopt : std::optional(key);
}

std::string advice_on(const HttpReply& failed) {
  if (failed.status == 401 || failed.status == 403) return "set OPENAI_API_KEY to the server's key";
  if (failed.status == 404 || failed.status == 405) return "check MODEL, the URL's path (usually /v1) and --api";
  if (failed.status / 100 == 3) return "give --endpoint the address that it redirects to";
  if (failed.status == 0)
    return "check the URL and that the server is up; SSL_CERT_FILE names a certificate authority of your own";
  return "check that the server is ready, and streams OpenAI's API for this MODEL and --api";
}

class EndpointTarget final : public Target {
 public:
  explicit EndpointTarget(const Case& settings)
      : settings_(&settings),
        is_chat_(settings.endpoint.api != Api::kCompletions),
        prompts_(settings),
        client_(request_url(settings.endpoint), api_key(), settings.serving.seconds_for_request()) {}

  // Finds out which fields the server takes, and how it counts a prompt's tokens.
  Remarks negotiate(const LoadProgress& progress) {
    const Reply shorter = ask_until_answered(kFewWords, progress);
    has_answered_ = true;
    const Reply longer = ask_until_answered(kMoreWords, progress);
    prompts_.calibrate(kFewWords, shorter.prompt_tokens, kMoreWords, longer.prompt_tokens);
    Remarks remarks;
    if (!kDialects.at(dialect_).ignore_eos)
      remarks.notes.emplace_back(
          "the server rejects ignore_eos, so it was asked again without it, and replies may end early");
    if (!failures_.empty())
      remarks.notes.push_back("before the warm-up, the server failed and was asked again: " + join(failures_, ", "));
    return remarks;
  }

  void send(const Request& request) override {
    client_.post(request.id, body_for(prompts_.for_request(request), request.new_tokens), request.new_tokens);
  }

  std::vector<Reply> poll(double deadline) override {
    std::vector<Reply> replies;
    for (HttpReply& one : client_.poll(deadline)) replies.push_back(std::move(one.reply));
    return replies;
  }

  bool is_remote() const override { return true; }

 private:
  std::string body_for(const std::string& prompt, int new_tokens) const {
    const Dialect& dialect = kDialects.at(dialect_);
    Json body{{"model", settings_->model}, {"stream", true}, {"stream_options", {{"include_usage", true}}}};
    if (is_chat_) {
      body["messages"] = Json::array({{{"role", "user"}, {"content", prompt}}});
    } else {
      body["prompt"] = prompt;
    }
    if (dialect.ignore_eos) body["ignore_eos"] = true;
    if (dialect.max_completion_tokens && is_chat_) body["max_completion_tokens"] = new_tokens;
    if (dialect.max_tokens || !is_chat_) body.update({{"max_tokens", new_tokens}, {"temperature", 0}});
    return to_text(body, -1);
  }

  HttpReply ask(int words, const LoadProgress& progress) {
    const int new_tokens = std::min(kMostFirstTokens, settings_->serving.new_tokens.value_or(1));
    client_.post(0, body_for(prompts_.fresh_words(words), new_tokens), new_tokens);
    std::vector<HttpReply> replies;
    while ((replies = client_.poll(now() + 0.05)).empty()) progress("waiting for the first replies", std::nullopt);
    return replies[0];
  }

  Reply ask_until_answered(int words, const LoadProgress& progress) {
    std::optional<HttpReply> plainest;
    while (true) {
      HttpReply answer = ask(words, progress);
      if (!answer.reply.failure) return answer.reply;
      const RequestFault cause = answer.reply.failure->cause;
      const bool is_rejected = answer.status == 400 || answer.status == 422;
      // What the server says of the plainest usual request is the most telling.
      if (is_rejected && kDialects.at(dialect_).max_tokens) plainest = answer;
      if (is_rejected && !has_answered_ && ++dialect_ < kDialects.size()) continue;
      const bool may_pass = cause != RequestFault::kRefused && cause != RequestFault::kTimeout &&
                            (cause != RequestFault::kConnection || has_answered_);
      if (!may_pass || std::ssize(failures_) == kMostFirstFailures)
        refuse(is_rejected ? plainest.value_or(answer) : answer);
      failures_.push_back(name_of(cause));
    }
  }

  [[noreturn]] void refuse(const HttpReply& answer) const {
    const RequestFailure failure = answer.reply.failure.value_or(RequestFailure());
    throw Error(fmt::format("a first request to {} failed ({}): {}", request_url(settings_->endpoint), failure.cause,
                            failure.detail),
                advice_on(answer));
  }

  const Case* settings_;
  bool is_chat_;
  Prompts prompts_;
  HttpClient client_;
  size_t dialect_ = 0;
  bool has_answered_ = false;
  std::vector<std::string> failures_;
};

}  // namespace

Measurements measure_endpoint(const Case& settings, const Measurements& blank, const LoadProgress& progress) {
  EndpointTarget target(settings);
  const Remarks remarks = target.negotiate(progress);
  Measurements measured = measure_under_load(target, settings, blank, progress);
  measured.append(remarks);
  return measured;
}

}  // namespace gradmark
