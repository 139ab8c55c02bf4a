#include "worker/checkpoints/stored_state.h"

#include <fmt/format.h>

#include "base/text/text.h"

namespace gradmark {
namespace {

// Going on takes time for each step that was taken.
constexpr int64_t kMostStoredSteps = 1'000'000'000;

// Those that decide the losses.
Json deciding_settings(const Case& settings) {
  const Json all = settings;
  Json own;
  for (const char* key : {"ranks", "batch", "accumulate", "shard", "recompute", "engine", "precision", "seed", "data",
                          "read_threads", "image_size", "sequence_length", "learning_rate", "weight_decay", "lora"})
    own[key] = all.at(key);
  // Frozen weights are not stored.
  if (settings.size.lora) own["weights"] = settings.weights;
  return own;
}

int64_t samples_in_a_step(const ResolvedCase& resolved) {
  return int64_t{resolved.pipeline.batch} * resolved.settings.ranks.value_or(1);
}

}  // namespace

StoredPiece stored_form(const StatePiece& piece, const Graph& graph) {
  const Parameter& parameter = graph.parameters[piece.parameter];
  return {
      .name = piece.slot ? fmt::format("optimizer.{}/{}", *piece.slot, parameter.name) : "weights/" + parameter.name,
      .shape = parameter.shape,
      .first = piece.first,
      .count = piece.count,
      .channels_last = piece.channels_last};
}

std::string generator_name(int rank) { return fmt::format("generator/{}", rank); }

Json training_json(const ResolvedCase& resolved, const TrainingPosition& position) {
  return {{"model", resolved.settings.model},
          {"fingerprint", resolved.facts.fingerprint},
          {"optimizer", resolved.engine_settings.optimizer.kind},
          {"step", position.steps},
          {"updates", position.counts.updates},
          {"loss_scale", position.counts.loss_scale},
          {"good_steps", position.counts.good_steps},
          {"synthetic_batches", position.batches.synthetic},
          {"real_batches", position.batches.real},
          {"samples_in_a_step", samples_in_a_step(resolved)},
          {"settings", deciding_settings(resolved.settings)}};
}

TrainingPosition position_in(const Json& training, const ResolvedCase& resolved, Remarks& remarks) {
  const auto refusal = [&](const std::string& cause, const std::string& remedy) {
    return InputError(fmt::format("the checkpoint in {} {}", resolved.settings.checkpoints.restore.value_or(""), cause),
                      remedy);
  };
  const auto count_at = [&](const char* key) {
    const Json value = training.value(key, Json());
    if (!value.is_number_unsigned() || value > kMostStoredSteps)
      throw refusal(fmt::format("has no `{}`, so training did not write it", key),
                    "restore what `train --checkpoint-to` wrote");
    return value.get<int64_t>();
  };
  const auto text_at = [&](const char* key) { return replace_all(to_text(training.value(key, Json()), -1), "\"", ""); };
  TrainingPosition position{
      count_at("step"), {count_at("synthetic_batches"), count_at("real_batches")}, {count_at("updates")}};
  position.counts.good_steps = count_at("good_steps");
  if (const Json scale = training.value("loss_scale", Json()); scale.is_number() && scale > 0)
    position.counts.loss_scale = scale;
  if (text_at("fingerprint") != resolved.facts.fingerprint)
    throw refusal(fmt::format("is of another model, {}", text_at("model")),
                  "train that one, with the sizes that it had");
  if (text_at("optimizer") != name_of(resolved.engine_settings.optimizer.kind))
    throw refusal("has the state of another optimiser", "add --optimizer " + text_at("optimizer"));
  position.batches.real = position.batches.real * count_at("samples_in_a_step") / samples_in_a_step(resolved);

  const Json then = training.value("settings", Json());
  const Json present = deciding_settings(resolved.settings);
  std::vector<std::string> changed;
  for (const auto& [key, value] : present.items()) {
    if (!then.contains(key) || then[key] != value) changed.push_back("--" + replace_all(key, "_", "-"));
  }
  if (!changed.empty()) {
    remarks.notes.push_back(fmt::format(
        "the checkpoint was written with another {}, so the losses may differ from those of a run that never stopped",
        join(changed, ", ")));
  }
  return position;
}

}  // namespace gradmark
