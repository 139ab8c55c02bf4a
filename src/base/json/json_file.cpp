#include "base/json/json_file.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/io/lines.h"
#include "base/json/size.h"

namespace gradmark {

nlohmann::json read_json_object(const fs::path& file, int64_t most_values, const std::string& remedy) {
  const auto refusal = [&](const std::string& cause) {
    return InputError(fmt::format("{}: {}", file.string(), cause), remedy);
  };
  const std::string text = read_text(file, 50 * most_values);
  if (const auto excess = json_excess(text, 32, most_values)) throw refusal("it " + *excess);
  try {
    nlohmann::json json = nlohmann::json::parse(text);
    if (!json.is_object()) throw refusal("it is not a JSON object");
    return json;
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    throw refusal(fmt::format("it is not JSON:{}", message.substr(message.find(']') + 1)));
  }
}

}  // namespace gradmark
