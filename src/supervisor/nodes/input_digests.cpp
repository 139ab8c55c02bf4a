#include "supervisor/nodes/input_digests.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>

#include "base/math/random.h"
#include "base/text/units.h"
#include "data/storage/store.h"
#include "graph/counts.h"
#include "models/fingerprint.h"
#include "models/hugging_face/folder.h"
#include "onnx/file.h"
#include "options/inputs.h"
#include "options/model_of.h"
#include "weights/checkpoint.h"

namespace gradmark {
namespace {

// Reading all of a large file would take long, and fill the page cache.
constexpr int kSampledPlaces = 64;

std::string model_content(const Case& settings) {
  const Model model = model_of(settings);
  const std::string lengths = model.sequence_length > 0 ? fmt::format(", usual length {}", model.sequence_length) : "";
  return fmt::format("{}{}, fingerprint {}",
                     format_count(parameter_count(model.build(size_for(model, settings))), "parameter"), lengths,
                     fingerprint_of(model));
}

std::string weights_content(const Case& settings) {
  const std::optional<std::string> weights = weights_for(model_of(settings), settings);
  if (!weights) return "fresh weights";
  int64_t bytes = 0;
  uint64_t digest = 0;
  for (const fs::path& path : Checkpoint(*weights).files()) {
    const Descriptor file = open_for_reading(path);
    const int64_t size = size_of(file);
    bytes += size;
    for (int place = 0; place < kSampledPlaces; ++place) {
      std::array<char, 1024> block{};
      const ssize_t count = ::pread(file.get(), block.data(), block.size(), size * place / kSampledPlaces);
      digest = digest_of({block.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))}, digest);
    }
  }
  return fmt::format("{}, digest {:016x}", format_count(bytes, "byte"), digest);
}

std::string data_content(const Case& settings) {
  const DataSet data = data_set_of(settings, [](double) {});
  uint64_t digest = 0;
  for (const DataFile& file : data.files) digest = digest_of(file.name, digest);
  for (const int64_t file : data.sample_of_files(kSampledPlaces))
    digest = digest_of(std::to_string(store_of(data.path_of(file)).size(data.path_of(file)).value_or(-1)), digest);
  return fmt::format("{}, names and sizes {:016x}", format_count(std::ssize(data.files), "file"), digest);
}

struct InputReader {
  std::string name;
  std::string (*content)(const Case&);
  bool must_match;
};

std::vector<InputReader> readers_for(const Case& c) {
  std::vector<InputReader> readers;
  if (c.model == "llama") readers.push_back({"--config " + c.size.config.value_or("config.json"), model_content, true});
  const std::string model = c.model.value_or("");
  if (is_onnx_file(model) || is_model_folder(model)) readers.push_back({model, model_content, true});
  // In inference on real data, the ranks' accuracies are pooled. Shards are each read by their own rank.
  const bool one_model = (c.mode == Mode::kInfer && c.reads_data()) || c.exchange.shard > Shard::kNone;
  if (c.weights || is_model_folder(model))
    readers.push_back({c.weights ? "--weights " + *c.weights : model + "/*.safetensors", weights_content, one_model});
  if (c.reads_data()) {
    const std::string usual_split = c.mode == Mode::kInfer ? " for inference" : "";
    readers.push_back(
        {"--data " + c.input.data + (c.input.split ? " --split " + *c.input.split : usual_split), data_content, false});
  }
  return readers;
}

std::optional<std::string> difference_in(const std::string& name, const std::vector<InputDigest>& node_0,
                                         const std::vector<InputDigest>& other) {
  const auto ours = std::ranges::find(node_0, name, &InputDigest::name);
  const auto theirs = std::ranges::find(other, name, &InputDigest::name);
  if (ours == node_0.end() || theirs == other.end() || ours->content == theirs->content) return std::nullopt;
  return fmt::format("holds another `{}` ({}) than node 0 ({})", name, theirs->content, ours->content);
}

}  // namespace

std::vector<InputDigest> input_digests(const std::vector<PlannedCase>& cases) {
  std::vector<InputDigest> inputs;
  for (const PlannedCase& planned : cases) {
    for (const InputReader& reader : readers_for(planned.settings)) {
      const auto known = std::ranges::find(inputs, reader.name, &InputDigest::name);
      InputDigest& input =
          known != inputs.end() ? *known : inputs.emplace_back(reader.name, reader.content(planned.settings));
      input.must_match = input.must_match || reader.must_match;
    }
  }
  return inputs;
}

std::optional<std::string> fatal_difference(const std::vector<InputDigest>& node_0,
                                            const std::vector<InputDigest>& other) {
  for (const InputDigest& input : node_0) {
    if (auto difference = difference_in(input.name, node_0, other); difference && input.must_match) return difference;
  }
  return std::nullopt;
}

std::vector<std::string> differences_for(const Case& settings, const std::vector<InputDigest>& node_0,
                                         const std::vector<InputDigest>& other) {
  std::vector<std::string> differences;
  for (const InputReader& reader : readers_for(settings)) {
    if (auto difference = difference_in(reader.name, node_0, other)) differences.push_back(std::move(*difference));
  }
  return differences;
}

}  // namespace gradmark
