#pragma once

#include "worker/channel/supervisor_channel.h"
#include "worker/exchange/metered_collectives.h"
#include "worker/setup/resolved_case.h"

// Times collectives with nothing else going on. All ranks call these together.
namespace gradmark {

// After training: the link's latency, and its bus bandwidth at the size of the largest bucket.
void measure_link(RankResources& rank, Measurements& measured);

// For `gradmark probe`. With one rank there is no link, and it gives only the latency.
void sweep_link(const ResolvedCase& resolved, RankResources& rank, Measurements& measured);

// For `probe --pairs`. Rank 0 gets the matrix.
void time_pairs(const ResolvedCase& resolved, RankResources& rank, Measurements& measured);

// For an acceptance test: each collective at one large size, or every pair if the case asks for that.
void check_links(const ResolvedCase& resolved, RankResources& rank, Measurements& measured);

}  // namespace gradmark
