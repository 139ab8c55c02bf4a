#pragma once

#include <vector>

#include "models/model.h"

// Each has a file of its own.
namespace gradmark {

std::vector<Model> resnets();
std::vector<Model> plain_networks();
std::vector<Model> googlenets();
Model inception3();
Model inception4();
Model mobilenet_v2();
Model ssd300();
std::vector<Model> berts();
Model gnmt();
Model ncf();
Model tacotron2();
Model waveglow();
std::vector<Model> small_jobs();
Model vit_b16();
Model gpt2();
std::vector<Model> llamas();

}  // namespace gradmark
