#include "models/families.h"

namespace gradmark {
namespace {

void define_tiny_net(const Builder& b, const ModelSize& size) {
  Value x = imagenet_input(b, size);
  x = b.scope("conv").conv(x, {.channels = 32, .kernel = 3, .stride = 2});
  x = b.relu(b.scope("bn").batch_norm(x));
  b.classify(b.scope("fc").linear(b.flatten(x), size.classes));
}

}  // namespace

Model tiny_net() {
  return {.name = "tiny-net", .summary = "one convolution", .image_size = 32, .define = define_tiny_net};
}

}  // namespace gradmark
