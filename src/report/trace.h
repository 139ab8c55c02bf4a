#pragma once

#include <string>

#include "results/result.h"

namespace gradmark {

// A result's profile in the Trace Event Format, which Perfetto and chrome://tracing open.
std::string chrome_trace(const Result& result);

}  // namespace gradmark
