#pragma once

#include "base/math/random.h"
#include "serving/target.h"

namespace gradmark {

// The text of each request. Unless the case asks for it, no two start alike, in this run or in any other.
class Prompts {
 public:
  // Throws InputError for a file that cannot be used.
  explicit Prompts(const Case& settings);

  // So many random words, which no other prompt starts with.
  std::string fresh_words(int count);
  // From the tokens that the server counted for two such prompts: how many a word takes, and how many it adds itself.
  void calibrate(int few_words, int64_t their_tokens, int more_words, int64_t more_tokens);
  std::string for_request(const Request& request);

 private:
  int words_for(double tokens) const;

  std::vector<std::string> from_file_;
  bool is_verbatim_;
  int shared_tokens_;
  // Not from the case's seed, since a server's cache outlives the run.
  uint64_t nonce_;
  uint64_t made_ = 0;
  double tokens_per_word_ = 1;
  double added_tokens_ = 0;
};

}  // namespace gradmark
