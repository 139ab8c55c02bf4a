#include "engines/cpu/methods/timings.h"

#include "base/json/json_cache.h"
#include "machine/cpu.h"

namespace gradmark::cpu {

Timings::Timings() : cache_(std::make_shared<JsonCache>("methods", cpu_name().value_or("unknown"), "seconds")) {}

bool Timings::has(const std::string& key) {
  Json pair = cache_->find(key);
  return pair.is_object() && pair["ours"].is_number() && pair["onednn"].is_number();
}

Timing Timings::find_or(const std::string& key, const std::function<Timing()>& measure) {
  if (!has(key)) {
    const Timing timing = measure();
    cache_->put(key, {{"ours", timing.ours}, {"onednn", timing.library}});
    return timing;
  }
  const Json pair = cache_->find(key);
  return {pair.at("ours"), pair.at("onednn")};
}

void Timings::save() const { cache_->save(); }

}  // namespace gradmark::cpu
