#include "options/model_of.h"

#include <fmt/format.h>

#include "base/error.h"
#include "models/catalog.h"
#include "models/hugging_face/config.h"
#include "models/hugging_face/folder.h"
#include "onnx/file.h"
#include "weights/checkpoint.h"

namespace gradmark {

std::string model_name(std::string_view text) {
  if (is_onnx_file(text)) return std::string(text);
  if (lower_case(text) == "llama") return "llama";
  if (is_model_folder(text)) {
    const std::string name(text.substr(0, text.find_last_not_of('/') + 1));
    return is_model_folder(name) ? name : std::string(text);
  }
  std::error_code ignored;
  const bool is_built_in = std::ranges::count(all_models(), lower_case(text), &Model::name) > 0;
  return !is_built_in && fs::is_directory(text, ignored) ? fmt::format("./{}", text) : find_model(text).name;
}

const Model& model_like(const Case& settings) {
  static const Model file = without_images({.sequence_length = 1});
  const std::string name = settings.model.value_or("resnet50");
  if (settings.endpoint.url) return find_model("llama-135m");
  return is_onnx_file(name) ? file : find_model(name == "llama" || is_model_folder(name) ? "llama-135m" : name);
}

Model model_of(const Case& settings) {
  const std::string name = settings.model.value_or("");
  if (name == "llama") return read_config(name, settings.size.config.value_or("config.json"));
  if (is_model_folder(name)) return folder_model(name);
  if (!is_onnx_file(name)) return find_model(name);
  // A sweep asks for the same file at each of its batches.
  static std::map<std::tuple<std::string, std::optional<std::string>, std::optional<int>>, Model> parsed;
  const std::tuple key{name, settings.size.shape, settings.size.sequence_length};
  if (!parsed.contains(key)) parsed[key] = std::apply(onnx_file_model, key);
  const Model& model = parsed[key];
  if (model.only_batch && settings.batch && settings.batch != model.only_batch) {
    throw InputError(
        fmt::format("{} is fixed at batch {}, and {} was asked for", name, *model.only_batch, *settings.batch),
        "drop --batch, or make the batch axis dynamic in the file and in --shape, where N marks it");
  }
  return model;
}

std::optional<std::string> weights_for(const Model& model, const Case& settings) {
  if (settings.weights || !model.folder) return settings.weights;
  const std::optional<fs::path> found = checkpoint_in(*model.folder);
  return found ? std::optional(found->string()) : std::nullopt;
}

ModelSize size_for(const Model& model, const Case& settings) {
  ModelSize size = model.usual_size(settings.mode, 1);
  size.image_size = settings.size.image_size.value_or(size.image_size);
  size.classes = settings.size.classes.value_or(size.classes);
  size.sequence_length =
      settings.serving.prompt_tokens.value_or(settings.size.sequence_length.value_or(size.sequence_length));
  size.new_tokens = settings.serving.new_tokens.value_or(size.new_tokens);
  size.lora_rank = settings.size.lora.value_or(0);
  if (settings.input.preprocessing == Preprocessing::kTfCnnBenchmarks)
    size.normalize = {std::vector(3, 127.5F), std::vector(3, 127.5F)};
  if (settings.input.preprocessing == Preprocessing::kNvidia) size.normalize = {{123.68F, 116.78F, 103.94F}, {1, 1, 1}};
  return size;
}

ImageRecipe recipe_for(const Model& model, const Case& settings) {
  ImageRecipe recipe = model.recipe.value_or(ImageRecipe());
  if (settings.input.preprocessing) recipe = {.least_area = 0.05, .central_share = 0.875};
  recipe.distorts_colours = settings.input.distortions;
  return recipe;
}

}  // namespace gradmark
