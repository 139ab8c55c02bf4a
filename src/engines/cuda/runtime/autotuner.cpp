#include "engines/cuda/runtime/autotuner.h"

#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include "device/aten.h"
#include "device/event.h"
#include "device/gpu.h"

namespace gradmark::cuda {
namespace {

// As many as PyTorch's benchmark mode tries.
constexpr int kMostTimed = 10;
// cuDNN compiles some of its fusions at run time, in about a second each. Once one works, this ends the search.
constexpr double kMostSearchSeconds = 0.5;
constexpr int kTimedRuns = 3;
constexpr size_t kMostWorkspace = size_t{1} << 30;

}  // namespace

Autotuner::Autotuner(const EngineSettings& settings, const std::string& gpu_name)
    : device_(to_aten(settings.device)),
      methods_(settings.methods),
      cache_("algorithms", fmt::format("{} {}", gpu_name, gpu_libraries()["cudnn"]), "choices"),
      workspace_(allocate(256)) {}

at::Tensor Autotuner::allocate(size_t bytes) const {
  return at::empty({static_cast<int64_t>(bytes)}, at::TensorOptions(at::kByte).device(device_));
}

// The first run is not timed, and keeps the GPU busy while the host queues the others.
double Autotuner::seconds_of(const std::function<void()>& work) const {
  const c10::Stream stream = aten::current_stream(device_);
  work();
  const aten::Event start(stream);
  for (int run = 0; run < kTimedRuns; ++run) work();
  return start.seconds_until(aten::Event(stream));
}

std::optional<size_t> Autotuner::remembered(const std::string& key, size_t count) {
  const Json choice = cache_.find(key);
  return choice.is_number_unsigned() && choice.get<size_t>() < count ? std::optional(choice.get<size_t>())
                                                                     : std::nullopt;
}

std::optional<Autotuner::Tried> Autotuner::attempt(const ConvolutionCandidate& candidate,
                                                   const Convolution::Addresses& addresses, bool times) {
  try {
    const std::optional<ConvolutionAlgorithm> algorithm = candidate();
    if (!algorithm) return std::nullopt;
    const size_t bytes = algorithm->workspace_bytes;
    if (bytes > kMostWorkspace) {
      ran_short_ = true;
      return std::nullopt;
    }
    const at::Tensor scratch = bytes <= workspace_.nbytes() ? workspace_ : allocate(bytes);
    const auto run = [&] { algorithm->run(addresses, scratch.data_ptr()); };
    run();
    return Tried{*algorithm, times ? seconds_of(run) : 0};
  } catch (const c10::OutOfMemoryError&) {
    ran_short_ = true;
    return std::nullopt;
  } catch (const DoesNotFit&) {
    ran_short_ = true;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<ConvolutionAlgorithm> Autotuner::search(const Convolution& convolution,
                                                      const Convolution::Addresses& addresses) {
  const std::string key = describe(convolution);
  const bool times = methods_ == Methods::kTimed;
  const std::vector<ConvolutionCandidate> candidates = convolution_candidates(convolution);
  if (const auto known = times ? remembered(key, candidates.size()) : std::nullopt) {
    if (const auto tried = attempt(candidates[*known], addresses, /*times=*/false)) return tried->algorithm;
  }
  std::optional<Tried> best;
  size_t winner = 0;
  int left = times ? kMostTimed : 1;
  const double deadline = convolution.is_fused() ? now() + kMostSearchSeconds : INFINITY;
  for (size_t i = 0; i < candidates.size() && left > 0 && (!best || now() < deadline); ++i) {
    std::optional<Tried> tried = attempt(candidates[i], addresses, times);
    if (!tried) continue;
    --left;
    if (best && best->seconds <= tried->seconds) continue;
    best = std::move(tried);
    winner = i;
  }
  if (!best) return std::nullopt;
  if (times) cache_.put(key, winner);
  return best->algorithm;
}

const ConvolutionAlgorithm* Autotuner::algorithm_for(const Convolution& convolution,
                                                     const Convolution::Addresses& addresses) {
  const auto [entry, is_new] = algorithms_.try_emplace(describe(convolution));
  std::optional<ConvolutionAlgorithm>& algorithm = entry->second;
  if (is_new) algorithm = search(convolution, addresses);
  if (!algorithm) return nullptr;
  if (algorithm->workspace_bytes > workspace_.nbytes()) workspace_ = allocate(algorithm->workspace_bytes);
  return &*algorithm;
}

std::optional<size_t> Autotuner::choose(const std::string& key, size_t count,
                                        const std::function<Run(size_t)>& prepare) {
  if (count == 1 || methods_ != Methods::kTimed) {
    for (size_t turn = 0; turn < count; ++turn) {
      const size_t way = methods_ == Methods::kOurs ? turn : count - 1 - turn;
      if (prepare(way)) return way;
    }
    return std::nullopt;
  }
  if (const auto known = remembered(key, count); known && prepare(*known)) return known;
  std::optional<size_t> winner;
  double least = INFINITY;
  for (size_t way = 0; way < count; ++way) {
    const Run run = prepare(way);
    const double seconds = run ? seconds_of(run) : INFINITY;
    if (seconds >= least) continue;
    least = seconds;
    winner = way;
  }
  if (winner) cache_.put(key, *winner);
  return winner;
}

}  // namespace gradmark::cuda
