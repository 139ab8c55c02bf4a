# The peers. PyTorch is the same version as the LibTorch that gradmark links.
name: gradmark-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu*
  # For torch.compile.
  - gxx=16
  - sysroot_linux-64=2.28
  # Allocators that the peers may prefer.
  - gperftools=2
  - jemalloc=5
  - fio
  - pip
