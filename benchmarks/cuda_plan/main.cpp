// What the CUDA engine would do for a model on an H100, worked out with no GPU: the bytes that each kernel must move,
// and the arena. Given NVRTC and compute capabilities, it also compiles every kernel, and fails if one spills.
//   gradmark-cuda-plan MODEL train|infer PRECISION BATCH [LIBNVRTC CAPABILITY...]

#include <fmt/format.h>

#include <ranges>
#include <regex>
#include <set>

#include "base/overloaded.h"
#include "base/text/text.h"
#include "device/cuda/nvrtc.h"
#include "engines/cuda/compiler/compiler.h"
#include "engines/cuda/compiler/serving/token_program.h"
#include "engines/cuda/plan/kernel_source.h"
#include "engines/every_layer.h"
#include "models/catalog.h"

namespace gradmark::cuda {
namespace {

constexpr int kMultiprocessors = 132;

std::string name_of_call(const Call& call) {
  return std::visit<std::string>(
      Overloaded{[](const Launch& one) { return one.kernel.name; }, [](const Convolve&) { return "cuDNN"; },
                 [](const Multiply&) { return "cuBLAS"; },
                 [](const OneOf<Attend, AttendBackward, AttendPrompts> auto&) { return "attention"; },
                 [](const OneOf<AllReduce, AwaitAllReduces> auto&) { return "NCCL"; }},
      call);
}

// Each operand once, and the optimiser's weights and slots twice.
double bytes_of(const Call& call) {
  const std::vector<Tensor> operands = operands_of(call);
  const auto* launch = std::get_if<Launch>(&call);
  const bool updates = launch != nullptr && launch->kernel.name == "update";
  double bytes = 0;
  for (size_t i = 0; i < operands.size(); ++i)
    bytes += static_cast<double>(operands[i].bytes()) * (updates && i >= 3 && i <= 5 ? 2 : 1);
  // It takes only the first row of its pivots.
  if (launch != nullptr && launch->kernel.name == "batch_norm_finalize")
    bytes -= static_cast<double>(operands[1].bytes());
  return bytes;
}

void print_traffic(Plan& plan) {
  struct Row {
    int calls = 0;
    double plain = 0;
    double fused = 0;
  };
  std::map<std::string, Row> rows;
  for (const Action& action : plan.actions()) {
    for (const Call& call : action.ways.front()) {
      if (std::holds_alternative<AwaitAllReduces>(call)) continue;
      ++rows[name_of_call(call)].calls;
      rows[name_of_call(call)].plain += bytes_of(call);
    }
    for (const Call& call : action.ways.back()) rows[name_of_call(call)].fused += bytes_of(call);
  }
  Row all;
  const auto print = [](const std::string& name, const Row& row) {
    fmt::println("| {} | {} | {:.0f} | {:.0f} |", name, row.calls, row.plain / 1e6, row.fused / 1e6);
  };
  fmt::println("| kernel | calls | MB | MB with all of cuDNN's fusions |\n|---|---|---|---|");
  for (const auto& [name, row] : rows) {
    print(name, row);
    all = {all.calls + row.calls, all.plain + row.plain, all.fused + row.fused};
  }
  print("all", all);
  fmt::println("\nThe arena takes {:.0f} MB.", static_cast<double>(plan.place()) / 1e6);
}

int greatest_of(const std::string& log, const std::regex& pattern) {
  int greatest = -1;
  for (auto match = std::sregex_iterator(log.begin(), log.end(), pattern); match != std::sregex_iterator(); ++match)
    greatest = std::max(greatest, std::stoi((*match)[1]));
  return greatest;
}

bool compiles_cleanly(const std::vector<KernelSpec>& kernels, const Nvrtc& nvrtc, int capability) {
  std::map<std::string, std::string> names;
  for (const KernelSpec& kernel : kernels) names[source_of(kernel).text] = kernel.name;
  const std::vector<std::string> texts(std::views::keys(names).begin(), std::views::keys(names).end());
  const std::vector<Nvrtc::Compiled> compiled = nvrtc.compile(texts, capability, /*uses_cache=*/false);
  const std::regex registers_used(R"(Used (\d+) registers)");
  const std::regex local_bytes(R"((\d+) bytes (stack frame|spill))");
  std::map<std::string, std::pair<int, int>> worst;
  for (size_t i = 0; i < texts.size(); ++i) {
    auto& [registers, local] = worst[names[texts[i]]];
    const int found = greatest_of(compiled[i].log, local_bytes);
    if (found < 0) throw Error("NVRTC's log does not count the spills: " + compiled[i].log);
    registers = std::max(registers, greatest_of(compiled[i].log, registers_used));
    local = std::max(local, found);
  }
  for (const auto& [name, use] : worst)
    fmt::println("sm_{} {}: {} registers, {} bytes of local memory", capability, name, use.first, use.second);
  return std::ranges::all_of(worst, [](const auto& entry) { return entry.second.second == 0; });
}

// The tests' graph, with dropout before its classifier.
Graph every_operation(int batch) { return classifier_with_every_layer(batch, 112, /*dropout=*/0.5F); }

std::vector<KernelSpec> kernels_in(const Plan& plan) {
  std::vector<KernelSpec> kernels;
  for (const Launch* one : launches_of(plan)) kernels.push_back(one->kernel);
  return kernels;
}

// `format` is a precision, or one with its quantisation, as in bf16+int4.
std::vector<KernelSpec> plan_serving(const Model& model, const std::string& format, int rows) {
  constexpr int kLongest = 1024;
  const std::vector<std::string> parts = split(format, '+');
  TokenSetup setup{decoder_of(model.build(model.usual_size(Mode::kInfer, 1))),
                   {policy_of(parse_name<Precision>("precision", parts[0])).activations},
                   rows,
                   1,
                   kLongest,
                   rows * pages_for(kLongest)};
  if (parts.size() > 1) setup.format.quantize = parse_name<Quantize>("quantisation", parts[1]);
  const Weights weights = random_weights(0);
  TokenProgram program = compile_token_step(setup, rows, weights, 1, kMultiprocessors);
  print_traffic(program.plan);
  return kernels_in(program.plan);
}

std::vector<KernelSpec> plan_step(const std::vector<std::string>& words) {
  EngineSettings settings{.mode = parse_name<Mode>("mode", words[1]),
                          .precision = parse_name<Precision>("precision", words[2])};
  const int batch = std::stoi(words[3]);
  const bool has_all = words[0] == "every-operation";
  const Model* model = words[0].starts_with("every-") ? nullptr : &find_model(words[0]);
  Graph graph = model != nullptr ? model->build(model->usual_size(settings.mode, batch)) : every_operation(batch);
  if (words[0] == "every-transformer-operation")
    graph = transformer_with_every_layer(batch, 1024, 2048, /*dropout=*/0.1F);
  if (const auto obstacle = cuda_cannot_compile(graph)) throw InputError("there are no kernels for " + *obstacle);
  settings.ranges = std::make_shared<const Ranges>(graph.nodes.size(), 3);
  settings.optimizer = model != nullptr ? model->optimizer : Optimizer{.kind = OptimizerKind::kAdamW};
  settings.keeps_output = model == nullptr || !model->is_language_model;
  const Weights weights = random_weights(0);
  Program program = compile(graph, settings, weights, kMultiprocessors);
  print_traffic(program.plan);
  std::vector<KernelSpec> kernels = kernels_in(program.plan);
  if (has_all) {
    const Tensor any = program.output;
    kernels.insert(kernels.end(),
                   {resize_launch(batch, 224).kernel, launch("read_clock", {{1, 1, 1, 1, 1, 1}}, {any}, 0).kernel,
                    launch("dot", program.plan.grid(any), {{}, any, any, any, any}, 1.0F).kernel});
  }
  return kernels;
}

int run(const std::vector<std::string>& words) {
  if (words.size() < 4 || words.size() == 5)
    throw InputError("usage: gradmark-cuda-plan MODEL train|infer|serve PRECISION BATCH [LIBNVRTC CAPABILITY...]");
  const std::vector<KernelSpec> kernels =
      words[1] == "serve" ? plan_serving(find_model(words[0]), words[2], std::stoi(words[3])) : plan_step(words);
  if (words.size() == 4) return 0;
  const Nvrtc nvrtc(words[4]);
  bool is_clean = true;
  for (const std::string& capability : words | std::views::drop(5))
    is_clean = compiles_cleanly(kernels, nvrtc, std::stoi(capability)) && is_clean;
  return is_clean ? 0 : 1;
}

}  // namespace
}  // namespace gradmark::cuda

int main(int count, char** arguments) {
  try {
    return gradmark::cuda::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    fmt::println(stderr, "error: {}", error.what());
    return 2;
  }
}
