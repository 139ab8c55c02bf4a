#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace gradmark {

// One class for each image of ImageNet's flat validation folder, in the order of `image_names`. The file has a synset
// on each line, in that order, or an image's name and then its synset or class. Throws InputError.
std::vector<int> read_label_list(const fs::path& file, const std::vector<std::string>& image_names);

}  // namespace gradmark
