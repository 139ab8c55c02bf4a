gradmark_library(gm_kernels engines/cpu/kernels gm_graph hwy::hwy)
gradmark_library(gm_cpu_engine "engines/cpu;engines/cpu/methods;engines/cpu/plan;engines/cpu/serving" gm_catalog gm_comm gm_kernels gm_machine
                 DNNL::dnnl OpenMP::OpenMP_CXX)
