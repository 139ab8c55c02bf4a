#pragma once

#include "options/case.h"

namespace gradmark {

// Something that an option needs of a case.
struct Rule {
  enum class Effect : uint8_t {
    // An error, unless the option suits another model of the list.
    kRefuse,
    // It is cleared, so that a result shows only what counted and equal cases run once. If it has an effect on no
    // case, a note says so.
    kClear,
    // Only the note.
    kNote
  };

  Effect effect;
  // Why the case does not meet it, or nothing if it does.
  std::optional<std::string> (*why_not)(const Case& settings);

  Rule noted() const { return {Effect::kNote, why_not}; }
};

namespace needs {

extern const Rule kTraining, kInference, kLanguageModel, kClassifier, kColourImages, kImages, kSequences, kLlama,
    kOnnxFile, kBuiltInModel, kEndpoint;
// An option with this rule is also refused if no case reads data.
extern const Rule kRealData;
extern const Rule kCompute, kUpdates, kDecoding, kAutoBatch, kWorkToPrice, kNoTenant, kWholeJob;
extern const Rule kSeveralRanks;
// From the weakest: ranks that could exchange something, a library to do it, gradients that do travel, and real links.
extern const Rule kPeers, kCollectives, kGradientExchange, kScaling;

}  // namespace needs

}  // namespace gradmark
