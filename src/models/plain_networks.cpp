#include <array>

#include "models/families.h"

// Chains of convolutions and dense layers with no normalisation. AlexNet and VGG are torchvision's, under its names;
// the others are tf_cnn_benchmarks'.
namespace gradmark {
namespace {

// Numbers its layers as torch.nn.Sequential does.
class Chain {
 public:
  Chain(const Builder& b, Value x)
      : root_(b.with(&Builder::Style::by_fan_in, true)), b_(root_.scope("features")), x_(std::move(x)) {}

  Chain& conv(op::Conv conv) {
    conv.bias = true;
    return then(next().conv(x_, conv)).relu();
  }
  Chain& pool(int kernel) { return then(next().max_pool(x_, {.kernel = kernel})); }
  Chain& flatten() {
    b_ = root_.scope("classifier");
    index_ = 0;
    return then(root_.flatten(x_));
  }
  Chain& dense(int features) { return then(next().linear(x_, features)).relu(); }
  Chain& dropout() { return then(next().dropout(x_, 0.5F)); }
  void classify(int classes) { root_.classify(next().linear(x_, classes)); }

 private:
  Builder next() { return b_.scope(std::to_string(index_++)); }
  Chain& relu() { return then(next().relu(x_)); }
  Chain& then(Value x) {
    x_ = std::move(x);
    return *this;
  }

  Builder root_;
  Builder b_;
  Value x_;
  int index_ = 0;
};

Model alexnet(std::string name, std::string summary, int side, int padding, int fourth_width) {
  const auto define = [=](const Builder& b, const ModelSize& size) {
    Chain chain(b, imagenet_input(b, size));
    chain.conv({64, 11, 4, padding}).pool(3).conv({192, 5}).pool(3);
    chain.conv({384, 3}).conv({fourth_width, 3}).conv({256, 3}).pool(3);
    chain.flatten().dropout().dense(4096).dropout().dense(4096).classify(size.classes);
  };
  return {.name = std::move(name),
          .summary = std::move(summary),
          .usual_batch = 512,
          .cpu_batch = 64,
          .image_size = side,
          .define = define};
}

Model vgg(std::string name, std::array<int, 5> depths) {
  const auto define = [=](const Builder& b, const ModelSize& size) {
    Chain chain(b, imagenet_input(b, size));
    for (int stage = 0; stage < 5; ++stage) {
      for (int i = 0; i < depths.at(stage); ++i) chain.conv({std::min(64 << stage, 512), 3});
      chain.pool(2);
    }
    chain.flatten().dense(4096).dropout().dense(4096).dropout().classify(size.classes);
  };
  return {.name = std::move(name), .summary = "as in torchvision", .usual_batch = 64, .cpu_batch = 8, .define = define};
}

void overfeat(const Builder& b, const ModelSize& size) {
  Chain chain(b, imagenet_input(b, size));
  chain.conv({96, 11, 4, 0}).pool(2).conv({256, 5, 1, 0}).pool(2);
  chain.conv({512, 3}).conv({1024, 3}).conv({1024, 3}).pool(2);
  chain.flatten().dense(3072).dropout().dense(4096).dropout().classify(size.classes);
}

void lenet(const Builder& b, const ModelSize& size) {
  Chain chain(b, imagenet_input(b, size));
  chain.conv({32, 5}).pool(2).conv({64, 5}).pool(2).flatten().dense(512).classify(size.classes);
}

void trivial(const Builder& b, const ModelSize& size) {
  Chain(b, imagenet_input(b, size)).flatten().dense(1).dense(4096).classify(size.classes);
}

}  // namespace

std::vector<Model> plain_networks() {
  std::vector<Model> models{
      alexnet("alexnet", "as in torchvision", 224, 2, 256),
      alexnet("alexnet-tf", "tf_cnn_benchmarks': a wider fourth layer", 227, 0, 384),
      vgg("vgg11", {1, 1, 2, 2, 2}),
      vgg("vgg16", {2, 2, 3, 3, 3}),
      vgg("vgg19", {2, 2, 4, 4, 4}),
      {.name = "overfeat", .summary = "the fast model", .usual_batch = 32, .image_size = 231, .define = overfeat},
      {.name = "lenet",
       .summary = "as in tf_cnn_benchmarks",
       .usual_batch = 32,
       .cpu_batch = 32,
       .image_size = 28,
       .define = lenet},
      {.name = "trivial",
       .summary = "next to no compute: a test of the input",
       .usual_batch = 32,
       .cpu_batch = 32,
       .image_size = 227,
       .define = trivial}};
  // With no batch norm and no warm-up, the papers' rate can diverge on a small batch.
  for (Model& model : models) model.optimizer.learning_rate = 0.001;
  return models;
}

}  // namespace gradmark
