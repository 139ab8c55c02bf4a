#pragma once

#include "models/model.h"
#include "options/case.h"

// From what a case says to the model that it means. Each throws InputError.
namespace gradmark {

// As the catalogue spells it; or "llama", the path of an ONNX file, or a model's folder, which always has a slash.
std::string model_name(std::string_view text);

// A model that takes the same options as this case's. It reads no file.
const Model& model_like(const Case& settings);

// It reads the config.json, or the ONNX file.
Model model_of(const Case& settings);

// --weights, or else the model's own. Nothing if they are fresh.
std::optional<std::string> weights_for(const Model& model, const Case& settings);

// With the model's usual sizes for those that the case leaves open, and a batch of 1.
ModelSize size_for(const Model& model, const Case& settings);

ImageRecipe recipe_for(const Model& model, const Case& settings);

}  // namespace gradmark
