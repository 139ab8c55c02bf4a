#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>

#include "base/diagnostic.h"
#include "base/text/names.h"

namespace gradmark {

// Keeps keys in the order they were set, so that files read well.
using Json = nlohmann::ordered_json;

// A path need not be UTF-8, and JSON must be; such bytes become U+FFFD.
inline std::string to_text(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

inline std::string valid_utf8(const std::string& text) { return Json::parse(to_text(text, -1)); }

inline void to_json(Json& json, const Diagnostic& diagnostic) { json = diagnostic.text(); }

inline void from_json(const Json& json, Diagnostic& diagnostic) {
  diagnostic = Diagnostic::from_text(json.get<std::string>());
}

}  // namespace gradmark

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(gradmark::Json& json, const std::optional<T>& value) {
    if (value) {
      json = *value;
    } else {
      json = nullptr;
    }
  }
  static void from_json(const gradmark::Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.get<T>());
  }
};

template <gradmark::NamedEnum Enum>
struct nlohmann::adl_serializer<Enum> {
  static void to_json(gradmark::Json& json, Enum value) { json = name_of(value); }
  static void from_json(const gradmark::Json& json, Enum& value) {
    value = gradmark::parse_name<Enum>("value", json.get<std::string>());
  }
};
