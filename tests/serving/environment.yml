# A real server for the tests of --endpoint, and the peer of the serving benchmarks. It needs an MKL of its own.
name: gradmark-llama-cpp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - llama.cpp=9222=cpu*
  - python=3.12
  - pip
