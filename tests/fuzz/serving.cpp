#include "options/serving.h"
#include "base/error.h"
#include "fuzz/harness.h"
#include "options/prompt_file.h"
#include "serving/endpoint/reply_parser.h"

// The parsers of an endpoint's URL, its prompts and its replies.
namespace gradmark {
namespace {

Reply reply_in_reads_of(std::string_view bytes, size_t size) {
  ReplyParser parser(8);
  for (size_t at = 0; at < bytes.size(); at += size) parser.feed(bytes.substr(at, size), 0);
  return parser.finish();
}

// However the network cuts it, it is the same reply, and one that succeeds can be counted.
void read_reply(std::string_view bytes) {
  const Reply whole = reply_in_reads_of(bytes, bytes.size());
  const Reply cut = reply_in_reads_of(bytes, 1 + bytes.size() % 7);
  if (whole.failure.has_value() != cut.failure.has_value() || whole.chunks != cut.chunks ||
      whole.new_tokens != cut.new_tokens)
    std::abort();
  if (whole.failure) throw Error(error_message_in(bytes));
  if (whole.chunks.empty() || whole.new_tokens < 1) std::abort();
}

[[maybe_unused]] const bool kAddedServing = add_parsers({
    {"reply", read_reply},
    {"prompts", [](std::string_view bytes) { read_prompts(as_file(bytes)); }},
    {"endpoint", [](std::string_view bytes) { authority_of(parse_endpoint("--endpoint", std::string(bytes))); }},
});

}  // namespace
}  // namespace gradmark
