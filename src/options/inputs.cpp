#include "options/inputs.h"

#include <fmt/format.h>

#include <set>

#include "base/io/atomic_file.h"
#include "data/checkpoints/reader.h"
#include "data/tools/generate.h"
#include "machine/cpu.h"
#include "machine/data_sheets.h"
#include "onnx/file.h"
#include "options/model_of.h"
#include "options/prompt_file.h"
#include "weights/weights.h"

namespace gradmark {
namespace {

void check_model(const Case& settings) {
  const Model model = model_of(settings);
  const Graph graph = model.build(size_for(model, settings));
  if (const auto weights = weights_for(model, settings)) load_weights(*weights, graph);
  if (const auto* file = graph.onnx_file(); file != nullptr && !file->is_fp32 && settings.precision)
    throw InputError(file->path + " is not all in fp32, and runs in the precision that it has", "drop --precision");
}

void check_writable(const std::string& file) {
  std::error_code ignored;
  try {
    if (fs::is_directory(file, ignored)) throw Error(file + " is a folder");
    if (fs::is_other(file, ignored)) return;
    AtomicFile(file).write("a test that there is room");
  } catch (const Error& error) {
    throw InputError(error.what(), "give --save a file in a folder that you can write to");
  }
}

}  // namespace

DataSet data_set_of(const Case& settings, const ProgressCallback& making_sample) {
  DataRequest request{settings.input.data, settings.input.split, settings.mode == Mode::kInfer,
                      settings.input.label_offset};
  if (settings.input.data == "sample") {
    request.path = sample_data(usable_threads(), making_sample).string();
    request.label_offset = 1;
  }
  return open_data_set(request);
}

DataSet held_out_set_of(const Case& settings) {
  const DataSet trained_on = data_set_of(settings, [](double) {});
  Case scored{.mode = Mode::kInfer};
  scored.input.data = settings.input.data;
  scored.input.label_offset = trained_on.label_offset;
  DataSet held_out = data_set_of(scored, [](double) {});
  std::error_code ignored;
  std::string why = held_out.labelled ? trained_on.why_unlabelled : held_out.why_unlabelled;
  if (held_out.split != trained_on.split && fs::equivalent(held_out.path_of(0), trained_on.path_of(0), ignored))
    why = "its splits are links to the same files";
  if (held_out.split == trained_on.split || !why.empty()) {
    throw InputError(fmt::format("{} has no labelled images that are held out from training{}", settings.input.data,
                                 why.empty() ? "" : ": " + why),
                     "--until-accuracy needs a train split, and a validation or test split");
  }
  return held_out;
}

void check_inputs(const std::vector<PlannedCase>& cases, const ProgressCallback& making_sample) {
  check_data_sheets();
  std::set<std::string> seen;
  const auto is_new = [&](const Json& key) { return seen.insert(to_text(key, -1)).second; };
  for (const PlannedCase& planned : cases) {
    const Case& c = planned.settings;
    if (c.endpoint.prompts && is_new({"prompts", c.endpoint.prompts})) read_prompts(*c.endpoint.prompts);
    if (c.endpoint.url) continue;
    if (c.model && is_new({"model", c.model, c.mode, c.size.image_size, c.size.sequence_length, c.serving.prompt_tokens,
                           c.serving.new_tokens, c.size.classes, c.size.config, c.size.shape, c.weights, c.precision,
                           is_onnx_file(*c.model) ? c.batch : std::nullopt}))
      check_model(c);
    if (c.reads_data() && is_new({"data", c.input.data, c.input.split})) data_set_of(c, making_sample);
    if (c.training.until_accuracy && is_new({"held out", c.input.data, c.input.split})) held_out_set_of(c);
    // On several nodes each may have only its own shards, so only the index is looked at.
    if (c.checkpoints.restore && is_new({"restore", *c.checkpoints.restore})) CheckpointReader{*c.checkpoints.restore};
    if (c.training.save && is_new({"save", *c.training.save})) check_writable(*c.training.save);
  }
}

}  // namespace gradmark
