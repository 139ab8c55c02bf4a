#include "serving/endpoint/prompts.h"

#include <cmath>

#include "options/prompt_file.h"

namespace gradmark {
namespace {

// Common enough to be one token in nearly every vocabulary.
constexpr const char* kPromptWords =
    "able act add age air also area arm art ask back bad bank base bed best big bill bird black blue board boat "
    "body book box boy bring build call car card care case cat cell change check child city class clear close club "
    "cold color come cost cover cut dark data day deal deep dog door draw drive drop early earth east easy eat edge "
    "end even eye face fact fair fall farm fast feel field file film find fine fire fish five floor fly food foot "
    "form four free full game girl give glass goal gold good great green group grow hair half hand hard head hear "
    "heart heat help high hill hold home hope hot hour house idea job join keep key kind king know land large last "
    "late law lead learn left life light line list live long look love low main make man map mark meet mind miss "
    "money month move name near need new next nice night north note oil old open order page paper park part pass "
    "pay pick place plan play point power price put race rain rate read real red rest rich right river road rock "
    "role room rule run safe sea seat see sell send set ship shop short show side sign size skin sky small snow "
    "song sound south space star start stay step stone stop sun table take talk team tell test time top town tree "
    "true turn type use view voice walk wall war water way week west white wide wind wood word work year ";
// These many words tell four billion prompts apart.
constexpr int kTellingWords = 4;

const std::vector<std::string>& prompt_words() {
  static const std::vector<std::string> words = split_words(kPromptWords);
  return words;
}

void append_words(std::string& text, int count, Random random) {
  for (int i = 0; i < count; ++i) text += " " + prompt_words()[random.below(prompt_words().size())];
}

}  // namespace

Prompts::Prompts(const Case& settings)
    : is_verbatim_(settings.endpoint.verbatim),
      shared_tokens_(settings.endpoint.shared_prefix.value_or(0)),
      nonce_(digest_of(random_id())) {
  if (const auto& file = settings.endpoint.prompts) from_file_ = read_prompts(*file);
  Random{settings.seed}.shuffle(from_file_);
}

// The first words spell a count, lowest digit first, so that prompts differ as early as they can.
std::string Prompts::fresh_words(int count) {
  const std::vector<std::string>& words = prompt_words();
  std::string text;
  uint64_t number = nonce_ / 2 + made_++;
  for (int i = 0; i < std::min(count, kTellingWords); ++i, number /= words.size())
    text += (i > 0 ? " " : "") + words[number % words.size()];
  append_words(text, count - kTellingWords, Random{nonce_, made_});
  return text;
}

void Prompts::calibrate(int few_words, int64_t their_tokens, int more_words, int64_t more_tokens) {
  if (more_tokens <= their_tokens) return;
  tokens_per_word_ = std::max(1.0, static_cast<double>(more_tokens - their_tokens) / (more_words - few_words));
  added_tokens_ = std::max(0.0, static_cast<double>(their_tokens) - few_words * tokens_per_word_);
}

int Prompts::words_for(double tokens) const { return static_cast<int>(std::lround(tokens / tokens_per_word_)); }

std::string Prompts::for_request(const Request& request) {
  std::string text;
  append_words(text, words_for(shared_tokens_), Random{nonce_});
  if (!text.empty()) text = text.substr(1) + " ";
  if (from_file_.empty())
    return text + fresh_words(std::max(1, words_for(request.prompt_tokens - shared_tokens_ - added_tokens_)));
  return text + (is_verbatim_ ? "" : fresh_words(kTellingWords) + "\n") + from_file_[request.index % from_file_.size()];
}

}  // namespace gradmark
