#pragma once

#include <cmath>
#include <deque>
#include <list>

#include "engines/token_model.h"
#include "serving/target.h"

namespace gradmark {

// Our own server: continuous batching with chunked prefill. Each step makes a token for every sequence that has read
// its prompt, and reads the next chunk of the oldest prompts. A request waits, in order of arrival, until the batch has
// room and the KV cache has pages for its whole length, so none is ever evicted.
class Batcher : public Target {
 public:
  // The first two must outlive it. A request fails if it is still waiting after `timeout_seconds`.
  Batcher(TokenModel& model, const TokenSetup& setup, double timeout_seconds = INFINITY);

  // Its prompt is random token ids.
  void send(const Request& request) override;
  // Throws DoesNotFit for a request that the empty cache could not hold.
  void submit(int64_t id, std::vector<int> prompt, int new_tokens);
  // Takes one step. Throws InvalidRun if the logits are not finite.
  std::vector<Reply> poll(double deadline) override;
  bool is_remote() const override { return false; }
  void open_window() override;
  void close_window(Measurements& window) override;

 protected:
  // The prompt, and what was generated after it.
  virtual void on_finished(int64_t /*id*/, std::span<const int> /*tokens*/) {}

 private:
  struct Sequence {
    Reply reply;
    std::vector<int> tokens;
    double submitted = 0;
    // How many of them the cache has.
    int cached = 0;
    std::vector<int> pages;

    // The last token is never read.
    int pages_needed() const { return pages_for(static_cast<int>(reply.prompt_tokens + reply.new_tokens - 1)); }
  };

  // Sums over the steps of one kind.
  struct Work {
    double seconds = 0, tokens = 0, flops = 0, bytes = 0;
  };

  void admit();
  std::vector<Reply> time_out(double time);
  std::vector<Piece> next_pieces() const;
  void account(std::span<const Piece> pieces, const TokenStep& step, double seconds);

  TokenModel* model_;
  const TokenSetup* setup_;
  double timeout_seconds_;
  DecoderCounts counts_;
  // The lowest last.
  std::vector<int> free_pages_;
  std::deque<Sequence> waiting_;
  std::list<Sequence> running_;
  // Of the last step, if there has been work ever since.
  std::optional<double> busy_since_;

  struct Totals {
    double opened = 0;
    Work prefill, decode;
    double host = 0, cache_full = 0, batch_full = 0, steps = 0, pieces = 0;
  };
  Totals totals_;
};

}  // namespace gradmark
