#include "engines/onnxruntime/placement.h"

#include <fmt/format.h>

#include <map>

#include "base/contains.h"
#include "base/json/json.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace gradmark {
namespace {

// A shape has 8 bytes for each axis.
constexpr int64_t kLargestShapeBytes = 1024;

std::string text_under(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

bool handles_only_shapes(const Json& node) {
  // These read no value of their input.
  if (contains({"Shape", "Size"}, text_under(node, "op_name"))) return true;
  return std::ranges::all_of(std::array{"activation_size", "output_size"}, [&](const char* key) {
    return parse_number<int64_t>(text_under(node, key)).value_or(INT64_MAX) <= kLargestShapeBytes;
  });
}

}  // namespace

std::optional<Diagnostic> cpu_fallback_warning(std::string_view profile) {
  const Json events = Json::parse(profile, nullptr, /*allow_exceptions=*/false);
  int64_t nodes = 0;
  int64_t on_cpu = 0;
  std::map<std::string, int64_t> by_operator;
  for (const Json& event : events) {
    const auto node = event.find("args");
    if (node == event.end() || text_under(*node, "provider").empty()) continue;
    ++nodes;
    if (text_under(*node, "provider") != "CPUExecutionProvider" || handles_only_shapes(*node)) continue;
    ++on_cpu;
    ++by_operator[text_under(*node, "op_name")];
  }
  if (nodes == 0) {
    return Diagnostic{"ONNX Runtime's profile could not be read, so whether it ran nodes on the CPU was not tested",
                      "check that TMPDIR can be written to"};
  }
  if (on_cpu == 0) return std::nullopt;
  std::vector<std::string> operators;
  operators.reserve(by_operator.size());
  for (const auto& [name, count] : by_operator) operators.push_back(fmt::format("{} {}", count, name));
  return Diagnostic{fmt::format("ONNX Runtime ran {} of {} on the CPU ({}), so the result is not the GPU's alone",
                                format_count(on_cpu), format_count(nodes, "node"), join(operators, ", ")),
                    "export the model with operators, types and an opset that its CUDA provider has"};
}

}  // namespace gradmark
