#include "engines/catalog/catalog.h"

#include <fmt/format.h>
#include "base/contains.h"
#include "base/error.h"
#include "engines/catalog/abilities.h"

namespace gradmark {
namespace {

using enum EngineInfo::Devices;

constexpr std::array kEngines{
    EngineInfo{.name = kReferenceEngine,
               .folder = "torch",
               .preference = 1,
               .lacks_graph = torch_lacks,
               .lacks_precision = torch_lacks},
    EngineInfo{.name = kTunedEngine,
               .folder = "cpu",
               .devices = kCpu,
               .preference = 2,
               .compiles = true,
               .lacks_graph = cpu_lacks,
               .lacks_precision = cpu_lacks},
    EngineInfo{.name = kTunedEngine,
               .folder = "cuda",
               .devices = kGpu,
               .lacks_graph = cuda_lacks,
               .lacks_precision = cuda_lacks},
    EngineInfo{.name = "onnxruntime",
               .folder = "onnxruntime",
               .is_runtime = true,
               .lacks_graph = onnxruntime_lacks,
               .lacks_precision = onnxruntime_lacks},
};

}  // namespace

std::span<const EngineInfo> engine_catalog() { return kEngines; }

std::vector<std::string> engine_names() {
  std::vector<std::string> names;
  for (const EngineInfo& engine : kEngines) {
    if (!contains(names, engine.name)) names.emplace_back(engine.name);
  }
  return names;
}

const EngineInfo& engine_info(std::string_view name, const Device& device) {
  index_of_choice("engine", name, engine_names());
  for (const EngineInfo& engine : kEngines) {
    if (engine.name == name && engine.runs_on(device)) return engine;
  }
  throw Unsupported(fmt::format("the {} engine does not run on a {}", name, device.is_cpu() ? "CPU" : "GPU"),
                    "use another --engine or --device");
}

std::vector<const EngineInfo*> engines_for(const std::string& asked, const Graph& graph, const Device& device) {
  if (asked != kAutoEngine) return {&engine_info(asked, device)};
  std::vector<const EngineInfo*> engines;
  for (const EngineInfo& engine : kEngines) {
    if (engine.runs_on(device) && (graph.onnx_file() != nullptr ? engine.is_runtime : engine.preference > 0))
      engines.push_back(&engine);
  }
  std::ranges::stable_sort(engines, std::greater(), &EngineInfo::preference);
  return engines;
}

}  // namespace gradmark
