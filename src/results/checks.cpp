#include "results/checks.h"

#include "base/contains.h"

namespace gradmark {

HostInventory inventory_from(const std::string& host, const GpuListing& listing) {
  std::vector<std::string> usable;
  for (const Gpu& gpu : usable_gpus(listing.gpus)) usable.push_back(gpu.board_uuid);
  HostInventory inventory{host, listing.driver};
  // A board that has fallen off the bus gives no UUID.
  std::ranges::copy_if(listing.gpus, std::back_inserter(inventory.gpus), [&](const Gpu& gpu) {
    return !gpu.uuid.empty() && !gpu.is_mig_instance() && (!visible_devices() || contains(usable, gpu.uuid));
  });
  return inventory;
}

std::vector<CheckOutcome> doctor_outcomes(const std::string& host, const std::vector<MachineProblem>& problems) {
  if (problems.empty()) return {{.what = kDoctor, .host = host, .passed = true, .detail = "it found nothing wrong"}};
  std::vector<CheckOutcome> outcomes;
  outcomes.reserve(problems.size());
  for (const auto& [text, is_fault, uuid] : problems) {
    outcomes.push_back({.what = kDoctor,
                        .host = host,
                        .device = uuid,
                        .passed = !is_fault,
                        .detail = text.cause,
                        .remedy = text.remedy});
  }
  return outcomes;
}

}  // namespace gradmark
