# For a plain CMake build against the LibTorch inside PyPI's torch wheel: all but LibTorch itself.
name: gradmark-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nccl
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-libraries-dev
  - cuda-nvtx-dev
  - cuda-nvml-dev
  - onednn=3.*=omp*
  - onnxruntime-cpp=1.*=*cpu*
  - libhwy=1
  - libjpeg-turbo=3
  - libpng=1.6
  - zlib=1
  - libcrc32c=1
  - libprotobuf
  - libhwloc=2
  - asio=1
  - cli11=2
  - nlohmann_json=3.12
  - yaml-cpp=0.8
  - libcurl=8
  - aws-c-s3=1.0
  - libarchive=3.8
  - fmt=12
  - vega-lite-cli=6
  - libboost-headers
  - cmake=4
  - ninja
  - ccache
  # The newest that this CUDA's compiler accepts.
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - python=3.12
  - pip
