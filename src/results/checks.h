#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "machine/examination.h"
#include "machine/floors.h"
#include "options/suite_place.h"

// What `doctor`, `selftest`, `probe --pairs` and the checks of an acceptance test found.
namespace gradmark {

// The names of the checks that are no figures.
constexpr const char* kDoctor = "doctor";
constexpr const char* kSelftest = "selftest";
constexpr const char* kMemoryPattern = "pattern";
constexpr const char* kRepeatedProducts = "repeated products";
constexpr const char* kRepeatedTraining = "training steps";
// For a check that broke off before it could say anything.
constexpr const char* kRunsToTheEnd = "runs to its end";

// One thing about one device, one node or the whole job.
struct CheckOutcome {
  CheckStage stage = CheckStage::kHealth;
  std::string what;
  // Empty for the whole job.
  std::optional<std::string> host;
  // As --device takes it. Empty for a whole node.
  std::optional<std::string> device;
  // Empty if it cannot be told, or if `value` and `floor` tell it.
  std::optional<bool> passed;
  // False where there is nothing to check, as with the links of one GPU.
  bool applies = true;
  // An outcome that passes and has a remedy is a warning.
  std::string detail, remedy;

  std::optional<double> value;
  std::optional<std::string> unit;
  std::optional<Floor> floor;
  // That took part in a collective.
  std::optional<int> ranks;
  // Of the bits that seeded work gave. It must be the same on all devices of one `kind`.
  std::optional<std::string> digest, kind;
};

struct HostInventory {
  std::string host;
  std::optional<std::string> driver;
  // The boards that the job may use.
  std::vector<Gpu> gpus;
  // How many of them an acceptance test ran on.
  std::optional<int> tested;
};

HostInventory inventory_from(const std::string& host, const GpuListing& listing);
std::vector<CheckOutcome> doctor_outcomes(const std::string& host, const std::vector<MachineProblem>& problems);

struct PairEnd {
  std::string host;
  std::string device;
};

// The bandwidth each way between every two ranks, while both send at once.
struct PairMatrix {
  std::vector<PairEnd> ends;
  // Of each message.
  int64_t bytes = 0;
  // The lower triangle by rows: 1 with 0, 2 with 0, 2 with 1, and so on.
  std::vector<double> bytes_per_second;
  std::optional<Floor> floor;

  static size_t place_of(size_t a, size_t b) { return a > b ? a * (a - 1) / 2 + b : b * (b - 1) / 2 + a; }
  double between(size_t a, size_t b) const { return bytes_per_second[place_of(a, b)]; }
  bool is_whole() const { return ends.size() > 1 && bytes_per_second.size() == place_of(ends.size(), 0); }
  bool spans_hosts() const {
    return std::ranges::any_of(ends, [&](const PairEnd& end) { return end.host != ends[0].host; });
  }
  // Its name among the figures that have floors.
  std::string what() const { return std::string(kPairs) + (spans_hosts() ? kAcrossNodes : ""); }
};

}  // namespace gradmark
