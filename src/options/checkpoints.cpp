#include "options/checkpoints.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "options/model_of.h"

namespace gradmark {
namespace {

constexpr int kRanksOfAHost = 8;

void take_subset(Case& settings) {
  static const std::map<std::string, int> in_mlperf{{"llama-8b", 8}, {"llama-70b", 64}, {"llama-405b", 512}};
  const std::string model = settings.model.value_or("");
  if (!settings.ranks && !in_mlperf.contains(model))
    throw InputError(
        fmt::format("--subset needs the size of the whole job, and MLPerf Storage gives none for {}", model),
        "add --ranks N");
  const int job_ranks = settings.ranks ? *settings.ranks : in_mlperf.at(model);
  settings.checkpoints.job_ranks = job_ranks;
  settings.ranks = std::min(kRanksOfAHost, job_ranks);
}

void check_training_checkpoints(const Case& settings) {
  const Case::Checkpoints& own = settings.checkpoints;
  if (own.training_to.has_value() != own.every.has_value())
    throw InputError("--checkpoint-to and --checkpoint-steps go together",
                     "for example: --checkpoint-to /mnt/ckpt --checkpoint-steps 100");
  if (own.async && !own.training_to)
    throw InputError("--checkpoint-async needs checkpoints to write", "add --checkpoint-to and --checkpoint-steps");
  if (!own.training_to && !own.restore) return;
  if (settings.emulate)
    throw InputError("an emulated accelerator has no training state", "use `gradmark checkpoint`, which needs no GPU");
  if (settings.exchange.sync == Sync::kNone)
    throw InputError("with --sync none the ranks have no one state to save or restore", "drop --sync none");
  if (own.restore && settings.reads_data() && (settings.length.epochs || settings.input.cache == Cache::kCold))
    throw InputError("--restore goes on in the middle of the data, which is then neither whole epochs nor cold",
                     "drop --epochs and --cache cold");
  if (own.restore && settings.training.until_accuracy)
    throw InputError("--until-accuracy times all of a model's learning", "drop --restore");
  if (own.every && settings.length.steps && own.every > settings.length.steps)
    throw InputError(fmt::format("--steps {} ends before the first checkpoint", settings.length.steps.value_or(0)),
                     "lower --checkpoint-steps");
}

}  // namespace

void plan_checkpoints(const Arguments& arguments, std::vector<PlannedCase>& cases) {
  for (PlannedCase& planned : cases) {
    Case& settings = planned.settings;
    if (settings.mode != Mode::kCheckpoint) {
      check_training_checkpoints(settings);
      continue;
    }
    if (!settings.checkpoints.to && !arguments.has("dry-run"))
      throw InputError("`checkpoint` needs a place to write to", "add --to FOLDER, or --to s3://BUCKET/PREFIX");
    if (settings.checkpoints.subset) take_subset(settings);
  }
}

StateLayout::StateLayout(const Case& settings)
    : ranks_(settings.ranks.value_or(1)),
      job_ranks_(settings.checkpoints.job_ranks.value_or(ranks_)),
      // MLPerf Storage's 405B model has ZeRO-1 over two replicas, of which only the first writes the weights.
      ranks_with_weights_(settings.model == "llama-405b" && job_ranks_ % 2 == 0 ? job_ranks_ / 2 : job_ranks_) {
  Case training = settings;
  training.mode = Mode::kTrain;
  const Model model = model_of(training);
  for (const Parameter& parameter : model.build(size_for(model, training)).parameters) {
    if (!parameter.trainable) continue;
    tensors_.push_back({.name = parameter.name, .shape = parameter.shape, .count = element_count(parameter.shape)});
    parameters_ += tensors_.back().count;
  }
}

int64_t StateLayout::bytes() const {
  return 2 * (parameters_ * std::min(ranks_, ranks_with_weights_) / ranks_with_weights_) +
         12 * (parameters_ * ranks_ / job_ranks_);
}

std::vector<StoredPiece> StateLayout::pieces_of(int rank) const {
  std::vector<StoredPiece> pieces;
  const auto add = [&](const char* kind, const char* type, int ranks) {
    int64_t start = 0;
    for (const StoredPiece& tensor : tensors_) {
      const int64_t first = std::max<int64_t>(0, parameters_ * rank / ranks - start);
      const int64_t end = std::min(tensor.count, parameters_ * (rank + 1) / ranks - start);
      if (end > first)
        pieces.push_back({fmt::format("{}/{}", kind, tensor.name), type, tensor.shape, first, end - first});
      start += tensor.count;
    }
  };
  for (const char* kind : {"master", "optimizer.0", "optimizer.1"}) add(kind, "F32", job_ranks_);
  add("weights", "BF16", ranks_with_weights_);
  return pieces;
}

}  // namespace gradmark
