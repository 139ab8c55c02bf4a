#include "serving/endpoint/reply_parser.h"

#include <gmock/gmock.h>

namespace gradmark {
namespace {

std::string sse(const std::string& data) { return "data: " + data + "\n\n"; }
std::string delta_event(const std::string& delta) { return sse(R"({"choices":[{"delta":)" + delta + "}]}"); }
std::string text_event() { return delta_event(R"({"content":"é"})"); }
std::string finish_event() { return sse(R"({"choices":[{"delta":{},"finish_reason":"length"}]})"); }
std::string usage_event(int tokens) {
  return sse(R"({"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":)" + std::to_string(tokens) + "}}");
}

// Part i comes at time i.
Reply reply_to(const std::vector<std::string>& parts, size_t read_size = 1 << 30) {
  ReplyParser parser(4);
  for (size_t i = 0; i < parts.size(); ++i) {
    for (size_t at = 0; at < parts[i].size(); at += read_size)
      parser.feed(std::string_view(parts[i]).substr(at, read_size), static_cast<double>(i));
  }
  return parser.finish();
}

TEST(ReplyParser, TimesOnlyChunksWithTokensHoweverTheBytesAreCut) {
  const std::vector<std::string> parts{"\xef\xbb\xbf: ping\n\n",
                                       delta_event(R"({"role":"assistant","content":""})"),
                                       delta_event(R"({"reasoning_content":"hm"})"),
                                       "event: message\nid: 3\ndata:{\"choices\":\ndata: [{\"text\":\"a\"}]}\n\n",
                                       text_event(),
                                       finish_event(),
                                       usage_event(3),
                                       sse("[DONE]")};
  for (const char* line_end : {"\n", "\r\n", "\r"}) {
    std::vector<std::string> own;
    own.reserve(parts.size());
    for (const std::string& part : parts) own.push_back(replace_all(part, "\n", line_end));
    for (const size_t read_size : {1, 2, 7, 1000}) {
      const Reply reply = reply_to(own, read_size);
      EXPECT_EQ(reply.failure.value_or(RequestFailure()).detail, "");
      EXPECT_THAT(reply.chunks, testing::ElementsAre(2, 3, 4));
      EXPECT_EQ(std::pair(reply.prompt_tokens, reply.new_tokens), (std::pair<int64_t, int64_t>(7, 3)));
      EXPECT_EQ(reply.cached_tokens, std::nullopt);
    }
  }
}

TEST(ReplyParser, TakesUsageBesideChoicesWithNoDoneAndNoLastBlankLine) {
  const Reply reply =
      reply_to({R"(data: {"choices":[{"text":"abc"}],"usage":{"prompt_tokens":2,"completion_tokens":3}})"
                "\n\n",
                R"(data: {"choices":[{"text":"d","finish_reason":"stop"}],"usage":{"prompt_tokens":2,)"
                R"("completion_tokens":4,"prompt_tokens_details":{"cached_tokens":1}}})"});
  EXPECT_FALSE(reply.failure);
  EXPECT_EQ(reply.new_tokens, 4);
  EXPECT_EQ(reply.tokens_in_first_chunk, 3);
  EXPECT_EQ(reply.cached_tokens, 1);
}

TEST(ReplyParser, EndsAReplyWhoseLastTokensHaveNoTextAtItsFinish) {
  EXPECT_THAT(reply_to({text_event(), text_event(), "", finish_event(), usage_event(4)}).chunks,
              testing::ElementsAre(0, 3));
}

TEST(ReplyParser, NamesEachWayToFail) {
  using enum RequestFault;
  const std::string text = text_event();
  const std::string end = finish_event() + usage_event(1);
  const std::vector<std::tuple<std::vector<std::string>, RequestFault, std::string>> cases{
      {{text, sse(R"({"error":{"message":"out of memory"}})"), sse("[DONE]")}, kStreamError, "out of memory"},
      {{text, end, sse(R"({"object":"error","message":"late"})")}, kStreamError, "late"},
      {{text, "event: error\ndata: overloaded\n\n"}, kStreamError, "overloaded"},
      {{R"(error: {"message":"no slot"})"}, kStreamError, "no slot"},
      {{text, sse(R"({"choices":[{"finish_reason":"abort"}]})"), usage_event(1)}, kStreamError, "abort"},
      {{text, usage_event(1), sse("[DONE]")}, kCut, "finish_reason"},
      {{text, R"(data: {"choi)"}, kCut, "finish_reason"},
      {{}, kCut, "finish_reason"},
      {{end}, kEmpty, "no text"},
      {{text, finish_event()}, kMalformed, "usage"},
      {{text, finish_event(), usage_event(-1)}, kMalformed, "usage"},
      {{sse("{oops")}, kMalformed, "{oops"},
      {{sse(std::string(100'000, '['))}, kMalformed, "not a JSON object"},
      {{"<html>Welcome</html>"}, kMalformed, "not an event stream: <html>"},
      {std::vector(100, text), kTooLong, "past the tokens"},
      {{text, finish_event(), usage_event(500)}, kTooLong, "past the tokens"},
      {{"data: " + std::string(2 << 20, 'a')}, kTooLong, "1 MB"},
      {std::vector(3000, ":" + std::string(1000, ' ') + "\n"), kTooLong, "far larger"}};
  for (const auto& [parts, cause, detail] : cases) {
    const RequestFailure failure = reply_to(parts).failure.value_or(RequestFailure());
    EXPECT_EQ(name_of(failure.cause), name_of(cause)) << detail;
    EXPECT_NE(failure.detail.find(detail), std::string::npos) << detail;
  }
}

}  // namespace
}  // namespace gradmark
