#include "worker/setup/resolve_engine.h"

#include <fmt/format.h>

#include "engines/registry.h"

namespace gradmark {
namespace {

constexpr bool kGpuServingIsProven = false;

Optimizer resolve_optimizer(const Model& model, Case& settings) {
  Optimizer optimizer = model.optimizer;
  if (settings.training.optimizer && settings.training.optimizer != optimizer.kind) {
    const bool was_adaptive = optimizer.is_adaptive();
    optimizer = {.kind = *settings.training.optimizer,
                 .learning_rate = optimizer.learning_rate,
                 .weight_decay = optimizer.weight_decay};
    // The model's rate carries over only to a rule of the same sort.
    if (optimizer.is_adaptive() != was_adaptive || model.optimizer.kind == OptimizerKind::kAdadelta)
      optimizer.learning_rate = optimizer.is_adaptive() ? 1e-4 : 0.01;
    if (optimizer.kind == OptimizerKind::kAdadelta)
      optimizer = {
          .kind = optimizer.kind, .learning_rate = 1, .weight_decay = optimizer.weight_decay, .rms_decay = 0.9};
  }
  optimizer.learning_rate = settings.training.learning_rate.value_or(optimizer.learning_rate);
  optimizer.weight_decay = settings.training.weight_decay.value_or(optimizer.weight_decay);
  if (settings.mode == Mode::kTrain) {
    settings.training.optimizer = optimizer.kind;
    settings.training.learning_rate = optimizer.learning_rate;
    settings.training.weight_decay = optimizer.weight_decay;
  }
  return optimizer;
}

Precision resolve_precision(const EngineInfo& first, ResolvedCase& resolved) {
  EngineSettings engine = resolved.engine_settings;
  const Case& settings = resolved.settings;
  const bool mixes = resolved.on_gpu() && !first.is_runtime;
  const Precision asked = settings.precision.value_or(mixes ? Precision::kAmp : Precision::kFp32);
  Precision wanted = asked;
  if (asked == Precision::kAmp)
    wanted = resolved.on_gpu() && engine.device.capability < kAmpere ? Precision::kFp16 : Precision::kBf16;
  engine.precision = wanted;
  engine.strategy = {};
  // The reference engine has no int8, and so cannot say whether the device has.
  if (!settings.nearest_precision || (wanted == Precision::kInt8 && !unsupported_reason(first, {}, engine)))
    return wanted;
  const std::string lacking =
      wanted == Precision::kInt8 && !unsupported_reason(engine_info(kTunedEngine, engine.device), {}, engine)
          ? fmt::format("the {} engine", first.name)
          : fmt::format("this {}", resolved.on_gpu() ? "GPU" : "CPU");
  for (const Precision precision : {wanted, Precision::kBf16, Precision::kFp16, Precision::kFp32}) {
    engine.precision = precision;
    if (activation_bytes(precision) < activation_bytes(wanted) ||
        unsupported_reason(engine_info(kReferenceEngine, engine.device), {}, engine))
      continue;
    if (precision != wanted)
      resolved.remarks.notes.push_back(fmt::format("{} has no {}, so the precision is {}", lacking,
                                                   asked == Precision::kAmp ? "mixed precision" : name_of(asked),
                                                   precision));
    return precision;
  }
  return wanted;
}

void take_engine(const EngineInfo& info, ResolvedCase& resolved) {
  Case& settings = resolved.settings;
  const Engine& engine = engine_of(info);
  settings.engine = info.name;
  resolved.engine = &info;
  resolved.machine.instruction_set = engine.instruction_set();
  resolved.software.merge(engine.libraries());
  if (settings.system.isa && !engine.instruction_set().starts_with(*settings.system.isa)) {
    throw Unsupported(fmt::format("--isa {} was asked for, and {} on this CPU uses {}", *settings.system.isa, info.name,
                                  engine.instruction_set()),
                      "drop --isa");
  }
}

}  // namespace

void resolve_serving_engine(ResolvedCase& resolved) {
  Case& settings = resolved.settings;
  const Device& device = resolved.engine_settings.device;
  const std::string asked = settings.engine.value_or(kAutoEngine);
  if (asked != kAutoEngine && asked != kTunedEngine) {
    throw Unsupported(fmt::format("the {} engine has no continuous batching", asked),
                      "use --engine tuned, or --scenario offline");
  }
  if (resolved.on_gpu() && !kGpuServingIsProven) {
    const Diagnostic unproven{"tuned's server has not yet been proven on a real GPU",
                              "each run compares its logits with torch's"};
    if (asked == kAutoEngine) throw Unsupported(unproven.cause, "add --engine tuned to run it; " + unproven.remedy);
    resolved.remarks.notes.push_back(unproven.text());
  }
  const EngineInfo& info = engine_info(kTunedEngine, device);
  if (settings.serving.quantize && !settings.precision && !resolved.on_gpu()) {
    resolved.remarks.notes.emplace_back(
        "only the weights are quantised; --precision int8 also multiplies in integers, as llama.cpp does, which is "
        "faster");
  }
  const Precision precision = resolve_precision(info, resolved);
  settings.precision = resolved.engine_settings.precision = precision;
  if (const auto reason = info.lacks_precision(precision, device)) throw Unsupported(*reason);
  if (resolved.on_gpu() && (precision == Precision::kInt8 || precision == Precision::kFp8)) {
    throw Unsupported(fmt::format("the server has no {} products on a GPU", precision),
                      "drop --precision, and use --quantize for smaller weights");
  }
  if (precision == Precision::kInt8 && !settings.serving.quantize) settings.serving.quantize = Quantize::kInt8;
  take_engine(info, resolved);
}

void resolve_engine(const Graph& graph, ResolvedCase& resolved) {
  Case& settings = resolved.settings;
  const auto* file = graph.onnx_file();
  const auto engines = engines_for(settings.engine.value_or(kAutoEngine), graph, resolved.engine_settings.device);
  if (file != nullptr) settings.engine = engines[0]->name;
  resolved.engine_settings.optimizer = resolve_optimizer(resolved.model, settings);
  resolved.engine_settings.methods = Methods::kTimed;
  resolved.engine_settings.strategy = settings.strategy();
  resolved.engine_settings.rank = resolved.placement.rank;
  resolved.engine_settings.keeps_output = !resolved.model.is_language_model;
  settings.precision = resolved.engine_settings.precision = resolve_precision(*engines[0], resolved);
  if (file != nullptr && !file->is_fp32) settings.precision.reset();
  if (settings.profile && engines[0]->is_runtime)
    throw Unsupported("--profile cannot see into ONNX Runtime", "drop --profile, or use another engine");

  std::optional<Diagnostic> first_reason;
  for (const EngineInfo* info : engines) {
    if (auto reason = unsupported_reason(*info, graph, resolved.engine_settings)) {
      if (!first_reason) first_reason = std::move(reason);
      continue;
    }
    if (first_reason)
      resolved.remarks.notes.push_back(
          fmt::format("{} runs on {}: {}", resolved.model.name, info->name, first_reason->cause));
    return take_engine(*info, resolved);
  }
  throw Unsupported(first_reason.value_or(Diagnostic()));
}

}  // namespace gradmark
