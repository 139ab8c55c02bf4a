#include "engines/onnxruntime/onnx_engine.h"

#include <fmt/format.h>
#include <onnxruntime_cxx_api.h>

#include <algorithm>

#include "base/among.h"
#include "base/error.h"
#include "graph/memory.h"
#include "graph/support.h"
#include "machine/cpu.h"
#include "onnx/export.h"
#include "onnx/types.h"

namespace gradmark {
namespace {

Ort::Env& onnx_environment() {
  // Its errors reach us as exceptions.
  static Ort::Env environment(ORT_LOGGING_LEVEL_FATAL, "gradmark");
  environment.DisableTelemetryEvents();
  return environment;
}

Ort::SessionOptions session_options(const EngineSettings& settings) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(settings.threads);
  if (settings.on_cpu()) return options;
  Ort::CUDAProviderOptions cuda;
  cuda.Update({{"device_id", split(settings.device, ':').back()},
               {"use_tf32", settings.precision == Precision::kTf32 ? "1" : "0"}});
  options.AppendExecutionProvider_CUDA_V2(*cuda);
  return options;
}

// It names the operator or the node at fault.
[[noreturn]] void explain(const std::string& what, const Ort::Exception& error) {
  std::string message = join(split_words(error.what()), " ");
  if (message.find("Failed to allocate memory") != std::string::npos)
    throw DoesNotFit(what + " ran out of memory", "lower --batch");
  std::ranges::replace(message, ';', ',');
  const bool lacks_operator =
      error.GetOrtErrorCode() == ORT_NOT_IMPLEMENTED || message.find("egistered") != std::string::npos;
  const std::string cause = fmt::format("ONNX Runtime {} cannot run {}: {}", Ort::GetVersionString(), what, message);
  if (lacks_operator) throw Unsupported(cause, "export the model without that operator, or with another opset");
  throw Error(cause, "check the file with onnx.checker, and the sizes in --batch and --shape");
}

class OnnxWorkload final : public Workload {
 public:
  OnnxWorkload(Graph graph, const EngineSettings& settings, const Weights& weights) : graph_(std::move(graph)) {
    const auto* file = graph_.whole<op::OnnxFile>();
    what_ = file != nullptr ? file->path : "the model";
    try {
      const std::string bytes = file != nullptr ? "" : export_onnx(graph_, weights);
      session_ = file != nullptr
                     ? Ort::Session(onnx_environment(), file->path.c_str(), session_options(settings))
                     : Ort::Session(onnx_environment(), bytes.data(), bytes.size(), session_options(settings));
    } catch (const Ort::Exception& error) {
      explain(what_, error);
    }
    const std::vector<bool> needed = graph_.needed_for(graph_.output);
    for (const int id : graph_.inputs) {
      const std::string name = file != nullptr ? graph_.nodes[id].name : onnx_name(id);
      names_.push_back(needed[id] ? name : "");
    }
    output_names_ = session_.GetOutputNames();
  }

  void start_step(const Inputs& inputs) override {
    std::vector<const char*> names;
    std::vector<Ort::Value> values;
    for (size_t i = 0; i < names_.size(); ++i) {
      if (names_[i].empty()) continue;
      const Node& node = graph_.nodes[graph_.inputs[i]];
      const auto type = static_cast<ONNXTensorElementDataType>(onnx_type(std::get<op::Input>(node.operation).type));
      names.push_back(names_[i].c_str());
      values.push_back(Ort::Value::CreateTensor(host_, const_cast<std::byte*>(inputs[i].data()), inputs[i].size(),
                                                node.shape.data(), node.shape.size(), type));
    }
    std::vector<const char*> wanted(output_names_.size());
    std::ranges::transform(output_names_, wanted.begin(), [](const std::string& name) { return name.c_str(); });
    outputs_.clear();
    try {
      outputs_ = session_.Run({}, names.data(), values.data(), values.size(), wanted.data(), wanted.size());
    } catch (const Ort::Exception& error) {
      explain(what_, error);
    }
  }
  StepOutcome finish_step() override { return {}; }

  // The first that is in fp32, if there is one.
  std::span<const float> output() override {
    for (const Ort::Value& value : outputs_) {
      if (!value.IsTensor()) continue;
      const auto facts = value.GetTensorTypeAndShapeInfo();
      if (facts.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
        return {value.GetTensorData<float>(), facts.GetElementCount()};
    }
    return {};
  }

  std::vector<Span> profile(const Inputs& /*inputs*/) override {
    throw Unsupported("ONNX Runtime's layers are not ours to time");
  }
  std::vector<float> parameter(int /*index*/) override {
    throw Unsupported("ONNX Runtime keeps its weights to itself");
  }
  std::vector<float> gradient(int /*index*/) override { throw Unsupported("ONNX Runtime does not train"); }

 private:
  Graph graph_;
  std::string what_;
  Ort::MemoryInfo host_ = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::Session session_{nullptr};
  // For each of the graph's inputs; empty for one that inference does not read.
  std::vector<std::string> names_;
  std::vector<std::string> output_names_;
  std::vector<Ort::Value> outputs_;
};

class OnnxEngine final : public Engine {
 public:
  std::optional<std::string> obstacle(const Graph& graph, const EngineSettings& settings) const override {
    if (settings.mode == Mode::kTrain) return "the onnxruntime engine does not train; use --engine torch or tuned";
    if (!settings.on_cpu() &&
        (!settings.device.starts_with("cuda") || !is_among("CUDAExecutionProvider", Ort::GetAvailableProviders())))
      return "this build's ONNX Runtime has no CUDA; use --device cpu, or --engine torch";
    const bool has_tf32 = !settings.on_cpu() && settings.capability >= kAmpere;
    if (settings.precision != Precision::kFp32 && (settings.precision != Precision::kTf32 || !has_tf32))
      return fmt::format("the onnxruntime engine has no {} here; use fp32, or export a file in that precision",
                         settings.precision);
    return beyond_onnxruntime(graph);
  }

  double host_bytes(const Graph& graph, const EngineSettings& settings) const override {
    const MemoryCount count = memory_count(graph, settings.mode, settings.precision, settings.optimizer);
    // While it loads, the weights are there as a file, as parsed, and as packed.
    return (graph.whole<op::OnnxFile>() != nullptr ? 2 : 3.5) * count.state + count.inputs +
           (settings.on_cpu() ? 2 * count.activations : 0);
  }

  std::unique_ptr<Workload> load(const Graph& graph, const EngineSettings& settings,
                                 const Weights& weights) const override {
    return std::make_unique<OnnxWorkload>(graph, settings, weights);
  }

  // It takes the widest that the CPU has, and cannot be limited.
  std::string instruction_set() const override {
    if (cpu_has_flag("avx512f")) return "avx512";
    return cpu_has_flag("avx2") ? "avx2" : "default";
  }

  std::map<std::string, std::string> libraries() const override { return {{"onnxruntime", Ort::GetVersionString()}}; }
};

}  // namespace

const Engine& onnx_engine() {
  static const OnnxEngine engine;
  return engine;
}

}  // namespace gradmark
