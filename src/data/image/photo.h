#pragma once

#include <cstdint>
#include <string>

#include "data/record.h"

namespace gradmark {

// The mean size of make_photo()'s JPEGs, which is that of ImageNet's.
constexpr int64_t kMeanPhotoBytes = 110'000;

struct Photo {
  std::string jpeg;
  Size size;
};

// A JPEG with a photograph's statistics: detail at every scale, some edges, and grain. Its class shows in the colour
// and the stripes of its objects. Each `key` gives a wholly different one.
Photo make_photo(uint64_t key, int label);

constexpr int64_t kFewestPhotoBytes = 2000;

// The same in exactly this many bytes: cropped if it would be larger, and followed by noise, which decoders ignore.
Photo make_photo(uint64_t key, int label, int64_t bytes);

}  // namespace gradmark
