#pragma once

#include <optional>
#include <string>

#include "results/result.h"

namespace gradmark {

// MLPerf Storage's bar for ResNet-50.
constexpr double kPassingUtilization = 0.9;
// Of the bytes read, the share that must be fetched. It is below 1, because a file's last read-ahead may still be under
// way when the clock stops.
constexpr double kLeastFetchedShare = 0.9;

// Whether the page cache, or what was fetched ahead of an object store, is known to have served more of the window's
// reads than a test of the storage allows.
bool read_from_cache(const Result& result);

// Why a run on real data says nothing of the storage under it; nothing if its reads are shown to have come from there.
std::optional<std::string> why_storage_untested(const Result& result);

// Whether the storage kept an emulated accelerator busy enough. Empty if the run cannot tell.
std::optional<bool> emulation_passes(const Result& result);

}  // namespace gradmark
