#include "options/serving.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text/units.h"
#include "base/text/values.h"
#include "options/model_of.h"
#include "options/money.h"

namespace gradmark {
namespace {

constexpr std::string_view kChatPath = "/chat/completions";
constexpr std::string_view kCompletionsPath = "/completions";

std::optional<Api> api_named_by(const std::string& url) {
  if (url.ends_with(kChatPath)) return Api::kChat;
  return url.ends_with(kCompletionsPath) ? std::optional(Api::kCompletions) : std::nullopt;
}

// The first option given that only a language model's server takes.
std::optional<std::string> token_server_option(const Case& c) {
  const Case::Serving& s = c.serving;
  const std::initializer_list<std::pair<bool, const char*>> options{
      {c.endpoint.url.has_value(), "--endpoint"},
      {s.rate.has_value(), "--rate"},
      {s.ttft_limit.has_value(), "--ttft-limit"},
      {s.tpot_limit.has_value(), "--tpot-limit"},
      {s.request_timeout.has_value(), "--request-timeout"},
      {s.quantize.has_value(), "--quantize"},
      {s.kv_cache.has_value(), "--kv-cache"},
      {s.prefill_chunk.has_value(), "--prefill-chunk"},
      {c.length.requests.has_value(), "--requests"},
      {s.least_prompt_tokens || s.least_new_tokens, "a range of lengths"}};
  const auto* found = std::ranges::find(options, true, &std::pair<bool, const char*>::first);
  return found == options.end() ? std::nullopt : std::optional(found->second);
}

void resolve_endpoint(Case& c) {
  Case::Endpoint& endpoint = c.endpoint;
  const std::optional<Api> named = api_named_by(endpoint.url.value_or(""));
  if (named && endpoint.api && named != endpoint.api)
    throw InputError(fmt::format("--endpoint names the {} API, and --api another", *named), "end the URL at /v1");
  endpoint.api = endpoint.api.value_or(named.value_or(Api::kChat));
  c.batch.reset();
  c.batch_rule = BatchRule::kUsual;
  if (endpoint.verbatim && !endpoint.prompts) throw InputError("--verbatim is for --prompts", "add --prompts FILE");
  if (endpoint.prompts && c.serving.prompt_tokens)
    throw InputError("--prompts have their own lengths", "drop --prompt-tokens");
}

void resolve_token_server(Case& c) {
  Case::Serving& s = c.serving;
  const ModelSize usual = model_like(c).usual_size(Mode::kInfer, 1);
  s.latency_limit.reset();
  if (c.endpoint.url) resolve_endpoint(c);
  if (!c.endpoint.prompts) s.prompt_tokens = s.prompt_tokens.value_or(usual.sequence_length);
  s.new_tokens = s.new_tokens.value_or(usual.new_tokens);
  if (s.rate && s.concurrency) throw InputError("--rate and --concurrency each set the load", "give one of them");
  if (!s.rate && !s.concurrency && !s.has_token_limits()) s.concurrency = 1;
  if (s.tpot_limit && s.new_tokens == 1)
    throw InputError("a reply of one token has no time per output token", "raise --new-tokens, or drop --tpot-limit");
  if (c.batch_rule == BatchRule::kMax)
    throw InputError("a server's batch is bounded by its KV cache", "give --batch a number, or leave it out");
  if (c.endpoint.shared_prefix && s.prompt_tokens &&
      c.endpoint.shared_prefix >= s.least_prompt_tokens.value_or(*s.prompt_tokens))
    throw InputError("--shared-prefix is a part of the prompt, and must be shorter", "raise --prompt-tokens");
}

void check_endpoint_options(const Arguments& arguments) {
  for (const char* option : {"wrap", "worker"}) {
    if (arguments.has(option))
      throw InputError(fmt::format("--{} does not apply: an --endpoint needs no worker", option), "leave it out");
  }
  const HourlyPrice price = parse_hourly_price(arguments.get("price").value_or("1"));
  if (price.gpu || price.core)
    throw InputError("the GPUs and cores behind an --endpoint are not known", "give --price for the whole server");
}

}  // namespace

double parse_latency_limit(const std::string& option, const std::string& text) {
  if (parse_number<double>(text))
    throw InputError(fmt::format("{} {} has no unit", option, text), fmt::format("write {0}ms or {0}s", text));
  return parse_seconds(option, text);
}

std::pair<std::optional<int>, int> parse_lengths(const std::string& option, const std::string& text) {
  const auto count = [&](std::string_view part) {
    return static_cast<int>(whole_number(option, trim(part), 1, 1 << 20));
  };
  const std::string plain = replace_all(text, "–", "-");
  const size_t dash = plain.find('-', 1);
  if (dash == std::string::npos) return {std::nullopt, count(plain)};
  const int least = count(plain.substr(0, dash));
  const int most = count(plain.substr(dash + 1));
  if (least > most)
    throw InputError(fmt::format("{}: the range {} runs backwards", option, text),
                     fmt::format("write {}-{}", most, least));
  return {least < most ? std::optional(least) : std::nullopt, most};
}

std::string parse_endpoint(const std::string& option, const std::string& text) {
  std::string url(trim(text));
  // These messages leave the text out, since it may hold a secret.
  if (url.find_first_of("@?#") != std::string::npos)
    throw InputError(option + " is saved with the results, so it cannot hold a user, a password or a query",
                     "put the key in OPENAI_API_KEY");
  url.erase(url.find_last_not_of('/') + 1);
  const size_t mark = url.find("://");
  const std::string scheme = lower_case(url.substr(0, mark));
  if (mark == std::string::npos || (scheme != "http" && scheme != "https") || authority_of(url).empty() ||
      std::ranges::any_of(url, [](unsigned char c) { return c <= ' '; }))
    throw InputError(option + " is not an HTTP or HTTPS URL", "write it as http://127.0.0.1:8000/v1");
  return scheme + url.substr(mark) + (url.find('/', mark + 3) == std::string::npos ? "/v1" : "");
}

std::string authority_of(const std::string& url) {
  const size_t start = url.find("://") + 3;
  return url.substr(start, url.find('/', start) - start);
}

std::string request_url(const Case::Endpoint& endpoint) {
  const std::string url = endpoint.url.value_or("");
  return api_named_by(url) ? url : url + std::string(endpoint.api == Api::kCompletions ? kCompletionsPath : kChatPath);
}

bool asks_for_server(const Case& c) { return c.serving.scenario == Scenario::kServer || token_server_option(c); }

void resolve_scenario(Case& c) {
  if (const auto option = token_server_option(c)) {
    if (c.serving.scenario.value_or(Scenario::kServer) != Scenario::kServer)
      throw InputError(*option + " is for the server scenario", "drop it, or drop --scenario");
    c.serving.scenario = Scenario::kServer;
  }
  if (c.serving.scenario != Scenario::kServer) c.serving.latency_limit.reset();
  if (c.serving.scenario == Scenario::kSingleStream) {
    c.batch = 1;
    c.batch_rule = BatchRule::kGiven;
  }
  if (c.serving.scenario != Scenario::kServer) return;
  if (model_like(c).is_language_model) {
    resolve_token_server(c);
  } else if (!c.serving.latency_limit) {
    throw InputError("the server scenario needs a limit on its p99", "add one, such as --latency-limit 100ms");
  }
  if (c.reads_data() || c.profile)
    throw InputError("the server scenario takes neither --data nor --profile", "drop it, or use --scenario offline");
}

void check_serving(const Arguments& arguments, const std::vector<PlannedCase>& cases) {
  const auto any = [&](const auto& holds) { return std::ranges::any_of(cases, holds, &PlannedCase::settings); };
  if (arguments.has("endpoint")) check_endpoint_options(arguments);
  if (!arguments.has("latency-limit") || any([](const Case& c) { return c.serving.latency_limit.has_value(); })) return;
  if (any(&Case::serves_tokens))
    throw InputError("--latency-limit is not for models that generate", "use --ttft-limit and --tpot-limit");
  throw InputError("--latency-limit is for the server scenario", "add --scenario server");
}

}  // namespace gradmark
