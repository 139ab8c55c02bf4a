
#include <fmt/format.h>
#include <hwy/base.h>

#include <set>

#include "engines/cpu/compiler.h"
#include "engines/cpu/plan/isa.h"
#include "engines/cpu/serving/cpu_token_model.h"
#include "graph/memory.h"

namespace gradmark {
namespace {

class CpuWorkload final : public Workload {
 public:
  // Compiles the step, and allocates nothing for it yet.
  CpuWorkload(Graph graph, const EngineSettings& settings, const Weights& weights,
              std::shared_ptr<cpu::Constants> constants, bool may_time)
      : graph_(std::move(graph)),
        plan_(settings, std::move(constants)),
        parameters_(plan_, graph_, weights, settings.mode == Mode::kTrain),
        compiler_{plan_, parameters_, ports_, graph_, weights, settings, {settings, may_time}},
        output_(compile(compiler_)) {}

  bool is_final() const { return !compiler_.autotuner.has_guessed(); }
  cpu::Arena& arena() { return plan_.arena(); }
  // It reads the weights and the settings, which it needs no more afterwards.
  void allocate() { plan_.allocate(/*touches_pages=*/true); }

  void start_step(const Inputs& inputs) override {
    ports_.inputs = &inputs;
    plan_.run();
  }
  StepOutcome finish_step() override { return ports_.outcome; }

  std::vector<ProfileSpan> profile(const Inputs& inputs) override {
    ports_.inputs = &inputs;
    return plan_.profile();
  }

  std::span<const float> output() override {
    return {plan_.data<float>(output_), output_.layout.get_size() / sizeof(float)};
  }

  std::vector<float> parameter(int index) override { return plan_.read(parameters_[index].value); }
  std::vector<float> gradient(int index) override { return plan_.read(parameters_[index].gradient); }

  std::vector<StatePiece> state_pieces() override { return parameters_.state_pieces(); }
  StepCounts step_counts() override { return {parameters_.updates()}; }
  void resume(int64_t steps, const StepCounts& counts) override {
    parameters_.updates() = counts.updates;
    for (const std::shared_ptr<uint64_t>& key : ports_.keys) {
      for (int64_t step = 0; step < steps; ++step) *key = Random{*key}.next();
    }
  }

 private:
  Graph graph_;
  cpu::Plan plan_;
  cpu::Parameters parameters_;
  cpu::Ports ports_;
  cpu::Compiler compiler_;
  cpu::Tensor output_;
};

class CpuModel final : public LoadedModel {
 public:
  CpuModel(EngineSettings settings, Weights weights) : settings_(std::move(settings)), weights_(std::move(weights)) {}

  double host_bytes(std::span<const Graph> graphs) override {
    double bytes = 0;
    std::set<const cpu::Constant*> counted;
    for (const Graph& graph : graphs) {
      std::unique_ptr<CpuWorkload>& step = compiled_[graph.units];
      if (!step) step = std::make_unique<CpuWorkload>(graph, settings_, weights_, constants_, /*may_time=*/false);
      bytes += static_cast<double>(step->arena().place()) +
               memory_count(graph, settings_.mode, settings_.precision, settings_.optimizer).inputs;
      for (const auto& [id, constant] : step->arena().constants())
        bytes += counted.insert(constant.get()).second ? static_cast<double>(constant->bytes) : 0;
    }
    return bytes;
  }

  // The plan that was sized is the one that runs, unless it had to guess at methods that were not timed yet.
  std::unique_ptr<Workload> workload(const Graph& graph) override {
    std::unique_ptr<CpuWorkload> step = std::move(compiled_[graph.units]);
    if (!settings_.several_batches) compiled_.clear();
    if (!step || !step->is_final())
      step = std::make_unique<CpuWorkload>(graph, settings_, weights_, constants_, /*may_time=*/true);
    step->allocate();
    return step;
  }

 private:
  EngineSettings settings_;
  Weights weights_;
  std::shared_ptr<cpu::Constants> constants_ = std::make_shared<cpu::Constants>();
  // By Graph::units.
  std::map<double, std::unique_ptr<CpuWorkload>> compiled_;
};

class CpuEngine final : public Engine {
 public:
  std::optional<Diagnostic> unavailable_reason(const Graph& graph, const EngineSettings& settings) const override {
    if (!settings.strategy.is_plain())
      return Diagnostic{"the tuned engine cannot shard, accumulate or recompute on a CPU", "use --engine torch"};
    const bool is_emulated = settings.policy().products == DType::kBf16 && !cpu::has_native_bf16();
    if (is_emulated) return no_native_bf16();
    // LoRA is how a large Llama fits at all, so `auto` must not double its memory.
    const auto is_llamas = [](const Node& node) { return node.is(op::Activation::kSilu); };
    if (settings.policy().products == DType::kBf16 && std::ranges::any_of(graph.parameters, &Parameter::frozen) &&
        std::ranges::any_of(graph.nodes, is_llamas))
      return Diagnostic{"the tuned engine cannot keep a Llama's frozen weights in bf16", "use --engine torch"};
    return std::nullopt;
  }

  std::unique_ptr<LoadedModel> load(const EngineSettings& settings, Weights weights) const override {
    return std::make_unique<CpuModel>(settings, std::move(weights));
  }

  std::unique_ptr<TokenModel> load_decoder(const TokenSetup& setup, const EngineSettings& settings,
                                           const Weights& weights) const override {
    return cpu::token_model(setup, settings, weights);
  }

  std::string instruction_set() const override { return cpu::isa_name(); }

  std::map<std::string, std::string> libraries() const override {
    const dnnl::version_t* onednn = dnnl::version();
    return {{"onednn", fmt::format("{}.{}.{}", onednn->major, onednn->minor, onednn->patch)},
            {"highway", fmt::format("{}.{}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH)}};
  }
};

}  // namespace

// `tuned` on a CPU: compiles the whole step into oneDNN primitives and our own kernels over one arena.
const Engine& cpu_engine() {
  static const CpuEngine engine;
  return engine;
}

}  // namespace gradmark
