# What gradmark is built with and runs on. `./gradmark` creates this environment on first use.
name: gradmark
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.14.1=cpu*
  - onednn=3.13.*=omp*
  - onnxruntime-cpp=1.*=*cpu*
  - libhwy=1.4
  - libjpeg-turbo=3
  - libpng=1.6
  - zlib=1
  - libcrc32c=1
  - libprotobuf
  - libhwloc=2
  - cuda-nvml-dev=12.9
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
  - gxx_linux-64=16
  # glibc 2.28, so that the binaries start on RHEL 8.
  - sysroot_linux-64=2.28
