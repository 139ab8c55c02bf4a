# Linters and test oracles. They have an environment of their own because torchvision holds LibTorch back.
name: gradmark-check
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.13=cpu*
  - torchvision=*=cpu*
  - timm=1
  - transformers
  - pillow
  - safetensors
  - markdown-it-py
  - pytest
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - ruff=0.16
  - shellcheck=0.11
  - actionlint
  # The CUDA engine's kernels are compiled with this, and the stand-in for nvJPEG with its headers.
  - cuda-version=12.9
  - cuda-nvrtc
  - cuda-crt-dev_linux-64
  - libnvjpeg-dev
  - zstd
  - pip
