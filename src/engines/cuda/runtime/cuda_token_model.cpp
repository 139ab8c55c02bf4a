#include "engines/cuda/runtime/cuda_token_model.h"

#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <c10/core/StreamGuard.h>

#include <algorithm>
#include <list>

#include "device/aten.h"
#include "device/event.h"
#include "device/gpu.h"
#include "engines/cuda/compiler/serving/token_program.h"
#include "engines/cuda/runtime/executor.h"

namespace gradmark::cuda {
namespace {

// One size of step, ready to run.
struct SizedStep {
  SizedStep(TokenProgram compiled, const EngineSettings& settings, const std::string& gpu, SharedConstants& constants)
      : program(std::move(compiled)), executor(program.plan, settings, gpu, constants) {
    executor.tune({});
  }

  TokenProgram program;
  Executor executor;
  // For steps with no prompt, if they can have this size.
  std::function<void()> replay;
};

// All that varies from step to step goes to the device as one array, so a step with no prompt is a copy, a CUDA graph
// and a copy back.
class CudaTokenModel final : public TokenModel {
 public:
  CudaTokenModel(TokenSetup setup, const EngineSettings& settings, const Weights& weights)
      : setup_(std::move(setup)), stream_(aten::new_stream(to_aten(settings.device))) {
    const c10::StreamGuard on_own_stream(stream_);
    const int64_t size = TokenInput(setup_, setup_.most_rows()).size + int64_t{setup_.batch} * setup_.longest;
    staged_ = at::empty({size}, at::TensorOptions(at::kLong).pinned_memory(true));
    input_ = at::empty({size}, at::TensorOptions(at::kLong).device(stream_.device()));
    chosen_ = at::empty({setup_.batch, 2}, at::TensorOptions(at::kFloat).pinned_memory(true));
    const KernelTarget target = kernel_target();
    bool may_decode = true;
    for (const int rows : step_sizes(setup_)) {
      SizedStep& step =
          steps_.emplace_back(compile_token_step(setup_, rows, weights, settings.threads, target.multiprocessors),
                              settings, target.name, constants_);
      // A step of nothing but padding lets the libraries take their memory, which they cannot do in a capture.
      stage(step, {});
      launch(step);
      stream_.synchronize();
      if (may_decode) step.replay = capture_gpu_work([this, &step] { launch(step); });
      may_decode = rows < setup_.batch;
    }
  }
  CudaTokenModel(const CudaTokenModel&) = delete;
  CudaTokenModel& operator=(const CudaTokenModel&) = delete;

  TokenStep run(std::span<const Piece> pieces) override {
    const c10::StreamGuard on_own_stream(stream_);
    size_t rows = 0;
    for (const Piece& piece : pieces) rows += piece.tokens.size();
    last_ = &*std::ranges::find_if(
        steps_, [&](const SizedStep& one) { return std::cmp_greater_equal(one.program.input.rows, rows); });
    stage(*last_, pieces);
    const aten::Event start(stream_);
    if (rows == pieces.size()) {
      last_->replay();
    } else {
      launch(*last_);
    }
    chosen_.narrow(0, 0, last_->program.input.sequences)
        .copy_(last_->executor.view(last_->program.chosen), /*non_blocking=*/true);
    TokenStep step{.seconds = start.seconds_until(aten::Event(stream_))};
    const auto* chosen = chosen_.const_data_ptr<float>();
    for (int64_t i = 0; i < std::ranges::count_if(pieces, &Piece::wants_token); ++i) {
      step.is_finite = step.is_finite && chosen[2 * i + 1] == 0;
      step.tokens.push_back(static_cast<int>(chosen[2 * i]));
    }
    return step;
  }

  std::vector<float> logits(int index) override {
    const c10::StreamGuard on_own_stream(stream_);
    return aten::values_of(
        last_->executor.view(last_->program.logits)[index].narrow(0, 0, setup_.decoder.vocabulary()));
  }

  bool is_captured() const override { return true; }

 private:
  void launch(SizedStep& step) const { step.executor.run({input_.view(at::kByte)}, {}); }

  // Queues the copy of a step's input. The slots of its prompts follow that in the same array.
  void stage(SizedStep& step, std::span<const Piece> pieces) {
    const TokenInput& layout = step.program.input;
    auto* words = staged_.data_ptr<int64_t>();
    std::fill_n(words, layout.pages, 0);
    std::fill_n(words + layout.slots, layout.rows, -1);
    int64_t next_single = 0;
    int64_t next_in_prompt = std::ranges::count_if(pieces, [](const Piece& piece) { return piece.tokens.size() == 1; });
    int64_t* wanted = words + layout.wanted;
    int64_t used = layout.size;
    std::vector<PromptRows> prompts;
    for (const Piece& piece : pieces) {
      const int64_t count = std::ssize(piece.tokens);
      const int64_t length = piece.position + count;
      const auto slot_of = [&](int64_t position) {
        return int64_t{piece.pages[position / kPageTokens]} * kPageTokens + position % kPageTokens;
      };
      int64_t& row = count == 1 ? next_single : next_in_prompt;
      if (count == 1) {
        words[layout.lengths + row] = length;
        std::ranges::copy(piece.pages, words + layout.pages + row * layout.pages_each);
      } else {
        prompts.push_back({row, count, input_.narrow(0, used, length)});
        for (int64_t position = 0; position < length; ++position) words[used++] = slot_of(position);
      }
      for (int64_t i = 0; i < count; ++i, ++row) {
        words[layout.tokens + row] = piece.tokens[i];
        words[layout.positions + row] = piece.position + i;
        words[layout.slots + row] = slot_of(piece.position + i);
      }
      if (piece.wants_token) *wanted++ = row - 1;
    }
    input_.narrow(0, 0, used).copy_(staged_.narrow(0, 0, used), /*non_blocking=*/true);
    step.executor.set_prompts(std::move(prompts));
  }

  TokenSetup setup_;
  c10::Stream stream_;
  // On the host, on the device, and on the host again.
  at::Tensor staged_, input_, chosen_;
  SharedConstants constants_;
  std::list<SizedStep> steps_;
  SizedStep* last_ = nullptr;
};

}  // namespace

std::unique_ptr<TokenModel> token_model(const TokenSetup& setup, const EngineSettings& settings,
                                        const Weights& weights) {
  // cuDNN's attention builds a plan for each new length, which would stall the steps.
  at::globalContext().setSDPUseCuDNN(false);
  return std::make_unique<CudaTokenModel>(setup, settings, weights);
}

}  // namespace gradmark::cuda
