#pragma once

#include <memory>

#include "compat/front_end.h"

// TensorFlow's tf_cnn_benchmarks.py.
namespace gradmark::tf {

// Whatever the data set really holds.
constexpr double kTrainingExamples = 1'281'167;
constexpr double kValidationExamples = 50'000;

const FlagTable& flag_table();

// The cluster flags in the form of TF_CONFIG, if they name a cluster. Throws InputError.
std::optional<std::string> cluster_of(const Flags& flags);

// For a job of that many workers. Throws InputError.
Translation translate(const Flags& flags, int workers);

// What worker 0 prints. `has_roles` is for a job that has cluster flags or a TF_CONFIG.
std::unique_ptr<Narrator> narrator(const Flags& flags, bool has_roles);
// The same text as another worker prints it.
std::string as_worker(std::string text, int index);

}  // namespace gradmark::tf
