#include "cluster/frames.h"

#include <cstring>

#include "base/error.h"

namespace gradmark {
namespace {

constexpr std::string_view kTag = "GMK1";
constexpr size_t kHeader = kTag.size() + sizeof(uint32_t);

}  // namespace

std::string encode_frame(const Json& message) {
  std::string body;
  Json::to_cbor(message, body);
  const auto length = static_cast<uint32_t>(body.size());
  return std::string(kTag).append(reinterpret_cast<const char*>(&length), sizeof length).append(body);
}

std::optional<Json> FrameReader::next(size_t limit) {
  if (buffer_.size() < kHeader) return std::nullopt;
  uint32_t length = 0;
  std::memcpy(&length, &buffer_[kTag.size()], sizeof length);
  if (!buffer_.starts_with(kTag) || length > limit) throw Error("sent something that is not a gradmark message");
  if (buffer_.size() < kHeader + length) return std::nullopt;
  Json message;
  try {
    message = Json::from_cbor(buffer_.substr(kHeader, length));
  } catch (const Json::exception&) {
    throw Error("sent a message that cannot be read");
  }
  if (!message.contains("type") || !message["type"].is_string()) throw Error("sent a message with no type");
  buffer_.erase(0, kHeader + length);
  return message;
}

}  // namespace gradmark
