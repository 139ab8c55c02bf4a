#include "weights/weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <regex>
#include <span>

#include "base/error.h"
#include "base/process/threads.h"
#include "weights/checkpoint.h"

namespace gradmark {
namespace {

// Wrappers put these prefixes before every name of a saved model, and BERT's first files had their own names for norms.
std::string plain_name(const std::string& name) {
  for (const std::string_view prefix : {"module.", "_orig_mod.", "transformer.", "bert."}) {
    if (name.starts_with(prefix)) return plain_name(name.substr(prefix.size()));
  }
  const std::string stem = name.substr(0, name.rfind('.') + 1);
  if (name.ends_with("LayerNorm.gamma")) return stem + "weight";
  return name.ends_with("LayerNorm.beta") ? stem + "bias" : name;
}

// transformers' ResNet has torchvision's layers under names of its own.
std::string torchvision_name(const std::string& name) {
  static const std::regex layer(
      R"(resnet\.(?:embedder\.embedder|encoder\.stages\.(\d)\.layers\.(\d{1,3})\.(?:shortcut|layer\.(\d))))"
      R"(\.(convolution|normalization)(\.\w{1,20}))");
  if (name == "classifier.1.weight" || name == "classifier.1.bias") return "fc" + name.substr(name.rfind('.'));
  std::smatch parts;
  if (!std::regex_match(name, parts, layer)) return name;
  const bool convolves = parts[4] == "convolution";
  const auto from_one = [&](int part) { return parts[part].matched ? *parts[part].first - '0' + 1 : 1; };
  const std::string block = parts[1].matched ? fmt::format("layer{}.{}.", from_one(1), parts[2].str()) : "";
  if (parts[1].matched && !parts[3].matched)
    return fmt::format("{}downsample.{}{}", block, convolves ? 0 : 1, parts[5].str());
  return fmt::format("{}{}{}{}", block, convolves ? "conv" : "bn", from_one(3), parts[5].str());
}

// A 1x1 convolution's weight may stand for a linear layer's, and a table may be stored as a batch of one.
bool is_same_shape(Shape stored, Shape wanted) {
  if (stored.size() == wanted.size()) return stored == wanted;
  std::erase(stored, 1);
  std::erase(wanted, 1);
  return stored == wanted;
}

}  // namespace

std::vector<float> FreshWeights::operator()(const Parameter& parameter) const {
  constexpr int64_t kPart = 1 << 18;
  const Random stream = stream_of(parameter);
  const int64_t count = element_count(parameter.shape);
  std::vector<float> values(count);
  const auto draw = [&](int64_t part) {
    Random random = stream;
    random.skip(part * kPart);
    for (float& value : std::span(values).subspan(part * kPart, std::min(kPart, count - part * kPart)))
      value = parameter.centre + parameter.spread * static_cast<float>(random.uniform(-1, 1));
  };
  if (count <= kPart) {
    draw(0);
  } else {
    for_each_in_parallel((count + kPart - 1) / kPart, threads, draw);
  }
  for (size_t i = 0; parameter.identity && i < values.size(); i += parameter.shape[1] + 1) values[i] = 1;
  return values;
}

Weights load_weights(const std::filesystem::path& file, const Graph& graph, std::vector<std::string>* fresh) {
  const auto checkpoint = std::make_shared<const Checkpoint>(file);
  const auto& tensors = checkpoint->tensors();
  const auto refuse = [&](const std::string& cause) {
    throw InputError(fmt::format("{}: {}", file.string(), cause),
                     "the weights must be this very model's, under the names that docs/models.md gives for it");
  };
  const bool is_transformers_resnet = std::ranges::any_of(
      tensors, [](const auto& entry) { return plain_name(entry.first).starts_with("resnet.embedder."); });
  std::map<std::string, std::string> unused;
  for (const auto& [name, shard] : tensors) {
    if (name.ends_with(".num_batches_tracked")) continue;
    unused.emplace(is_transformers_resnet ? torchvision_name(plain_name(name)) : plain_name(name), name);
  }
  std::map<std::string, std::string> stored_as;
  for (const Parameter& parameter : graph.parameters) {
    const auto found = unused.find(parameter.name);
    if (found == unused.end() && parameter.may_be_fresh) {
      if (fresh != nullptr) fresh->push_back(parameter.name);
      continue;
    }
    if (found == unused.end()) refuse(fmt::format("it has no tensor named {}", parameter.name));
    const SafetensorsFile::Entry& entry = tensors.at(found->second)->entries().at(found->second);
    if (!entry.floating_type()) {
      refuse(fmt::format("{} holds {}, not floating-point numbers of 16 bits or more, as in a quantised checkpoint",
                         parameter.name, entry.type));
    }
    if (!is_same_shape(entry.shape, parameter.shape)) {
      refuse(fmt::format("{} is {}, and the model needs {}", parameter.name, to_string(entry.shape),
                         to_string(parameter.shape)));
    }
    stored_as.insert(unused.extract(found));
  }
  // ResNet-101's file holds every name of ResNet-50's; loading just those would give nonsense.
  for (const auto& entry : unused) {
    const std::string& name = entry.first;
    if (std::ranges::none_of(graph.spare_weights,
                             [&](const std::string& part) { return name.find(part) != std::string::npos; }))
      refuse(fmt::format("the model has no place for its tensor {}", name));
  }
  return {[checkpoint, stored_as](const Parameter& parameter) -> HostTensor {
    const auto found = stored_as.find(parameter.name);
    return found != stored_as.end() ? checkpoint->tensors().at(found->second)->tensor(found->second)
                                    : FreshWeights()(parameter);
  }};
}

}  // namespace gradmark
