#include <cmath>

#include "machine/data_sheets.h"
#include "worker/jobs/after_window.h"
#include "worker/jobs/job.h"
#include "worker/jobs/link_timing.h"
#include "worker/telemetry/roofline.h"

namespace gradmark {
namespace {

// A device's peaks on one rank, and the links between several.
class ProbeJob final : public Job {
 public:
  ProbeJob(const ResolvedCase& resolved, RankResources& rank) : resolved_(&resolved), rank_(&rank) {}

  Measurements run() override {
    Measurements measured = resolved_->no_measurements();
    record_peak_memory(*resolved_, measured);
    if (rank_->peers) (resolved_->settings.exchange.pairs ? time_pairs : sweep_link)(*resolved_, *rank_, measured);
    if (resolved_->settings.ranks > 1) return measured;
    measured.peaks = probe_peaks(*resolved_, rank_->channel);
    const auto& gpu = resolved_->machine.gpu;
    if (const auto sheet = gpu ? data_sheet_of(*gpu) : std::nullopt)
      measured.peak.source = "data sheet: " + sheet->name;
    // The result's own figure is the first: what a second of fp32 does.
    measured.ranks[0].seconds = 1;
    measured.ranks[0].samples = std::llround(measured.peaks[0].measured);
    return measured;
  }

 private:
  const ResolvedCase* resolved_;
  RankResources* rank_;
};

}  // namespace

std::unique_ptr<Job> probe_job(const ResolvedCase& resolved, RankResources& rank) {
  return std::make_unique<ProbeJob>(resolved, rank);
}

}  // namespace gradmark
