#pragma once

#include <functional>
#include <string>

#include "base/imagenet.h"
#include "graph/builder.h"

namespace gradmark {

// What a graph is built for.
struct ModelSize {
  int batch = 1;
  int image_size = 224;
  int classes = 1000;
};

struct Model {
  std::string name;
  std::string summary;
  std::string unit = "images/s";
  // What people customarily run on one accelerator.
  int usual_batch = 256;
  int image_size = 224;
  int classes = 1000;
  std::function<void(Builder, const ModelSize&)> define;

  Graph build(int batch, int size) const {
    Graph graph;
    define(Builder(graph), {.batch = batch, .image_size = size, .classes = classes});
    return graph;
  }
};

// Adds the input of RGB bytes, normalised with ImageNet's statistics as timm and torchvision do.
inline Value imagenet_input(const Builder& b, const ModelSize& size) {
  const Value bytes = b.scope("images").input(DataType::kUint8, {size.batch, size.image_size, size.image_size, 3});
  return b.scope("normalize")
      .normalize(bytes, {.mean = {kImagenetMean.begin(), kImagenetMean.end()},
                         .deviation = {kImagenetDeviation.begin(), kImagenetDeviation.end()}});
}

}  // namespace gradmark
