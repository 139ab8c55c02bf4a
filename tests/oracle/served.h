#pragma once

#include <map>

#include "engines/engine.h"
#include "results/json.h"
#include "serving/batcher.h"

namespace gradmark {

// Keeps the logits that follow each sequence of tokens.
class RecordingModel final : public TokenModel {
 public:
  explicit RecordingModel(std::unique_ptr<TokenModel> model) : model_(std::move(model)) {}

  TokenStep run(std::span<const Piece> pieces) override {
    TokenStep step = model_->run(pieces);
    int index = 0;
    for (const Piece& piece : pieces) {
      // The batcher's pieces lie within their whole sequences.
      const int* first = piece.tokens.data() - piece.position;
      if (piece.wants_token) after[{first, piece.tokens.data() + piece.tokens.size()}] = logits(index++);
    }
    return step;
  }
  std::vector<float> logits(int index) override { return model_->logits(index); }

  std::map<std::vector<int>, std::vector<float>> after;

 private:
  std::unique_ptr<TokenModel> model_;
};

struct Served {
  // With the prompt.
  std::vector<float> tokens;
  // [new tokens, vocabulary]
  std::vector<float> logits;
};

// Serves the job's `asked`, which arrive one a step.
inline std::map<int64_t, Served> serve(const Json& job, const Graph& graph, const Engine& engine,
                                       const EngineSettings& settings, const Weights& weights) {
  struct Server final : Batcher {
    using Batcher::Batcher;
    void on_finished(int64_t id, std::span<const int> tokens) override {
      finished[id] = {tokens.begin(), tokens.end()};
    }
    std::map<int64_t, std::vector<int>> finished;
  };
  const DType type = settings.precision == Precision::kInt8 ? DType::kBf16 : settings.policy().activations;
  const TokenSetup setup{decoder_of(graph),   {type, job.value("quantize", std::optional<Quantize>())},
                         job.at("sequences"), job.at("chunk"),
                         job.at("longest"),   job.at("pages")};
  RecordingModel model(engine.load_decoder(setup, settings, weights));
  Server server(model, setup);
  const Json& asked = job.at("asked");
  for (size_t next = 0; server.finished.size() < asked.size(); ++next) {
    if (next < asked.size()) server.submit(static_cast<int64_t>(next), asked[next][0], asked[next][1]);
    server.poll(0);
  }
  std::map<int64_t, Served> all;
  for (const auto& [id, tokens] : server.finished) {
    all[id].tokens.assign(tokens.begin(), tokens.end());
    for (auto end = tokens.end() - asked[id][1].get<int>(); end != tokens.end(); ++end)
      std::ranges::copy(model.after.at({tokens.begin(), end}), std::back_inserter(all[id].logits));
  }
  return all;
}

}  // namespace gradmark
