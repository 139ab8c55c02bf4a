#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>

#include "base/images.h"
#include "graph/builder.h"
#include "graph/settings.h"

namespace gradmark {

// What a graph is built for. Sizes that do not apply to the model are 0.
struct ModelSize {
  Mode mode = Mode::kTrain;
  int batch = 1;
  int image_size = 0;
  int classes = 0;
  // In generation, the prompt's.
  int sequence_length = 0;
  int new_tokens = 0;
  int lora_rank = 0;
  // Off only to compare with other code.
  bool drops_out = true;
  // The same for a transformer's depth. 0 leaves it whole.
  int most_layers = 0;
  // The same for a language model's vocabulary.
  int most_words = 0;
  // In place of the model's own.
  std::optional<op::Normalize> normalize;

  int layers(int all) const { return most_layers > 0 ? std::min(most_layers, all) : all; }
  int words(int all) const { return most_words > 0 ? std::min(most_words, all) : all; }
};

struct Model {
  std::string name;
  std::string summary;
  std::string unit = "images/s";
  // What people customarily run on one accelerator, and what suits four cores.
  int usual_batch = 256;
  int cpu_batch = 16;
  // The usual sizes; 0 for what it does not have.
  int image_size = 224;
  int classes = 1000;
  int sequence_length = 0;
  int longest_sequence = 1 << 20;
  // Set if it can run on a data set of labelled images.
  std::optional<ImageRecipe> recipe = ImageRecipe();
  // It generates in inference, and takes LoRA in training.
  bool is_language_model = false;
  Optimizer optimizer;
  // For a file that allows no other.
  std::optional<int> only_batch;
  // The Hugging Face folder that it came from.
  std::optional<std::string> folder;
  // What was assumed in reading a file.
  std::vector<std::string> notes;
  std::function<void(Builder, const ModelSize&)> define;

  ModelSize usual_size(Mode mode, int batch) const;
  // Throws InputError if it cannot have that size.
  Graph build(const ModelSize& size) const;
  // For training.
  Graph build(int batch, int side) const;
};

// These add the input of RGB bytes, normalised with ImageNet's statistics or to between -1 and 1.
Value imagenet_input(const Builder& b, const ModelSize& size);
Value symmetric_input(const Builder& b, const ModelSize& size);
// With as many channels as there are means.
Value image_input(const Builder& b, const ModelSize& size, op::Normalize normalize);

// A model that takes no images.
Model without_images(Model model);

}  // namespace gradmark
