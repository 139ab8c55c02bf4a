#include "models/catalog.h"

#include "base/text.h"
#include "models/resnet.h"

namespace gradmark {

const std::vector<Model>& all_models() {
  static const std::vector<Model> models = resnets();
  return models;
}

const Model& find_model(std::string_view name) {
  std::vector<std::string> names;
  for (const Model& model : all_models()) names.push_back(model.name);
  return all_models()[index_of_choice("model", name, names)];
}

}  // namespace gradmark
