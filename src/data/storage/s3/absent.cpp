#include "base/error.h"
#include "data/storage/store.h"

namespace gradmark {

const Store& s3_store() {
  throw InputError("this build of gradmark has no S3",
                   "use one of its packages, or build it where aws-c-s3 1.0 is installed");
}

}  // namespace gradmark
