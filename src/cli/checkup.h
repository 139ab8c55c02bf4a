#pragma once

#include <string>

#include "run/doctor.h"

namespace gradmark {

std::string checkup_text(const Checkup& checkup);

}  // namespace gradmark
