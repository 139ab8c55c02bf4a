#include <array>

#include "models/families.h"
#include "models/inception.h"

// Szegedy et al., "Going Deeper with Convolutions", without the auxiliary classifiers. torchvision's has batch norms,
// and 3x3 convolutions where the paper has 5x5; tf_cnn_benchmarks' is the paper's.
namespace gradmark {
namespace {

struct Mixed {
  const char* name;
  int ones, before_threes, threes, before_fives, fives, after_pool;
};

constexpr std::array<Mixed, 9> kMixed{{{"3a", 64, 96, 128, 16, 32, 32},
                                       {"3b", 128, 128, 192, 32, 96, 64},
                                       {"4a", 192, 96, 208, 16, 48, 64},
                                       {"4b", 160, 112, 224, 24, 64, 64},
                                       {"4c", 128, 128, 256, 24, 64, 64},
                                       {"4d", 112, 144, 288, 32, 64, 64},
                                       {"4e", 256, 160, 320, 32, 128, 128},
                                       {"5a", 256, 160, 320, 32, 128, 128},
                                       {"5b", 384, 192, 384, 48, 128, 128}}};

void define_googlenet(const Builder& b, const ModelSize& size, bool as_in_paper) {
  const auto layer = [&](const Builder& scope, const Value& x, op::Conv conv) {
    conv.bias = as_in_paper;
    return as_in_paper ? scope.relu(scope.with(&Builder::Style::by_fan_in, true).conv(x, conv))
                       : inception::unit(scope, x, conv);
  };
  const auto halve = [&](const Value& x, int kernel) { return b.max_pool(x, {.kernel = kernel, .rounds_up = true}); };
  Value x = halve(layer(b.scope("conv1"), symmetric_input(b, size), {64, 7, 2}), 3);
  x = halve(layer(b.scope("conv3"), layer(b.scope("conv2"), x, {64}), {192, 3}), 3);
  for (const Mixed& m : kMixed) {
    const std::string name = m.name;
    if (name == "4a" || name == "5a") x = halve(x, name == "5a" && !as_in_paper ? 2 : 3);
    const Builder s = b.scope("inception" + name);
    x = s.concat(
        {layer(s.scope("branch1"), x, {m.ones}),
         layer(s.scope("branch2.1"), layer(s.scope("branch2.0"), x, {m.before_threes}), {m.threes, 3}),
         layer(s.scope("branch3.1"), layer(s.scope("branch3.0"), x, {m.before_fives}), {m.fives, as_in_paper ? 5 : 3}),
         layer(s.scope("branch4.1"), s.max_pool(x, {3, 1, 1}), {m.after_pool})});
  }
  b.classify(b.scope("fc").linear(b.dropout(b.global_average_pool(x), as_in_paper ? 0 : 0.2F), size.classes));
  b.graph().spare_weights = {"aux1.", "aux2."};
}

}  // namespace

std::vector<Model> googlenets() {
  return {{.name = "googlenet",
           .summary = "as in torchvision",
           .usual_batch = 128,
           .define = [](const Builder& b, const ModelSize& size) { define_googlenet(b, size, false); }},
          {.name = "googlenet-tf",
           .summary = "the paper's, as in tf_cnn_benchmarks",
           .usual_batch = 128,
           .optimizer = {.learning_rate = 1e-4},
           .define = [](const Builder& b, const ModelSize& size) { define_googlenet(b, size, true); }}};
}

}  // namespace gradmark
