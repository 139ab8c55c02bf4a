#include "options/rules.h"
#include "onnx/file.h"
#include "options/model_of.h"

namespace gradmark::needs {
namespace {

using Reason = std::optional<std::string>;
using enum Rule::Effect;

Reason unless(bool holds, const std::string& reason) { return holds ? Reason() : reason; }

std::string name_in(const Case& c) { return c.model.value_or(""); }

Reason why_no_peers(const Case& c) {
  if (c.tenant) return "each device runs by itself, as one rank";
  if (c.mode != Mode::kTrain && c.mode != Mode::kProbe) return "ranks exchange gradients only in training";
  return unless(c.ranks > 1 || c.exchange.sync == Sync::kAlways, "it needs --ranks 2 or more");
}

Reason why_no_exchange(const Case& c) {
  if (auto why = why_no_peers(c)) return why;
  if (c.exchange.sync == Sync::kNone) return "--sync none exchanges no gradients";
  return unless(!c.emulate, "emulated accelerators exchange no gradients");
}

}  // namespace

constexpr Rule kTraining{kRefuse, [](const Case& c) { return unless(c.mode == Mode::kTrain, "it is for training"); }};
constexpr Rule kInference{kRefuse, [](const Case& c) { return unless(c.mode != Mode::kTrain, "it is for inference"); }};
constexpr Rule kLanguageModel{
    kRefuse, [](const Case& c) { return unless(model_like(c).is_language_model, "it is for language models"); }};
constexpr Rule kClassifier{kRefuse, [](const Case& c) {
                             return unless(
                                 model_like(c).recipe.has_value(),
                                 name_in(c) + " is not an image classifier, and runs on synthetic input only");
                           }};
constexpr Rule kColourImages{kRefuse, [](const Case& c) {
                               const auto& recipe = model_like(c).recipe;
                               return unless(recipe && recipe->channels == 3,
                                             name_in(c) + " takes no colour images from a data set");
                             }};
constexpr Rule kImages{kRefuse, [](const Case& c) {
                         return unless(model_like(c).image_size > 0, is_onnx_file(name_in(c))
                                                                         ? "a file's sizes come from --shape"
                                                                         : name_in(c) + " takes no images");
                       }};
constexpr Rule kSequences{kRefuse, [](const Case& c) -> Reason {
                            if (model_like(c).is_language_model && c.mode != Mode::kTrain)
                              return name_in(c) + " generates in inference, by --prompt-tokens and --new-tokens";
                            return unless(model_like(c).sequence_length > 0, name_in(c) + " takes no sequences");
                          }};
constexpr Rule kLlama{kRefuse,
                      [](const Case& c) { return unless(c.model == "llama", "it defines the model `llama`"); }};
constexpr Rule kOnnxFile{kRefuse,
                         [](const Case& c) { return unless(is_onnx_file(name_in(c)), "it is for ONNX files"); }};
constexpr Rule kBuiltInModel{
    kRefuse, [](const Case& c) { return unless(!is_onnx_file(name_in(c)), "an ONNX file has its own weights"); }};
constexpr Rule kEndpoint{kRefuse,
                         [](const Case& c) { return unless(c.endpoint.url.has_value(), "it is for an --endpoint"); }};

constexpr Rule kRealData{kClear, [](const Case& c) {
                           return unless(c.reads_data() || c.mode == Mode::kCheckpoint, "the data is synthetic");
                         }};
constexpr Rule kCompute{kClear,
                        [](const Case& c) { return unless(!c.emulate, "an emulated accelerator computes nothing"); }};
constexpr Rule kUpdates{kClear, [](const Case& c) { return unless(c.mode != Mode::kInfer, "it is for training"); }};
constexpr Rule kDecoding{kNote,
                         [](const Case& c) { return unless(!c.input.no_decode, "--no-decode decodes no images"); }};
constexpr Rule kAutoBatch{
    kNote, [](const Case& c) { return unless(c.batch_rule == BatchRule::kUsual, "it is for --batch auto"); }};
constexpr Rule kWorkToPrice{kNote, [](const Case& c) {
                              return unless(c.mode != Mode::kProbe,
                                            "a probe has no cost; give the price to `gradmark report`");
                            }};
constexpr Rule kNoTenant{kNote, [](const Case& c) { return unless(!c.tenant, "no command is run before a tenant"); }};
constexpr Rule kWholeJob{kNote,
                         [](const Case& c) { return unless(!c.tenant, "each device runs by itself, as one rank"); }};

constexpr Rule kSeveralRanks{kNote, [](const Case& c) { return unless(c.ranks > 1, "it needs --ranks 2 or more"); }};
constexpr Rule kPeers{kNote, why_no_peers};
constexpr Rule kCollectives{
    kNote, [](const Case& c) { return c.uses_collectives() && !c.tenant ? Reason() : why_no_exchange(c); }};
constexpr Rule kGradientExchange{kNote, why_no_exchange};
constexpr Rule kScaling{kNote, [](const Case& c) {
                          const Reason why = why_no_exchange(c);
                          return why ? why : unless(c.ranks > 1, "it needs --ranks 2 or more");
                        }};

}  // namespace gradmark::needs
