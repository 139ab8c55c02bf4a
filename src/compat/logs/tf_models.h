#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace gradmark {

// A model of tf_cnn_benchmarks, and the built-in one that does the same work.
struct TfModel {
  std::string_view flag;
  std::string_view ours;
  int batch = 32;
  // In the header, if that differs from the flag.
  std::string_view printed;
  std::string_view note;
};

constexpr auto kTfModels = std::to_array<TfModel>({
    {"trivial", "trivial"},
    {"alexnet", "alexnet-tf", 512},
    {"vgg11", "vgg11", 64},
    {"vgg16", "vgg16", 64},
    {"vgg19", "vgg19", 64},
    {"lenet", "lenet", 32, "lenet5"},
    {"googlenet", "googlenet-tf"},
    {"overfeat", "overfeat"},
    {"inception3", "inception3", 32, "", "inception3 is torchvision's, whose arithmetic is nearly the same"},
    {"inception4", "inception4"},
    {"mobilenet", "mobilenet-v2"},
    {"resnet50", "resnet50-v1", 64},
    {"resnet50_v1.5", "resnet50", 64},
    {"resnet50_v2", "resnet50-v2", 64},
    {"resnet101", "resnet101-v1"},
    {"resnet101_v2", "resnet101-v2"},
    {"resnet152", "resnet152-v1"},
    {"resnet152_v2", "resnet152-v2"},
    {"official_resnet18", "resnet18", 32, "", "official_resnet18 runs as torchvision's resnet18"},
    {"official_resnet34", "resnet34", 32, "", "official_resnet34 runs as torchvision's resnet34"},
    {"official_resnet50", "resnet50", 128, "", "official_resnet50 runs as torchvision's resnet50"},
    {"official_resnet101", "resnet101", 32, "", "official_resnet101 runs as torchvision's resnet101"},
    {"official_resnet152", "resnet152", 32, "", "official_resnet152 runs as torchvision's resnet152"},
});

// By its flag or its printed name. Null if there is none.
inline const TfModel* find_tf_model(std::string_view name) {
  const auto* found = std::ranges::find_if(
      kTfModels, [&](const TfModel& model) { return model.flag == name || (model.printed == name && !name.empty()); });
  return found == kTfModels.end() ? nullptr : found;
}

}  // namespace gradmark
