#include "engines/self_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "engines/calibration.h"
#include "engines/registry.h"
#include "graph/builder.h"
#include "graph/passes/fusion.h"
#include "graph/synthetic.h"

namespace gradmark {
namespace {

// Rounding turns a few ReLUs and maxima the other way, which a whole network's gradients feel even in fp32.
constexpr double kGradientLimit = 0.15;
// A gradient that should be zero is all rounding. So none counts as smaller than this share of the usual size.
constexpr double kLeastGradient = 0.1;

double value_limit(Precision precision) {
  if (precision == Precision::kFp32) return 1e-3;
  return precision == Precision::kInt8 ? 0.15 : 0.02;
}

// Where torch itself gives no number in that precision, there is nothing to judge by, and the check fails.
Deviation with_slack(std::string what, double error, double limit, double yardsticks_error) {
  if (std::isfinite(yardsticks_error)) return {std::move(what), error, limit + 3 * yardsticks_error};
  return {what + ", which cannot be judged since torch's is not finite in this precision,", INFINITY, limit};
}

double squares_of(const std::vector<float>& values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

Weights jittered(const Weights& weights) {
  return {[weights](const Parameter& parameter) {
    Random random{digest_of(parameter.name, 1)};
    std::vector<float> values = weights(parameter);
    for (float& value : values) value *= static_cast<float>(1 + random.uniform(-0x1p-20, 0x1p-20));
    return values;
  }};
}

// What one step gave. By parameter, it has the gradient or the running statistic.
struct Observed {
  std::vector<float> output;
  std::vector<std::vector<float>> parameters;
};

class ModelCheck {
 public:
  ModelCheck(const Engine& engine, EngineSettings settings, const Graph& graph)
      : engine_(&engine),
        graph_(&graph),
        synthetic_(graph, Random{0}),
        inputs_(synthetic_.next()),
        settings_(std::move(settings)) {
    calibrate(settings_, weights_, graph, inputs_);
    settings_.optimizer = {.learning_rate = 0};
  }

  // In the order of the step.
  std::vector<Deviation> deviations() const {
    std::vector<Deviation> all = compare(*graph_);
    if (!all[0].is_within_limit()) all[0] = first_wrong_layer();
    return all;
  }

 private:
  Observed observe(const Engine& engine, Precision precision, const Graph& graph, const Weights& weights) const {
    EngineSettings settings = settings_;
    settings.precision = precision;
    const auto workload = engine.load(settings, weights)->workload(graph);
    StepOutcome outcome = workload->step(inputs_);
    while (outcome.skipped && outcome.loss_scale >= 1) outcome = workload->step(inputs_);
    const std::span output = workload->output();
    Observed seen{{output.begin(), output.end()}};
    for (int i = 0; settings.mode == Mode::kTrain && i < std::ssize(graph.parameters); ++i)
      seen.parameters.push_back(graph.parameters[i].trainable ? workload->gradient(i) : workload->parameter(i));
    return seen;
  }

  // Against torch in fp32. Each limit grows by three times what rounding does to torch's own answer: that of the lower
  // precision, or in fp32 a change in the weights' last bits.
  std::vector<Deviation> compare(const Graph& graph) const {
    const Precision precision = settings_.precision;
    const Engine& reference = engine_named(kReferenceEngine, settings_.device);
    const Observed exact = observe(reference, Precision::kFp32, graph, weights_);
    const Observed yardstick =
        precision == Precision::kInt8
            ? exact
            : observe(reference, precision, graph, precision == Precision::kFp32 ? jittered(weights_) : weights_);
    const Observed ours = observe(*engine_, precision, graph, weights_);

    const Node& last = graph.nodes[graph.output];
    std::vector<Deviation> all{
        with_slack(last.name.empty() ? "the output of a " + kind_of(last.operation) : "the output of " + last.name,
                   relative_error(ours.output, exact.output), value_limit(precision),
                   relative_error(yardstick.output, exact.output))};
    double squares = 0;
    double count = 0;
    for (size_t i = 0; i < exact.parameters.size(); ++i) {
      if (!graph.parameters[i].trainable) continue;
      squares += squares_of(exact.parameters[i]);
      count += static_cast<double>(exact.parameters[i].size());
    }
    for (size_t i = exact.parameters.size(); i-- > 0;) {
      const Parameter& parameter = graph.parameters[i];
      const double least = parameter.trainable ? kLeastGradient * kLeastGradient * squares / count : 1e-4;
      const double error = relative_error(ours.parameters[i], exact.parameters[i], least);
      const double theirs = relative_error(yardstick.parameters[i], exact.parameters[i], least);
      if (parameter.trainable) {
        all.push_back(with_slack("the gradient of " + parameter.name, error, kGradientLimit, theirs));
      } else if (precision == Precision::kFp32) {
        // With loss scaling, the engines may have taken different numbers of steps.
        all.push_back(with_slack(parameter.name, error, value_limit(precision), theirs));
      }
    }
    return all;
  }

  // By bisection, with each layer in turn as the graph's output.
  Deviation first_wrong_layer() const {
    std::vector<FusionGroup> groups = fuse(*graph_, graph_->output);
    // These have no value of their own.
    std::erase_if(groups, [&](const FusionGroup& group) {
      const Node& node = graph_->nodes[group.output];
      return node.is(op::Activation::kSilu) || (node.is<op::Reshape>() && node.shape.size() == 3);
    });
    const auto at = [&](int id) {
      Graph shorter = *graph_;
      shorter.output = id;
      return compare(shorter)[0];
    };
    const auto is_right = [&](const FusionGroup& group) { return at(group.output).is_within_limit(); };
    auto wrong = std::partition_point(groups.begin(), groups.end() - 1, is_right);
    // A right layer may lie on another branch than the fault, so the search goes on through this one's inputs.
    while (true) {
      const auto earlier = std::find_if(groups.begin(), wrong, [&](const FusionGroup& group) {
        const auto reads = [&](int id) { return std::ranges::count(graph_->nodes[id].inputs, group.output) > 0; };
        return std::ranges::any_of(wrong->nodes, reads) && !is_right(group);
      });
      if (earlier == wrong) break;
      wrong = earlier;
    }
    Deviation deviation = at(wrong->output);
    if (const std::string& name = graph_->nodes[wrong->nodes[0]].name; !name.empty())
      deviation.what = "the output of " + name;
    return deviation;
  }

  const Engine* engine_;
  const Graph* graph_;
  Weights weights_ = random_weights(0);
  SyntheticInputs synthetic_;
  Inputs inputs_;
  EngineSettings settings_;
};

// Three updates of a parameter whose gradient is given.
Deviation check_optimizer(const Engine& engine, EngineSettings settings) {
  settings.precision = Precision::kFp32;
  // At a rate that is lost in the weights' rounding, there would be nothing to compare.
  settings.optimizer.learning_rate = std::max(settings.optimizer.learning_rate, 0.01);
  Graph graph;
  const Builder b(graph);
  b.minimize_dot(b.learned({4, 64}));
  const Weights weights = random_weights(0);
  const auto moves = [&](const Engine& by) {
    const auto workload = by.load(settings, weights)->workload(graph);
    for (const char* name : {"first", "second", "third"}) {
      const std::vector<float> gradient = weights({.name = name, .shape = {4, 64}, .spread = 1});
      workload->step({std::as_bytes(std::span(gradient))});
    }
    std::vector<float> values = workload->parameter(0);
    std::ranges::transform(values, weights(graph.parameters[0]), values.begin(), std::minus());
    return values;
  };
  return {"the optimiser's update",
          relative_error(moves(engine), moves(engine_named(kReferenceEngine, settings.device))), 1e-2};
}

}  // namespace

// In 16 bits the deep gradients of any code are far off, so fp32 goes first and holds our own kernels closely. The
// case's precision then takes the library's fusions.
Deviation check_model(const Engine& engine, EngineSettings settings, const Graph& graph) {
  settings = settings.alone();
  settings.several_batches = false;
  const Precision asked = settings.precision;
  std::vector<Deviation> all;
  for (const auto& [precision, methods] : {std::pair{Precision::kFp32, Methods::kOurs}, {asked, Methods::kLibrary}}) {
    // Training in fp32 has no fusions to choose.
    if (methods == Methods::kLibrary && asked == Precision::kFp32 && settings.mode == Mode::kTrain) break;
    settings.precision = precision;
    settings.methods = methods;
    std::ranges::move(ModelCheck(engine, settings, graph).deviations(), std::back_inserter(all));
    if (const auto wrong = std::ranges::find_if_not(all, &Deviation::is_within_limit); wrong != all.end())
      return *wrong;
  }
  if (settings.mode == Mode::kTrain) all.push_back(check_optimizer(engine, settings));
  return std::ranges::max(all, {}, [](const Deviation& one) { return one.error / one.limit; });
}

}  // namespace gradmark
