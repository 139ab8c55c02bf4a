# A real server for the tests of --endpoint, and the peer of benchmarks/serving.py. It needs an MKL of its own.
name: gradmark-llama-cpp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - llama.cpp=9222=cpu*
  - python=3.12
  - pip
