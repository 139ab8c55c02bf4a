#include "data/storage/s3/xml.h"

#include <aws/common/xml_parser.h>

#include "base/contains.h"
#include "base/text/text.h"
#include "data/storage/s3/library.h"

namespace gradmark::s3 {
namespace {

std::string name_of_node(const aws_xml_node* node) {
  return std::string(view_of(GRADMARK_AWS(aws_xml_node_get_name)(node)));
}

int read_field(aws_xml_node* node, void* fields) {
  aws_byte_cursor body{};
  int code = GRADMARK_AWS(aws_xml_node_as_body)(node, &body);
  if (code != AWS_OP_SUCCESS) return code;
  std::string& text = (*static_cast<Reply::Fields*>(fields))[name_of_node(node)] = view_of(body);
  if (text.find('&') == std::string::npos) return code;
  text = appended_by([&](aws_byte_buf* out) {
    // It does not grow the buffer.
    GRADMARK_AWS(aws_byte_buf_reserve)(out, body.len);
    code = GRADMARK_AWS(aws_byte_buf_append_unescaped_xml)(allocator(), body, out);
  });
  return code;
}

int read_child(aws_xml_node* node, void* user) {
  auto& reply = *static_cast<Reply*>(user);
  const std::string name = name_of_node(node);
  if (!contains({"Contents", "CommonPrefixes", "Upload"}, name)) return read_field(node, &reply.fields);
  return GRADMARK_AWS(aws_xml_node_traverse)(node, read_field, &reply.entries[name].emplace_back());
}

}  // namespace

std::optional<Reply> Reply::parse(std::string_view text, std::string_view root) {
  struct Reading {
    std::string_view root;
    std::optional<Reply> reply;
  } reading{root};
  const auto read_root = [](aws_xml_node* node, void* user) {
    auto& own = *static_cast<Reading*>(user);
    if (name_of_node(node) != own.root) return AWS_OP_SUCCESS;
    return GRADMARK_AWS(aws_xml_node_traverse)(node, read_child, &own.reply.emplace());
  };
  if (text.empty()) return std::nullopt;
  const aws_xml_parser_options options{.doc = cursor_of(text), .on_root_encountered = read_root, .user_data = &reading};
  if (GRADMARK_AWS(aws_xml_parse)(allocator(), &options) != AWS_OP_SUCCESS) return std::nullopt;
  return std::move(reading.reply);
}

std::string Reply::field(const std::string& name) const {
  const auto found = fields.find(name);
  return found == fields.end() ? "" : found->second;
}

std::string xml_text(std::string_view text) { return replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"); }

}  // namespace gradmark::s3
