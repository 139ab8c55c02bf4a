#pragma once

#include <aws/auth/credentials.h>

#include "data/storage/s3/profile.h"

namespace gradmark::s3 {

// AWS's usual chain, but with the instance's metadata service only if AWS_EC2_METADATA_DISABLED is false: elsewhere
// than on EC2, its address belongs to whoever answers. The caller owns it. Throws InputError if it finds no keys.
aws_credentials_provider* find_credentials(const Profile& profile, aws_client_bootstrap* bootstrap, aws_tls_ctx* tls);

}  // namespace gradmark::s3
