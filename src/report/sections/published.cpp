#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "base/contains.h"
#include "machine/data_sheets.h"
#include "report/sections/common.h"

// Other people's figures, for the tasks whose work is the same as ours. Lambda's multi-GPU BERT figures are left out:
// its script credits steps that did not run.
namespace gradmark {
namespace {

constexpr const char* kNvidiaSource = "NVIDIA, DeepLearningExamples, TensorFlow ResNet-50 v1.5 README";
constexpr const char* kLambdaSource = "Lambda, deeplearning-benchmark";

struct NvidiaTraining {
  // The words that the GPU's name must have.
  const char* gpu;
  const char* system;
  int gpus;
  const char* full_precision;
  int full_batch;
  double full, mixed;
};

constexpr auto kNvidiaTraining = std::to_array<NvidiaTraining>({
    {"a100 sxm4 40gb", "DGX A100 40GB", 1, "TF32", 256, 909, 2375},
    {"a100 sxm4 40gb", "DGX A100 40GB", 8, "TF32", 256, 7000, 17400},
    {"v100 sxm2 16gb", "DGX-1 V100 16GB", 1, "FP32", 128, 412, 1270},
    {"v100 sxm2 16gb", "DGX-1 V100 16GB", 8, "FP32", 128, 3170, 9510},
    {"v100 sxm3 32gb", "DGX-2 V100 32GB", 1, "FP32", 128, 432, 1300},
    {"v100 sxm3 32gb", "DGX-2 V100 32GB", 16, "FP32", 128, 6500, 17250},
});

constexpr std::array kNvidiaBatches{1, 8, 64, 256};

struct NvidiaInference {
  const char* gpu;
  const char* system;
  const char* precision;
  bool xla;
  std::array<double, 4> rates;
};

constexpr auto kNvidiaInference = std::to_array<NvidiaInference>({
    {"a100 sxm4 40gb", "A100 40GB", "TF32", false, {191, 964, 1794, 1912}},
    {"a100 sxm4 40gb", "A100 40GB", "TF32", true, {159, 1021, 2313, 2549}},
    {"a100 sxm4 40gb", "A100 40GB", "AMP", false, {223, 1503, 3570, 3229}},
    {"a100 sxm4 40gb", "A100 40GB", "AMP", true, {175, 1216, 3941, 3676}},
    {"v100 16gb", "V100 16GB", "FP32", false, {173, 783, 1252, 1349}},
    {"v100 16gb", "V100 16GB", "AMP", false, {237, 1455, 2706, 2742}},
    {"v100 16gb", "V100 16GB", "AMP", true, {163, 1154, 2910, 2898}},
    {"v100 32gb", "V100 32GB", "AMP", true, {241, 1519, 3101, 3634}},
    {"t4", "T4", "FP32", false, {136, 342, 424, 426}},
    {"t4", "T4", "AMP", false, {211, 791, 991, 993}},
    {"t4", "T4", "AMP", true, {167, 802, 1132, 1194}},
});

constexpr std::array kLambdaModels{"resnet50", "bert-base", "bert-large"};

struct LambdaTraining {
  const char* gpu;
  const char* system;
  int gpus;
  int table;
  // For each model, FP32 and then half precision.
  std::array<double, 6> rates;
};

constexpr auto kLambdaTraining = std::to_array<LambdaTraining>({
    {"v100 16gb", "V100 16GB", 1, 1, {369, 833, 42, 189, 12, 57}},
    {"a10", "A10", 1, 1, {349, 638, 70, 135, 19, 42}},
    {"rtx 3090", "RTX 3090", 1, 1, {513, 905, 85, 172, 24, 52}},
    {"rtx 4090", "RTX 4090", 1, 1, {721, 1301, 137, 297, 44, 93}},
    {"a100 pcie 40gb", "A100 40GB PCIe", 1, 1, {882, 1396, 179, 368, 53, 117}},
    {"a100 sxm4 80gb", "A100 80GB SXM4", 1, 1, {1066, 1582, 239, 443, 75, 152}},
    {"a100 sxm4 80gb", "A100 80GB SXM4", 8, 1, {7397, 11439}},
    {"h100 hbm3", "H100 SXM5", 1, 1, {1753, 2616, 408, 812, 141, 301}},
    {"h100 hbm3", "H100 SXM5", 1, 2, {1895, 2791, 439, 859, 149, 311}},
    {"h200", "H200", 1, 2, {2259, 3079, 514, 932, 181, 350}},
    {"h200", "H200", 8, 2, {17947, 24479}},
    {"b200", "B200", 1, 2, {2967, 3076, 855, 1405, 281, 523}},
});

// The whole GPUs of a study, and what ran on them.
class GpusSeen {
 public:
  explicit GpusSeen(const Study& study) {
    for (const Run& run : study.runs()) {
      const auto& gpu = run.result->machine.gpu;
      if (!gpu || gpu->is_mig_instance() || gpu->mig_profile || gpu->vgpu_profile) continue;
      if (gpu_name_has(gpu->name, "mig") || gpu_name_has(gpu->name, "grid")) continue;
      std::set<std::string>& models = models_[gpu->name];
      // Lambda fine-tunes BERT on 384 tokens.
      if (setting(run.settings, "sequence_length") == "384") models.insert(setting(run.settings, "model"));
    }
  }

  bool has(std::string_view wanted, const std::string& model = "resnet50") const {
    return std::ranges::any_of(models_, [&](const auto& entry) {
      return gpu_name_has(entry.first, wanted) && (model == "resnet50" || entry.second.contains(model));
    });
  }

 private:
  std::map<std::string, std::set<std::string>> models_;
};

void add_nvidia_rows(DataTable& table, const GpusSeen& gpus) {
  const auto add = [&](const char* system, int count, const char* mode, const char* precision, int batch, double rate,
                       bool xla) {
    table.rows.push_back({"published", system, count_cell(count), "resnet50", mode, precision, count_cell(batch),
                          figure_cell(rate), "images/s", fmt::format("TensorFlow 1, NGC 20.06{}", xla ? ", XLA" : ""),
                          kNvidiaSource});
  };
  for (const NvidiaTraining& row : kNvidiaTraining) {
    if (!gpus.has(row.gpu)) continue;
    add(row.system, row.gpus, "train", row.full_precision, row.full_batch, row.full, true);
    add(row.system, row.gpus, "train", "AMP", 256, row.mixed, true);
  }
  for (const NvidiaInference& row : kNvidiaInference) {
    for (size_t i = 0; i < kNvidiaBatches.size() && gpus.has(row.gpu); ++i)
      add(row.system, 1, "infer", row.precision, kNvidiaBatches.at(i), row.rates.at(i), row.xla);
  }
}

void add_lambda_rows(DataTable& table, const GpusSeen& gpus) {
  for (const LambdaTraining& row : kLambdaTraining) {
    for (size_t i = 0; i < row.rates.size(); ++i) {
      const char* model = kLambdaModels.at(i / 2);
      if (row.rates.at(i) == 0 || !gpus.has(row.gpu, model)) continue;
      table.rows.push_back({"published", row.system, count_cell(row.gpus), model, "train", i % 2 == 0 ? "FP32" : "half",
                            "", figure_cell(row.rates.at(i)), i < 2 ? "images/s" : "sequences/s",
                            "PyTorch, NGC container", fmt::format("{}, table v{}", kLambdaSource, row.table)});
    }
  }
}

}  // namespace

void add_published(Document& document, const Study& study) {
  DataTable table{"published",
                  "Published results, not measured here",
                  {{"origin"},
                   {"system"},
                   {"gpus", "GPUs"},
                   {"model"},
                   {"mode"},
                   {"precision"},
                   {"batch"},
                   {"throughput"},
                   {"unit"},
                   {"software"},
                   {"source"}},
                  {},
                  "Lambda tunes the batch to each GPU's memory, and its FP32 on Ampere and later may be TF32."};
  const GpusSeen gpus(study);
  add_nvidia_rows(table, gpus);
  add_lambda_rows(table, gpus);
  if (table.rows.empty())
    document.findings.push_back({"published", "There are no published results for the hardware in these results."});
  document.add(
      {.title = "Published results",
       .text =
           "What others report for the same GPUs, with other software on other machines. No ranking or cost uses them.",
       .tables = {table}});
}

}  // namespace gradmark
