#pragma once

#include "base/diagnostic.h"
#include "data/storage/s3/request.h"

namespace gradmark::s3 {

// Why a request failed, as in "cannot list s3://a/b: there is no bucket a at https://...", and the way out. Of the
// server's answer it repeats only the code and the message, since the rest may hold keys.
Diagnostic explain(std::string_view verb, const Address& address, const Response& response);

// For an answer that claims success, and is not what S3 would send.
Diagnostic not_s3(std::string_view verb, const Address& address);

}  // namespace gradmark::s3
