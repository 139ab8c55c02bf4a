#pragma once

#include <aws/common/byte_buf.h>
#include <aws/common/string.h>

#include <string>
#include <string_view>

// AWS's libraries are loaded by name. So they, and the OpenSSL that they need, cost other commands no time.
namespace gradmark::s3 {

// Loads and initialises them first, if need be. Throws InputError if they or the symbol are not there.
void* find_symbol(const char* name);

template <class Function>
Function* function_named(const char* name) {
  return reinterpret_cast<Function*>(find_symbol(name));
}

// The function with the type that its header gives it.
#define GRADMARK_AWS(name)                                                             \
  [] {                                                                                 \
    static auto* const function = gradmark::s3::function_named<decltype(name)>(#name); \
    return function;                                                                   \
  }()

aws_allocator* allocator();

inline aws_byte_cursor cursor_of(std::string_view text) {
  return {text.size(), reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()))};
}
inline std::string_view view_of(aws_byte_cursor cursor) {
  return {reinterpret_cast<const char*>(cursor.ptr), cursor.len};
}
inline std::string_view view_of(const aws_string* text) {
  return {reinterpret_cast<const char*>(text->bytes), text->len};
}

// Runs one of the functions that append to a buffer, and returns what it appended.
template <class Append>
std::string appended_by(const Append& append) {
  aws_byte_buf buffer{};
  GRADMARK_AWS(aws_byte_buf_init)(&buffer, allocator(), 64);
  append(&buffer);
  std::string text(reinterpret_cast<const char*>(buffer.buffer), buffer.len);
  GRADMARK_AWS(aws_byte_buf_clean_up)(&buffer);
  return text;
}

}  // namespace gradmark::s3
