#pragma once

#include "engines/engine.h"

namespace gradmark {

// Inference on ONNX Runtime, of a user's file or of a built-in graph.
const Engine& onnx_engine();

}  // namespace gradmark
