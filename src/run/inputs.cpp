#include "run/inputs.h"

#include <set>
#include <tuple>

#include "data/generate.h"
#include "graph/weights.h"
#include "machine/cpu.h"
#include "models/catalog.h"

namespace gradmark {

DataSet data_set_of(const Case& settings, const ProgressCallback& making_sample) {
  DataRequest request{settings.data, settings.split, settings.mode == Mode::kInfer, settings.label_offset};
  if (settings.data == "sample") {
    request.path = sample_data(usable_threads(), making_sample).string();
    request.label_offset = 1;
  }
  return open_data_set(request);
}

void check_inputs(const std::vector<PlannedCase>& cases, const ProgressCallback& making_sample) {
  std::set<std::pair<std::string, std::optional<int>>> models;
  std::set<std::string> data;
  for (const auto& [settings, requested] : cases) {
    if (settings.model && models.emplace(*settings.model, settings.image_size).second) {
      const Model& model = find_model(*settings.model);
      const Graph graph = model.build(1, settings.image_size.value_or(model.image_size));
      if (settings.weights) load_weights(*settings.weights, graph);
    }
    if (settings.reads_data() && data.insert(settings.data).second) data_set_of(settings, making_sample);
  }
}

}  // namespace gradmark
