#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "results/result.h"

namespace gradmark {

// One line of an acceptance test's verdict, over all devices.
struct AcceptanceCheck {
  std::string what;
  // Empty if the run cannot tell, or if the check does not apply.
  std::optional<bool> passed;
  std::string detail;
  // One that does not withholds nothing.
  bool applies = true;
  // What to do if it failed or was not judged.
  std::string remedy;
  // The part of the test that it belongs to, such as "links".
  std::string stage;
  // Of the device that is lowest against its floor.
  std::optional<double> figure;
  std::string unit;
  std::optional<Floor> floor;

  bool is_unjudged() const { return applies && !passed; }
};

// Gives GPUs the numbers that nvidia-smi shows.
class DeviceNames {
 public:
  DeviceNames() = default;
  explicit DeviceNames(const std::vector<HostInventory>& hosts);

  // "GPU 3 (GPU-8f2a1c0e)", or the text itself if it is not known.
  std::string of(const std::string& device) const;
  // With " on node7".
  std::string of(const std::string& device, const std::string& host) const { return of(device) + " on " + host; }
  // A device, a node or "the job".
  std::string of(const CheckOutcome& outcome) const;
  // "GPU 3".
  std::string short_name(const std::string& device) const;

 private:
  std::map<std::string, int> indices_;
};

// The first few, and how many more there are.
std::string first_few(const std::vector<std::string>& texts, std::string_view separator = "; ");

// "547 TFLOP/s", "48.0 GB/s", "2,500 images/s".
std::string figure_text(double value, const std::string& unit);

}  // namespace gradmark
