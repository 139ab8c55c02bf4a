#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text/units.h"
#include "compat/nvidia/nvidia.h"
#include "data/formats/readers.h"
#include "data/storage/store.h"
#include "machine/device_spec.h"

namespace gradmark::nvidia {
namespace {

int64_t records_in(const DataSet& set, int64_t file) {
  const auto reader = open_records(set, file, [](const fs::path& path) { return open_file(path); });
  int64_t count = 0;
  for (Record record;; ++count) {
    try {
      if (!reader->next(record)) return count;
    } catch (const CorruptRecord&) {
      // The run itself names it.
      continue;
    }
  }
}

// Estimated from the first and the last file, as main.py does.
int64_t records_in(const DataSet& set) {
  const int64_t last = std::ssize(set.files) - 1;
  if (set.format == DataFormat::kImages) return last + 1;
  return (last > 0 ? records_in(set, 0) * last : 0) + records_in(set, last);
}

class Translator {
 public:
  Translator(const Flags& flags, int ranks)
      : flags_(&flags),
        ranks_(ranks),
        mode_(flags.text("mode").value_or("")),
        model_(flags.text("arch").value_or("")),
        data_(flags.text("data_dir")),
        batch_(flags.integer("batch_size", 1).value_or(0)),
        warmup_(flags.integer("warmup_steps", 0).value_or(0)),
        iterations_(flags.integer("num_iter", 1).value_or(1)),
        by_epochs_(data_ && flags.text("iter_unit") == "epoch"),
        folder_(flags.text("model_dir").value_or(flags.text("results_dir").value_or("."))),
        checkpoint_(checkpoint_in(folder_, model_)) {}

  Plan translate() {
    if (mode_ == "predict")
      throw InputError("--mode=predict is refused: gradmark measures, and does not classify single images",
                       "use --mode=evaluate");
    if (batch_ == 0) throw InputError("--batch_size is required", "add one, such as --batch_size 256");
    if (mode_ == "inference_benchmark" && ranks_ > 1)
      throw InputError("inference_benchmark is for one GPU", "start it without a launcher, or use `gradmark infer`");
    if (mode_.starts_with("train")) add_training();
    if (mode_.ends_with("evaluate") || mode_ == "inference_benchmark") add_inference();
    if (flags_->is_on("dali") && !flags_->text("data_idx_dir"))
      plan_.translation.notes.emplace_back("--dali is ignored: it has no effect without --data_idx_dir");
    Equivalents& equivalents = plan_.translation.equivalents;
    equivalents = {{"--batch", "--batch_size"},
                   {"--steps", "--num_iter"},
                   {"--duration", "--num_iter"},
                   {"--warmup", "--warmup_steps"},
                   {"--weights", flags_->text("finetune_checkpoint") ? "--finetune_checkpoint" : "--model_dir"},
                   {"--save", "--model_dir"},
                   {"--data", "--data_dir"},
                   {"--image-size", "--synthetic_data_size"},
                   {"--engine tuned", "--xla"},
                   {"--decoder gpu", "--dali"}};
    if (mode_ != "training_benchmark") equivalents.emplace_back("--learning-rate", "--lr_init");
    return std::move(plan_);
  }

 private:
  CommandLine common(const std::string& verb) const {
    CommandLine command{{verb, model_}};
    command.add("classes", 1001);
    command.add("batch", batch_);
    command.add_arithmetic(flags_->is_on("cpu"), flags_->is_on("amp"), flags_->is_on("xla"));
    if (const auto gpu = flags_->integer("gpu_id", 0);
        gpu > 0 && ranks_ == 1 && !flags_->is_on("cpu") && has_nvidia_driver())
      command.add("device", fmt::format("cuda:{}", gpu.value_or(0)));
    command.add("preprocessing", "nvidia");
    if (data_) command.add_data(*data_);
    // Without an index, main.py turns to tf.data.
    if (data_ && flags_->is_on("dali") && flags_->text("data_idx_dir")) command.add("decoder", "gpu");
    if (const auto side = flags_->integer("synthetic_data_size", 1); !data_ && side != 224)
      command.add("image-size", side.value_or(0));
    if (const auto seed = flags_->integer("seed", 0)) command.add("seed", *seed);
    if (ranks_ > 1) command.add("ranks-per-node", 1);
    if (const auto folder = flags_->text("results_dir"); folder && folder != ".")
      command.add("out", (fs::path(*folder) / "gradmark-results").string());
    return command;
  }

  bool lacks_validation_split() const {
    return data_ && std::ranges::count(find_data_sets(*data_), "validation", &DataSet::split) == 0;
  }

  // Nothing on synthetic data, which has no epochs.
  std::optional<int64_t> epoch_of(bool for_inference, int64_t global_batch) const {
    if (!data_) return std::nullopt;
    try {
      return std::max<int64_t>(
          1, records_in(open_data_set({.path = *data_, .for_inference = for_inference})) / global_batch);
    } catch (const InputError&) {
      // Among several ranks, the job's own check of its inputs tells the others.
      if (ranks_ == 1) throw;
      return warmup_ + 1;
    }
  }

  Length length_of(bool for_inference) const {
    const auto epoch = epoch_of(for_inference, for_inference ? batch_ : batch_ * ranks_);
    int64_t count = iterations_;
    if (const int64_t cap = flags_->integer("run_iter", -1).value_or(-1); cap >= 0 && !for_inference)
      count = std::min(count, cap);
    const int64_t steps = by_epochs_ ? count * epoch.value_or(1) : count;
    if (steps <= warmup_) {
      throw InputError(fmt::format("the warm-up of {} would swallow the whole run of {}", format_count(warmup_, "step"),
                                   format_count(steps, "step")),
                       "--num_iter includes the warm-up, so raise it or lower --warmup_steps");
    }
    return {steps, epoch.value_or(steps)};
  }

  void add_command(CommandLine command, Length length, int64_t warmup) {
    command.add("warmup", warmup);
    plan_.translation.commands.push_back(std::move(command));
    plan_.lengths.push_back(length);
  }

  void add_training() {
    CommandLine command = common("train");
    const Length length = length_of(/*for_inference=*/false);
    command.add("steps", length.steps - warmup_);
    command.add("optimizer", "momentum");
    command.pass_on("weight-decay", *flags_, "weight_decay");
    const bool keeps_weights = mode_ != "training_benchmark";
    const auto start = flags_->text("finetune_checkpoint");
    if (start) command.add("weights", *start);
    if (keeps_weights) {
      // A benchmark would never leave main.py's own ramp from 0, and could diverge at the full rate.
      const double rate = flags_->real("lr_init", 0).value_or(0) * static_cast<double>(batch_ * ranks_) / 256;
      command.add("learning-rate", fmt::format("{:.6g}", rate));
      make_folder(folder_, "--model_dir");
      if (!start) resume_from(checkpoint_, command, plan_.translation);
      command.add("save", checkpoint_);
    }
    add_command(command, length, warmup_);
  }

  void add_inference() {
    CommandLine command = common("infer");
    const bool is_benchmark = mode_ == "inference_benchmark";
    const bool follows_training = !plan_.lengths.empty();
    if (mode_ == "evaluate" && ranks_ == 1 && !is_present(checkpoint_)) {
      throw InputError("--mode=evaluate finds no checkpoint " + checkpoint_,
                       "run --mode=train first; TensorFlow's own checkpoints cannot be read");
    }
    if (!is_benchmark || is_present(checkpoint_)) command.add("weights", checkpoint_);
    if (ranks_ > 1) command.add("ranks", 1);
    if (is_benchmark && lacks_validation_split()) {
      plan_.translation.notes.emplace_back("the data has no validation split, so its other images are read");
    } else if (data_) {
      command.add("split", "validation");
    }
    if (data_ && !is_benchmark && (by_epochs_ || follows_training)) {
      // Every image is scored, so here the warm-up comes on top.
      const int64_t epoch = epoch_of(/*for_inference=*/true, batch_).value_or(1);
      const int64_t epochs = follows_training ? 1 : iterations_;
      command.add("epochs", epochs);
      return add_command(command, {epochs * epoch, epoch}, std::min(warmup_, epoch));
    }
    const Length length = length_of(/*for_inference=*/true);
    command.add("steps", length.steps - warmup_);
    add_command(command, length, warmup_);
  }

  const Flags* flags_;
  int ranks_;
  std::string mode_;
  std::string model_;
  std::optional<std::string> data_;
  int64_t batch_;
  int64_t warmup_;
  int64_t iterations_;
  bool by_epochs_;
  std::string folder_;
  std::string checkpoint_;
  Plan plan_;
};

}  // namespace

Plan translate(const Flags& flags, int ranks) { return Translator(flags, ranks).translate(); }

}  // namespace gradmark::nvidia
