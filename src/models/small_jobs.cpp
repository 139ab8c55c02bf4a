#include "models/families.h"

// The Keras examples that Max Woolf timed in "Benchmarking TensorFlow on Cloud CPUs".
namespace gradmark {
namespace {

Value unit_range_input(const Builder& b, const ModelSize& size, size_t channels) {
  return image_input(b, size, {.mean = std::vector(channels, 0.0F), .deviation = std::vector(channels, 255.0F)});
}

Value small_conv(const Builder& b, const Value& x, int channels, int padding) {
  return b.relu(b.with(&Builder::Style::by_fan_in, true)
                    .conv(x, {.channels = channels, .kernel = 3, .padding = padding, .bias = true}));
}

void mnist_mlp(const Builder& b, const ModelSize& size) {
  Value x = b.flatten(unit_range_input(b, size, 1));
  for (const char* name : {"fc1", "fc2"}) x = b.dropout(b.relu(b.scope(name).linear(x, 512)), 0.2F);
  b.classify(b.scope("fc3").linear(x, size.classes));
}

void mnist_cnn(const Builder& b, const ModelSize& size) {
  Value x = small_conv(b.scope("conv2"), small_conv(b.scope("conv1"), unit_range_input(b, size, 1), 32, 0), 64, 0);
  x = b.flatten(b.dropout(b.max_pool(x, {}), 0.25F));
  b.classify(b.scope("fc2").linear(b.dropout(b.relu(b.scope("fc1").linear(x, 128)), 0.5F), size.classes));
}

void cifar10_cnn(const Builder& b, const ModelSize& size) {
  Value x = unit_range_input(b, size, 3);
  for (int stage = 0; stage < 2; ++stage) {
    x = small_conv(b.scope("conv", 2 * stage), x, 32 << stage, 1);
    x = b.dropout(b.max_pool(small_conv(b.scope("conv", 2 * stage + 1), x, 32 << stage, 0), {}), 0.25F);
  }
  x = b.dropout(b.relu(b.scope("fc1").linear(b.flatten(x), 512)), 0.5F);
  b.classify(b.scope("fc2").linear(x, size.classes));
}

Value embedded_text(const Builder& b, const ModelSize& size, int vocabulary, int features) {
  const Value tokens = b.scope("tokens").indices(vocabulary, {size.batch, size.sequence_length});
  return b.scope("embedding").embedding(tokens, vocabulary, features);
}

void imdb_bilstm(const Builder& b, const ModelSize& size) {
  const Value x = b.scope("lstm").lstm(embedded_text(b, size, 20'000, 128), {.hidden = 64, .directions = 2});
  b.classify_binary(b.scope("fc").linear(b.dropout(x, 0.5F), 1));
}

void imdb_fasttext(const Builder& b, const ModelSize& size) {
  // 20,000 words and their pairs. The example counts the pairs in its data, and this is a round figure for that.
  constexpr int kWordsAndPairs = 1'200'000;
  b.classify_binary(
      b.scope("fc").linear(b.summarize(embedded_text(b, size, kWordsAndPairs, 50), op::Summarize::kMean), 1));
}

void char_lstm(const Builder& b, const ModelSize& size) {
  // In the example's text of Nietzsche.
  constexpr int kCharacters = 57;
  const Value text =
      b.one_hot(b.scope("characters").indices(kCharacters, {size.batch, size.sequence_length}), kCharacters);
  b.classify(b.scope("fc").linear(b.scope("lstm").lstm(text, {.hidden = 128}), kCharacters));
}

// With Keras's constants.
constexpr Optimizer keras(OptimizerKind kind, double rate) {
  return {.kind = kind,
          .learning_rate = rate,
          .weight_decay = 0,
          .rms_decay = kind == OptimizerKind::kAdadelta ? 0.95 : 0.9};
}

}  // namespace

std::vector<Model> small_jobs() {
  using Training = ImageRecipe::Training;
  const ImageRecipe grey{.training = Training::kWhole, .central_share = 1, .channels = 1};
  const Optimizer adam = keras(OptimizerKind::kAdam, 1e-3);
  std::vector<Model> models{{.name = "mnist-mlp",
                             .summary = "two dense layers",
                             .usual_batch = 128,
                             .image_size = 28,
                             .classes = 10,
                             .recipe = grey,
                             .optimizer = keras(OptimizerKind::kRmsProp, 1e-3),
                             .define = mnist_mlp},
                            {.name = "mnist-cnn",
                             .summary = "two convolutions",
                             .usual_batch = 128,
                             .image_size = 28,
                             .classes = 10,
                             .recipe = grey,
                             .optimizer = keras(OptimizerKind::kAdadelta, 1),
                             .define = mnist_cnn},
                            {.name = "cifar10-cnn",
                             .summary = "four convolutions",
                             .usual_batch = 32,
                             .image_size = 32,
                             .classes = 10,
                             .recipe = ImageRecipe{.training = Training::kShift, .central_share = 1},
                             .optimizer = keras(OptimizerKind::kRmsProp, 1e-4),
                             .define = cifar10_cnn},
                            without_images({.name = "imdb-bilstm",
                                            .summary = "sentiment by a bidirectional LSTM",
                                            .unit = "sequences/s",
                                            .usual_batch = 32,
                                            .sequence_length = 100,
                                            .optimizer = adam,
                                            .define = imdb_bilstm}),
                            without_images({.name = "imdb-fasttext",
                                            .summary = "sentiment by a bag of words and pairs",
                                            .unit = "sequences/s",
                                            .usual_batch = 32,
                                            .sequence_length = 400,
                                            .optimizer = adam,
                                            .define = imdb_fasttext}),
                            without_images({.name = "char-lstm",
                                            .summary = "the next character by an LSTM",
                                            .unit = "sequences/s",
                                            .usual_batch = 128,
                                            .sequence_length = 40,
                                            .optimizer = keras(OptimizerKind::kRmsProp, 0.01),
                                            .define = char_lstm})};
  for (Model& model : models) model.cpu_batch = model.usual_batch;
  return models;
}

}  // namespace gradmark
