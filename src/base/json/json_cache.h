#pragma once

#include <filesystem>

#include "base/json/json.h"

namespace gradmark {

// What this very build has measured on one kind of hardware, kept in the cache folder. Without a folder to write to,
// or with a damaged file, it is only measured again.
class JsonCache {
 public:
  // The file is FOLDER/HARDWARE.json, and its entries stand under `section`.
  JsonCache(std::string_view folder, std::string hardware, std::string section);

  // Null if there is none.
  Json find(const std::string& key);
  void put(const std::string& key, Json value) { news_[key] = std::move(value); }
  void save() const;

 private:
  Json stored() const;

  std::filesystem::path file_;
  std::string section_;
  // Read when first asked.
  std::optional<Json> known_;
  Json news_ = Json::object();
};

}  // namespace gradmark
