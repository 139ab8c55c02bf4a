#include "engines/registry.h"

#include <fmt/format.h>
#include "engine_folders.h"
#include "engines/catalog/abilities.h"

namespace gradmark {

#define GRADMARK_DECLARE_ENGINE(folder) const Engine& folder##_engine();
#define GRADMARK_ENGINE_ENTRY(folder) {#folder, folder##_engine},

GRADMARK_ENGINE_FOLDERS(GRADMARK_DECLARE_ENGINE)

const Engine& engine_of(const EngineInfo& info) {
  static const std::map<std::string_view, const Engine& (*)()> by_folder{
      GRADMARK_ENGINE_FOLDERS(GRADMARK_ENGINE_ENTRY)};
  return by_folder.at(info.folder)();
}

std::optional<Diagnostic> unsupported_reason(const EngineInfo& info, const Graph& graph,
                                             const EngineSettings& settings) {
  if (info.is_runtime && settings.mode == Mode::kTrain)
    return Diagnostic{fmt::format("the {} engine does not train", info.name), "use --engine torch or tuned"};
  const bool is_int8 = settings.precision == Precision::kInt8;
  if (is_int8 && settings.mode == Mode::kTrain) return Diagnostic{"int8 is for inference", "use another --precision"};
  if (graph.handwritten() != nullptr && !settings.strategy.is_plain())
    return Diagnostic{"this model's loops cannot be divided into blocks", "drop --shard, --accumulate and --recompute"};
  if (auto reason = engine_of(info).unavailable_reason(graph, settings)) return reason;
  if (auto reason = info.lacks_precision(settings.precision, settings.device)) return reason;
  if (is_int8 && !graph.nodes.empty() && int8_convolutions(graph, settings.device).empty())
    return Diagnostic{"int8 is for the convolutions of image classifiers, and this model has none that it takes",
                      "use another --precision"};
  return info.lacks_graph(graph);
}

}  // namespace gradmark
