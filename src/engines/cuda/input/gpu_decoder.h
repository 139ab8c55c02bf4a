#pragma once

#include "data/pipeline/pipeline.h"
#include "tensor/device.h"

namespace gradmark::cuda {

struct GpuDecoding {
  // For PipelineOptions.
  std::function<std::unique_ptr<BatchDecoder>()> make_decoder;
  // Otherwise the CPU still does the Huffman decoding.
  bool has_hardware = false;
};

// For batches of these options' size. Throws Unsupported without nvJPEG or NVRTC.
GpuDecoding gpu_decoding(const Device& device, const PipelineOptions& options);

}  // namespace gradmark::cuda
