find_package(GTest REQUIRED)
find_path(RAPIDCHECK_INCLUDE rapidcheck.h REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

# Tests spend their time in the libraries, and compile much faster like this.
add_compile_options(-O0)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(gradmark-tests ${unit_tests})
target_include_directories(gradmark-tests PRIVATE .)
target_include_directories(gradmark-tests SYSTEM PRIVATE ${RAPIDCHECK_INCLUDE})
target_link_libraries(gradmark-tests PRIVATE gm_worker GTest::gmock_main ${RAPIDCHECK_LIBRARY})

add_executable(gradmark-oracle-driver oracle/driver.cpp)
target_link_libraries(gradmark-oracle-driver PRIVATE gm_engines gm_models gm_transports)

add_executable(gradmark-decode data/decode.cpp)
target_link_libraries(gradmark-decode PRIVATE gm_data)

add_library(slow-read SHARED support/slow_read.cpp)
target_link_libraries(slow-read PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

# Only Clang has libFuzzer; other compilers still check that the harness compiles.
add_library(gm_fuzz OBJECT fuzz/parsers.cpp)
target_link_libraries(gm_fuzz PUBLIC gm_cluster gm_data gm_graph)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(gradmark-fuzz)
  target_link_libraries(gradmark-fuzz PRIVATE gm_fuzz)
  target_link_options(gradmark-fuzz PRIVATE -fsanitize=fuzzer)
endif()
