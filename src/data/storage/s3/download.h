#pragma once

#include "data/storage/s3/address.h"
#include "data/storage/store.h"

namespace gradmark::s3 {

// Reads an object in ranges, several at once. Throws InputError.
std::unique_ptr<ByteStream> download(const Address& address, const FileOptions& options);

}  // namespace gradmark::s3
