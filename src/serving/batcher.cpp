#include "serving/batcher.h"

#include <fmt/format.h>

#include <numeric>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/math/random.h"
#include "base/text/units.h"

namespace gradmark {

Batcher::Batcher(TokenModel& model, const TokenSetup& setup, double timeout_seconds)
    : model_(&model),
      setup_(&setup),
      timeout_seconds_(timeout_seconds),
      counts_(setup.decoder, setup.format),
      free_pages_(setup.pages) {
  std::iota(free_pages_.rbegin(), free_pages_.rend(), 0);
}

void Batcher::send(const Request& request) {
  Random random{static_cast<uint64_t>(request.id)};
  std::vector<int> prompt(request.prompt_tokens);
  for (int& token : prompt) token = random.below(setup_->decoder.vocabulary());
  submit(request.id, std::move(prompt), request.new_tokens);
}

void Batcher::submit(int64_t id, std::vector<int> prompt, int new_tokens) {
  Sequence sequence{
      {.id = id, .prompt_tokens = std::ssize(prompt), .new_tokens = new_tokens}, std::move(prompt), now()};
  const int64_t length = sequence.reply.prompt_tokens + new_tokens;
  if (sequence.pages_needed() > setup_->pages || length > setup_->longest)
    throw DoesNotFit(fmt::format("a request of {} tokens can never fit in the KV cache", length), "raise --kv-cache");
  waiting_.push_back(std::move(sequence));
}

void Batcher::admit() {
  while (!waiting_.empty() && std::ssize(running_) < setup_->batch &&
         waiting_.front().pages_needed() <= std::ssize(free_pages_)) {
    Sequence& sequence = running_.emplace_back(std::move(waiting_.front()));
    waiting_.pop_front();
    sequence.pages.assign(free_pages_.rbegin(), free_pages_.rbegin() + sequence.pages_needed());
    free_pages_.resize(free_pages_.size() - sequence.pages.size());
  }
}

std::vector<Reply> Batcher::time_out(double time) {
  std::vector<Reply> replies;
  for (; !waiting_.empty() && time - waiting_.front().submitted > timeout_seconds_; waiting_.pop_front()) {
    replies.push_back(
        {.id = waiting_.front().reply.id,
         .failure = {{RequestFault::kTimeout, "it was still queued after " + format_seconds(timeout_seconds_)}}});
  }
  return replies;
}

// For the first sequences, since those that are still reading their prompts came last.
std::vector<Piece> Batcher::next_pieces() const {
  std::vector<Piece> pieces;
  size_t room = setup_->chunk;
  for (const Sequence& sequence : running_) {
    std::span tokens = std::span(sequence.tokens).subspan(sequence.cached);
    const bool is_prompt = sequence.reply.chunks.empty();
    if (is_prompt && room == 0) break;
    const bool is_whole = !is_prompt || tokens.size() <= room;
    if (!is_whole) tokens = tokens.first(room);
    if (is_prompt) room -= tokens.size();
    pieces.push_back({tokens, sequence.cached, sequence.pages, is_whole});
  }
  return pieces;
}

void Batcher::account(std::span<const Piece> pieces, const TokenStep& step, double seconds) {
  Work work{step.seconds, 0, counts_.head_flops * static_cast<double>(step.tokens.size()),
            counts_.step_bytes + counts_.expert_bytes * step.experts};
  double prompt_tokens = 0;
  auto sequence = running_.begin();
  for (const Piece& piece : pieces) {
    const auto count = static_cast<double>(piece.tokens.size());
    (sequence++->reply.chunks.empty() ? prompt_tokens : work.tokens) += count;
    work.flops += count * counts_.token_flops;
    for (const DecoderStack::Layer& layer : setup_->decoder.layers) {
      const double window = layer.attention.window > 0 ? layer.attention.window : INT32_MAX;
      const double seen = std::min(window, piece.position + (count + 1) / 2);
      work.flops += count * seen * counts_.attention_flops;
      work.bytes += seen * counts_.cache_bytes;
    }
  }
  Work& total = prompt_tokens > 0 ? totals_.prefill : totals_.decode;
  total = {total.seconds + work.seconds, total.tokens + (prompt_tokens > 0 ? prompt_tokens : work.tokens),
           total.flops + work.flops, total.bytes + work.bytes};
  totals_.host += std::max(0.0, seconds - step.seconds);
  if (!waiting_.empty()) (std::ssize(running_) < setup_->batch ? totals_.cache_full : totals_.batch_full) += seconds;
  ++totals_.steps;
  totals_.pieces += static_cast<double>(pieces.size());
}

std::vector<Reply> Batcher::poll(double deadline) {
  const double start = busy_since_.value_or(now());
  admit();
  if (running_.empty()) {
    // A sleep ends late, which would count as latency, so the caller spins through the last of it.
    std::this_thread::sleep_for(std::chrono::duration<double>(deadline - now() - 1e-3));
    return {};
  }
  const std::vector<Piece> pieces = next_pieces();
  const TokenStep step = model_->run(pieces);
  const double end = now();
  if (!step.is_finite)
    throw InvalidRun("the model's logits are not finite", "check the weights, or use --precision bf16 or fp32");
  account(pieces, step, end - start);

  std::vector<Reply> replies = time_out(end);
  auto token = step.tokens.begin();
  auto next = running_.begin();
  for (const Piece& piece : pieces) {
    const auto sequence = next++;
    sequence->cached += static_cast<int>(piece.tokens.size());
    if (!piece.wants_token) continue;
    sequence->tokens.push_back(*token++);
    sequence->reply.chunks.push_back(end);
    if (std::ssize(sequence->reply.chunks) < sequence->reply.new_tokens) continue;
    on_finished(sequence->reply.id, sequence->tokens);
    free_pages_.insert(free_pages_.end(), sequence->pages.rbegin(), sequence->pages.rend());
    replies.push_back(std::move(sequence->reply));
    running_.erase(sequence);
  }
  busy_since_ = running_.empty() && waiting_.empty() ? std::nullopt : std::optional(end);
  return replies;
}

void Batcher::open_window() { totals_ = {.opened = now()}; }

void Batcher::close_window(Measurements& window) {
  const double seconds = now() - totals_.opened;
  const auto rate_in = [](const Work& work, double Work::* amount) {
    return work.seconds > 0 ? std::optional(work.*amount / work.seconds) : std::nullopt;
  };
  const int64_t cache_tokens = int64_t{setup_->pages} * kPageTokens;
  window.batching = {
      .prefill_share = totals_.prefill.seconds / seconds,
      .decode_share = totals_.decode.seconds / seconds,
      .host_share = totals_.host / seconds,
      .prefill_tokens_per_second = rate_in(totals_.prefill, &Work::tokens),
      .prefill_flops_per_second = rate_in(totals_.prefill, &Work::flops),
      .decode_tokens_per_second = rate_in(totals_.decode, &Work::tokens),
      .decode_flops_per_second = rate_in(totals_.decode, &Work::flops),
      .decode_bytes_per_second = rate_in(totals_.decode, &Work::bytes),
      .cache_full_share = totals_.cache_full / seconds,
      .batch_full_share = totals_.batch_full / seconds,
      .weight_bytes = std::llround(counts_.weight_bytes),
      .cache_bytes = cache_tokens * std::ssize(setup_->decoder.layers) * std::llround(counts_.cache_bytes),
      .cache_tokens = cache_tokens};
  window.serving.mean_batch = totals_.pieces / totals_.steps;
  window.serving.busy_share = (totals_.prefill.seconds + totals_.decode.seconds + totals_.host) / seconds;
}

}  // namespace gradmark
