#include "base/json/json_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/io/atomic_file.h"
#include "base/io/cache.h"

namespace gradmark {
namespace {

// Another build may have other kernels.
std::string build_mark() {
  const fs::path program = "/proc/self/exe";
  return fmt::format("{} {}", fs::file_size(program), fs::last_write_time(program).time_since_epoch().count());
}

}  // namespace

JsonCache::JsonCache(std::string_view folder, std::string hardware, std::string section)
    : section_(std::move(section)) {
  std::ranges::replace_if(hardware, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  file_ = fs::path(folder) / (hardware + ".json");
}

Json JsonCache::stored() const {
  try {
    const Json json = Json::parse(read_file(cache_folder() / file_, 4 << 20));
    return json.at("build") == build_mark() && json.at(section_).is_object() ? json.at(section_) : Json::object();
  } catch (const std::exception&) {
    return Json::object();
  }
}

Json JsonCache::find(const std::string& key) {
  if (!known_) known_ = stored();
  return (news_.contains(key) ? news_ : *known_).value(key, Json());
}

void JsonCache::save() const {
  if (news_.empty()) return;
  try {
    // Another process may have added some meanwhile.
    Json all = stored();
    all.update(news_);
    const fs::path file = cache_folder() / file_;
    fs::create_directories(file.parent_path());
    write_atomically(file, to_text({{"build", build_mark()}, {section_, all}}));
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace gradmark
