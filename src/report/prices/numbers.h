#pragma once

#include <string>
#include <string_view>

namespace gradmark {

// Reads the numbers of one file, which may be written 1,234.5 or 1.234,5 but not both ways.
class NumberStyle {
 public:
  // Call it for every number first: those that can be read only one way settle the rest. Throws InputError.
  void learn(std::string_view number);
  // For a file that has only numbers like 1.234, if its form tells.
  void presume_decimal_point();

  // Zero or more. Throws InputError, also for one like 1,234 that nothing has settled.
  double read(std::string_view number) const;

 private:
  char decimal_ = 0;
  std::string example_;
  bool presumes_point_ = false;
};

}  // namespace gradmark
