#include "models/families.h"
#include "models/transformer.h"

// Devlin et al., "BERT", with the head that finds an answer's span in SQuAD.
namespace gradmark {
namespace {

Model bert(std::string name, int width, int depth, int usual_batch, int cpu_batch) {
  const auto define = [=](const Builder& root, const ModelSize& size) {
    constexpr int kVocabulary = 30'522;
    constexpr float kDropout = 0.1F;
    constexpr op::LayerNorm kNorm{.epsilon = 1e-12F};
    const Builder b = transformer_style(root, size);
    const Builder e = b.scope("embeddings");
    const Value tokens = b.scope("input_ids").indices(kVocabulary, {size.batch, size.sequence_length});
    const Value segments = b.scope("token_type_ids").indices(2, tokens.shape);
    const Value words = e.scope("word_embeddings").embedding(tokens, kVocabulary, width);
    Value x = e.add(words, e.scope("token_type_embeddings").embedding(segments, 2, width));
    x = e.dropout(e.scope("LayerNorm").layer_norm(e.add_positions(x, "position_embeddings.weight", 512), kNorm),
                  kDropout);
    for (int i = 0; i < size.layers(depth); ++i) {
      const Builder s = b.scope("encoder.layer", i);
      const Value y =
          s.scope("attention.output.dense").linear(self_attention(s.scope("attention.self"), x, kDropout), width);
      x = s.scope("attention.output.LayerNorm").layer_norm(s.add(s.dropout(y, kDropout), x), kNorm);
      x = s.scope("output.LayerNorm").layer_norm(s.add(s.dropout(feed_forward(s, x), kDropout), x), kNorm);
    }
    // As [N, 2, T], the start and the end are each a choice among the positions.
    b.classify(b.transpose(b.scope("qa_outputs").with(&Builder::Style::may_be_fresh, true).linear(x, 2)));
    b.graph().spare_weights = {"pooler.", "cls.", "position_ids"};
  };
  return without_images({.name = std::move(name),
                         .summary = "question answering on SQuAD",
                         .unit = "sequences/s",
                         .usual_batch = usual_batch,
                         .cpu_batch = cpu_batch,
                         .sequence_length = 384,
                         .longest_sequence = 512,
                         .optimizer = kTransformerOptimizer,
                         .define = define});
}

}  // namespace

std::vector<Model> berts() { return {bert("bert-base", 768, 12, 32, 2), bert("bert-large", 1024, 24, 16, 1)}; }

}  // namespace gradmark
