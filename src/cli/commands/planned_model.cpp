#include "cli/commands/planned_model.h"

#include "graph/counts.h"
#include "models/fingerprint.h"
#include "options/model_of.h"

namespace gradmark {

ModelFacts planned_model(const Case& settings) {
  if (settings.endpoint.url) return {.unit = model_like(settings).unit};
  const Model model = model_of(settings);
  return {.parameters = parameter_count(model.build(size_for(model, settings))),
          .unit = model.unit,
          .fingerprint = fingerprint_of(model)};
}

}  // namespace gradmark
