# The peers. PyTorch is the same version as the LibTorch that gradmark links.
name: gradmark-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu*
  - fio
  - pip
