#include "base/version.h"

namespace gradmark {

std::string_view version() { return GRADMARK_VERSION; }

}  // namespace gradmark
