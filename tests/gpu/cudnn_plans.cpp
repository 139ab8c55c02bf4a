// Asks the real cuDNN, with a description of a GPU in place of one, to plan each convolution of a model's compiled
// step. It fails if an action has no way that can run. cuDNN does this from release 9.11 on. With no driver, it leaves
// out the fusions that it would compile at run time.
//   gradmark-cudnn-plans MODEL train|infer PRECISION BATCH CAPABILITY

#include <fmt/format.h>

#include <map>
#include <ranges>

#include "base/json/json.h"
#include "device/cuda/cudnn_graph.h"
#include "engines/cuda/compiler/compiler.h"
#include "models/catalog.h"

namespace gradmark::cuda {
namespace {

// A T4, an A100, an H100 or a B200, as far as planning goes.
cudnn::Target described(int capability) {
  const bool is_t4 = capability < kAmpere;
  const int multiprocessors = std::map<int, int>{{75, 40}, {80, 108}, {90, 132}, {100, 148}}.at(capability);
  const int shared_kib = std::map<int, int>{{75, 64}, {80, 163}, {90, 227}, {100, 227}}.at(capability);
  const std::string json = to_text({{"deviceVer", 10 * capability},
                                    {"deviceName", "described"},
                                    {"multiProcessorCount", multiprocessors},
                                    {"maxSharedMemoryPerBlockOptin", shared_kib << 10},
                                    {"reservedSharedMemoryPerBlock", is_t4 ? 0 : 1024},
                                    {"maxCtasPerSM", is_t4 ? 16 : 32},
                                    {"maxThreadsPerSM", is_t4 ? 1024 : 2048},
                                    {"l2CacheSize", (is_t4 ? 4 : 40) << 20},
                                    {"totalGlobalMem", int64_t{is_t4 ? 16 : 80} << 30},
                                    {"warpSize", 32},
                                    {"maxSharedMemoryPerBlock", 48 << 10},
                                    {"maxRegistersPerSM", 1 << 16},
                                    {"regsPerBlock", 1 << 16},
                                    {"maxThreadsPerBlock", 1024},
                                    {"maxBlockSize", {1024, 1024, 64}},
                                    {"maxGridSize", {INT32_MAX, 65535, 65535}},
                                    {"smClockRateKHz", 1'600'000},
                                    {"memClockRateKHz", 2'600'000},
                                    {"supportCoopLaunch", 1},
                                    {"pciDeviceId", 0},
                                    {"isTccDriver", 0},
                                    {"cudaDeviceId", 0},
                                    {"driverVer", 13000}});
  return {.description =
              cudnn::Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
                  .set_array(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, json.size(), json.data())
                  .finalize()};
}

int run(const std::vector<std::string>& words) {
  EngineSettings settings{.mode = parse_name<Mode>("mode", words.at(1)),
                          .precision = parse_name<Precision>("precision", words.at(2))};
  const Model& model = find_model(words[0]);
  const Graph graph = model.build(model.usual_size(settings.mode, std::stoi(words.at(3))));
  const cudnn::Target target = described(std::stoi(words.at(4)));
  settings.ranges = std::make_shared<const Ranges>(graph.nodes.size(), 1);
  const Weights weights = random_weights(0);
  const Program program = compile(graph, settings, weights, 1);

  std::array<float, 4> operand{};
  cudnn::variant_pack({operand.data(), operand.data(), operand.data()}, nullptr);

  std::map<std::string, bool> planned;
  const auto can_run = [&](const Call& call) {
    const auto* one = std::get_if<Convolve>(&call);
    if (one == nullptr) return true;
    const auto [entry, is_new] = planned.try_emplace(describe(one->convolution));
    if (!is_new) return entry->second;
    const auto configurations = cudnn::engine_configurations(one->convolution, target);
    entry->second = std::ranges::any_of(configurations, [&](const auto& configuration) {
      return cudnn::execution_plan(configuration, target).has_value();
    });
    fmt::println("{} of {} engines: {}", entry->second ? "one" : "none", configurations.size(), entry->first);
    return entry->second;
  };
  int stuck = 0;
  int choices = 0;
  int fused = 0;
  for (const Action& action : program.plan.actions()) {
    const bool plain = std::ranges::all_of(action.ways.front(), can_run);
    const bool is_fused = std::ranges::any_of(action.ways | std::views::drop(1),
                                              [&](const Way& way) { return std::ranges::all_of(way, can_run); });
    stuck += plain || is_fused ? 0 : 1;
    choices += action.ways.size() > 1 ? 1 : 0;
    fused += is_fused ? 1 : 0;
  }
  fmt::println("{} convolutions; {} actions cannot run; {} of {} can be fused", planned.size(), stuck, fused, choices);
  return stuck == 0 ? 0 : 1;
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
