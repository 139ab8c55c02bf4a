#pragma once

#include "report/document/document.h"
#include "results/result.h"

// The sentences and the table about a language model's server. A text is empty where it does not apply.
namespace gradmark {

// "16 users", "4 requests/s", or that it is a search.
std::string load_text(const Case& settings);
std::string sustained_rate_text(const Result& result);
std::string requests_text(const Result& result);
std::string goodput_text(const Result& result);
std::string batching_text(const Result& result);
std::string perplexity_text(const Result& result);
std::string client_text(const Result& result);
// " (11 to 14)", for a metric in milliseconds that has an interval.
std::string latency_interval_text(const Result& result, const std::string& key);

DataTable token_trials_table(const Result& result);

}  // namespace gradmark
