#pragma once

#include <array>
#include <cstdint>

#include "base/text/names.h"

namespace gradmark {

// How a data set that is being made is stored.
enum class Packing : uint8_t { kTfRecord, kFolders, kWebDataset };
constexpr auto names_of(Packing /*tag*/) { return std::array{"tfrecord", "folders", "webdataset"}; }

}  // namespace gradmark
