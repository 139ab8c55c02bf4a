#pragma once

#include <cstdint>
#include <optional>

#include "data/formats/data_set.h"
#include "machine/mounts.h"

namespace gradmark {

// Drops the set's files from this machine's page cache. It needs neither root nor ownership of them.
void evict(const DataSet& set);

// Reads every file once.
void preload(const DataSet& set, int threads);

// The share of the set that is in the page cache, from a sample of its files. The kernel tells only those who own a
// file or may write to it; to others it claims that all is cached, so for them there is no answer. Nor is there for
// objects.
std::optional<double> cached_share(const DataSet& set);

// A running count of the bytes that were really fetched from the storage behind a mount: by this process from a block
// device, or by this machine from an NFS server. Nothing for other kinds of storage.
std::optional<int64_t> bytes_fetched(const Mount& mount);

}  // namespace gradmark
