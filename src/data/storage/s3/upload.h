#pragma once

#include "data/storage/s3/address.h"
#include "data/storage/store.h"

namespace gradmark::s3 {

// Writes an object in parts, several at once; or, if it fits in one, with a single request.
std::unique_ptr<FileWriter> upload(const Address& address, const WriteOptions& options);

// Aborts every open upload of this object. Throws Error.
void abort_uploads(const Address& address);

}  // namespace gradmark::s3
