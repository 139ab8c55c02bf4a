gradmark_library(gm_cuda_compiler "engines/cuda/plan;engines/cuda/compiler/*" gm_catalog gm_comm)
file(GLOB cuda_kernels CONFIGURE_DEPENDS src/engines/cuda/kernels/*)
gradmark_embed(gm_cuda_compiler cuda_kernels ${cuda_kernels})
gradmark_library(gm_cuda_engine "engines/cuda;engines/cuda/input;engines/cuda/runtime" gm_cuda_compiler gm_cuda_libraries
                 gm_data gm_torch_engine)
gradmark_uses_torch(gm_cuda_engine)
