#include "graph/weights.h"

#include <fmt/format.h>

#include <map>
#include <memory>

#include "base/error.h"
#include "base/random.h"
#include "graph/safetensors.h"

namespace gradmark {
namespace {

// Wrappers for data parallelism and compilation put these before every name of a saved model.
std::string_view without_wrappers(std::string_view name) {
  for (const std::string_view prefix : {"module.", "_orig_mod."}) {
    if (name.starts_with(prefix)) return without_wrappers(name.substr(prefix.size()));
  }
  return name;
}

}  // namespace

Weights random_weights(uint64_t seed) {
  return [seed](const Parameter& parameter) {
    uint64_t key = seed;
    for (const char c : parameter.name) key = Random{key, static_cast<uint8_t>(c)}.next();
    Random random{key};
    std::vector<float> values(element_count(parameter.shape));
    for (float& value : values) value = parameter.centre + parameter.spread * static_cast<float>(random.uniform(-1, 1));
    return values;
  };
}

Weights load_weights(const std::filesystem::path& file, const Graph& graph) {
  const auto tensors = std::make_shared<SafetensorsFile>(file);
  const auto refuse = [&](const std::string& cause) {
    throw InputError(fmt::format("{}: {}", file.string(), cause),
                     "--weights needs a file for this very model, under timm's or torchvision's names");
  };
  std::map<std::string, std::string> unused;
  for (const auto& [name, entry] : tensors->entries()) {
    if (!name.ends_with(".num_batches_tracked")) unused.emplace(without_wrappers(name), name);
  }
  std::map<std::string, std::string> stored_as;
  for (const Parameter& parameter : graph.parameters) {
    const auto found = unused.find(parameter.name);
    if (found == unused.end()) refuse(fmt::format("it has no tensor named {}", parameter.name));
    const SafetensorsFile::Entry& entry = tensors->entries().at(found->second);
    if (entry.shape != parameter.shape) {
      refuse(fmt::format("{} is {}, and the model needs {}", parameter.name, to_string(entry.shape),
                         to_string(parameter.shape)));
    }
    if (!entry.is_floating())
      refuse(fmt::format("{} holds {}, not floating-point numbers", parameter.name, entry.type));
    stored_as.insert(unused.extract(found));
  }
  // ResNet-101's file holds every name of ResNet-50's; loading just those would give nonsense.
  if (!unused.empty()) refuse(fmt::format("the model has no place for its tensor {}", unused.begin()->first));
  return [tensors, stored_as](const Parameter& parameter) { return tensors->floats(stored_as.at(parameter.name)); };
}

}  // namespace gradmark
