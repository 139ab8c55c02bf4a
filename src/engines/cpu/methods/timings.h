#pragma once

#include <functional>
#include <memory>
#include <string>

namespace gradmark {
class JsonCache;
}

namespace gradmark::cpu {

// In seconds.
struct Timing {
  double ours = 0;
  double library = 0;
};

// The timings of methods that this build has made on this kind of CPU.
class Timings {
 public:
  Timings();

  Timing find_or(const std::string& key, const std::function<Timing()>& measure);
  bool has(const std::string& key);
  void save() const;

 private:
  std::shared_ptr<JsonCache> cache_;
};

}  // namespace gradmark::cpu
