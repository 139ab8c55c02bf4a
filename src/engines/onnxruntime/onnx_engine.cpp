
#include <fmt/format.h>
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdlib>

#include "base/contains.h"
#include "base/error.h"
#include "base/io/files.h"
#include "base/process/environment.h"
#include "engines/engine.h"
#include "engines/onnxruntime/finite_outputs.h"
#include "engines/onnxruntime/placement.h"
#include "graph/memory.h"
#include "graph/synthetic.h"
#include "machine/cpu.h"
#include "onnx/export.h"
#include "onnx/types.h"

namespace gradmark {
namespace {

constexpr int64_t kLargestProfile = 200'000'000;

Ort::Env& onnx_environment() {
  // Its errors reach us as exceptions.
  static Ort::Env environment(ORT_LOGGING_LEVEL_FATAL, "gradmark");
  environment.DisableTelemetryEvents();
  return environment;
}

// A folder for ONNX Runtime's profile, which it names itself. The path is empty if none could be made.
class ProfileFolder {
 public:
  ProfileFolder() {
    std::string name = (temporary_folder() / "gradmark-XXXXXX").string();
    if (::mkdtemp(name.data()) != nullptr) path_ = name;
  }
  ProfileFolder(const ProfileFolder&) = delete;
  ProfileFolder& operator=(const ProfileFolder&) = delete;
  ~ProfileFolder() {
    std::error_code ignored;
    if (!path_.empty()) fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

Ort::SessionOptions session_options(const EngineSettings& settings) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(settings.threads);
  if (!settings.device.is_cuda()) return options;
  try {
    Ort::CUDAProviderOptions cuda;
    cuda.Update({{"device_id", std::to_string(settings.device.index)},
                 {"use_tf32", settings.policy().products == DType::kTf32 ? "1" : "0"}});
    options.AppendExecutionProvider_CUDA_V2(*cuda);
  } catch (const Ort::Exception& error) {
    // It lists the provider that it was built with, and loads that library only here.
    throw Unsupported("ONNX Runtime's CUDA provider does not load: " + join(split_words(error.what()), " "),
                      "use --device cpu");
  }
  return options;
}

// The number that follows `lead` in a message.
std::optional<int> number_after(const std::string& message, std::string_view lead) {
  const size_t at = message.find(lead);
  if (at == std::string::npos) return std::nullopt;
  const std::string rest = message.substr(at + lead.size());
  return parse_number<int>(rest.substr(0, rest.find_first_not_of("0123456789")));
}

// It has no error code for these.
void refuse_if_too_new(const std::string& what, const std::string& message) {
  for (const auto& [kind, its, ours] : {std::tuple{"opset", "Opset ", "is till opset "},
                                        {"IR version", "model IR version: ", "max supported IR version: "}}) {
    const auto version = number_after(message, its);
    const auto newest = number_after(message, ours);
    if (!version || !newest) continue;
    throw Unsupported(fmt::format("{0} has {1} {2}, and ONNX Runtime {3} goes up to {1} {4}", what, kind, *version,
                                  Ort::GetVersionString(), *newest),
                      fmt::format("export it with {} {} or lower", kind, *newest));
  }
}

// It names the operator or the node at fault.
[[noreturn]] void explain(const std::string& what, const Ort::Exception& error) {
  const std::string message = join(split_words(error.what()), " ");
  if (message.find("Failed to allocate memory") != std::string::npos)
    throw DoesNotFit(what + " ran out of memory", "lower --batch");
  refuse_if_too_new(what, message);

  const bool lacks_operator =
      error.GetOrtErrorCode() == ORT_NOT_IMPLEMENTED || message.find("egistered") != std::string::npos;
  const std::string cause = fmt::format("ONNX Runtime {} cannot run {}: {}", Ort::GetVersionString(), what, message);
  if (lacks_operator) throw Unsupported(cause, "export the model without that operator, or in another type or opset");
  throw Error(cause, "check the file with onnx.checker, and the sizes in --batch and --shape");
}

// One serves all batches of a model.
struct OnnxSession {
  OnnxSession(const Graph& graph, const EngineSettings& settings, const Weights& weights) {
    const OnnxFile* file = graph.onnx_file();
    what = file != nullptr ? file->path : "the model";
    if (!settings.on_cpu()) folder.emplace();
    try {
      Ort::SessionOptions options = session_options(settings);
      if (folder && !folder->path().empty()) options.EnableProfiling((folder->path() / "profile").c_str());
      const std::string bytes = file != nullptr ? "" : export_onnx(graph, weights, settings.several_batches);
      session = file != nullptr ? Ort::Session(onnx_environment(), file->path.c_str(), options)
                                : Ort::Session(onnx_environment(), bytes.data(), bytes.size(), options);
    } catch (const Ort::Exception& error) {
      explain(what, error);
    }
  }

  std::string what;
  Ort::Session session{nullptr};
  // On a GPU, until the first workload has looked at where its nodes run.
  std::optional<ProfileFolder> folder;
  std::optional<Diagnostic> fallback;
};

class OnnxWorkload final : public Workload {
 public:
  OnnxWorkload(Graph graph, std::shared_ptr<OnnxSession> shared)
      : graph_(std::move(graph)), shared_(std::move(shared)) {
    const std::vector<bool> needed = graph_.needed_for(graph_.output);
    for (const int id : graph_.inputs) {
      const std::string exported = needed[id] ? onnx_name(id) : "";
      names_.push_back(graph_.onnx_file() != nullptr ? graph_.nodes[id].name : exported);
    }
    output_names_ = shared_->session.GetOutputNames();
    if (!shared_->folder) return;
    const bool is_profiled = !shared_->folder->path().empty();
    shared_->fallback = cpu_fallback_warning(is_profiled ? profile_of_one_step() : "");
    shared_->folder.reset();
  }

  void start_step(const Inputs& inputs) override { run(inputs); }
  StepOutcome finish_step() override { return {}; }

  std::vector<Diagnostic> warnings() override {
    const auto& fallback = shared_->fallback;
    return fallback ? std::vector{*fallback} : std::vector<Diagnostic>();
  }

  // A file may have many outputs, of any type. All that is asked of them is whether they are finite, so they are given
  // as one value that is not, or as none. The made-up input never changes, so only the first look is thorough.
  std::span<const float> output() override {
    if (graph_.onnx_file() == nullptr)
      return {outputs_.at(0).GetTensorData<float>(), outputs_.at(0).GetTensorTypeAndShapeInfo().GetElementCount()};
    if (!not_finite_) not_finite_ = value_not_finite(outputs_, /*is_quick=*/std::exchange(has_looked_, true));
    return not_finite_ ? std::span<const float>(&*not_finite_, 1) : std::span<const float>();
  }

  std::vector<ProfileSpan> profile(const Inputs& /*inputs*/) override {
    throw Unsupported("ONNX Runtime's layers cannot be profiled");
  }
  std::vector<float> parameter(int /*index*/) override {
    throw Unsupported("ONNX Runtime does not expose its weights");
  }
  std::vector<float> gradient(int /*index*/) override { throw Unsupported("ONNX Runtime does not train"); }

 private:
  void run(const Inputs& inputs) {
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
      outputs_ = shared_->session.Run({}, names.data(), values.data(), values.size(), wanted.data(), wanted.size());
    } catch (const Ort::Exception& error) {
      explain(shared_->what, error);
    }
  }

  // It also ends the profiling, which would slow the steps. Empty if it cannot be read.
  std::string profile_of_one_step() {
    SyntheticInputs inputs(graph_, Random{0});
    run(inputs.next());
    const auto file = shared_->session.EndProfilingAllocated(Ort::AllocatorWithDefaultOptions());
    try {
      return read_file(file.get(), kLargestProfile);
    } catch (const InputError&) {
      return "";
    }
  }

  Graph graph_;
  std::shared_ptr<OnnxSession> shared_;
  Ort::MemoryInfo host_ = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);

  // For each of the graph's inputs; empty for one that inference does not read.
  std::vector<std::string> names_;
  std::vector<std::string> output_names_;
  std::vector<Ort::Value> outputs_;
  bool has_looked_ = false;
  std::optional<float> not_finite_;
};

class OnnxModel final : public LoadedModel {
 public:
  OnnxModel(EngineSettings settings, Weights weights) : settings_(std::move(settings)), weights_(std::move(weights)) {}

  double host_bytes(std::span<const Graph> graphs) override {
    double bytes = 0;
    MemoryCount count;
    for (const Graph& graph : graphs) {
      count = memory_count(graph, settings_.mode, settings_.precision, settings_.optimizer);
      bytes += count.inputs + (settings_.on_cpu() ? 2 * count.activations : 0);
    }
    // While it loads, the weights are there as a file, as parsed, and as packed.
    return bytes + (graphs[0].onnx_file() != nullptr ? 2 : 3.5) * count.state;
  }

  std::unique_ptr<Workload> workload(const Graph& graph) override {
    if (!session_) session_ = std::make_shared<OnnxSession>(graph, settings_, weights_);
    return std::make_unique<OnnxWorkload>(graph, session_);
  }

 private:
  EngineSettings settings_;
  Weights weights_;
  std::shared_ptr<OnnxSession> session_;
};

class OnnxEngine final : public Engine {
 public:
  std::optional<Diagnostic> unavailable_reason(const Graph& graph, const EngineSettings& settings) const override {
    if (settings.on_cpu() ||
        (settings.device.is_cuda() && contains(Ort::GetAvailableProviders(), "CUDAExecutionProvider")))
      return std::nullopt;
    return Diagnostic{"this build's ONNX Runtime has no CUDA provider, so it cannot use the GPU",
                      fmt::format("use --device cpu{}", graph.onnx_file() != nullptr ? "" : ", or --engine torch")};
  }

  std::unique_ptr<LoadedModel> load(const EngineSettings& settings, Weights weights) const override {
    return std::make_unique<OnnxModel>(settings, std::move(weights));
  }

  // It takes the widest that the CPU has, and cannot be limited.
  std::string instruction_set() const override {
    if (cpu_has_flag("avx512f")) return "avx512";
    return cpu_has_flag("avx2") ? "avx2" : "default";
  }

  std::map<std::string, std::string> libraries() const override { return {{"onnxruntime", Ort::GetVersionString()}}; }
};

}  // namespace

// Inference on ONNX Runtime, of a user's file or of a built-in graph.
const Engine& onnxruntime_engine() {
  static const OnnxEngine engine;
  return engine;
}

}  // namespace gradmark
