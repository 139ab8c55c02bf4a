#pragma once

#include <array>
#include <memory>

#include "engines/cpu/methods/method.h"
#include "engines/cpu/methods/timings.h"

namespace gradmark::cpu {

enum class Pass : uint8_t { kInference, kForward, kInputGradient, kWeightGradient };
constexpr auto names_of(Pass /*tag*/) {
  return std::array{"inference", "forward", "input gradient", "weight gradient"};
}

// Our own method for such a layer, or null. That takes no timing, so all ranks lay their weights out alike.
std::shared_ptr<Method> our_method(Plan& plan, const Weighted& layer, Methods methods);
std::shared_ptr<Method> library_method(Plan& plan, const Weighted& layer, const Layout& input);

// The shortest of a few runs of one pass alone, ours and the library's in turn. The layer must have a method of ours.
Timing time_methods(const EngineSettings& settings, const Weighted& layer, Pass pass,
                    const std::function<bool(const Timing&)>& is_enough);

// Decides between our method and the library's for each pass.
class Autotuner {
 public:
  // Timing allocates memory. Without `may_time` it goes by stored timings, and guesses where there is none.
  Autotuner(EngineSettings settings, bool may_time) : settings_(std::move(settings)), may_time_(may_time) {}

  // For a layer that has a method of ours.
  bool prefers_ours(const Weighted& layer, Pass pass);
  bool has_guessed() const { return has_guessed_; }
  // Stores the new timings for later runs.
  void finish() { timings_.save(); }

 private:
  EngineSettings settings_;
  bool may_time_;
  bool has_guessed_ = false;
  Timings timings_;
};

}  // namespace gradmark::cpu
