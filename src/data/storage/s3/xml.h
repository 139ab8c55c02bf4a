#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gradmark::s3 {

// One of S3's documents, which are two levels deep as far as we read them.
struct Reply {
  using Fields = std::map<std::string, std::string>;

  // Nothing unless it is XML whose root has this name.
  static std::optional<Reply> parse(std::string_view text, std::string_view root);

  // Empty if it has none.
  std::string field(const std::string& name) const;

  // The root's children that hold text.
  Fields fields;
  // The fields of each <Contents>, <CommonPrefixes> and <Upload>.
  std::map<std::string, std::vector<Fields>> entries;
};

// With XML's special characters escaped.
std::string xml_text(std::string_view text);

}  // namespace gradmark::s3
