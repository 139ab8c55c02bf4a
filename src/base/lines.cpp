#include "base/lines.h"

#include "base/text.h"

namespace gradmark {
namespace {

void append_utf8(std::string& text, uint32_t code) {
  const int following = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>(following == 0 ? code : (0xff80 >> following) | (code >> (6 * following)));
  for (int i = following - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

std::string from_utf16(std::span<const uint8_t> bytes, bool big_endian) {
  const auto unit = [&](size_t i) -> uint32_t {
    return big_endian ? bytes[i] << 8 | bytes[i + 1] : bytes[i + 1] << 8 | bytes[i];
  };
  std::string text;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    uint32_t code = unit(i);
    if (code >> 10 == 0x36 && i + 3 < bytes.size()) code = 0x10000 + ((code & 0x3ff) << 10) + (unit(i += 2) & 0x3ff);
    append_utf8(text, code);
  }
  return text;
}

}  // namespace

std::string read_text(const fs::path& file, int64_t limit) {
  std::string stored = read_file(file, limit);
  if (stored.starts_with("\xff\xfe") || stored.starts_with("\xfe\xff"))
    stored = from_utf16(as_bytes(stored), stored[0] == '\xfe');
  std::string text;
  for (size_t i = stored.starts_with("\xef\xbb\xbf") ? 3 : 0; i < stored.size(); ++i) {
    if (stored[i] != '\r') {
      text += stored[i];
    } else if (i + 1 == stored.size() || stored[i + 1] != '\n') {
      text += '\n';
    }
  }
  return text;
}

std::vector<Line> read_lines(const fs::path& file, int64_t limit) {
  std::vector<Line> lines;
  int number = 0;
  for (const std::string& line : split(read_text(file, limit), '\n')) {
    ++number;
    const std::string_view text = trim(line);
    if (!text.empty() && text[0] != '#') lines.push_back({number, std::string(text)});
  }
  return lines;
}

}  // namespace gradmark
