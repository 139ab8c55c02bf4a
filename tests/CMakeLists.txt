find_package(GTest REQUIRED)
find_path(RAPIDCHECK_INCLUDE rapidcheck.h REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

# Tests spend their time in the libraries, and compile much faster like this.
add_compile_options(-O0)

# The CUDA engine's own kernels, on the host.
add_library(host-kernels STATIC gpu/host/kernels.cpp gpu/host/blocks.cpp)
target_include_directories(host-kernels PUBLIC .)
target_link_libraries(host-kernels PUBLIC gm_base)
target_compile_options(host-kernels PRIVATE -O2 -fno-strict-aliasing)

add_library(stand-in-gpu OBJECT gpu/stand_in_device.cpp gpu/stand_in_cuda.cpp gpu/stand_in_cudnn.cpp)
target_include_directories(stand-in-gpu PUBLIC .)
target_link_libraries(stand-in-gpu PUBLIC gm_machine host-kernels)
gradmark_uses_torch(stand-in-gpu)

# A gradmark that finds the stand-in's worker beside it.
add_executable(stand-in-worker)
target_link_libraries(stand-in-worker PRIVATE gm_worker_main stand-in-gpu)
set_target_properties(stand-in-worker PROPERTIES OUTPUT_NAME gradmark-worker RUNTIME_OUTPUT_DIRECTORY stand-in/libexec)
add_custom_target(stand-in-gradmark ALL ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:gradmark> stand-in/bin/gradmark)

add_library(stand-in-nvml OBJECT gpu/stand_in_nvml.cpp)
set_target_properties(stand-in-nvml PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(stand-in-nvml PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(stand-in-nvml SYSTEM PRIVATE ${NVML_INCLUDE})
target_link_libraries(stand-in-nvml PRIVATE nlohmann_json::nlohmann_json)
foreach(name nvml old-nvml)
  add_library(${name} SHARED $<TARGET_OBJECTS:stand-in-nvml>)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${name})
endforeach()
target_link_options(old-nvml PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/gpu/old_driver.map)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
list(FILTER unit_tests EXCLUDE REGEX "/engines/device/[^/]+$")
add_executable(gradmark-tests ${unit_tests})
target_include_directories(gradmark-tests PRIVATE .)
target_include_directories(gradmark-tests SYSTEM PRIVATE ${RAPIDCHECK_INCLUDE})
target_link_libraries(gradmark-tests PRIVATE gm_worker gm_supervisor gm_document stand-in-gpu GTest::gmock_main ${RAPIDCHECK_LIBRARY})
gradmark_uses_torch(gradmark-tests)

# These two take their device from support/device.h, and are linked once with the stand-in and once with CUDA.
file(GLOB device_tests CONFIGURE_DEPENDS engines/device/*_test.cpp)
add_library(gm_device_tests OBJECT ${device_tests})
target_include_directories(gm_device_tests PRIVATE .)
target_include_directories(gm_device_tests SYSTEM PRIVATE ${RAPIDCHECK_INCLUDE})
target_link_libraries(gm_device_tests PUBLIC gm_engines GTest::gmock_main ${RAPIDCHECK_LIBRARY})
gradmark_uses_torch(gm_device_tests)
add_library(gm_oracle_driver OBJECT oracle/driver.cpp)
target_include_directories(gm_oracle_driver PRIVATE .)
target_link_libraries(gm_oracle_driver PUBLIC gm_engines gm_serving gm_backends)
add_library(gm_cuda_device OBJECT gpu/cuda_device.cpp)
target_include_directories(gm_cuda_device PRIVATE . ${PROJECT_SOURCE_DIR}/src)

add_executable(gradmark-device-tests)
target_link_libraries(gradmark-device-tests PRIVATE gm_device_tests stand-in-gpu)
add_executable(gradmark-oracle-driver)
target_link_libraries(gradmark-oracle-driver PRIVATE gm_oracle_driver stand-in-gpu)
add_executable(gradmark-cuda-tests)
target_link_libraries(gradmark-cuda-tests PRIVATE gm_device_tests gm_cuda_device gm_gpu)
add_executable(gradmark-cuda-oracle-driver)
target_link_libraries(gradmark-cuda-oracle-driver PRIVATE gm_oracle_driver gm_cuda_device gm_gpu)

# What the slim package's tests hold.
add_custom_target(gpu-tests)
add_dependencies(gpu-tests gradmark-device-tests gradmark-oracle-driver gradmark-cuda-tests gradmark-cuda-oracle-driver
                 stand-in-worker stand-in-gradmark nvml)

if(TARGET torch_cuda)
  add_executable(gradmark-cudnn-plans gpu/cudnn_plans.cpp ${PROJECT_SOURCE_DIR}/src/device/cuda/cudnn_graph.cpp)
  target_include_directories(gradmark-cudnn-plans SYSTEM PRIVATE ${TORCH_WHEEL_HEADERS} ${CUDNN_INCLUDE} ${CUDA_INCLUDE_DIRS})
  target_link_libraries(gradmark-cudnn-plans PRIVATE gm_cuda_compiler gm_models ${CUDNN_LIBRARY})
  add_dependencies(gpu-tests gradmark-cudnn-plans)
endif()

add_executable(gradmark-reference docs/reference.cpp)
target_link_libraries(gradmark-reference PRIVATE gm_results)

add_executable(gradmark-decode data/decode.cpp)
target_link_libraries(gradmark-decode PRIVATE gm_data)

add_library(slow-read SHARED support/slow_read.cpp)
target_link_libraries(slow-read PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
add_library(sync-log SHARED support/sync_log.cpp)
target_link_libraries(sync-log PRIVATE ${CMAKE_DL_LIBS})
add_library(slow-launcher SHARED support/slow_launcher.cpp)
target_link_libraries(slow-launcher PRIVATE ${CMAKE_DL_LIBS})

add_library(gm_fuzz OBJECT fuzz/harness.cpp fuzz/parsers.cpp fuzz/serving.cpp fuzz/typed_files.cpp)
target_include_directories(gm_fuzz PUBLIC .)
target_link_libraries(gm_fuzz PUBLIC gm_cli gm_comm gm_compat)
add_executable(gradmark-replay fuzz/replay.cpp)
target_link_libraries(gradmark-replay PRIVATE gm_fuzz)
# Only Clang has libFuzzer.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(gradmark-fuzz)
  target_link_libraries(gradmark-fuzz PRIVATE gm_fuzz -fsanitize=fuzzer)
endif()

# Without LibTorch and OpenMP, whose threads ThreadSanitizer cannot follow.
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  add_executable(gradmark-pipeline-tests data/pipeline/pipeline_test.cpp)
  target_include_directories(gradmark-pipeline-tests PRIVATE .)
  target_include_directories(gradmark-pipeline-tests SYSTEM PRIVATE ${RAPIDCHECK_INCLUDE})
  target_link_libraries(gradmark-pipeline-tests PRIVATE gm_data gm_kernels GTest::gmock_main ${RAPIDCHECK_LIBRARY})
endif()
