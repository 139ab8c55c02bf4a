#include <fmt/format.h>

#include "base/error.h"
#include "base/lines.h"
#include "compat/logs/lambda_tasks.h"
#include "compat/logs/readers.h"

namespace gradmark::logs {
namespace {

using LogLines = std::vector<std::string>;

std::optional<std::string_view> last_after(const LogLines& lines, std::string_view mark, std::string_view also = "") {
  for (size_t i = lines.size(); i-- > 0;) {
    if (const auto rest = after(lines[i], mark); rest && after(lines[i], also)) return rest;
  }
  return std::nullopt;
}

LogLines lines_if_there(const fs::path& file) {
  try {
    return split(read_text(file, 1'000'000), '\n');
  } catch (const Error&) {
    return {};
  }
}

// For a log that was taken out of its folder. Pairs of models share a line, and then one must be named.
const LambdaModel* model_in(const LogLines& lines) {
  for (const LambdaModel& model : kLambdaModels) {
    if (!leading_number(last_after(lines, model.mark, model.line))) continue;
    if (!model.line.empty() || last_after(lines, fmt::format("model : {} ", model.ours))) return &model;
    const std::string name = lower_case(model.name.substr(0, model.name.rfind("_squad")));
    const auto names_it = [&](const std::string& line) {
      const std::string plain = lower_case(line);
      return after(plain + " ", fmt::format("model_name : {} ", name)) ||
             after(plain, fmt::format("/data/{0}/{0}", name));
    };
    if (std::ranges::any_of(lines, names_it)) return &model;
  }
  return nullptr;
}

// Lambda's BERT credits 100 steps, even where its two epochs hold fewer.
void check_credited_steps(const LogLines& lines, std::optional<int> global_batch, Result& result) {
  const auto seconds = leading_number(last_after(lines, "e2e_train_time :"));
  const auto possible = leading_number(last_after(lines, "PARAMETER steps :"));
  if (!result.throughput || !seconds || !possible) return;
  const double credited = global_batch ? result.throughput->value * *seconds / *global_batch : 100;
  // The log's count leaves out each epoch's last, partial step.
  if (credited <= *possible + 2.5) return;
  result.status = Status::kInvalid;
  result.reasons = {fmt::format("its figure of {:.0f} sequences/s credits {:.0f} steps, and only about {:.0f} ran",
                                result.throughput->value, credited, *possible)};
  result.throughput.reset();
}

void read_system(const fs::path& folder, Result& result) {
  result.settings.label = folder.filename().string();
  const LogLines lines = lines_if_there(folder / "sys_pytorch.txt");
  const auto value = [&](std::string_view key) -> std::optional<std::string> {
    const auto text = last_after(lines, key);
    return text && !text->empty() && text != "unavailable" ? std::optional<std::string>(*text) : std::nullopt;
  };
  result.machine.cpu = value("CPU:");
  result.machine.os = value("OS:");
  if (const auto version = value("PyTorch Version:")) result.software["pytorch"] = *version;
  if (auto name = value("GPU:")) {
    std::ranges::replace(*name, '_', ' ');
    Gpu& gpu = result.machine.gpu.emplace(Gpu{.name = *name});
    if (const auto mebibytes = leading_count(value("GPU Memory:"))) gpu.memory_bytes = int64_t{*mebibytes} << 20;
  }
}

}  // namespace

std::vector<Result> read_lambda(const fs::path& file, const LogLines& lines) {
  std::error_code ignored;
  const fs::path folder = fs::absolute(file, ignored).lexically_normal().parent_path();
  const std::string task = folder.filename().string();
  const LambdaModel* placed = file.extension() == ".txt" ? model_of_lambda_task(task) : nullptr;
  const LambdaModel* model = placed != nullptr ? placed : model_in(lines);
  if (model == nullptr || file.extension() == ".old") return {};

  const auto ours = last_after(lines, kOwnLambdaLog);
  Result result = imported("lambda", ours ? std::optional<std::string>(*ours) : std::nullopt);
  result.model.unit = model->unit;
  Case& c = result.settings;
  c = {.model = std::string(model->ours), .engine = "pytorch", .device = "cuda", .batch_rule = BatchRule::kGiven};
  if (model->name != "resnet50" && !ours) c.data = "real";
  std::optional<int> global_batch;
  if (placed != nullptr) {
    read_system(folder.parent_path(), result);
    const LogLines parameters = lines_if_there(folder / "benchmark.para");
    c.ranks = leading_count(last_after(parameters, "GPU "));
    global_batch = leading_count(last_after(parameters, "GLOBAL_BATCH "));
    if (c.ranks && global_batch >= c.ranks) c.batch = global_batch.value_or(0) / *c.ranks;
    c.precision = task == model->task(true) ? Precision::kFp16 : Precision::kFp32;
    if (!ours && c.precision == Precision::kFp32) result.notes.emplace_back("its FP32 was TF32 if the GPU has that");
  }
  if (ours) {
    const auto word = [&](std::string_view key) {
      return split(last_after(lines, key, "PARAMETER").value_or("unknown"), ' ')[0];
    };
    c.engine = word(" engine :");
    c.device = word(" device :");
    c.precision = precision_named(word(" precision :"));
    c.batch = leading_count(word(" batch :"));
    c.ranks = leading_count(word(" ranks :"));
    if (word(" data :") != "synthetic") c.data = word(" data :");
  }

  const auto rate = leading_number(last_after(lines, model->mark, model->line));
  // Lambda's scripts write DONE! after any crash but these two.
  const bool crashed = last_after(lines, "RuntimeError") || last_after(lines, "OutOfMemoryError");
  if (rate && !crashed) set_figure(result, *rate);
  if (rate && crashed) result.reasons = {"the log has a figure, but the run then crashed"};
  check_credited_steps(lines, global_batch, result);
  if (result.throughput && !last_after(lines, "DONE!"))
    result.warnings.emplace_back("the log lacks its DONE!, so the run may have been cut short");
  return {result};
}

}  // namespace gradmark::logs
