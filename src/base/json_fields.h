#pragma once

#include "base/json.h"

// Members to and from JSON keys of the same names. A key that is absent leaves its member as it is.
namespace gradmark {

template <class T>
void read_field(const Json& json, const char* key, T& member) {
  if (const auto found = json.find(key); found != json.end()) member = found->template get<T>();
}

}  // namespace gradmark

#define GRADMARK_WRITE_FIELD(name) json[#name] = object.name;
#define GRADMARK_READ_FIELD(name) read_field(json, #name, object.name);
#define GRADMARK_WRITE_FIELDS(...) NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(GRADMARK_WRITE_FIELD, __VA_ARGS__))
#define GRADMARK_READ_FIELDS(...) NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(GRADMARK_READ_FIELD, __VA_ARGS__))

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in parentheses.
#define GRADMARK_JSON(Type, ...)                                                      \
  void to_json(Json& json, const Type& object) { GRADMARK_WRITE_FIELDS(__VA_ARGS__) } \
  void from_json(const Json& json, Type& object) { GRADMARK_READ_FIELDS(__VA_ARGS__) }
// `last` is a macro that stands for more names.
#define GRADMARK_JSON_IN_PARTS(Type, last, ...)                                                                   \
  void to_json(Json& json, const Type& object) { GRADMARK_WRITE_FIELDS(__VA_ARGS__) GRADMARK_WRITE_FIELDS(last) } \
  void from_json(const Json& json, Type& object) { GRADMARK_READ_FIELDS(__VA_ARGS__) GRADMARK_READ_FIELDS(last) }
// NOLINTEND(bugprone-macro-parentheses)
