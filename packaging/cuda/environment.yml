# As environment.yml, with LibTorch for NVIDIA GPUs. `./gradmark` takes this one where it finds a driver.
name: gradmark-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.10.*=cuda129*
  # Later ones are reported to drop the V100.
  - cudnn=9.10
  - nccl
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-libraries-dev
  - cuda-nvtx-dev
  - cuda-nvml-dev
  - onednn=3.*=omp*
  - onnxruntime-cpp=1.*=*cuda129*
  - libhwy=1
  - libjpeg-turbo=3
  - libpng=1.6
  - zlib=1
  - libcrc32c=1
  - libprotobuf
  - libhwloc=2
  - openmpi=5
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
  - gtest=1
  - rapidcheck
  - cmake=4
  - ninja
  - ccache
  # The newest that this CUDA's compiler accepts.
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
