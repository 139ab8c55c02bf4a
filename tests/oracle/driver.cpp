#include <fmt/format.h>

#include <iostream>
#include <thread>

#include "base/io/atomic_file.h"
#include "base/io/files.h"
#include "base/json/json.h"
#include "base/process/environment.h"
#include "comm/backends/backends.h"
#include "engines/registry.h"
#include "graph/synthetic.h"
#include "options/model_of.h"
#include "oracle/served.h"
#include "results/json.h"
#include "support/device.h"

// Runs the engines on the graphs, weights and batches that the Python tests write, and writes back what they computed.
// Usage: gradmark-oracle-driver JOB_FOLDER...; tests/oracle/driver.py is the other half.
namespace gradmark {
namespace {

constexpr int64_t kLargestFile = int64_t{1} << 31;

Value add_layer(const Builder& b, const Json& layer, const std::vector<Value>& values) {
  const std::string kind = layer.at("op");
  if (kind == "learned") return b.learned(layer.at("shape"));
  if (kind == "images") return b.normalize(b.input(DType::kUint8, layer.at("shape")), {{120, 120, 120}, {60, 60, 60}});
  const Value& x = values.back();
  if (kind == "conv")
    return b.conv(
        x, {layer.at("channels"), layer.at("kernel"), layer.at("stride"), layer.at("padding"), 1, layer.at("bias")});
  if (kind == "batch_norm") return b.batch_norm(x);
  if (kind == "relu") return b.relu(x);
  if (kind == "add") return b.add(x, values.at(layer.at("to")));
  if (kind == "max_pool") return b.max_pool(x, {layer.at("kernel"), layer.at("stride"), layer.at("padding")});
  return kind == "linear" ? b.linear(x, layer.at("features")) : b.global_average_pool(x);
}

Graph build(const Json& job) {
  if (job.contains("model")) {
    const Model model = model_of(job);
    ModelSize size = size_for(model, job);
    size.batch = job.at("batch");
    size.drops_out = job.value("drops_out", false);
    return model.build(size);
  }
  Graph graph;
  const Builder b(graph);
  std::vector<Value> values;
  for (const Json& layer : job.at("layers"))
    values.push_back(add_layer(b.scope(std::to_string(values.size())), layer, values));
  if (job.at("loss") == "dot") {
    b.minimize_dot(values.back());
  } else {
    b.classify(values.back());
  }
  return graph;
}

std::unique_ptr<Collectives> connect(const Json& group, int rank, const Device& device, const fs::path& table) {
  const auto file_of = [table](std::string key) {
    std::ranges::replace(key, '/', '_');
    return table / key;
  };
  const GroupSetup setup{
      .rank = rank,
      .ranks = group.at("ranks"),
      .device = device,
      .wire = group.at("wire"),
      .address = "127.0.0.1",
      .set = [=](const std::string& key, const std::string& value) { write_atomically(file_of(key), value); },
      .get =
          [=](const std::string& key) {
            while (!fs::exists(file_of(key))) std::this_thread::sleep_for(std::chrono::milliseconds(5));
            return read_file(file_of(key), kLargestFile);
          }};
  return group.at("transport") == "mpi" ? mpi_collectives(setup) : gloo_collectives(setup);
}

std::string_view bytes_of(std::span<const float> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

void run(const fs::path& folder, int rank) {
  const Json job = Json::parse(read_file(folder / "job.json", kLargestFile));
  const Graph graph = build(job);
  const Device device = environment_variable("ORACLE_ON_DEVICE") ? on_device().device : Device();
  const auto peers = job.contains("group") ? connect(job.at("group"), rank, device, folder.parent_path()) : nullptr;
  EngineSettings settings{.mode = job.at("mode"),
                          .precision = job.at("precision"),
                          .threads = peers ? 1 : 2,
                          .optimizer = {job.at("optimizer"), job.at("learning_rate"), job.at("weight_decay")},
                          .peers = peers.get(),
                          .strategy = {job.value("shard", Shard::kNone), peers ? peers->ranks() : 1,
                                       job.value("accumulate", 1), job.value("recompute", false)},
                          .rank = rank};
  if (environment_variable("ORACLE_ON_DEVICE")) settings = on_device(settings);
  const Engine& engine = engine_named(job.at("engine").get<std::string>(), settings.device);
  const Json& file = job.at("weights");
  const Weights weights = file.is_null() ? random_weights(0) : load_weights(file.get<std::string>(), graph);
  const auto workload = job.contains("asked") ? nullptr : engine.load(settings, weights)->workload(graph);

  Json report{{"instruction_set", engine.instruction_set()}, {"losses", Json::array()}, {"arrays", Json::array()}};
  AtomicFile arrays(folder / "arrays");
  const auto save = [&](const char* kind, const std::string& name, const Shape& shape, std::span<const float> values) {
    report["arrays"].push_back({kind, name, shape});
    arrays.write(bytes_of(values));
  };
  for (const auto& [id, served] :
       workload ? std::map<int64_t, Served>() : serve(job, graph, engine, settings, weights)) {
    save("outputs", fmt::format("tokens {}", id), {std::ssize(served.tokens)}, served.tokens);
    save("outputs", fmt::format("logits {}", id), {std::ssize(served.logits)}, served.logits);
  }
  // With no batches given, it takes these steps on one that it makes up, and reports only the losses.
  if (job.contains("steps_on_one_batch")) {
    SyntheticInputs synthetic(graph, Random{0});
    const Inputs inputs = synthetic.next();
    for (int step = 0; step < job.at("steps_on_one_batch"); ++step)
      report["losses"].push_back(workload->step(inputs).loss);
  }
  for (int step = 0; step < job.at("steps"); ++step) {
    std::vector<std::string> files(graph.inputs.size());
    Inputs inputs;
    for (size_t i = 0; i < files.size(); ++i) {
      files[i] = read_file(folder / fmt::format("input-{}-{}", step, i), kLargestFile);
      inputs.push_back(std::as_bytes(std::span(files[i])));
    }
    report["losses"].push_back(workload->step(inputs).loss);
    const Shape& shape = graph.handwritten() != nullptr ? graph.handwritten()->output : graph.nodes[graph.output].shape;
    const int64_t count = std::ssize(workload->output());
    save("outputs", std::to_string(step), count == element_count(shape) ? shape : Shape{count}, workload->output());
  }
  for (int index = 0; settings.mode == Mode::kTrain && job.at("steps") > 0 && index < std::ssize(graph.parameters);
       ++index) {
    const Parameter& parameter = graph.parameters[index];
    save("parameters", parameter.name, parameter.shape, workload->parameter(index));
    if (parameter.trainable) save("gradients", parameter.name, parameter.shape, workload->gradient(index));
  }
  arrays.commit(/*flush=*/false);
  write_atomically(folder / "report.json", to_text(report));
}

}  // namespace
}  // namespace gradmark

int main(int argc, char** argv) {
  using namespace gradmark;
  try {
    // As one rank of a group, it runs only that rank's folder.
    if (const auto rank = environment_variable("OMPI_COMM_WORLD_RANK")) {
      run(argv[1 + std::stoi(*rank)], std::stoi(*rank));
      return 0;
    }
    for (int i = 1; i < argc; ++i) run(argv[i], 0);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
